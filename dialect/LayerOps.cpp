// The constraints of normalisation, resampling and matrix products.
#include "dialect/Constraints.h"

#include <cmath>

using namespace mlir;

namespace lamella::ir {
namespace {

LogicalResult expectEps(Operation *op, double eps) {
  if (eps >= 0 && std::isfinite(eps))
    return success();
  return op->emitError("expected a finite eps of at least 0, found ") << eps;
}

/// `[N, groups]`
FailureOr<Shape> statisticsShape(Operation *op, Value input, int64_t groups) {
  if (failed(expectMinRank(op, "input", input, 2)) ||
      failed(expectInRange(op, "groups", groups, 1, kMaxElements)))
    return failure();
  if (shapeOf(input)[1] % groups != 0)
    return refuse(op, "{0} groups do not divide the {1} channels of {2}", groups, shapeOf(input)[1],
                  describe("input", input));
  return Shape{shapeOf(input)[0], groups};
}

template <typename Op> FailureOr<Shape> inferNormShape(Op op, ArrayRef<int64_t> statistics) {
  int64_t channels = shapeOf(op.getInput())[1];
  if (failed(expectShape(op, "mean", op.getMean(), statistics)) ||
      failed(expectShape(op, "variance", op.getVariance(), statistics)) ||
      failed(expectShape(op, "weight", op.getWeight(), {channels})) ||
      failed(expectShape(op, "bias", op.getBias(), {channels})) || failed(expectEps(op, op.getEps())))
    return failure();
  return Shape(shapeOf(op.getInput()));
}

LogicalResult checkOwnCoordinates(ResampleOp op) {
  std::optional<ArrayRef<double>> step = op.getStep(), offset = op.getOffset();
  if (!step && !offset)
    return success();
  size_t count = op.getAxes().size();
  if (!step || !offset || step->size() != count || offset->size() != count)
    return refuse(op, "expected both a step and an offset for each of the axes {0}", listed(op.getAxes()));
  for (double number : llvm::concat<const double>(*step, *offset))
    if (std::isnan(number) || std::abs(number) > kMaxTableEntries)
      return refuse(op, "expected each step and offset to be within {0} of zero, found ", kMaxTableEntries)
             << number;
  return success();
}

} // namespace

FailureOr<Shape> MomentsOp::inferShape() { return statisticsShape(*this, getInput(), getGroups()); }

FailureOr<Shape> GroupNormOp::inferShape() {
  FailureOr<Shape> statistics = statisticsShape(*this, getInput(), getGroups());
  if (failed(statistics))
    return failure();
  return inferNormShape(*this, *statistics);
}

FailureOr<Shape> BatchNormOp::inferShape() {
  if (failed(expectMinRank(*this, "input", getInput(), 2)))
    return failure();
  return inferNormShape(*this, {shapeOf(getInput())[1]});
}

FailureOr<Shape> LayerNormOp::inferShape() {
  Shape shape(shapeOf(getInput()));
  if (failed(expectAxes(*this, getInput(), getAxes())) ||
      failed(expectBroadcastsTo(*this, "weight", getWeight(), shape)) ||
      failed(expectBroadcastsTo(*this, "bias", getBias(), shape)) || failed(expectEps(*this, getEps())))
    return failure();
  return shape;
}

FailureOr<Shape> SoftmaxOp::inferShape() {
  if (failed(expectAxes(*this, getInput(), getAxes())))
    return failure();
  if (getGroups() != 1 &&
      (getGroups() < 1 || !llvm::is_contained(getAxes(), 1) || shapeOf(getInput())[1] % getGroups() != 0))
    return refuse(*this, "expected groups that divide axis 1, which must be among the axes, found {0}",
                  getGroups());
  return Shape(shapeOf(getInput()));
}

FailureOr<Shape> ResampleOp::inferShape() {
  if (failed(expectAxes(*this, getInput(), getAxes())) ||
      failed(expectPerAxis(*this, "a size", getSize(), getAxes().size(), 0, kMaxTableEntries)) ||
      failed(checkOwnCoordinates(*this)))
    return failure();
  if (!std::isfinite(getCubicCoefficient()))
    return refuse(*this, "expected a finite cubic_coefficient, found ") << getCubicCoefficient();
  Shape shape(shapeOf(getInput()));
  for (auto [axis, size] : llvm::zip(getAxes(), getSize())) {
    if (shape[axis] == 0 && size > 0)
      return refuse(*this, "axis {0} of {1} is empty, and cannot be resampled to {2}", axis,
                    describe("input", getInput()), size);
    if (failed(expectInRange(*this, "a resampled extent", shape[axis], 0, kMaxTableEntries)))
      return failure();
    shape[axis] = size;
  }
  return shape;
}

FailureOr<Shape> LinearOp::inferShape() {
  ArrayRef<int64_t> weight = shapeOf(getWeight());
  if (failed(expectMinRank(*this, "input", getInput(), 1)))
    return failure();
  if (weight.size() != 2)
    return refuse(*this, "expected {0} to have rank 2, found shape {1}", describe("weight", getWeight()),
                  listed(weight));
  Shape shape(shapeOf(getInput()));
  if (shape.back() != weight[1])
    return refuse(*this, "{0} expects {1} features on the last axis, but {2} has shape {3}",
                  describe("weight", getWeight()), weight[1], describe("input", getInput()), listed(shape));
  if (failed(expectShape(*this, "bias", getBias(), {weight[0]})))
    return failure();
  shape.back() = weight[0];
  return shape;
}

FailureOr<Shape> MatmulOp::inferShape() {
  if (failed(expectMinRank(*this, "left operand", getLhs(), 1)) ||
      failed(expectMinRank(*this, "right operand", getRhs(), 1)))
    return failure();
  ArrayRef<int64_t> lhs = shapeOf(getLhs()), rhs = shapeOf(getRhs());
  auto batch = [](ArrayRef<int64_t> shape) { return shape.drop_back(std::min<size_t>(shape.size(), 2)); };
  std::optional<Shape> shape = broadcastShapes(batch(lhs), batch(rhs));
  if (!shape || lhs.back() != rhs[batch(rhs).size()])
    return refuse(*this, "cannot multiply {0} of shape {1} by {2} of shape {3}: {4}",
                  describe("left operand", getLhs()), listed(lhs), describe("right operand", getRhs()),
                  listed(rhs), shape ? "the inner extents differ" : "the batches do not broadcast");
  if (lhs.size() > 1)
    shape->push_back(lhs[lhs.size() - 2]);
  if (rhs.size() > 1)
    shape->push_back(rhs.back());
  return *shape;
}

} // namespace lamella::ir
