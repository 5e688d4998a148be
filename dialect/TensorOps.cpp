// The constraints of elementwise functions, reductions and data movement.
#include "dialect/Constraints.h"
#include "dialect/Elementwise.h"

using namespace mlir;

namespace lamella::ir {
namespace {

template <typename Op>
LogicalResult expectOneOrPerPosition(Requirements &needs, Op op, StringRef role, Value parameter) {
  if (!parameter || isSingle(parameter))
    return success();
  if (failed(expectAxes(op, op.getInput(), {op.getAxis()})))
    return failure();
  return expectShape(needs, role, parameter, {extentsOf(op.getInput())[op.getAxis()]});
}

template <typename Op> FailureOr<Extents> inferQuantizationShape(Requirements &needs, Op op) {
  if (failed(expectOneOrPerPosition(needs, op, "scale", op.getScale())) ||
      failed(expectOneOrPerPosition(needs, op, "zero_point", op.getZeroPoint())))
    return failure();
  return extentsOf(op.getInput());
}

/// The shape after `size` positions are taken along the op's axis, of which `positions` has the extremes.
template <typename Op>
FailureOr<Extents> inferSelectionShape(Requirements &needs, Op op, const Extent &size,
                                       const Extents &positions) {
  if (failed(expectAxes(op, op.getInput(), {op.getAxis()})))
    return failure();
  Extents shape = extentsOf(op.getInput());
  for (const Extent &position : positions) {
    auto explain = [&] {
      return Message("{} has shape {}, and so no position {} on axis {}",
                     {describe("input", op.getInput()), shape, position, op.getAxis()});
    };
    if (failed(needs.atLeast(position, 0, explain)) ||
        failed(needs.atLeast(shape[op.getAxis()] - 1, position, explain)))
      return failure();
  }
  shape[op.getAxis()] = size;
  return shape;
}

template <typename T> Extents extremesOf(ArrayRef<T> positions) {
  return positions.empty() ? Extents()
                           : Extents{*llvm::min_element(positions), *llvm::max_element(positions)};
}

LogicalResult checkFormula(TapsOp op, TapFormulaAttr formula) {
  const bool hasSimpleCount =
      formula.getCount().isFixed() || (op.getCombiner() == Combiner::sum && op.isWeighted());
  if (!op.getIndices().empty() || op.getWeights() || !hasSimpleCount)
    return refuse(op, "expected no table beside a formula, and weights for an open count of taps");
  for (const Extent &extent : {formula.getCount(), formula.getReach()})
    if (failed(expectInRange(op, "taps", extent.highest(), 1, kMaxStep)))
      return failure();
  return success();
}

/// The most that a mode can add to one end of an axis.
Extent paddingLimit(PadMode mode, const Extent &extent) {
  switch (mode) {
  case PadMode::reflect:
    return max(extent - 1, 0);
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

FailureOr<Extents> MapOp::inferShape(Requirements &needs) {
  const Elementwise *function = findElementwise(getFunction());
  if (!function)
    return refuse(*this, "there is no elementwise function '{0}'", getFunction());
  if (getInputs().size() != function->arity)
    return refuse(*this, "expected {0} operand{1} for '{2}', found {3}", function->arity,
                  function->arity == 1 ? "" : "s", getFunction(), getInputs().size());
  Extents shape;
  for (Value input : getInputs()) {
    const FailureOr<Extents> joined = broadcastShapes(needs, shape, extentsOf(input), [&] {
      return Message("expected {} to broadcast with {}, found shape {}",
                     {describe("operand", input), shape, extentsOf(input)});
    });
    if (failed(joined))
      return failure();
    shape = *joined;
  }
  return shape;
}

FailureOr<Extents> SizeOp::inferShape(Requirements &) { return Extents(); }
FailureOr<Extents> CastOp::inferShape(Requirements &needs) { return extentsOf(getInput()); }
FailureOr<Extents> QuantizeOp::inferShape(Requirements &needs) {
  return inferQuantizationShape(needs, *this);
}
FailureOr<Extents> DequantizeOp::inferShape(Requirements &needs) {
  return inferQuantizationShape(needs, *this);
}

FailureOr<Extents> ReorderOp::inferShape(Requirements &needs) {
  if (getLanes() && failed(expectAxes(*this, getInput(), {*getLanes()})))
    return failure();
  const Extents own = extentsOf(getInput()), stated = extentsOf(getResult());
  return llvm::equal(own, stated, mayBeEqual) ? stated : own;
}

FailureOr<Extents> ReduceOp::inferShape(Requirements &needs) {
  if (failed(expectAxes(*this, getInput(), getAxes())))
    return failure();
  Extents shape = extentsOf(getInput());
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

FailureOr<Extents> ConcatOp::inferShape(Requirements &needs) {
  if (getInputs().empty())
    return refuse(*this, "expected at least one tensor to join");
  Value first = getInputs().front();
  int64_t axis = getAxis();
  if (failed(expectAxes(*this, first, {axis})))
    return failure();
  Extents shape = extentsOf(first);
  Extent total;
  for (Value input : getInputs()) {
    const Extents own = extentsOf(input);
    if (own.size() == shape.size())
      shape[axis] = own[axis];
    if (failed(needs.equal(own, shape, [&] {
          return Message(
              "expected shapes that differ on axis {} alone, but {} has {} and {} has {}",
              {axis, describe("first input", first), extentsOf(first), describe("input", input), own});
        })))
      return failure();
    needs.notEmpty(own[axis],
                   [&] { return Message("cannot join an empty part along open axis {}", {axis}); });
    llvm::transform(llvm::seq(shape.size()), shape.begin(),
                    [&](size_t a) { return simpler(shape[a], own[a]); });
    total += own[axis];
  }
  shape[axis] = total;
  return shape;
}

FailureOr<Extents> SliceOp::inferShape(Requirements &needs) {
  if (getStep() == 0)
    return refuse(*this, "expected a step other than 0");
  if (failed(expectExtents(*this, "a size", {getSize()}, 1, 0, kMaxElements)) ||
      failed(expectInRange(*this, "a step", getStep(), -kMaxElements, kMaxElements)))
    return failure();
  Extents ends;
  if (getSize() != 0)
    ends = {getStart(), getStart() + (getSize() - 1) * getStep()};
  return inferSelectionShape(needs, *this, getSize(), ends);
}

FailureOr<Extents> GatherOp::inferShape(Requirements &needs) {
  if (llvm::any_of(getIndices(), [](int64_t index) { return index > INT32_MAX; }))
    return refuse(*this, "expected indices of at most {0}", INT32_MAX);
  return inferSelectionShape(needs, *this, std::ssize(getIndices()), extremesOf(getIndices()));
}

int64_t TapsOp::tapCount() {
  if (getFormula())
    return std::max<int64_t>(getFormula()->getCount().typical(), 1);
  return getSize() == 0 ? 0 : std::ssize(getIndices()) / getSize();
}

FailureOr<Extents> TapsOp::inferShape(Requirements &needs) {
  if (getCombiner() == Combiner::mean || getCombiner() == Combiner::min)
    return refuse(*this, "expected taps of sum, max or argmax, found {0}", stringifyCombiner(getCombiner()));
  if (const TapFormulaAttr formula = getFormulaAttr()) {
    if (failed(checkFormula(*this, formula)))
      return failure();
    return inferSelectionShape(needs, *this, formula.getSize(), {});
  }
  int64_t entries = std::ssize(getIndices());
  if (getSize() < 0 || entries != tapCount() * getSize() || (getSize() > 0 && entries == 0))
    return refuse(*this, "expected {0} equal rows of indices, found {1} indices", getSize(), entries);
  if (getWeights() && std::ssize(*getWeights()) != entries)
    return refuse(*this, "expected a weight for each of {0} indices, found {1}", entries,
                  getWeights()->size());
  return inferSelectionShape(needs, *this, getSize(), extremesOf(getIndices()));
}

FailureOr<Extents> PadOp::inferShape(Requirements &needs) {
  Extents shape = extentsOf(getInput());
  if (failed(expectExtents(*this, "padding", getBefore(), shape.size(), -kMaxElements, kMaxElements)) ||
      failed(expectExtents(*this, "padding", getAfter(), shape.size(), -kMaxElements, kMaxElements)))
    return failure();
  for (auto [axis, extent, before, after] : llvm::enumerate(shape, getBefore(), getAfter())) {
    if (before == 0 && after == 0)
      continue;
    const Extent limit = paddingLimit(getMode(), extent), most = max(before, after);
    if (failed(needs.atLeast(extent + min(before, 0) + min(after, 0), 0,
                             [&] {
                               return Message(
                                   "padding of {} and {} crops more than the {} positions on axis {}",
                                   {before, after, extent, axis});
                             })) ||
        failed(needs.atLeast(limit, most, [&] {
          return Message("expected {} padding of at most {} on axis {}, which has {} positions, found {}",
                         {stringifyPadMode(getMode()), limit, axis, extent, most});
        })))
      return failure();
    needs.notEmpty(extent, [&] { return Message("cannot pad open axis {} where it is empty", {axis}); });
    extent += before + after;
  }
  return shape;
}

FailureOr<Extents> ReshapeOp::inferShape(Requirements &needs) {
  Extents shape = getShape(), input = extentsOf(getInput());
  if (failed(checkShape(shape.typical(), "the result", [&] { return emitError(); })) ||
      failed(needs.equal(shape.product(), input.product(), [&] {
        return Message("shape {} holds {} values, but {} has {}, in shape {}",
                       {shape, shape.product(), describe("input", getInput()), input.product(), input});
      })))
    return failure();
  return shape;
}

FailureOr<Extents> BroadcastOp::inferShape(Requirements &needs) {
  if (failed(expectBroadcastsTo(needs, "input", getInput(), getShape())))
    return failure();
  return getShape();
}

FailureOr<Extents> TransposeOp::inferShape(Requirements &needs) {
  if (std::ssize(getPerm()) != rankOf(getInput()))
    return refuse(*this, "expected a perm of all {0} axes of {1}, found {2}", rankOf(getInput()),
                  describe("input", getInput()), listed(getPerm()));
  if (failed(expectAxes(*this, getInput(), getPerm())))
    return failure();
  const Extents input = extentsOf(getInput());
  Extents shape;
  for (int64_t axis : getPerm())
    shape.push_back(input[axis]);
  return shape;
}

FailureOr<Extents> PixelShuffleOp::inferShape(Requirements &needs) {
  if (failed(expectMinRank(*this, "input", getInput(), 3)) ||
      failed(expectInRange(*this, "a factor", getFactor(), 1, kMaxStep)))
    return failure();
  Extents shape = extentsOf(getInput());
  int64_t cell = 1;
  for (Extent &extent : llvm::drop_begin(shape, 2)) {
    extent *= getFactor();
    cell = saturated(WideInt{cell} * getFactor());
  }
  if (failed(needs.equal(shape[1] % cell, 0, [&] {
        return Message("factor {} needs a multiple of {} channels, but {} has {}",
                       {getFactor(), cell, describe("input", getInput()), shape[1]});
      })))
    return failure();
  shape[1] = floorDiv(shape[1], cell);
  return shape;
}

} // namespace lamella::ir
