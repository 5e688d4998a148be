// The constraints of elementwise functions, reductions and data movement.
#include "dialect/Constraints.h"
#include "dialect/Elementwise.h"

using namespace mlir;

namespace lamella::ir {
namespace {

template <typename Op> LogicalResult expectOneOrPerPosition(Op op, StringRef role, Value parameter) {
  if (!parameter || countOf(parameter) == 1)
    return success();
  if (failed(expectAxes(op, op.getInput(), {op.getAxis()})))
    return failure();
  return expectShape(op, role, parameter, {shapeOf(op.getInput())[op.getAxis()]});
}

template <typename Op> FailureOr<Shape> inferQuantizationShape(Op op) {
  if (failed(expectOneOrPerPosition(op, "scale", op.getScale())) ||
      failed(expectOneOrPerPosition(op, "zero_point", op.getZeroPoint())))
    return failure();
  return Shape(shapeOf(op.getInput()));
}

/// The shape after `size` positions are taken along the op's axis, of which `positions` has the extremes.
template <typename Op, typename Positions>
FailureOr<Shape> inferSelectionShape(Op op, int64_t size, const Positions &positions) {
  if (failed(expectAxes(op, op.getInput(), {op.getAxis()})))
    return failure();
  Shape shape(shapeOf(op.getInput()));
  for (int64_t position : positions)
    if (position < 0 || position >= shape[op.getAxis()])
      return refuse(op, "{0} has shape {1}, and so no position {2} on axis {3}",
                    describe("input", op.getInput()), listed(shape), position, op.getAxis());
  shape[op.getAxis()] = size;
  return shape;
}

/// The most that a mode can add to one end of an axis.
int64_t paddingLimit(PadMode mode, int64_t extent) {
  switch (mode) {
  case PadMode::reflect:
    return std::max<int64_t>(extent - 1, 0);
  case PadMode::circular:
    return extent;
  case PadMode::replicate:
    return extent == 0 ? 0 : kMaxTableEntries;
  case PadMode::constant:
    break;
  }
  return kMaxElements;
}

} // namespace

FailureOr<Shape> MapOp::inferShape() {
  const Elementwise *function = findElementwise(getFunction());
  if (!function)
    return refuse(*this, "there is no elementwise function '{0}'", getFunction());
  if (getInputs().size() != function->arity)
    return refuse(*this, "expected {0} operand{1} for '{2}', found {3}", function->arity,
                  function->arity == 1 ? "" : "s", getFunction(), getInputs().size());
  Shape shape;
  for (Value input : getInputs()) {
    std::optional<Shape> joined = broadcastShapes(shape, shapeOf(input));
    if (!joined)
      return refuse(*this, "expected {0} to broadcast with {1}, found shape {2}", describe("operand", input),
                    listed(shape), listed(shapeOf(input)));
    shape = *joined;
  }
  return shape;
}

FailureOr<Shape> CastOp::inferShape() { return Shape(shapeOf(getInput())); }
FailureOr<Shape> QuantizeOp::inferShape() { return inferQuantizationShape(*this); }
FailureOr<Shape> DequantizeOp::inferShape() { return inferQuantizationShape(*this); }

FailureOr<Shape> ReorderOp::inferShape() {
  if (getLanes() && failed(expectAxes(*this, getInput(), {*getLanes()})))
    return failure();
  return Shape(shapeOf(getInput()));
}

FailureOr<Shape> ReduceOp::inferShape() {
  if (failed(expectAxes(*this, getInput(), getAxes())))
    return failure();
  Shape shape(shapeOf(getInput()));
  if (getCombiner() == Combiner::argmax) {
    if (getAxes().size() != 1)
      return refuse(*this, "expected one axis for argmax, found {0}", listed(getAxes()));
    if (shape[getAxes()[0]] == 0)
      return refuse(*this, "axis {0} of {1} is empty, and so has no largest value", getAxes()[0],
                    describe("input", getInput()));
  }
  for (int64_t axis : getAxes())
    shape[axis] = 1;
  return shape;
}

FailureOr<Shape> ConcatOp::inferShape() {
  if (getInputs().empty())
    return refuse(*this, "expected at least one tensor to join");
  Value first = getInputs().front();
  int64_t axis = getAxis();
  if (failed(expectAxes(*this, first, {axis})))
    return failure();
  Shape shape(shapeOf(first));
  WideInt total = 0;
  for (Value input : getInputs()) {
    if (rankOf(input) == rankOf(first))
      shape[axis] = shapeOf(input)[axis];
    if (shapeOf(input) != ArrayRef(shape))
      return refuse(*this, "expected shapes that differ on axis {0} alone, but {1} has {2} and {3} has {4}",
                    axis, describe("first input", first), listed(shapeOf(first)), describe("input", input),
                    listed(shapeOf(input)));
    total += shape[axis];
  }
  shape[axis] = saturated(total);
  return shape;
}

FailureOr<Shape> SliceOp::inferShape() {
  if (getStep() == 0)
    return refuse(*this, "expected a step other than 0");
  if (failed(expectInRange(*this, "a size", getSize(), 0, kMaxElements)) ||
      failed(expectInRange(*this, "a step", getStep(), -kMaxElements, kMaxElements)))
    return failure();
  Shape ends;
  if (getSize() > 0)
    ends = {getStart(), saturated(getStart() + WideInt{getSize() - 1} * getStep())};
  return inferSelectionShape(*this, getSize(), ends);
}

FailureOr<Shape> GatherOp::inferShape() {
  if (llvm::any_of(getIndices(), [](int64_t index) { return index > INT32_MAX; }))
    return refuse(*this, "expected indices of at most {0}", INT32_MAX);
  return inferSelectionShape(*this, std::ssize(getIndices()), getIndices());
}

FailureOr<Shape> TapsOp::inferShape() {
  if (getCombiner() == Combiner::mean || getCombiner() == Combiner::min)
    return refuse(*this, "expected taps of sum, max or argmax, found {0}", stringifyCombiner(getCombiner()));
  int64_t entries = std::ssize(getIndices());
  if (getSize() < 0 || entries != tapCount() * getSize() || (getSize() > 0 && entries == 0))
    return refuse(*this, "expected {0} equal rows of indices, found {1} indices", getSize(), entries);
  if (getWeights() && std::ssize(*getWeights()) != entries)
    return refuse(*this, "expected a weight for each of {0} indices, found {1}", entries,
                  getWeights()->size());
  return inferSelectionShape(*this, getSize(), getIndices());
}

FailureOr<Shape> PadOp::inferShape() {
  Shape shape(shapeOf(getInput()));
  if (failed(expectPerAxis(*this, "padding", getBefore(), shape.size(), -kMaxElements, kMaxElements)) ||
      failed(expectPerAxis(*this, "padding", getAfter(), shape.size(), -kMaxElements, kMaxElements)))
    return failure();
  for (auto [axis, extent, before, after] : llvm::enumerate(shape, getBefore(), getAfter())) {
    if (extent + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0) < 0)
      return refuse(*this, "padding of {0} and {1} crops more than the {2} positions on axis {3}", before,
                    after, extent, axis);
    if (int64_t limit = paddingLimit(getMode(), extent); std::max(before, after) > limit)
      return refuse(*this,
                    "expected {0} padding of at most {1} on axis {2}, which has {3} positions, found {4}",
                    stringifyPadMode(getMode()), limit, axis, extent, std::max(before, after));
    extent += before + after;
  }
  return shape;
}

FailureOr<Shape> ReshapeOp::inferShape() {
  if (failed(checkShape(getShape(), "the result", [&] { return emitError(); })))
    return failure();
  if (int64_t count = ShapedType::getNumElements(getShape()); count != countOf(getInput()))
    return refuse(*this, "shape {0} holds {1} values, but {2} has {3}, in shape {4}", listed(getShape()),
                  count, describe("input", getInput()), countOf(getInput()), listed(shapeOf(getInput())));
  return Shape(getShape());
}

FailureOr<Shape> BroadcastOp::inferShape() {
  if (failed(expectBroadcastsTo(*this, "input", getInput(), getShape())))
    return failure();
  return Shape(getShape());
}

FailureOr<Shape> TransposeOp::inferShape() {
  if (std::ssize(getPerm()) != rankOf(getInput()))
    return refuse(*this, "expected a perm of all {0} axes of {1}, found {2}", rankOf(getInput()),
                  describe("input", getInput()), listed(getPerm()));
  if (failed(expectAxes(*this, getInput(), getPerm())))
    return failure();
  Shape shape;
  for (int64_t axis : getPerm())
    shape.push_back(shapeOf(getInput())[axis]);
  return shape;
}

FailureOr<Shape> PixelShuffleOp::inferShape() {
  if (failed(expectMinRank(*this, "input", getInput(), 3)) ||
      failed(expectInRange(*this, "a factor", getFactor(), 1, kMaxStep)))
    return failure();
  Shape shape(shapeOf(getInput()));
  int64_t cell = 1;
  for (int64_t &extent : llvm::drop_begin(shape, 2)) {
    extent *= getFactor();
    cell = saturated(WideInt{cell} * getFactor());
  }
  if (shape[1] % cell != 0)
    return refuse(*this, "factor {0} needs a multiple of {1} channels, but {2} has {3}", getFactor(), cell,
                  describe("input", getInput()), shape[1]);
  shape[1] /= cell;
  return shape;
}

} // namespace lamella::ir
