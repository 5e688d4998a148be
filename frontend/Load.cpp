#include "lamella/Load.h"

#include "frontend/Diagnostics.h"
#include "frontend/Readers.h"

namespace lamella {

void checkDimensionNames(const std::filesystem::path &path, const LoadOptions &options,
                         const std::vector<std::string> &names) {
  for (const auto *sizes : {&options.dims, &options.typical})
    for (const auto &[name, size] : *sizes)
      if (!llvm::is_contained(names, name))
        throw errorAt({path}, "the model has no dimension named '" + name + "'" +
                                  (names.empty() ? "" : "; it has " + llvm::join(names, ", ")));
}

Graph loadGraph(const std::filesystem::path &path, const LoadOptions &options) {
  std::string extension = llvm::StringRef(path.extension().string()).lower();
  if (extension == ".onnx")
    return readOnnx(path, options);
  if (!options.shapes.empty() || !options.constants.empty() || !options.from.empty() || !options.to.empty())
    throw errorAt({path}, "--shape, --constant, --from and --to are for a model whose name ends in .onnx");
  if (extension == ".yaml" || extension == ".yml")
    return readYaml(path, options);
  if (extension == ".mlir")
    return readMlir(path, options);
  throw errorAt({path}, "expected a model whose name ends in .yaml, .yml, .onnx or .mlir");
}

} // namespace lamella
