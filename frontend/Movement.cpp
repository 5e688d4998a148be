// The builder's reductions and data movement.
#include "dialect/Constraints.h"
#include "frontend/NodeBuilder.h"

namespace lamella {

using detail::NodeBuilder;

static_assert(static_cast<int>(PadMode::circular) == static_cast<int>(ir::PadMode::circular));

namespace {

Value reduce(llvm::StringRef kind, ir::Combiner combiner, const Value &input, const ReduceOptions &options,
             const Node &node) {
  NodeBuilder b(kind, input, node);
  std::vector<int64_t> axes = b.sortedAxes(options.axes);
  Extents kept;
  for (auto [axis, extent] : llvm::enumerate(ir::extentsOf(b.input))) {
    if (options.axes.empty())
      axes.push_back(static_cast<int64_t>(axis));
    if (!llvm::is_contained(axes, static_cast<int64_t>(axis)))
      kept.push_back(extent);
  }
  mlir::Value reduced = b.build<ir::ReduceOp>(b.input, combiner, axes);
  return b.finish(options.keepdim ? reduced : b.build<ir::ReshapeOp>(reduced, kept));
}

/// An amount for every axis.
Extents paddingOfAllAxes(const NodeBuilder &b, const PerAxisOf<Extent> &padding) {
  if (padding.isNumber)
    b.expectSpatialAxes();
  Extents amounts = padding.isNumber ? b.perSpatialAxis(padding) : padding.values;
  if (int64_t leading = ir::rankOf(b.input) - std::ssize(amounts); leading > 0)
    amounts.insert(amounts.begin(), leading, 0);
  return amounts;
}

/// Python's position, where one that is negative counts from the end.
Extent fromEitherEnd(const NodeBuilder &b, const Extent &position, const Extent &extent) {
  if (Extent(-1).isAtLeast(position))
    return position + extent;
  b.expect([&](ir::Requirements &needs) {
    return needs.atLeast(position, 0,
                         [&] { return ir::Message("expected a bound of at least 0, found {}", {position}); });
  });
  return position;
}

} // namespace

Value sum(const Value &input, const ReduceOptions &options, const Node &node) {
  return reduce("sum", ir::Combiner::sum, input, options, node);
}

Value mean(const Value &input, const ReduceOptions &options, const Node &node) {
  return reduce("mean", ir::Combiner::mean, input, options, node);
}

Value amax(const Value &input, const ReduceOptions &options, const Node &node) {
  return reduce("amax", ir::Combiner::max, input, options, node);
}

Value amin(const Value &input, const ReduceOptions &options, const Node &node) {
  return reduce("amin", ir::Combiner::min, input, options, node);
}

Value argmax(const Value &input, const ReduceOptions &options, const Node &node) {
  return reduce("argmax", ir::Combiner::argmax, input, options, detail::withDefaultDtype(node, DType::s64));
}

Value concat(const std::vector<Value> &inputs, int64_t axis, const Node &node) {
  NodeBuilder b("concat", inputs.empty() ? Value() : inputs.front(), node);
  llvm::SmallVector<mlir::Value> parts;
  for (const Value &part : inputs)
    parts.push_back(b.required(part, "inputs"));
  return b.finish(b.build<ir::ConcatOp>(parts, b.axis(axis)));
}

Value slice(const Value &input, const SliceOptions &options, const Node &node) {
  NodeBuilder b("slice", input, node);
  const Extent extent = b.extent(options.axis);
  int64_t step = std::clamp(options.step, -ir::kMaxElements, ir::kMaxElements);
  // Going forwards the bounds lie in [0, extent], and going backwards in [-1, extent - 1].
  bool forwards = step > 0;
  const Extent low = forwards ? 0 : -1, high = low + extent;
  const Extent first = options.start ? fromEitherEnd(b, *options.start, extent) : forwards ? low : high;
  const Extent last = options.stop ? fromEitherEnd(b, *options.stop, extent) : forwards ? high : low;
  // A bound that passes the far end leaves nothing, and so needs no holding back.
  const Extent start = forwards ? max(first, low) : min(first, high),
               stop = forwards ? min(last, high) : max(last, low);
  Extent size = step == 0 ? 0 : ceilDiv(forwards ? stop - start : start - stop, std::abs(step));
  size = size.highest() <= 0 ? 0 : size;
  return b.finish(b.build<ir::SliceOp>(b.input, b.axis(options.axis), size == 0 ? 0 : start, size, step));
}

Value gather(const Value &input, int64_t axis, const std::vector<int64_t> &indices, const Node &node) {
  NodeBuilder b("gather", input, node);
  const Extent extent = b.extent(axis);
  std::vector<int64_t> positions = indices;
  for (int64_t &position : positions)
    if (position < 0 && position >= -b.fixed(extent))
      position += extent.fixed();
  return b.finish(b.build<ir::GatherOp>(b.input, b.axis(axis), positions));
}

Value pad(const Value &input, const PadOptions &options, const Node &node) {
  NodeBuilder b("pad", input, node);
  const Extents before = paddingOfAllAxes(b, options.padding);
  const Extents after =
      options.paddingAfter.values.empty() ? before : paddingOfAllAxes(b, options.paddingAfter);
  return b.finish(
      b.build<ir::PadOp>(b.input, static_cast<ir::PadMode>(options.mode), before, after, options.value));
}

Value reshape(const Value &input, const Extents &shape, const Node &node) {
  NodeBuilder b("reshape", input, node);
  Extents extents = shape;
  if (auto open = llvm::find(extents, -1); open != extents.end()) {
    *open = 1;
    const Extent rest = extents.product(), count = input.extents().product();
    if (rest == 0 || llvm::any_of(extents, [](const Extent &extent) { return extent.highest() < 0; }) ||
        (count % rest).lowest() > 0)
      b.fail("no one extent for -1 makes shape {0} hold the {1} values of {2}", shape, count,
             ir::describe("input", b.input));
    *open = floorDiv(count, rest);
  }
  return b.finish(b.build<ir::ReshapeOp>(b.input, extents));
}

Value broadcast(const Value &input, const Extents &shape, const Node &node) {
  NodeBuilder b("broadcast", input, node);
  return b.finish(b.build<ir::BroadcastOp>(b.input, shape));
}

Value transpose(const Value &input, const std::vector<int64_t> &perm, const Node &node) {
  NodeBuilder b("transpose", input, node);
  return b.finish(b.build<ir::TransposeOp>(b.input, b.axes(perm)));
}

Value pixelShuffle(const Value &input, int64_t factor, const Node &node) {
  NodeBuilder b("pixel_shuffle", input, node);
  const Extents shape = input.extents();
  if (shape.size() < 3 || shape.size() == 4)
    return b.finish(b.build<ir::PixelShuffleOp>(b.input, factor));
  // PyTorch takes the last three axes for channels, height and width, at any rank.
  const Extents batch = shape.withoutLast(3), images = Extents{batch.product()}.followedBy(shape.last(3));
  mlir::Value flat = b.buildAs<ir::ReshapeOp>(input.dtype(), b.input, images);
  mlir::Value shuffled = b.build<ir::PixelShuffleOp>(flat, factor);
  return b.finish(b.build<ir::ReshapeOp>(shuffled, batch.followedBy(ir::extentsOf(shuffled).last(3))));
}

} // namespace lamella
