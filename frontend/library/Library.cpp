#include "lamella/Library.h"

#include "frontend/Specialise.h"
#include "frontend/library/Parts.h"
#include "lamella/TensorFiles.h"
#include "runtime/Files.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

namespace lamella {

namespace fs = std::filesystem;
using detail::GraphState;

namespace {

std::string nameFor(const fs::path &path, const std::string &given) {
  std::string name = library::asIdentifier(given.empty() ? path.stem().string() : given);
  if (llvm::isDigit(name.front()))
    name = "model_" + name;
  if (!given.empty() && name != given)
    failAt(path, "expected a C identifier for the model's name, found '" + given + "'");
  return name;
}

void checkHeaderIsOurs(const fs::path &header) {
  std::error_code ignored;
  if (!fs::exists(header, ignored))
    return;
  std::string line;
  if (!fs::is_regular_file(header, ignored) || !std::getline(std::ifstream(header), line) ||
      !line.starts_with(library::kHeaderMark))
    failAt(header,
           "the library's header would replace this file, which Lamella did not write; give the library "
           "another name or folder");
}

std::vector<std::string_view> contentsOf(const Program &program, const codegen::Function &code) {
  std::vector<std::string_view> contents;
  for (auto [place, tensor] : llvm::zip_equal(program.constants, code.constants))
    contents.emplace_back(static_cast<const char *>(place), ir::storedBytes(tensor.getType()));
  return contents;
}

std::unique_ptr<llvm::MemoryBuffer> build(GraphState &state, const Planned &planned,
                                          const library::Interface &model, int threads,
                                          const fs::path &path) {
  const codegen::Function &code = planned.main.function;
  const Program constants = state.errors.orThrow(loadConstants(planned, threads));
  const library::WeightsObject weights(code.symbol + "_weights", model.target, contentsOf(constants, code));

  for (mlir::ModuleOp part : planned.main.modules())
    for (auto function : part.getOps<mlir::LLVM::LLVMFuncOp>())
      if (function.getName().starts_with(code.symbol))
        function.setVisibility_(mlir::LLVM::Visibility::Hidden);
  codegen::Objects objects = state.errors.orThrow(generateCode(planned.main.modules(), planned.progress));
  objects.push_back(library::describe(model, code, weights));

  std::vector<library::Pieces> files{weights.pieces()};
  for (const auto &object : objects)
    files.push_back({object->getBuffer()});
  return library::link(files, model.isShared, path);
}

std::string print(llvm::ArrayRef<mlir::ModuleOp> modules, const mlir::OpPrintingFlags &flags) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (mlir::ModuleOp module : modules) {
    module.print(stream, flags);
    stream << '\n';
  }
  return text;
}

} // namespace

void writeLibrary(const Graph &graph, const fs::path &path, const CompileOptions &options,
                  const std::string &name) {
  if (path.extension() != ".so" && path.extension() != ".o")
    failAt(path, "expected a name that ends in .so or .o");
  const fs::path header = fs::path(path).replace_extension(".h");
  checkHeaderIsOurs(header);
  library::Interface model{.name = nameFor(path, name),
                           .inputs = graph.inputs(),
                           .outputs = graph.outputs(),
                           .isShared = path.extension() == ".so"};
  CompilerOptions settings = resolved(options);
  settings.symbolPrefix = model.name + ".lamella"; // the dot keeps it apart from every name in C

  GraphState &state = GraphState::of(graph);
  const auto [module, planned] = detail::planGraph(state, settings);
  model.dimensions = planned.summary.dimensions;
  detail::expectOpen(state, model.dimensions);
  model.target = ir::TargetAttr::of(*module);
  const std::unique_ptr<llvm::MemoryBuffer> linked = build(state, planned, model, settings.threads, path);
  const std::string declarations = library::headerFor(model);
  writeFiles({{path, linked->getBuffer()}, {header, declarations}});
}

std::string emit(const Graph &graph, Stage stage, const CompileOptions &options) {
  GraphState &state = GraphState::of(graph);
  const auto [module, planned] = detail::planGraph(state, resolved(options));
  detail::expectOpen(state, planned.summary.dimensions);
  if (stage == Stage::mlir)
    return print(*module, mlir::OpPrintingFlags().enableDebugInfo().elideLargeResourceString(0));
  if (stage == Stage::loops)
    return print(planned.main.modules(), {});
  return state.errors.orThrow(codegen::compileToText(
      planned.main.modules(), stage == Stage::llvm ? codegen::Listing::LlvmIr : codegen::Listing::Assembly));
}

} // namespace lamella
