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
FailureOr<Extents> statisticsShape(Requirements &needs, Operation *op, Value input, int64_t groups) {
  if (failed(expectMinRank(op, "input", input, 2)) ||
      failed(expectInRange(op, "groups", groups, 1, kMaxElements)))
    return failure();
  const Extents shape = extentsOf(input);
  if (failed(needs.equal(shape[1] % groups, 0, [&] {
        return Message("{} groups do not divide the {} channels of {}",
                       {groups, shape[1], describe("input", input)});
      })))
    return failure();
  return Extents{shape[0], groups};
}

template <typename Op>
FailureOr<Extents> inferNormShape(Requirements &needs, Op op, const Extents &statistics) {
  const Extent channels = extentsOf(op.getInput())[1];
  if (failed(expectShape(needs, "mean", op.getMean(), statistics)) ||
      failed(expectShape(needs, "variance", op.getVariance(), statistics)) ||
      failed(expectShape(needs, "weight", op.getWeight(), {channels})) ||
      failed(expectShape(needs, "bias", op.getBias(), {channels})) || failed(expectEps(op, op.getEps())))
    return failure();
  return extentsOf(op.getInput());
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

FailureOr<Extents> MomentsOp::inferShape(Requirements &needs) {
  return statisticsShape(needs, *this, getInput(), getGroups());
}

FailureOr<Extents> GroupNormOp::inferShape(Requirements &needs) {
  FailureOr<Extents> statistics = statisticsShape(needs, *this, getInput(), getGroups());
  if (failed(statistics))
    return failure();
  return inferNormShape(needs, *this, *statistics);
}

FailureOr<Extents> BatchNormOp::inferShape(Requirements &needs) {
  if (failed(expectMinRank(*this, "input", getInput(), 2)))
    return failure();
  return inferNormShape(needs, *this, {extentsOf(getInput())[1]});
}

FailureOr<Extents> LayerNormOp::inferShape(Requirements &needs) {
  Extents shape = extentsOf(getInput());
  if (failed(expectAxes(*this, getInput(), getAxes())) ||
      failed(expectBroadcastsTo(needs, "weight", getWeight(), shape)) ||
      failed(expectBroadcastsTo(needs, "bias", getBias(), shape)) || failed(expectEps(*this, getEps())))
    return failure();
  return shape;
}

FailureOr<Extents> SoftmaxOp::inferShape(Requirements &needs) {
  if (failed(expectAxes(*this, getInput(), getAxes())))
    return failure();
  if (getGroups() != 1 &&
      (getGroups() < 1 || !llvm::is_contained(getAxes(), 1) || shapeOf(getInput())[1] % getGroups() != 0))
    return refuse(*this, "expected groups that divide axis 1, which must be among the axes, found {0}",
                  getGroups());
  return extentsOf(getInput());
}

FailureOr<Extents> ResampleOp::inferShape(Requirements &needs) {
  if (failed(expectAxes(*this, getInput(), getAxes())) ||
      failed(expectExtents(*this, "a size", getSize(), getAxes().size(), 0, kMaxTableEntries)) ||
      failed(checkOwnCoordinates(*this)))
    return failure();
  if (!std::isfinite(getCubicCoefficient()))
    return refuse(*this, "expected a finite cubic_coefficient, found ") << getCubicCoefficient();
  Extents shape = extentsOf(getInput());
  for (auto [axis, size] : llvm::zip(getAxes(), getSize())) {
    if (shape[axis] == 0 && size != 0)
      return refuse(*this, "axis {0} of {1} is empty, and cannot be resampled to {2}", axis,
                    describe("input", getInput()), size);
    if (failed(expectExtents(*this, "a resampled extent", {shape[axis]}, 1, 0, kMaxTableEntries)))
      return failure();
    shape[axis] = size;
  }
  return shape;
}

FailureOr<Extents> LinearOp::inferShape(Requirements &needs) {
  const Extents weight = extentsOf(getWeight());
  if (failed(expectMinRank(*this, "input", getInput(), 1)))
    return failure();
  if (weight.size() != 2)
    return refuse(*this, "expected {0} to have rank 2, found shape {1}", describe("weight", getWeight()),
                  weight);
  Extents shape = extentsOf(getInput());
  if (failed(needs.equal(shape.back(), weight[1], [&] {
        return Message("{} expects {} features on the last axis, but {} has shape {}",
                       {describe("weight", getWeight()), weight[1], describe("input", getInput()), shape});
      })))
    return failure();
  if (failed(expectShape(needs, "bias", getBias(), {weight[0]})))
    return failure();
  shape.back() = weight[0];
  return shape;
}

FailureOr<Extents> MatmulOp::inferShape(Requirements &needs) {
  if (failed(expectMinRank(*this, "left operand", getLhs(), 1)) ||
      failed(expectMinRank(*this, "right operand", getRhs(), 1)))
    return failure();
  const Extents lhs = extentsOf(getLhs()), rhs = extentsOf(getRhs());
  auto explain = [&](StringRef reason) {
    return Message(
        "cannot multiply {} of shape {} by {} of shape {}: {}",
        {describe("left operand", getLhs()), lhs, describe("right operand", getRhs()), rhs, reason});
  };
  FailureOr<Extents> shape = broadcastShapes(needs, lhs.withoutLast(2), rhs.withoutLast(2),
                                             [&] { return explain("the batches do not broadcast"); });
  if (failed(shape) || failed(needs.equal(lhs.back(), rhs.last(2).front(),
                                          [&] { return explain("the inner extents differ"); })))
    return failure();
  if (lhs.size() > 1)
    shape->push_back(lhs[lhs.size() - 2]);
  if (rhs.size() > 1)
    shape->push_back(rhs.back());
  return *shape;
}

} // namespace lamella::ir
