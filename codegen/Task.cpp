#include "codegen/Task.h"

#include "codegen/Moments.h"
#include "codegen/Sizes.h"
#include "dialect/Limits.h"
#include "dialect/Requirements.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

void underMxcsr(Emitter &emitter, function_ref<void()> body) {
  constexpr int32_t kFlushAndMaskExceptions = 0x9FC0; // rounding to nearest, too
  OpBuilder &builder = emitter.builder();
  auto slot = [&] {
    return emitter.create<LLVM::AllocaOp>(emitter.pointer, builder.getI32Type(), emitter.valueOf(1),
                                          sizeof(int32_t));
  };
  auto call = [&](StringRef name, Value address) {
    emitter.create<LLVM::CallIntrinsicOp>(builder.getStringAttr(name), ValueRange{address});
  };
  const Value saved = slot(), wanted = slot();
  call("llvm.x86.sse.stmxcsr", saved);
  emitter.create<LLVM::StoreOp>(emitter.create<arith::ConstantIntOp>(kFlushAndMaskExceptions, 32), wanted);
  call("llvm.x86.sse.ldmxcsr", wanted);
  body();
  call("llvm.x86.sse.ldmxcsr", saved);
}

void underFpcr(Emitter &emitter, function_ref<void()> body) {
  constexpr int64_t kFlush = 1 << 24; // the other bits' zeros round to nearest, keep NaNs and trap nothing
  OpBuilder &builder = emitter.builder();
  auto set = [&](Value mode) {
    emitter.create<LLVM::CallIntrinsicOp>(builder.getStringAttr("llvm.aarch64.set.fpcr"), ValueRange{mode});
  };
  auto saved = emitter.create<LLVM::CallIntrinsicOp>(
      builder.getI64Type(), builder.getStringAttr("llvm.aarch64.get.fpcr"), ValueRange());
  set(emitter.valueOf(kFlush));
  body();
  set(saved.getResult(0));
}

/// Subnormal values cost a hundred cycles each on many CPUs, so `body` runs with them flushed to zero.
void withoutSubnormals(Emitter &emitter, function_ref<void()> body) {
  (emitter.target.isX64() ? underMxcsr : underFpcr)(emitter, body);
}

class StepEmitter {
public:
  StepEmitter(Emitter &emitter, ir::KernelOp kernel, ArrayRef<Home> homes, Value closure, Value worker)
      : emitter(emitter), kernel(kernel), homes(homes), carriesBits(ir::carriesIntegersAsBits(kernel)),
        isOpen(!ir::dimensionsOf(kernel->getParentOfType<func::FuncOp>()).isFixed()) {
    for (int64_t field = 0; field < (isOpen ? kClosureFields : kSizes); ++field)
      fields.push_back(pointerAt(closure, field));
    if (isOpen)
      computeExtents();
    emitter.scratch =
        inWorkspace(offset(kScratchOffset) + entry(kScratchStride) * emitter.bounded(worker, 0, kAnyNumber));
    for (auto [index, type] : llvm::enumerate(kernel.getOperandTypes()))
      buffers.push_back(viewOf(index, type));
    for (Type type : kernel.getResultTypes())
      buffers.push_back(viewOf(buffers.size(), type));
    partials = inWorkspace(offset(kFirstBuffer + std::ssize(buffers)));
  }

  void emitTile(const Index &task) {
    Stages stages(emitter);
    for (BlockArgument argument : kernel.getBody()->getArguments())
      stages.bind(argument, buffers[argument.getArgNumber()]);
    const Value root = kernel.root();
    const int64_t lanes = *kernel.getLanes();
    const Box box = locate(task);

    Reader read;
    if (kernel.stored()) {
      const View &result = buffers[kernel.getNumOperands()];
      if (const Extent tasks = stepsOf(kernel).front();
          tasks.typical() > 2 && ir::looksAhead(kernel, emitter.target)) {
        const Box next = locate(min(task + 1, emitter.countOf(tasks) - 1));
        stages.lookAhead(root, next);
        stages.lookahead.add(result, next);
      }
      stages.produce(root, box, stages.into(result, lanes));
      if (homes[kernel.getNumOperands()] == Home::Caller)
        clearSpareLanes(result, box);
      read = [&](const Point &point) { return load(emitter, result, point); };
    } else {
      read = stages.reader(root, box, lanes);
    }
    if (kernel.moments())
      emitTileMoments(emitter, kernel, read, box, partials);
  }

  void emitMerge(const Index &task) {
    emitMergedMoments(emitter, kernel, task, partials, buffers[buffers.size() - 2], buffers.back());
  }

private:
  Value pointerAt(Value array, const Index &position) {
    return emitter.create<LLVM::LoadOp>(emitter.pointer,
                                        emitter.address(array, emitter.builder().getI64Type(), position));
  }

  /// Once, before the loop over tasks, where every later use finds them.
  void computeExtents() {
    bindSizes(emitter, kernel->getParentOfType<func::FuncOp>(), fields[kSizes]);
    kernel.getBody()->walk([&](Operation *op) {
      for (Value tensor : op->getOperands())
        for (int64_t axis : llvm::seq(ir::rankOf(tensor)))
          emitter.extentOf(tensor, axis);
    });
  }

  Index entry(int64_t position) { return emitter.numberAt(fields[kStepTable], position); }
  Index offset(int64_t position) {
    return isOpen ? emitter.numberAt(fields[kEdges], entry(position)) : entry(position);
  }

  Value inWorkspace(const Index &offset) {
    return emitter.address(fields[kWorkspace], emitter.builder().getI8Type(), offset);
  }

  View viewOf(size_t index, Type type) {
    const Home home = homes[index];
    const int64_t position = kFirstBuffer + int64_t(index);
    const Index which = home == Home::Workspace ? offset(position) : entry(position);
    View view = View::of(emitter,
                         home == Home::Workspace
                             ? inWorkspace(which)
                             : pointerAt(fields[home == Home::Caller ? kBuffers : kConstants], which),
                         type);
    view.dtype = carriesBits && view.dtype.isInteger(32) ? emitter.f32 : view.dtype;
    view.hasSlack = home == Home::Workspace || home == Home::Constant;
    view.isPadded = home == Home::Workspace && view.block % emitter.width == 0;
    view.isStreamed = index == kernel.getNumOperands() && ir::streamsResult(kernel, emitter.target);
    view.isInvariant = home != Home::Caller && index < kernel.getNumOperands();
    return view;
  }

  Box locate(Index task) {
    const ArrayRef<int64_t> tile = *kernel.getTile();
    SmallVector<int64_t> order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(tile)));
    // Tasks that follow each other then share a conv's weights.
    if (!kernel.getBody()->getOps<ir::ConvOp>().empty())
      std::swap(order[0], order[1]);

    Box box(tile.size());
    for (int64_t axis : llvm::reverse(order))
      box[axis] = emitter.takeTile(task, emitter.extentOf(kernel.root(), axis), tile[axis]);
    return box;
  }

  /// The lanes past the last channel are zero in a caller's blocked array.
  void clearSpareLanes(const View &result, Box box) {
    const int64_t axis = result.blockAxis;
    if (axis == kNoAxis || emitter.extentOf(kernel.root(), axis).isMultipleOf(result.block))
      return;
    const Index extent = emitter.extentOf(kernel.root(), axis);
    emitter.when(extent <= box[axis].end(), [&] {
      box[axis] = {extent, result.block - extent % result.block};
      forEachVector(emitter, box, axis,
                    [&](const Point &point) { store(emitter, result, point, emitter.splat(0)); });
    });
  }

  Emitter &emitter;
  ir::KernelOp kernel;
  ArrayRef<Home> homes;
  const bool carriesBits, isOpen;
  SmallVector<Value> fields;
  std::vector<View> buffers;
  Value partials;
};

} // namespace

Extents stepsOf(ir::KernelOp kernel) {
  Extents steps{ir::tileGrid(kernel).product()};
  if (ir::MomentsOp moments = kernel.moments())
    steps.push_back(ir::extentsOf(moments.getMean()).product());
  return steps;
}

int64_t emitStep(ModuleOp module, StringRef name, ir::KernelOp kernel, size_t step, ArrayRef<Home> homes) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  const Type pointer = LLVM::LLVMPointerType::get(builder.getContext()), i64 = builder.getI64Type();
  auto function = LLVM::LLVMFuncOp::create(
      builder, builder.getUnknownLoc(), name,
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(builder.getContext()), {pointer, i64, i64, i64}));
  Block *body = function.addEntryBlock(builder);

  Emitter emitter(module, body, ir::TargetAttr::of(kernel));
  const auto tasks = double(std::min(stepsOf(kernel)[step].highest(), ir::kMaxElements));
  const Index begin = emitter.bounded(body->getArgument(1), 0, tasks),
              end = emitter.bounded(body->getArgument(2), 0, tasks);
  withoutSubnormals(emitter, [&] {
    StepEmitter steps(emitter, kernel, homes, body->getArgument(0), body->getArgument(3));
    emitter.loop(end - begin, [&](const Index &i) {
      const Index task = emitter.bounded(emitter.valueOf(begin + i), 0, tasks - 1);
      step == 0 ? steps.emitTile(task) : steps.emitMerge(task);
    });
  });
  if (ir::streamsResult(kernel, emitter.target))
    emitter.create<LLVM::CallIntrinsicOp>(builder.getStringAttr("llvm.x86.sse.sfence"), ValueRange());
  emitter.create<LLVM::ReturnOp>(ValueRange());
  return emitter.scratchBytes();
}

} // namespace lamella::codegen
