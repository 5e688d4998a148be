// A short last axis leaves lanes empty. A kernel that treats every position alike can take its row-major
// tensors as fewer, longer rows, and a reshape costs nothing.
#include "passes/plan/Plan.h"

namespace lamella::passes {

using namespace mlir;

namespace {

/// Rows of this many vectors lose little to their tails.
constexpr int64_t kLongRow = 8;
/// The estimates are rough, so merging must promise more than this share of the time.
constexpr double kLeastGain = 0.1;

bool treatsPositionsAlike(Operation &op) {
  if (auto conv = dyn_cast<ir::ConvOp>(op))
    return !conv.getPhases() && ir::ConvGeometry(conv).isPointwise() &&
           llvm::all_of(conv.getAfter(), [](int64_t padding) { return padding == 0; });
  return ir::isElementwise(&op) || isa<ir::YieldOp>(op) ||
         (isa<ir::ConstantOp>(op) && ir::rankOf(op.getResult(0)) == 0);
}

bool isBias(Value tensor) {
  return llvm::all_of(tensor.getUses(), [](OpOperand &use) {
    return isa<ir::ConvOp>(use.getOwner()) && use.getOperandNumber() == 2;
  });
}

/// Those of the body that line up with the result's last axes.
SmallVector<Value> tensorsIn(ir::KernelOp kernel) {
  SmallVector<Value> tensors(kernel.getBody()->getArguments());
  for (Operation &op : *kernel.getBody())
    llvm::append_range(tensors, op.getResults());
  llvm::erase_if(tensors, isBias);
  return tensors;
}

Extents lastExtents(Value tensor, int64_t count) {
  return ir::extentsOf(tensor).withoutFirst(std::max<int64_t>(ir::rankOf(tensor) - count, 0));
}

/// How many of the last axes every tensor either has in full or broadcasts over.
int64_t mergeableAxes(ir::KernelOp kernel) {
  const SmallVector<Value> tensors = tensorsIn(kernel);
  if (!llvm::all_of(*kernel.getBody(), treatsPositionsAlike) ||
      !llvm::all_of(tensors, [](Value tensor) { return ir::LayoutAttr::of(tensor.getType()).isPlain(); }))
    return 0;
  int64_t count = ir::rankOf(kernel.root()) - (kernel.getBody()->getOps<ir::ConvOp>().empty() ? 0 : 2);
  auto agrees = [&](Value tensor) {
    const Extents own = lastExtents(tensor, count);
    return own == lastExtents(kernel.root(), count) || own.product() == 1;
  };
  while (count > 1 && !llvm::all_of(tensors, agrees))
    --count;
  return count;
}

Extents mergedExtents(Value tensor, int64_t count) {
  const Extents extents = ir::extentsOf(tensor), last = lastExtents(tensor, count);
  return last.empty() ? extents : extents.first(extents.size() - last.size()).followedBy({last.product()});
}

/// Changes the kernel and its inputs, but not the readers of its result.
void merge(ir::KernelOp kernel, int64_t count) {
  OpBuilder builder(kernel);
  for (Value tensor : tensorsIn(kernel)) {
    const Extents merged = mergedExtents(tensor, count);
    if (auto argument = dyn_cast<BlockArgument>(tensor); argument && ir::rankOf(tensor) > 1) {
      OpOperand &input = kernel->getOpOperand(argument.getArgNumber());
      input.set(ir::build<ir::ReshapeOp>(builder, builder.getUnknownLoc(), ir::dtypeOf(tensor), input.get(),
                                         merged));
    }
    tensor.setType(ir::tensorType(merged, ir::dtypeOf(tensor)));
  }
  kernel.getResult(0).setType(kernel.root().getType());
  for (ir::ConvOp conv : kernel.getBody()->getOps<ir::ConvOp>()) {
    const Shape ones(ir::rankOf(conv) - 2, 1), zeros(ones.size(), 0);
    conv.setStride(ones);
    conv.setDilation(ones);
    conv.setBefore(zeros);
    conv.setAfter(zeros);
  }
}

void eraseWithItsReshapes(ir::KernelOp trial, ir::KernelOp original) {
  const SmallVector<Value> inputs(trial.getInputs());
  trial.erase();
  for (auto [input, before] : llvm::zip_equal(inputs, original.getInputs()))
    if (input != before)
      input.getDefiningOp()->erase();
}

} // namespace

void mergeShortAxes(func::FuncOp function, Search &search) {
  const int64_t width = search.machine.width;
  for (ir::KernelOp kernel : llvm::to_vector(function.getOps<ir::KernelOp>())) {
    const int64_t count = kernel.getTile() ? 0 : mergeableAxes(kernel);
    if (count < 2 || ir::shapeOf(kernel.root()).back() % width == 0 ||
        ir::shapeOf(kernel.root()).back() > kLongRow * width)
      continue;
    OpBuilder builder(kernel);
    auto trial = cast<ir::KernelOp>(builder.clone(*kernel));
    merge(trial, count);
    if (search.fastest(trial) >= search.fastest(kernel) * (1 - kLeastGain)) {
      eraseWithItsReshapes(trial, kernel);
      continue;
    }
    Value result = kernel.getResult(0);
    auto restored = ir::build<ir::ReshapeOp>(builder, builder.getUnknownLoc(), ir::dtypeOf(result),
                                             trial.getResult(0), ir::extentsOf(result));
    restored.getResult().setType(cast<RankedTensorType>(result.getType()));
    result.replaceAllUsesWith(restored);
    kernel.erase();
  }
}

} // namespace lamella::passes
