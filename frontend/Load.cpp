#include "lamella/Load.h"

#include "frontend/Diagnostics.h"
#include "frontend/Readers.h"
#include "lamella/Gradients.h"

namespace lamella {

void checkDimensionNames(const std::filesystem::path &path, const LoadOptions &options,
                         const std::vector<std::string> &names) {
  for (const auto *sizes : {&options.dims, &options.typical})
    for (const auto &[name, size] : *sizes)
      if (!llvm::is_contained(names, name))
        throw errorAt({path}, "the model has no dimension named '" + name + "'" +
                                  (names.empty() ? "" : "; it has " + llvm::join(names, ", ")));
}

void addGradientPorts(Graph &graph, const NamedValues &outputs, const NamedValues &inputs) {
  std::vector<Value> seeds;
  for (const auto &[name, output] : outputs)
    seeds.push_back(graph.input(kGradientPrefix + name, output.shape(), {output.dtype()}));
  auto values = [](const NamedValues &named) {
    auto range = llvm::make_second_range(named);
    return std::vector<Value>(range.begin(), range.end());
  };
  for (const auto &[input, gradient] :
       llvm::zip_equal(inputs, gradients(values(outputs), seeds, values(inputs))))
    graph.output(kGradientPrefix + input.first, gradient);
}

Graph loadGraph(const std::filesystem::path &path, const LoadOptions &options) {
  std::string extension = llvm::StringRef(path.extension().string()).lower();
  if (extension == ".onnx")
    return readOnnx(path, options);
  if (!options.shapes.empty() || !options.constants.empty() || !options.from.empty() || !options.to.empty())
    throw errorAt({path}, "--shape, --constant, --from and --to are for a model whose name ends in .onnx");
  if (!options.gradients.empty())
    throw errorAt(
        {path}, "--gradient is for a model whose name ends in .onnx; a YAML model lists its own 'gradients'");
  if (extension == ".yaml" || extension == ".yml")
    return readYaml(path, options);
  if (extension == ".mlir")
    return readMlir(path, options);
  throw errorAt({path}, "expected a model whose name ends in .yaml, .yml, .onnx or .mlir");
}

} // namespace lamella
