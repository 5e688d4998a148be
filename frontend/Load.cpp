#include "lamella/Load.h"

#include "frontend/GraphState.h"
#include "frontend/Readers.h"
#include "lamella/Gradients.h"

namespace lamella {

using detail::GraphState;

void checkDimensionNames(const std::filesystem::path &path, const LoadOptions &options,
                         const std::vector<std::string> &names) {
  for (const auto *sizes : {&options.dims, &options.typical})
    for (const auto &[name, size] : *sizes)
      if (!llvm::is_contained(names, name))
        throw errorAt({path}, "the model has no dimension named '" + name + "'" +
                                  (names.empty() ? "" : "; it has " + llvm::join(names, ", ")));
}

Extent namedExtent(Graph &graph, const LoadOptions &options, const std::string &name,
                   std::optional<int64_t> inArray, int64_t axis, int64_t rank) {
  if (auto fixed = options.dims.find(name); fixed != options.dims.end())
    return fixed->second;
  const auto typical = options.typical.find(name);
  if (inArray && typical == options.typical.end() && (!options.arraysAreTypical || *inArray == 0))
    return *inArray;
  // One sample, of a few seconds of speech, a small image or a small volume.
  const int64_t guess = axis == 0 && rank > 1 ? 1 : rank <= 3 ? 256 : rank == 4 ? 128 : 32;
  return GraphState::of(graph).addDimension(
      name, typical == options.typical.end() ? inArray : typical->second, guess);
}

void addGradientPorts(Graph &graph, const NamedValues &outputs, const NamedValues &inputs) {
  std::vector<Value> seeds;
  for (const auto &[name, output] : outputs)
    seeds.push_back(graph.input(kGradientPrefix + name, output.extents(), {output.dtype()}));
  auto values = [](const NamedValues &named) {
    auto range = llvm::make_second_range(named);
    return std::vector<Value>(range.begin(), range.end());
  };
  for (const auto &[input, gradient] :
       llvm::zip_equal(inputs, gradients(values(outputs), seeds, values(inputs))))
    graph.output(kGradientPrefix + input.first, gradient);
}

namespace {

void read(Graph &graph, const std::filesystem::path &path, const LoadOptions &options) {
  std::string extension = llvm::StringRef(path.extension().string()).lower();
  if (extension == ".onnx")
    return readOnnx(graph, path, options);
  if (!options.shapes.empty() || !options.constants.empty() || !options.from.empty() || !options.to.empty())
    throw errorAt({path}, "--shape, --constant, --from and --to are for a model whose name ends in .onnx");
  if (!options.gradients.empty())
    throw errorAt(
        {path}, "--gradient is for a model whose name ends in .onnx; a YAML model lists its own 'gradients'");
  if (extension == ".yaml" || extension == ".yml")
    return readYaml(graph, path, options);
  if (extension == ".mlir")
    return readMlir(graph, path, options);
  throw errorAt({path}, "expected a model whose name ends in .yaml, .yml, .onnx or .mlir");
}

/// The earliest time if there is no such file.
std::filesystem::file_time_type lastWritten(const std::filesystem::path &path) {
  std::error_code ignored;
  return last_write_time(path, ignored);
}

/// A reading that meets a dimension that it cannot leave open starts again, with that dimension fixed.
Graph load(const std::filesystem::path &path, const LoadOptions &options,
           std::vector<Dimension> specialised) {
  const auto written = lastWritten(path);
  for (;;) {
    Graph graph;
    GraphState &state = GraphState::of(graph);
    state.file = options.label.empty() ? path.string() : options.label;
    state.specialised = specialised;
    try {
      read(graph, path, options);
    } catch (const OpenExtentError &fault) {
      state.chooseTypicalSizes();
      specialised = state.dimensions;
      if (!detail::markSpecialised(specialised, fault))
        throw;
      std::erase_if(specialised, std::mem_fn(&Dimension::isOpen));
      continue;
    }
    state.chooseTypicalSizes();
    if (!specialised.empty())
      state.reload = [path = absolute(path), written, options, specialised](const Sizes &sizes) {
        if (lastWritten(path) != written)
          throw errorAt({path}, "a new size of " + specialised.front().name +
                                    " needs this file again, but it has been changed or removed");
        std::vector<Dimension> resized = specialised;
        for (Dimension &dimension : resized)
          dimension.typical = sizes.at(dimension.name);
        return load(path, options, resized);
      };
    return graph;
  }
}

} // namespace

Graph loadGraph(const std::filesystem::path &path, const LoadOptions &options) {
  return load(path, options, {});
}

} // namespace lamella
