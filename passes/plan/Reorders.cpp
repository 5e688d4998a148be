#include "dialect/Window.h"
#include "passes/plan/Plan.h"

namespace lamella::passes {

using namespace mlir;

namespace {

/// Along a shorter axis than this, most of each transposed square would be empty, and a gather is faster.
constexpr int64_t kShortestTurned = 4;

/// The axis along which the full-sized inputs of a tensor with no stage under it are contiguous, by majority.
void countContiguous(Value tensor, ArrayRef<int64_t> axes, int64_t least, int64_t lanes,
                     DenseSet<Value> &seen, SmallVector<int64_t> &votes) {
  if (ir::countOf(tensor) < least || !seen.insert(tensor).second)
    return;
  Operation *op = tensor.getDefiningOp();
  if (!op) {
    const int64_t contiguous = ir::contiguousAxis(tensor.getType());
    const auto *across = llvm::find(axes, lanes);
    const bool varies = across != axes.end() && ir::shapeOf(tensor)[across - axes.begin()] > 1;
    if (contiguous != kNoAxis)
      ++votes[varies ? axes[contiguous] : lanes];
    return;
  }
  for (Value input : op->getOperands()) {
    SmallVector<int64_t> inner(axes.take_back(ir::rankOf(input)));
    if (auto transpose = dyn_cast<ir::TransposeOp>(op))
      for (auto [axis, from] : llvm::enumerate(transpose.getPerm()))
        inner[from] = axes[axis];
    countContiguous(input, inner, least, lanes, seen, votes);
  }
}

int64_t naturalLanes(Value tensor, int64_t lanes) {
  SmallVector<int64_t> votes(ir::rankOf(tensor));
  DenseSet<Value> seen;
  countContiguous(tensor, llvm::to_vector(llvm::seq(ir::rankOf(tensor))), ir::countOf(tensor), lanes, seen,
                  votes);
  const int64_t winner = llvm::max_element(votes) - votes.begin();
  return votes[winner] > votes[lanes] && ir::shapeOf(tensor)[winner] >= kShortestTurned ? winner : lanes;
}

void turn(OpOperand &use, int64_t from) {
  OpBuilder builder(use.getOwner());
  use.set(ir::ReorderOp::create(builder, builder.getUnknownLoc(), use.get().getType(), use.get(),
                                builder.getI64IntegerAttr(from)));
}

/// Whether some reader needs `op` to be computable one vector at a time.
bool mustStayLazy(Operation *op, DenseSet<Operation *> &seen) {
  return seen.insert(op).second && llvm::any_of(op->getUsers(), [&](Operation *user) {
           if (ir::isElementwise(user))
             return ir::isBroadcast(op->getResult(0), user->getResult(0)) || mustStayLazy(user, seen);
           return ir::isView(user) || isa<ir::ReduceOp>(user) || ir::readsOpenRows(user);
         });
}

void settle(OpOperand &use, int64_t lanes, DenseSet<Operation *> &settled) {
  const Value tensor = use.get();
  if (ir::stagesUnder(tensor).empty()) {
    const int64_t natural = naturalLanes(tensor, lanes);
    if (natural != lanes)
      turn(use, natural);
    lanes = natural;
  }
  Operation *op = tensor.getDefiningOp();
  DenseSet<Operation *> seen;
  if (!op || !settled.insert(op).second || ir::isView(op) || (!ir::isStage(op) && mustStayLazy(op, seen)))
    return;
  if (reducesInPlace(op))
    return;
  for (OpOperand &input : op->getOpOperands().take_front(isa<ir::ConvOp>(op) ? 1 : op->getNumOperands()))
    if (ir::isStage(op) || !ir::isBroadcast(input.get(), tensor))
      settle(input, lanes, settled);
}

} // namespace

void insertReorders(ir::KernelOp kernel, int64_t lanes) {
  kernel.setLanes(lanes);
  if (lanes == kNoAxis)
    return;
  ir::MomentsOp moments = kernel.moments();
  OpOperand &exit = kernel.stored() ? kernel.getBody()->back().getOpOperand(0) : moments->getOpOperand(0);
  DenseSet<Operation *> settled;
  settle(exit, lanes, settled);

  const int64_t stored = kernel.stored() ? ir::contiguousAxis(kernel.stored().getType()) : kNoAxis;
  if (stored != kNoAxis && stored != lanes && ir::shapeOf(exit.get())[lanes] > 1) {
    turn(exit, lanes);
    kernel.setLanes(stored);
  }
  if (moments) {
    moments.getInputMutable().assign(exit.get());
    moments->moveBefore(kernel.getBody()->getTerminator());
  }
}

int64_t lanesOf(Operation *op) {
  for (; !isa<ir::YieldOp, ir::MomentsOp>(op) && !op->use_empty(); op = *op->user_begin())
    if (auto reorder = dyn_cast<ir::ReorderOp>(*op->user_begin()); reorder && reorder.getLanes())
      return *reorder.getLanes();
  return cast<ir::KernelOp>(op->getParentOp()).getLanes().value_or(kNoAxis);
}

} // namespace lamella::passes
