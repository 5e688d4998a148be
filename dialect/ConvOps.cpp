// The constraints of the ops that slide a window over the spatial axes: conv, deconv and pool.
#include "dialect/Constraints.h"
#include "dialect/Dot.h"

using namespace mlir;

namespace lamella::ir {
namespace {

/// One spatial axis of an op.
struct SlidingAxis {
  size_t number;
  Extent extent;
  int64_t kernel, stride, dilation, before, after;

  int64_t span() const { return (kernel - 1) * dilation + 1; }
  /// How far the window can move in the padded input.
  Extent slack() const { return extent + before + after - span(); }
};

template <typename Op> FailureOr<SmallVector<SlidingAxis>> slidingAxes(Op op, ArrayRef<int64_t> kernel) {
  const Extents extents = extentsOf(op.getInput()).withoutFirst(2);
  size_t count = extents.size();
  int64_t leastPadding = std::is_same_v<Op, PoolOp> ? 0 : -kMaxStep;
  if (failed(expectPerAxis(op, "a kernel", kernel, count, 1, kMaxElements)) ||
      failed(expectPerAxis(op, "a stride", op.getStride(), count, 1, kMaxStep)) ||
      failed(expectPerAxis(op, "a dilation", op.getDilation(), count, 1, kMaxStep)) ||
      failed(expectPerAxis(op, "padding", op.getBefore(), count, leastPadding, kMaxStep)) ||
      failed(expectPerAxis(op, "padding", op.getAfter(), count, leastPadding, kMaxStep)))
    return failure();
  SmallVector<SlidingAxis> axes;
  for (size_t a = 0; a < count; ++a)
    axes.push_back({a + 2, extents[a], kernel[a], op.getStride()[a], op.getDilation()[a], op.getBefore()[a],
                    op.getAfter()[a]});
  return axes;
}

LogicalResult expectRoom(Requirements &needs, Value input, const SlidingAxis &axis, const Extent &slack) {
  return needs.atLeast(slack, 0, [&] {
    return Message(
        "the kernel spans {} positions on axis {}, but {} has only {} with its padding",
        {axis.span(), axis.number, describe("input", input), axis.extent + axis.before + axis.after});
  });
}

template <typename Op> LogicalResult checkRanksAndGroups(Op op) {
  Value input = op.getInput(), weight = op.getWeight();
  if (failed(expectMinRank(op, "input", input, 2)) || failed(expectFixed(op, "weight", weight)))
    return failure();
  if (rankOf(weight) != rankOf(input))
    return refuse(op, "expected {0} to have rank {1}, as {2} has, found shape {3}",
                  describe("weight", weight), rankOf(input), describe("input", input), extentsOf(weight));
  if (failed(expectInRange(op, "groups", op.getGroups(), 1, kMaxElements)))
    return failure();
  if (shapeOf(weight)[0] % op.getGroups() != 0)
    return refuse(op, "{0} groups do not divide the {1} {2} channels of {3}", op.getGroups(),
                  shapeOf(weight)[0], std::is_same_v<Op, ConvOp> ? "output" : "input",
                  describe("weight", weight));
  return success();
}

template <typename Op> LogicalResult expectInputChannels(Requirements &needs, Op op, int64_t channels) {
  const Extent found = extentsOf(op.getInput())[1];
  return needs.equal(found, channels, [&] {
    return Message("{} expects {} input channels{}, but {} has {}",
                   {describe("weight", op.getWeight()), channels,
                    op.getGroups() > 1 ? Message(" in {} groups", {op.getGroups()}) : "",
                    describe("input", op.getInput()), found});
  });
}

// Packed for a dot instruction, `depth` input channels lie together: the weight is [O·depth, I/depth, k...].
FailureOr<int64_t> outputChannels(Requirements &needs, ConvOp op) {
  const ArrayRef<int64_t> weight = shapeOf(op.getWeight());
  auto packed = op->getAttrOfType<IntegerAttr>(kDepthAttr);
  if (!packed)
    return failed(expectInputChannels(needs, op, saturated(WideInt{weight[1]} * op.getGroups())))
               ? FailureOr<int64_t>()
               : weight[0];
  const int64_t depth = Dot::of(op).weightDepth(), inputs = shapeOf(op.getInput())[1];
  if (packed.getValue() != depth || inputs % op.getGroups() != 0 || weight[0] / op.getGroups() % depth != 0 ||
      weight[1] != llvm::divideCeilSigned(inputs / op.getGroups(), depth))
    return refuse(op, "expected a weight that is packed {0} channels deep, found shape {1}", depth,
                  listed(weight));
  return weight[0] / depth;
}

LogicalResult checkPhases(ConvOp op, const SlidingAxis &axis, PhasesAttr phases) {
  if (axis.stride != 1 || axis.before != 0 || axis.after != 0)
    return refuse(op, "a conv in phases takes no stride and no padding");
  int64_t count = phases.getOffsets().size();
  if (count == 0 || axis.kernel % count != 0)
    return refuse(op, "{0} phases do not divide the kernel's {1} slots on axis {2}", count, axis.kernel,
                  axis.number);
  if (phases.getTaps().size() != count)
    return refuse(op, "expected taps for {0} phases, found {1}", count, listed(phases.getTaps()));
  return failure(
      failed(expectPerAxis(op, "taps", phases.getTaps(), count, 0, axis.kernel / count)) ||
      failed(expectPerAxis(op, "an offset", phases.getOffsets(), count, -kMaxElements, kMaxElements)));
}

FailureOr<Extents> inferPhasedShape(Requirements &needs, ConvOp op, ArrayRef<SlidingAxis> axes,
                                    Extents shape) {
  if (op.getPhasesAttr().size() != axes.size())
    return refuse(op, "expected phases for {0} spatial axes, found {1}", axes.size(),
                  op.getPhasesAttr().size());
  Extents biasShape{shape[1]};
  bool biasPerPhase = op.getBias() && rankOf(op.getBias()) > 1;
  for (auto [axis, phases] : llvm::zip(axes, op.getPhasesAttr().getAsRange<PhasesAttr>())) {
    if (failed(checkPhases(op, axis, phases)))
      return failure();
    shape.push_back(phases.getSize());
    if (biasPerPhase)
      biasShape.push_back(phases.getOffsets().size());
  }
  if (failed(expectShape(needs, "bias", op.getBias(), biasShape)))
    return failure();
  return shape;
}

} // namespace

ArrayRef<int64_t> ConvOp::kernelShape() {
  if (auto original = (*this)->getAttrOfType<DenseI64ArrayAttr>(kKernelAttr))
    return original;
  return shapeOf(getWeight()).drop_front(2);
}

FailureOr<Extents> ConvOp::inferShape(Requirements &needs) {
  if (failed(checkRanksAndGroups(*this)))
    return failure();
  const FailureOr<int64_t> outputs = outputChannels(needs, *this);
  if (failed(outputs))
    return failure();
  auto axes = slidingAxes(*this, kernelShape());
  if (failed(axes))
    return failure();
  Extents shape{extentsOf(getInput())[0], *outputs};
  if (getPhasesAttr())
    return inferPhasedShape(needs, *this, *axes, shape);
  if (failed(expectShape(needs, "bias", getBias(), {shape[1]})))
    return failure();
  for (const SlidingAxis &axis : *axes) {
    if (axis.extent != 0 && failed(expectRoom(needs, getInput(), axis, axis.slack())))
      return failure();
    shape.push_back(axis.extent == 0 ? 0 : floorDiv(axis.slack(), axis.stride) + 1);
  }
  return shape;
}

FailureOr<Extents> DeconvOp::inferShape(Requirements &needs) {
  ArrayRef<int64_t> weight = shapeOf(getWeight());
  if (failed(checkRanksAndGroups(*this)) || failed(expectInputChannels(needs, *this, weight[0])))
    return failure();
  Extents shape{extentsOf(getInput())[0], saturated(WideInt{weight[1]} * getGroups())};
  auto axes = slidingAxes(*this, weight.drop_front(2));
  if (failed(axes) || failed(expectShape(needs, "bias", getBias(), {shape[1]})) ||
      failed(expectExtents(*this, "output_padding", getOutputPadding(), axes->size(), 0, kMaxStep)))
    return failure();
  for (auto [axis, extra] : llvm::zip(*axes, getOutputPadding())) {
    const Extent full = (axis.extent - 1) * axis.stride + axis.span() + extra;
    if (axis.extent != 0 && failed(needs.atLeast(full, axis.before + axis.after + 1, [&] {
          return Message("padding of {} and {} leaves nothing of the {} positions on axis {}",
                         {axis.before, axis.after, full, axis.number});
        })))
      return failure();
    shape.push_back(axis.extent == 0 ? 0 : full - axis.before - axis.after);
  }
  return shape;
}

FailureOr<Extents> PackFilterOp::inferShape(Requirements &needs) {
  if (failed(expectMinRank(*this, "input", getInput(), 3)))
    return failure();
  Extents shape = extentsOf(getInput()).first(2);
  WideInt taps = 1;
  for (auto matrix : getMatrices().getAsRange<DenseElementsAttr>()) {
    if (matrix.getType().getRank() != 2 || matrix.empty())
      return refuse(*this, "expected a matrix for each axis, found shape {0}",
                    listed(matrix.getType().getShape()));
    shape.push_back(matrix.getType().getDimSize(0));
    taps = saturated(taps * matrix.getType().getDimSize(1));
  }
  if (failed(expectShape(needs, "input", getInput(), {shape[0], shape[1], saturated(taps)})))
    return failure();
  return shape;
}

FailureOr<Extents> PoolOp::inferShape(Requirements &needs) {
  if (getCombiner() != Combiner::max && getCombiner() != Combiner::mean)
    return refuse(*this, "expected a pool of max or mean, found {0}", stringifyCombiner(getCombiner()));
  if (failed(expectMinRank(*this, "input", getInput(), 3)))
    return failure();
  auto axes = slidingAxes(*this, getKernel());
  if (failed(axes))
    return failure();
  Extents shape = extentsOf(getInput()).first(2);
  for (const SlidingAxis &axis : *axes) {
    if (std::max(axis.before, axis.after) >= axis.span())
      return refuse(*this, "expected padding below the kernel's span of {0} on axis {1}, found {2}",
                    axis.span(), axis.number, std::max(axis.before, axis.after));
    if (axis.extent == 0) {
      shape.push_back(0);
      continue;
    }
    const Extent slack = axis.slack() + (getCeilMode() ? axis.stride - 1 : 0);
    if (failed(expectRoom(needs, getInput(), axis, slack)))
      return failure();
    Extent size = floorDiv(slack, axis.stride) + 1;
    // Rounding up adds no window that would start past the input's end.
    if (getCeilMode() && axis.after + axis.stride > axis.span())
      size = min(size, ceilDiv(axis.extent + axis.before, axis.stride));
    if (max(axis.extent, size * axis.kernel).lowest() > kMaxTableEntries)
      return refuse(*this,
                    "axis {0} is too long to pool: the limit is {1}, for its extent and for all its taps",
                    axis.number, kMaxTableEntries);
    shape.push_back(size);
  }
  return shape;
}

} // namespace lamella::ir
