// The constraints of the ops that slide a window over the spatial axes: conv, deconv and pool.
#include "dialect/Constraints.h"
#include "dialect/Dot.h"

using namespace mlir;

namespace lamella::ir {
namespace {

/// One spatial axis of an op.
struct SlidingAxis {
  size_t number;
  int64_t extent, kernel, stride, dilation, before, after;

  WideInt span() const { return WideInt{kernel - 1} * dilation + 1; }
  /// How far the window can move in the padded input.
  WideInt slack() const { return extent + before + after - span(); }
};

template <typename Op> FailureOr<SmallVector<SlidingAxis>> slidingAxes(Op op, ArrayRef<int64_t> kernel) {
  ArrayRef<int64_t> extents = shapeOf(op.getInput()).drop_front(2);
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

InFlightDiagnostic refuseWideKernel(Operation *op, const SlidingAxis &axis) {
  return refuse(op, "the kernel spans {0} positions on axis {1}, but {2} has only {3} with its padding",
                saturated(axis.span()), axis.number, describe("input", op->getOperand(0)),
                axis.extent + axis.before + axis.after);
}

template <typename Op> LogicalResult checkRanksAndGroups(Op op) {
  Value input = op.getInput(), weight = op.getWeight();
  if (failed(expectMinRank(op, "input", input, 2)))
    return failure();
  if (rankOf(weight) != rankOf(input))
    return refuse(op, "expected {0} to have rank {1}, as {2} has, found shape {3}",
                  describe("weight", weight), rankOf(input), describe("input", input),
                  listed(shapeOf(weight)));
  if (failed(expectInRange(op, "groups", op.getGroups(), 1, kMaxElements)))
    return failure();
  if (shapeOf(weight)[0] % op.getGroups() != 0)
    return refuse(op, "{0} groups do not divide the {1} {2} channels of {3}", op.getGroups(),
                  shapeOf(weight)[0], std::is_same_v<Op, ConvOp> ? "output" : "input",
                  describe("weight", weight));
  return success();
}

template <typename Op> LogicalResult expectInputChannels(Op op, int64_t channels) {
  if (shapeOf(op.getInput())[1] == channels)
    return success();
  return refuse(op, "{0} expects {1} input channels{2}, but {3} has {4}", describe("weight", op.getWeight()),
                channels, op.getGroups() > 1 ? llvm::formatv(" in {0} groups", op.getGroups()).str() : "",
                describe("input", op.getInput()), shapeOf(op.getInput())[1]);
}

// Packed for a dot instruction, `depth` input channels lie together: the weight is [O·depth, I/depth, k...].
FailureOr<int64_t> outputChannels(ConvOp op) {
  const ArrayRef<int64_t> weight = shapeOf(op.getWeight());
  auto packed = op->getAttrOfType<IntegerAttr>(kDepthAttr);
  if (!packed)
    return failed(expectInputChannels(op, saturated(WideInt{weight[1]} * op.getGroups())))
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

FailureOr<Shape> inferPhasedShape(ConvOp op, ArrayRef<SlidingAxis> axes, Shape shape) {
  if (op.getPhasesAttr().size() != axes.size())
    return refuse(op, "expected phases for {0} spatial axes, found {1}", axes.size(),
                  op.getPhasesAttr().size());
  Shape biasShape{shape[1]};
  bool biasPerPhase = op.getBias() && rankOf(op.getBias()) > 1;
  for (auto [axis, phases] : llvm::zip(axes, op.getPhasesAttr().getAsRange<PhasesAttr>())) {
    if (failed(checkPhases(op, axis, phases)))
      return failure();
    shape.push_back(phases.getSize());
    if (biasPerPhase)
      biasShape.push_back(phases.getOffsets().size());
  }
  if (failed(expectShape(op, "bias", op.getBias(), biasShape)))
    return failure();
  return shape;
}

} // namespace

ArrayRef<int64_t> ConvOp::kernelShape() {
  if (auto original = (*this)->getAttrOfType<DenseI64ArrayAttr>(kKernelAttr))
    return original;
  return shapeOf(getWeight()).drop_front(2);
}

FailureOr<Shape> ConvOp::inferShape() {
  if (failed(checkRanksAndGroups(*this)))
    return failure();
  const FailureOr<int64_t> outputs = outputChannels(*this);
  if (failed(outputs))
    return failure();
  auto axes = slidingAxes(*this, kernelShape());
  if (failed(axes))
    return failure();
  Shape shape{shapeOf(getInput())[0], *outputs};
  if (getPhasesAttr())
    return inferPhasedShape(*this, *axes, shape);
  if (failed(expectShape(*this, "bias", getBias(), {shape[1]})))
    return failure();
  for (const SlidingAxis &axis : *axes) {
    if (axis.extent > 0 && axis.slack() < 0)
      return refuseWideKernel(*this, axis);
    shape.push_back(axis.extent == 0 ? 0 : saturated(axis.slack() / axis.stride + 1));
  }
  return shape;
}

FailureOr<Shape> DeconvOp::inferShape() {
  ArrayRef<int64_t> weight = shapeOf(getWeight());
  if (failed(checkRanksAndGroups(*this)) || failed(expectInputChannels(*this, weight[0])))
    return failure();
  Shape shape{shapeOf(getInput())[0], saturated(WideInt{weight[1]} * getGroups())};
  auto axes = slidingAxes(*this, weight.drop_front(2));
  if (failed(axes) || failed(expectShape(*this, "bias", getBias(), {shape[1]})) ||
      failed(expectPerAxis(*this, "output_padding", getOutputPadding(), axes->size(), 0, kMaxStep)))
    return failure();
  for (auto [axis, extra] : llvm::zip(*axes, getOutputPadding())) {
    WideInt full = WideInt{axis.extent - 1} * axis.stride + axis.span() + extra;
    if (axis.extent > 0 && full <= axis.before + axis.after)
      return refuse(*this, "padding of {0} and {1} leaves nothing of the {2} positions on axis {3}",
                    axis.before, axis.after, saturated(full), axis.number);
    shape.push_back(axis.extent == 0 ? 0 : saturated(full - axis.before - axis.after));
  }
  return shape;
}

FailureOr<Shape> PackFilterOp::inferShape() {
  if (failed(expectMinRank(*this, "input", getInput(), 3)))
    return failure();
  Shape shape(shapeOf(getInput()).take_front(2));
  WideInt taps = 1;
  for (auto matrix : getMatrices().getAsRange<DenseElementsAttr>()) {
    if (matrix.getType().getRank() != 2 || matrix.empty())
      return refuse(*this, "expected a matrix for each axis, found shape {0}",
                    listed(matrix.getType().getShape()));
    shape.push_back(matrix.getType().getDimSize(0));
    taps = saturated(taps * matrix.getType().getDimSize(1));
  }
  if (failed(expectShape(*this, "input", getInput(), {shape[0], shape[1], saturated(taps)})))
    return failure();
  return shape;
}

FailureOr<Shape> PoolOp::inferShape() {
  if (getCombiner() != Combiner::max && getCombiner() != Combiner::mean)
    return refuse(*this, "expected a pool of max or mean, found {0}", stringifyCombiner(getCombiner()));
  if (failed(expectMinRank(*this, "input", getInput(), 3)))
    return failure();
  auto axes = slidingAxes(*this, getKernel());
  if (failed(axes))
    return failure();
  Shape shape(shapeOf(getInput()).take_front(2));
  for (const SlidingAxis &axis : *axes) {
    if (std::max(axis.before, axis.after) >= axis.span())
      return refuse(*this, "expected padding below the kernel's span of {0} on axis {1}, found {2}",
                    saturated(axis.span()), axis.number, std::max(axis.before, axis.after));
    if (axis.extent == 0) {
      shape.push_back(0);
      continue;
    }
    WideInt slack = axis.slack() + (getCeilMode() ? axis.stride - 1 : 0);
    if (slack < 0)
      return refuseWideKernel(*this, axis);
    WideInt size = slack / axis.stride + 1;
    // Rounding up adds no window that would start past the input's end.
    if (getCeilMode() && (size - 1) * axis.stride >= axis.extent + axis.before)
      --size;
    if (std::max<WideInt>(axis.extent, size * axis.kernel) > kMaxTableEntries)
      return refuse(*this,
                    "axis {0} is too long to pool: the limit is {1}, for its extent and for all its taps",
                    axis.number, kMaxTableEntries);
    shape.push_back(saturated(size));
  }
  return shape;
}

} // namespace lamella::ir
