// Models in the dialect's own text.
#include "dialect/Limits.h"
#include "frontend/Dimensions.h"
#include "frontend/GraphState.h"
#include "frontend/MlirLimits.h"
#include "frontend/Readers.h"
#include "runtime/Files.h"

#include <llvm/Support/MemoryBufferRef.h>
#include <mlir/Bytecode/BytecodeReader.h>
#include <mlir/Parser/Parser.h>

namespace lamella {
namespace {

using detail::GraphState;
using mlir::func::FuncOp;

void refuseForeignOps(FuncOp function) {
  for (mlir::Operation &op : function.front().without_terminator())
    if (!mlir::isa<ir::LamellaDialect>(op.getDialect()))
      throw errorAt(op.getLoc(),
                    "expected an op of the lamella dialect, found " + op.getName().getStringRef());
}

/// Hand-written IR may leave the names out.
std::string nameOr(mlir::StringAttr name, llvm::StringRef stem, size_t position) {
  return name ? name.str() : stem.str() + std::to_string(position);
}

std::string nameOf(FuncOp function, mlir::BlockArgument argument) {
  const unsigned position = argument.getArgNumber();
  return nameOr(function.getArgAttrOfType<mlir::StringAttr>(position, ir::kNameAttr), "input", position);
}

void adoptArguments(GraphState &state, FuncOp function) {
  for (mlir::BlockArgument argument : function.getArguments()) {
    const std::string name = nameOf(function, argument);
    auto type = mlir::dyn_cast<mlir::RankedTensorType>(argument.getType());
    if (!type || !type.hasStaticShape() || !detail::dtypeFor(type.getElementType()))
      throw errorAt(argument.getLoc(),
                    llvm::formatv("expected input '{0}' to be a tensor of fixed shape and of a "
                                  "dtype that Lamella has, found {1}",
                                  name, argument.getType()));
    argument.replaceAllUsesWith(state.addArgument(name, type, argument.getLoc()));
  }
}

void adoptResults(GraphState &state, FuncOp function, mlir::Operation *terminator) {
  for (auto [position, value] : llvm::enumerate(terminator->getOperands())) {
    std::string name =
        nameOr(function.getResultAttrOfType<mlir::StringAttr>(position, ir::kNameAttr), "output", position);
    std::optional<size_t> overwrites;
    if (mlir::Attribute attribute = function.getResultAttr(position, ir::kOverwritesAttr)) {
      auto input = mlir::dyn_cast<mlir::IntegerAttr>(attribute);
      overwrites = input ? input.getValue().getLimitedValue() : SIZE_MAX;
    }
    state.addResult(name, value, overwrites, terminator->getLoc());
  }
}

/// The function's list of dimensions, or else those of its arguments. The options may fix them, or give them
/// other typical sizes.
void adoptDimensions(Graph &graph, FuncOp function, const std::string &file, LoadOptions options) {
  GraphState &state = GraphState::of(graph);
  Extents all = ir::dimensionsOf(function);
  std::map<std::string, int64_t> inArrays;
  for (mlir::BlockArgument argument : function.getArguments()) {
    if (!mlir::isa<mlir::RankedTensorType>(argument.getType()) || !ir::isOpen(argument))
      continue;
    state.errors.throwIfFailed(
        ir::checkTensorType(ir::typeOf(argument), "an input", [&] { return emitError(argument.getLoc()); }));
    all = all.followedBy(ir::extentsOf(argument));
    const auto array = options.arrayShapes.find(nameOf(function, argument));
    if (array != options.arrayShapes.end())
      for (auto [extent, size] : llvm::zip(ir::storedExtentsOf(argument.getType()), array->second))
        inArrays.emplace(extent.name(), size);
  }
  std::vector<std::string> names;
  Extent::Replacements chosen;
  for (const Extent &extent : all)
    for (const Extent &dimension : extent.dimensions()) {
      const std::string name = dimension.name();
      if (llvm::is_contained(names, name))
        continue;
      names.push_back(name);
      const std::optional<int64_t> inArray =
          inArrays.contains(name) ? std::optional(inArrays[name]) : std::nullopt;
      if (!inArray)
        options.typical.emplace(name, dimension.typical());
      if (const Extent own = state.resolved(namedExtent(graph, options, name, inArray, 0, 0));
          own != dimension)
        chosen[name] = own;
    }
  checkDimensionNames(file, options, names);
  detail::substituteInRequirements(function, chosen);
  state.errors.throwIfFailed(detail::substitute(function, chosen));
  if (mlir::Attribute requirements = function->getAttr(ir::kRequirementsAttr))
    state.function()->setAttr(ir::kRequirementsAttr, requirements);
}

/// Text that was written by hand need not list its requirements.
void deriveRequirements(GraphState &state) {
  for (auto op : state.function().getOps<ir::ShapeInference>())
    if (!ir::dimensionsOf(state.function()).empty())
      state.errors.throwIfFailed(ir::recordRequirements(op));
}

} // namespace

void readMlir(Graph &graph, const std::filesystem::path &path, const LoadOptions &options) {
  InputFile file(path);
  const std::string contents = file.readText(file.remaining(), "the model");
  llvm::StringRef text = contents;
  text.consume_front("\xEF\xBB\xBF"); // a byte-order mark
  // MLIR's reader of bytecode trusts what it is given.
  if (mlir::isBytecode({text, ""}))
    file.fail("expected MLIR text, found bytecode; lamella-opt prints it as text");
  checkMlirLimits(text, path);
  parseMlir(graph, text, path, options);
}

void parseMlir(Graph &graph, std::string_view contents, const std::string &name, const LoadOptions &options) {
  GraphState &state = GraphState::of(graph);
  auto module = mlir::parseSourceString<mlir::ModuleOp>(contents, &state.context, name);
  state.errors.throwIfFailed(mlir::success(static_cast<bool>(module)));
  auto main = module->lookupSymbol<FuncOp>("main");
  if (!main || !main.getBody().hasOneBlock() || !mlir::isa<mlir::func::ReturnOp>(main.front().back()))
    throw errorAt(SourcePosition{name},
                  "expected a func.func @main with one block, which returns the outputs");
  refuseForeignOps(main);

  // The ops move into a `@main` that the graph has begun, so its interface passes the builder's checks.
  main->remove();
  mlir::OwningOpRef<FuncOp> parsed(main);
  state.reset(std::move(module));
  adoptDimensions(graph, main, name, options);
  adoptArguments(state, main);
  mlir::Operation *terminator = main.front().getTerminator();
  adoptResults(state, main, terminator);
  terminator->erase();
  mlir::Block *body = state.builder().getBlock();
  body->getOperations().splice(body->end(), main.front().getOperations());
  deriveRequirements(state);
}

} // namespace lamella
