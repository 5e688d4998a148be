// A function's entry point, which hands each step in turn to `parallelFor`.
#include "codegen/Codegen.h"
#include "codegen/Emitter.h"
#include "codegen/Task.h"

#include <llvm/Support/Threading.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

class EntryEmitter {
public:
  EntryEmitter(func::FuncOp source, StringRef prefix) : source(source), builder(source.getContext()) {
    loops.function.symbol = (prefix + "_" + source.getName()).str();
    for (BlockArgument argument : source.getArguments())
      places[argument] = {Home::Caller, argument.getArgNumber()};
    for (auto [index, result] : llvm::enumerate(source.front().getTerminator()->getOperands()))
      places.try_emplace(ir::storageOf(result),
                         Place{Home::Caller, source.getNumArguments() + int64_t(index)});
  }

  Loops emit() {
    for (ir::KernelOp kernel : source.getOps<ir::KernelOp>())
      addKernel(kernel);
    for (const Step &step : steps) {
      table[step.table + kScratchOffset] = loops.function.sharedBytes;
      table[step.table + kScratchStride] = loops.function.scratchBytes;
    }
    emitEntry();
    return std::move(loops);
  }

private:
  struct Place {
    Home home;
    int64_t which;
  };
  struct Step {
    std::string symbol;
    int64_t tasks, table;
  };

  Place placeOf(Value tensor) {
    tensor = ir::storageOf(tensor);
    if (auto found = places.find(tensor); found != places.end())
      return found->second;
    if (auto kernel = tensor.getDefiningOp<ir::KernelOp>()) {
      const int64_t offset = (*kernel.getOffsets())[cast<OpResult>(tensor).getResultNumber()];
      occupy(offset, ir::storedBytes(tensor.getType()));
      return {Home::Workspace, offset};
    }
    loops.function.constants.push_back(tensor);
    return places[tensor] = {source.getName() == ir::kPrepareName ? Home::Blob : Home::Constant,
                             std::ssize(loops.function.constants) - 1};
  }

  void occupy(int64_t offset, int64_t bytes) {
    constexpr int64_t kPage = 4096;
    loops.function.sharedBytes = std::max(loops.function.sharedBytes, ir::roundUp(offset + bytes, kPage));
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
    table.resize(start + kFirstBuffer);
    SmallVector<Home> homes;
    std::string key = ir::structuralKey(kernel);
    for (Value tensor : llvm::concat<Value>(kernel.getOperands(), kernel.getResults())) {
      const Place place = placeOf(tensor);
      homes.push_back(place.home);
      table.push_back(place.which);
      key += char(place.home);
    }
    table.push_back(kernel.getOffsets()->back());
    occupy(table.back(), ir::partialSumBytes(kernel));

    for (auto [step, tasks] : llvm::enumerate(stepsOf(kernel))) {
      auto [entry, isNew] =
          symbols.try_emplace(key + char(step), loops.function.symbol + std::to_string(symbols.size()));
      if (isNew)
        loops.function.scratchBytes =
            std::max(loops.function.scratchBytes, emitStep(nextPart(), entry->second, kernel, step, homes));
      steps.push_back({entry->second, tasks, start});
      loops.function.widestStep = std::max(loops.function.widestStep, tasks);
    }
  }

  void emitEntry() {
    ModuleOp module = newPart();
    builder.setInsertionPointToEnd(module.getBody());
    const Type pointer = LLVM::LLVMPointerType::get(builder.getContext()), i64 = builder.getI64Type();
    auto taking = [&](ArrayRef<Type> types) {
      return LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(builder.getContext()), types);
    };
    for (const auto &[key, symbol] : symbols)
      LLVM::LLVMFuncOp::create(builder, module.getLoc(), symbol, taking({pointer, i64, i64, i64}));
    Block *body = LLVM::LLVMFuncOp::create(builder, module.getLoc(), loops.function.symbol,
                                           taking(SmallVector<Type>(5, pointer)))
                      .addEntryBlock(builder);
    const Value parallelFor = body->getArgument(3), context = body->getArgument(4);

    Emitter emitter(module, body, ir::TargetAttr::of(source));
    const Value closure =
        emitter.create<LLVM::AllocaOp>(pointer, pointer, emitter.valueOf(int64_t(kClosureFields)), 8);
    for (int64_t field : {kBuffers, kConstants, kWorkspace})
      emitter.create<LLVM::StoreOp>(body->getArgument(field), emitter.address(closure, i64, field));
    const Value tables = steps.empty() ? Value() : emitter.table(builder.getI64TensorAttr(table));
    for (const Step &step : steps) {
      emitter.create<LLVM::StoreOp>(emitter.address(tables, i64, step.table),
                                    emitter.address(closure, i64, int64_t(kStepTable)));
      const Value task = emitter.create<LLVM::AddressOfOp>(pointer, step.symbol);
      emitter.create<LLVM::CallOp>(
          taking({pointer, i64, pointer, pointer}),
          ValueRange{parallelFor, context, emitter.valueOf(step.tasks), task, closure});
    }
    emitter.create<LLVM::ReturnOp>(ValueRange());
  }

  func::FuncOp source;
  OpBuilder builder;
  Loops loops;
  DenseMap<Value, Place> places;
  std::map<std::string, std::string> symbols; // by what the step does
  std::vector<Step> steps;
  std::vector<int64_t> table;
};

} // namespace

Loops generateLoops(func::FuncOp function, StringRef prefix) { return EntryEmitter(function, prefix).emit(); }

} // namespace lamella::codegen
