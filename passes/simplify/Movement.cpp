// Data movement that does nothing, that can be joined, or that cancels.
#include "passes/simplify/Rules.h"

#include <mlir/Dialect/Utils/IndexingUtils.h>

namespace lamella::passes::simplify {
namespace {

bool isNeutral(MapOp map) {
  StringRef function = map.getFunction();
  return function == "identity" || (function == "mul" && splatValue(map.getOperand(1)) == 1) ||
         (function == "sub" && splatValue(map.getOperand(1)) == 0);
}

// A cast is never among these: even to the same dtype, it forces a rounding that fusion could skip.
Value dropIdentity(Rewriter &, Operation *op) {
  if (op->getNumOperands() == 0 || extentsOf(op->getOperand(0)) != extentsOf(op->getResult(0)) ||
      dtypeOf(op->getOperand(0)) != dtypeOf(op->getResult(0)))
    return nullptr;
  bool isIdentity = llvm::TypeSwitch<Operation *, bool>(op)
                        .Case<ReshapeOp, BroadcastOp, ConcatOp, PixelShuffleOp>([](auto) { return true; })
                        .Case([](MapOp map) { return isNeutral(map); })
                        .Case([](TransposeOp transpose) { return llvm::is_sorted(transpose.getPerm()); })
                        .Case([](SliceOp slice) { return slice.getStep() > 0; })
                        .Case([](PadOp pad) { return allEqual(pad.getBefore(), 0); })
                        .Case([](ReduceOp reduce) { return reduce.getCombiner() != Combiner::argmax; })
                        .Default(false);
  return isIdentity ? op->getOperand(0) : nullptr;
}

// A number stays one that `splatValue` can see, and costs no kernel.
Value reshapeSplat(Rewriter &rewriter, Operation *op) {
  constexpr int64_t kFewElements = 16;
  auto constant = isa<ReshapeOp, BroadcastOp>(op) ? op->getOperand(0).getDefiningOp<ConstantOp>() : nullptr;
  auto splat = constant ? dyn_cast<mlir::SplatElementsAttr>(constant.getValue()) : nullptr;
  Value result = op->getResult(0);
  if (!splat || isOpen(result) || countOf(result) == 0 || countOf(result) > kFewElements)
    return nullptr;
  return rewriter.constant(
      splat.resizeSplat(mlir::RankedTensorType::get(shapeOf(result), dtypeOf(constant))));
}

/// Whether a transpose moves only axes of extent 1, and so leaves the row-major order as it is.
bool keepsOrder(const Extents &inputShape, ArrayRef<int64_t> perm) {
  return llvm::is_sorted(llvm::filter_to_vector(perm, [&](int64_t axis) { return inputShape[axis] != 1; }));
}

// A reshape depends only on the row-major order of its input.
Value joinReshapes(Rewriter &rewriter, ReshapeOp reshape) {
  if (auto inner = movedBy<ReshapeOp>(reshape.getInput()))
    return rewriter.reshape(inner.getInput(), extentsOf(reshape));
  if (auto inner = movedBy<TransposeOp>(reshape.getInput());
      inner && keepsOrder(extentsOf(inner.getInput()), inner.getPerm()))
    return rewriter.reshape(inner.getInput(), extentsOf(reshape));
  return nullptr;
}

// Axis a of the result is axis outer[a] of the middle, which is axis inner[outer[a]] of the input.
Value joinTransposes(Rewriter &rewriter, TransposeOp outer) {
  auto inner = movedBy<TransposeOp>(outer.getInput());
  return inner
             ? rewriter.transpose(inner.getInput(), mlir::applyPermutation(inner.getPerm(), outer.getPerm()))
             : nullptr;
}

/// Whether `part` is a concat that only `user`, a concat on the same axis, reads.
bool isNested(Value part, Operation *user) {
  auto inner = movedBy<ConcatOp>(part);
  auto outer = dyn_cast<ConcatOp>(user);
  return inner && outer && part.hasOneUse() && inner.getAxis() == outer.getAxis();
}

// concat(concat(a, b), c) = concat(a, b, c). The outermost does it for a whole tree, once.
Value flattenConcats(Rewriter &rewriter, ConcatOp concat) {
  if (isNested(concat, *concat->user_begin()) ||
      llvm::none_of(concat.getInputs(), [&](Value part) { return isNested(part, concat); }))
    return nullptr;
  SmallVector<Value> parts;
  for (SmallVector<Value> pending = concat.getInputs(); !pending.empty();) {
    Value part = pending.pop_back_val();
    if (isNested(part, concat))
      llvm::append_range(pending, part.getDefiningOp()->getOperands());
    else
      parts.push_back(part);
  }
  std::ranges::reverse(parts);
  return rewriter.clone(concat, parts);
}

/// Whether undoing `perm` on an operand costs nothing when the model runs.
bool isFreeToUndo(const Rewriter &rewriter, Value operand, ArrayRef<int64_t> perm) {
  auto transpose = movedBy<TransposeOp>(operand);
  return (transpose && transpose.getPerm() == perm) || rewriter.isConstant(operand) ||
         rankOf(operand) - llvm::count(extentsOf(operand), 1) <= 1;
}

Value undo(Rewriter &rewriter, Value operand, ArrayRef<int64_t> perm) {
  if (auto transpose = movedBy<TransposeOp>(operand); transpose && transpose.getPerm() == perm)
    return transpose.getInput();
  if (isSingle(operand))
    return operand;
  const Extents shape = alignedTo(std::ssize(perm), extentsOf(operand));
  const Shape inverse = mlir::invertPermutationVector(perm);
  if (keepsOrder(shape, inverse))
    return rewriter.reshape(operand, mlir::applyPermutation(ArrayRef<Extent>(shape), inverse));
  return rewriter.transpose(rewriter.reshape(operand, shape), inverse);
}

// These ops treat all axes alike, so a transpose T commutes with them:
//   f(T(x), y) over axes A  =  T(f(x, T⁻¹(y)) over axes perm[A])
// Moving every transpose towards the outputs brings it to its inverse, where there is one.
Value sinkTranspose(Rewriter &rewriter, Operation *op) {
  if (!isa<MapOp, CastOp, LayerNormOp, SoftmaxOp, ReduceOp>(op) ||
      (isa<SoftmaxOp>(op) && cast<SoftmaxOp>(op).getGroups() > 1))
    return nullptr;
  // Not one that the op broadcasts: it would have more to move.
  Value whole = isa<MapOp>(op) ? op->getResult(0) : op->getOperand(0);
  auto source = llvm::find_if(op->getOperands(), [&](Value x) {
    return movedBy<TransposeOp>(x) && !rewriter.isConstant(x) && !isBroadcast(x, whole);
  });
  if (source == op->operand_end())
    return nullptr;
  auto transpose = movedBy<TransposeOp>(*source);
  ArrayRef<int64_t> perm = transpose.getPerm();
  if (!llvm::all_of(op->getOperands(), [&](Value x) { return isFreeToUndo(rewriter, x, perm); }))
    return nullptr;

  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) { return undo(rewriter, x, perm); });
  Value moved = rewriter.clone(op, operands, [&](Operation *copy) {
    llvm::TypeSwitch<Operation *>(copy).Case<LayerNormOp, SoftmaxOp, ReduceOp>([&](auto along) {
      Shape axes = llvm::map_to_vector(along.getAxes(), [&](int64_t axis) { return perm[axis]; });
      llvm::sort(axes);
      along.setAxes(axes);
    });
  });
  rewriter.actFor(transpose);
  return rewriter.transpose(moved, perm);
}

} // namespace

SmallVector<Rule> movementRules() {
  return {dropIdentity, reshapeSplat, joinReshapes, joinTransposes, flattenConcats, sinkTranspose};
}

} // namespace lamella::passes::simplify
