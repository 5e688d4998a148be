// A function's entry point, which hands each step in turn to `parallelFor`.
#include "codegen/Codegen.h"
#include "codegen/Emitter.h"
#include "codegen/Sizes.h"
#include "codegen/Task.h"
#include "dialect/Requirements.h"
#include "runtime/Abi.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Support/Threading.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

class EntryEmitter {
public:
  EntryEmitter(func::FuncOp source, StringRef prefix) : source(source), builder(source.getContext()) {
    loops.function.symbol = (prefix + "_" + source.getName()).str();
    if (!ir::dimensionsOf(source).isFixed())
      edges.emplace(source);
    for (BlockArgument argument : source.getArguments())
      places[argument] = {Home::Caller, argument.getArgNumber()};
    for (auto [index, result] : llvm::enumerate(source.front().getTerminator()->getOperands()))
      places.try_emplace(ir::storageOf(result),
                         Place{Home::Caller, source.getNumArguments() + int64_t(index)});
  }

  Loops emit(int64_t workers) {
    for (ir::KernelOp kernel : source.getOps<ir::KernelOp>())
      addKernel(kernel);
    edges ? placeScratchOnTop() : placeScratch(workers);
    emitEntry();
    if (edges) {
      loops.function.measureSymbol = loops.function.symbol + "_measure";
      emitMeasure(*loops.parts.back(), loops.function.measureSymbol, source);
    }
    return std::move(loops);
  }

private:
  struct Place {
    Home home;
    int64_t which;
  };
  struct Code {
    int64_t number;
    std::string symbol;
    Extent tasks;
    int64_t scratchBytes = 0;
  };
  /// For one kernel: where its table starts, and where the tensors that are live during it end.
  struct Turn {
    int64_t table, top = 0;
  };

  Place placeOf(Value tensor) {
    tensor = ir::storageOf(tensor);
    if (auto found = places.find(tensor); found != places.end())
      return found->second;
    if (auto kernel = tensor.getDefiningOp<ir::KernelOp>()) {
      const int64_t offset = (*kernel.getOffsets())[cast<OpResult>(tensor).getResultNumber()];
      size_t &since = occupiedUntil.try_emplace(tensor, turns.size() - 1).first->second;
      occupy(offset, ir::storedBytes(tensor.getType()), std::exchange(since, turns.size()));
      return {Home::Workspace, inTable(offset)};
    }
    loops.function.constants.push_back(tensor);
    loops.function.lastReads.emplace_back();
    return places[tensor] = {source.getName() == ir::kPrepareName ? Home::Blob : Home::Constant,
                             std::ssize(loops.function.constants) - 1};
  }

  int64_t inTable(int64_t offset) const { return edges ? edges->numberAt(offset) : offset; }

  /// From kernel number `first` to the latest.
  void occupy(int64_t offset, int64_t bytes, size_t first) {
    const int64_t top = ir::roundUp(offset + bytes, kPage);
    loops.function.sharedBytes = std::max(loops.function.sharedBytes, top);
    for (Turn &turn : MutableArrayRef(turns).drop_front(first))
      turn.top = std::max(turn.top, top);
  }

  // Scratch that stays in one place stays in its worker's cache, so kernels share the slots above the
  // tensors. Deep layers have small tensors and large scratch, which then reaches down into the free part.
  void placeScratch(int64_t workers) {
    Function &function = loops.function;
    int64_t end = function.sharedBytes;
    for (auto [turn, scratch] : llvm::zip_equal(turns, function.scratch))
      end = std::max(end, turn.top + workers * scratch.bytes);
    const int64_t slot = ir::roundUp(ir::ceilDiv(end - function.sharedBytes, workers), abi::kAlignment);
    for (auto [turn, scratch] : llvm::zip_equal(turns, function.scratch)) {
      scratch.stride = std::max(scratch.bytes, slot);
      scratch.offset = function.sharedBytes - workers * (scratch.stride - slot);
      table[turn.table + kScratchOffset] = scratch.offset;
      table[turn.table + kScratchStride] = scratch.stride;
      function.scratchBytes = std::max(function.scratchBytes, scratch.stride);
    }
  }

  // What is free during a kernel depends on the sizes.
  void placeScratchOnTop() {
    Function &function = loops.function;
    for (const Scratch &scratch : function.scratch)
      function.scratchBytes = std::max(function.scratchBytes, scratch.bytes);
    for (auto [turn, scratch] : llvm::zip_equal(turns, function.scratch)) {
      scratch.offset = function.sharedBytes;
      table[turn.table + kScratchOffset] = edges->top();
      table[turn.table + kScratchStride] = scratch.stride = function.scratchBytes;
    }
  }

  ModuleOp newPart() {
    ModuleOp part = *loops.parts.emplace_back(ModuleOp::create(builder.getUnknownLoc()));
    part->setAttr(ir::kTargetAttr, ir::TargetAttr::of(source));
    return part;
  }

  // A few parts for each core keep them all busy. Each part more costs LLVM's set-up time.
  ModuleOp nextPart() {
    const size_t most = 3 * size_t(llvm::hardware_concurrency().compute_thread_count());
    return loops.parts.size() < most ? newPart() : *loops.parts[symbols.size() % most];
  }

  void addKernel(ir::KernelOp kernel) {
    const int64_t start = std::ssize(table);
    const Extents taskCounts = stepsOf(kernel);
    turns.push_back({start});
    table.resize(start + kFirstBuffer);
    SmallVector<Home> homes;
    std::string key = ir::structuralKey(kernel);
    for (Value tensor : llvm::concat<Value>(kernel.getOperands(), kernel.getResults())) {
      const Place place = placeOf(tensor);
      homes.push_back(place.home);
      table.push_back(place.which);
      key += char(place.home);
      if (place.home == Home::Blob || place.home == Home::Constant)
        loops.function.lastReads[place.which] = std::ssize(stepCodes) + std::ssize(taskCounts) - 1;
    }
    table.push_back(inTable(kernel.getOffsets()->back()));
    occupy(kernel.getOffsets()->back(), ir::partialSumBytes(kernel).typical(), turns.size() - 1);

    Scratch &scratch = loops.function.scratch.emplace_back();
    for (auto [step, tasks] : llvm::enumerate(taskCounts)) {
      auto [entry, isNew] = symbols.try_emplace(
          key + char(step),
          Code{std::ssize(symbols), loops.function.symbol + std::to_string(symbols.size()), tasks});
      Code &code = entry->second;
      if (isNew)
        code.scratchBytes = emitStep(nextPart(), code.symbol, kernel, step, homes);
      scratch.bytes = std::max(scratch.bytes, code.scratchBytes);
      stepCodes.push_back(code.number);
      stepTables.push_back(start);
      loops.function.widestStep = std::max(loops.function.widestStep, tasks.highest());
    }
  }

  void emitEntry() {
    ModuleOp module = newPart();
    builder.setInsertionPointToEnd(module.getBody());
    const Type pointer = LLVM::LLVMPointerType::get(builder.getContext()), i64 = builder.getI64Type();
    auto taking = [&](ArrayRef<Type> types) {
      return LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(builder.getContext()), types);
    };
    for (const auto &[key, code] : symbols)
      LLVM::LLVMFuncOp::create(builder, module.getLoc(), code.symbol, taking({pointer, i64, i64, i64}));
    Block *body = LLVM::LLVMFuncOp::create(builder, module.getLoc(), loops.function.symbol,
                                           taking(SmallVector<Type>(6, pointer)))
                      .addEntryBlock(builder);
    const Value parallelFor = body->getArgument(3), context = body->getArgument(4),
                sizes = body->getArgument(5);

    Emitter emitter(module, body, ir::TargetAttr::of(source));
    const Value closure =
        emitter.create<LLVM::AllocaOp>(pointer, pointer, emitter.valueOf(int64_t(kClosureFields)), 8);
    for (int64_t field : {kBuffers, kConstants, kWorkspace})
      emitter.create<LLVM::StoreOp>(body->getArgument(field), emitter.address(closure, i64, field));
    auto set = [&](ClosureField field, Value value) {
      emitter.create<LLVM::StoreOp>(value, emitter.address(closure, i64, int64_t(field)));
    };
    emitter.when({0 < Index(std::ssize(stepCodes)), isNotEmpty(emitter, source, sizes)}, [&] {
      if (edges) {
        bindSizes(emitter, source, sizes);
        set(kSizes, sizes);
        set(kEdges, edges->emit(emitter));
      }
      // A loop, since LLVM's time grows with the square of a long row of calls.
      SmallVector<Value> addresses, taskCounts;
      for (const Code &code : llvm::make_second_range(symbols)) {
        addresses.push_back(emitter.create<LLVM::AddressOfOp>(pointer, code.symbol));
        taskCounts.push_back(emitter.valueOf(emitter.indexOf(code.tasks)));
      }
      const Value bodies = emitter.onStack(addresses), tasks = emitter.onStack(taskCounts);
      const Value tables = emitter.table(builder.getI64TensorAttr(table));
      emitter.loop(std::ssize(stepCodes), [&](const Index &step) {
        const Index code = emitter.lookUp(stepCodes, step);
        set(kStepTable, emitter.address(tables, i64, emitter.lookUp(stepTables, step)));
        const Value task = emitter.create<LLVM::LoadOp>(pointer, emitter.address(bodies, i64, code));
        emitter.create<LLVM::CallOp>(
            taking({pointer, i64, pointer, pointer}),
            ValueRange{parallelFor, context, emitter.valueOf(emitter.numberAt(tasks, code)), task, closure});
      });
    });
    emitter.create<LLVM::ReturnOp>(ValueRange());
  }

  func::FuncOp source;
  OpBuilder builder;
  Loops loops;
  /// Where the function has open dimensions.
  std::optional<WorkspaceEdges> edges;
  DenseMap<Value, Place> places;
  DenseMap<Value, size_t> occupiedUntil;
  llvm::MapVector<std::string, Code, std::map<std::string, unsigned>> symbols; // by what the step does
  std::vector<Turn> turns;
  /// For each step: the number of its code, and where its table starts.
  std::vector<int64_t> stepCodes, stepTables;
  std::vector<int64_t> table;
};

} // namespace

int64_t Function::workspaceBytes(int64_t workers) const {
  int64_t bytes = sharedBytes;
  for (const Scratch &slots : scratch)
    bytes = std::max(bytes, slots.offset + workers * slots.stride);
  return bytes;
}

Loops generateLoops(func::FuncOp function, int64_t workers, StringRef prefix) {
  return EntryEmitter(function, prefix).emit(workers);
}

} // namespace lamella::codegen
