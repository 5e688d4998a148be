// Models in the dialect's own text.
#include "frontend/GraphState.h"
#include "frontend/Readers.h"
#include "runtime/Files.h"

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

void adoptArguments(GraphState &state, FuncOp function) {
  for (mlir::BlockArgument argument : function.getArguments()) {
    unsigned position = argument.getArgNumber();
    std::string name =
        nameOr(function.getArgAttrOfType<mlir::StringAttr>(position, ir::kNameAttr), "input", position);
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

} // namespace

Graph readMlir(const std::filesystem::path &path, const LoadOptions &options) {
  checkDimensionNames(path, options, {});
  Graph graph;
  GraphState &state = GraphState::of(graph);
  InputFile file(path);
  auto module = mlir::parseSourceString<mlir::ModuleOp>(file.readText(file.remaining(), "the model"),
                                                        &state.context, path.string());
  state.errors.throwIfFailed(mlir::success(static_cast<bool>(module)));
  auto main = module->lookupSymbol<FuncOp>("main");
  if (!main || !main.getBody().hasOneBlock() || !mlir::isa<mlir::func::ReturnOp>(main.front().back()))
    throw errorAt({path}, "expected a func.func @main with one block, which returns the outputs");
  refuseForeignOps(main);

  // The ops move into a `@main` that the graph has begun, so its interface passes the builder's checks.
  main->remove();
  mlir::OwningOpRef<FuncOp> parsed(main);
  state.reset(std::move(module));
  adoptArguments(state, main);
  mlir::Operation *terminator = main.front().getTerminator();
  adoptResults(state, main, terminator);
  terminator->erase();
  mlir::Block *body = state.builder().getBlock();
  body->getOperations().splice(body->end(), main.front().getOperations());
  return graph;
}

} // namespace lamella
