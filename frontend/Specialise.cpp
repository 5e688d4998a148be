#include "frontend/Specialise.h"

#include "dialect/Kernel.h"
#include "dialect/Requirements.h"
#include "frontend/Readers.h"
#include "runtime/Memory.h"

#include <llvm/Support/xxhash.h>
#include <mlir/Bytecode/BytecodeWriter.h>

namespace lamella::detail {
namespace {

/// Each size has its own plan, and most plans pack most weights alike. Those are kept once.
class SharedWeights {
public:
  void share(Program &program, llvm::ArrayRef<mlir::Value> constants) {
    if (constants.empty())
      return;
    std::erase_if(kept, [](const auto &entry) { return entry.second.expired(); });
    const void *block = program.constants.front();
    for (auto [place, tensor] : llvm::zip_equal(program.constants, constants))
      place = program.owners
                  .emplace_back(copyOf(
                      {static_cast<const uint8_t *>(place), size_t(ir::storedBytes(tensor.getType()))}))
                  .get();
    std::erase_if(program.owners, [&](const auto &owner) { return owner.get() == block; });
  }

private:
  std::shared_ptr<std::byte> copyOf(llvm::ArrayRef<uint8_t> bytes) {
    std::weak_ptr<std::byte> &known = kept[{bytes.size(), llvm::xxh3_64bits(bytes)}];
    std::shared_ptr<std::byte> copy = known.lock();
    if (!copy || std::memcmp(copy.get(), bytes.data(), bytes.size()) != 0) {
      known = copy = allocate(std::ssize(bytes));
      std::memcpy(copy.get(), bytes.data(), bytes.size());
    }
    return copy;
  }

  std::map<std::pair<size_t, uint64_t>, std::weak_ptr<std::byte>> kept;
};

/// Each failure names more dimensions to fix, at their typical sizes, so there are no more rounds than those.
PlannedGraph planGraph(GraphState &state, const CompilerOptions &options, std::vector<Dimension> dimensions) {
  for (;;) {
    mlir::OwningOpRef<mlir::ModuleOp> module = state.finished(dimensions);
    mlir::FailureOr<Planned> planned = planModule(*module, options);
    if (succeeded(planned)) {
      planned->summary.dimensions = std::move(dimensions);
      return {std::move(module), std::move(*planned)};
    }
    const auto names = module.get()->getAttrOfType<mlir::ArrayAttr>(ir::kMustFixAttr);
    const Error error = state.errors.takeCaught();
    std::vector<std::string> toFix;
    if (names)
      llvm::append_range(toFix, names.getAsValueRange<mlir::StringAttr>());
    if (!markSpecialised(dimensions, OpenExtentError(error.what(), toFix)))
      throw Error(error);
  }
}

std::shared_ptr<const Compiled> compile(GraphState &state, PlannedGraph graph, int threads, Weights weights,
                                        SharedWeights *shared) {
  Planned &planned = graph.planned;
  auto main = planned.module.lookupSymbol<mlir::func::FuncOp>(ir::kMainName);
  std::vector<Port> inputs = state.inputs(), outputs = state.outputs();
  for (auto [port, type] :
       llvm::zip_equal(llvm::concat<Port>(inputs, outputs),
                       llvm::concat<const mlir::Type>(main.getArgumentTypes(), main.getResultTypes())))
    setArray(port, type);
  Program program = state.errors.orThrow(loadModule(planned, threads, weights));
  if (shared)
    shared->share(program, planned.main.function.constants);
  return std::make_shared<Compiled>(std::move(inputs), std::move(outputs), std::move(planned.summary),
                                    std::move(program), threads);
}

/// A way to make the graph again that outlives it, and the tensors that it has borrowed.
GraphState::Reload keepCopy(GraphState &state) {
  if (state.reload)
    return state.reload;
  auto bytecode = std::make_shared<std::string>();
  llvm::raw_string_ostream stream(*bytecode);
  state.errors.throwIfFailed(mlir::writeBytecodeToFile(*state.asWritten(), stream));
  return [bytecode](const Sizes &) {
    Graph graph;
    parseMlir(graph, *bytecode, "");
    return graph;
  };
}

} // namespace

PlannedGraph planGraph(GraphState &state, const CompilerOptions &options) {
  return planGraph(state, options, state.dimensions);
}

void expectOpen(GraphState &state, const std::vector<Dimension> &dimensions) {
  std::string reason, flags;
  for (const Dimension &dimension : llvm::reverse(dimensions)) {
    if (dimension.isOpen())
      continue;
    reason = "the dimension " + dimension.name + " cannot stay open (" + dimension.whySpecialised + ")";
    flags = llvm::formatv(" --dim {0}={1}{2}", dimension.name, dimension.typical, flags);
  }
  if (!reason.empty())
    throw errorAt(SourcePosition{state.file}, reason + "; give a size, as in" + flags);
}

std::pair<std::shared_ptr<const Compiled>, std::shared_ptr<Specialisations>>
compileGraph(GraphState &state, const CompilerOptions &options, Weights weights) {
  PlannedGraph graph = planGraph(state, options);
  const std::vector<Dimension> dimensions = graph.planned.summary.dimensions;
  if (llvm::all_of(dimensions, std::mem_fn(&Dimension::isOpen)))
    return {compile(state, std::move(graph), options.threads, weights, nullptr), nullptr};

  auto shared = std::make_shared<SharedWeights>();
  CompilerOptions quiet = options;
  quiet.progress = [](auto...) {};
  auto again = [reload = keepCopy(state), dimensions, options = quiet, shared](const Sizes &sizes) {
    const Graph copy = reload(sizes);
    GraphState &own = GraphState::of(copy);
    std::vector<Dimension> wanted = own.dimensions;
    for (auto [dimension, first] : llvm::zip_equal(wanted, dimensions)) {
      if (dimension.isOpen())
        dimension.whySpecialised = first.whySpecialised;
      if (!dimension.isOpen())
        dimension.typical = sizes.at(dimension.name);
    }
    return compile(own, planGraph(own, options, wanted), options.threads, Weights::keep, shared.get());
  };
  std::shared_ptr<const Compiled> first =
      compile(state, std::move(graph), options.threads, weights, shared.get());
  return {first, std::make_shared<Specialisations>(first, again)};
}

} // namespace lamella::detail
