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
  std::vector<int64_t> axes = b.sortedAxes(options.axes), kept;
  for (auto [axis, extent] : llvm::enumerate(ir::shapeOf(b.input))) {
    if (options.axes.empty())
      axes.push_back(static_cast<int64_t>(axis));
    if (!llvm::is_contained(axes, static_cast<int64_t>(axis)))
      kept.push_back(extent);
  }
  mlir::Value reduced = b.build<ir::ReduceOp>(b.input, combiner, axes);
  return b.finish(options.keepdim ? reduced : b.build<ir::ReshapeOp>(reduced, kept));
}

/// An amount for every axis.
std::vector<int64_t> paddingOfAllAxes(const NodeBuilder &b, const PerAxis &padding) {
  if (padding.isNumber)
    b.expectSpatialAxes();
  std::vector<int64_t> amounts = padding.isNumber ? b.perSpatialAxis(padding) : padding.values;
  if (int64_t leading = ir::rankOf(b.input) - std::ssize(amounts); leading > 0)
    amounts.insert(amounts.begin(), leading, 0);
  return amounts;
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
  int64_t extent = b.extent(options.axis);
  int64_t step = std::clamp(options.step, -ir::kMaxElements, ir::kMaxElements);
  // Going forwards the bounds lie in [0, extent], and going backwards in [-1, extent - 1].
  bool forwards = step > 0;
  int64_t low = forwards ? 0 : -1, high = low + extent;
  auto bound = [&](std::optional<int64_t> given, int64_t fallback) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, low, high) : fallback;
  };
  int64_t start = bound(options.start, forwards ? low : high),
          stop = bound(options.stop, forwards ? high : low);
  int64_t size = step == 0 ? 0 : std::max<int64_t>(llvm::divideCeilSigned(stop - start, step), 0);
  return b.finish(b.build<ir::SliceOp>(b.input, b.axis(options.axis), size == 0 ? 0 : start, size, step));
}

Value gather(const Value &input, int64_t axis, const std::vector<int64_t> &indices, const Node &node) {
  NodeBuilder b("gather", input, node);
  int64_t extent = b.extent(axis);
  std::vector<int64_t> positions = indices;
  for (int64_t &position : positions)
    if (position < 0 && position >= -extent)
      position += extent;
  return b.finish(b.build<ir::GatherOp>(b.input, b.axis(axis), positions));
}

Value pad(const Value &input, const PadOptions &options, const Node &node) {
  NodeBuilder b("pad", input, node);
  std::vector<int64_t> before = paddingOfAllAxes(b, options.padding);
  std::vector<int64_t> after =
      options.paddingAfter.values.empty() ? before : paddingOfAllAxes(b, options.paddingAfter);
  return b.finish(
      b.build<ir::PadOp>(b.input, static_cast<ir::PadMode>(options.mode), before, after, options.value));
}

Value reshape(const Value &input, const std::vector<int64_t> &shape, const Node &node) {
  NodeBuilder b("reshape", input, node);
  std::vector<int64_t> extents = shape;
  if (auto open = llvm::find(extents, -1); open != extents.end()) {
    *open = 1;
    int64_t rest = 1, count = ir::countOf(b.input);
    for (int64_t extent : extents)
      rest = ir::saturated(ir::WideInt{rest} * std::max<int64_t>(extent, 0));
    if (rest == 0 || count % rest != 0)
      b.fail("no one extent for -1 makes shape {0} hold the {1} values of {2}", ir::listed(shape), count,
             ir::describe("input", b.input));
    *open = count / rest;
  }
  return b.finish(b.build<ir::ReshapeOp>(b.input, extents));
}

Value broadcast(const Value &input, const std::vector<int64_t> &shape, const Node &node) {
  NodeBuilder b("broadcast", input, node);
  return b.finish(b.build<ir::BroadcastOp>(b.input, shape));
}

Value transpose(const Value &input, const std::vector<int64_t> &perm, const Node &node) {
  NodeBuilder b("transpose", input, node);
  return b.finish(b.build<ir::TransposeOp>(b.input, b.axes(perm)));
}

Value pixelShuffle(const Value &input, int64_t factor, const Node &node) {
  NodeBuilder b("pixel_shuffle", input, node);
  llvm::ArrayRef<int64_t> shape = ir::shapeOf(b.input);
  if (shape.size() < 3 || shape.size() == 4)
    return b.finish(b.build<ir::PixelShuffleOp>(b.input, factor));
  // PyTorch takes the last three axes for channels, height and width, at any rank.
  ir::Shape batch(shape.drop_back(3)), images{mlir::ShapedType::getNumElements(batch)};
  llvm::append_range(images, shape.take_back(3));
  mlir::Value flat = b.buildAs<ir::ReshapeOp>(input.dtype(), b.input, images);
  mlir::Value shuffled = b.build<ir::PixelShuffleOp>(flat, factor);
  llvm::append_range(batch, ir::shapeOf(shuffled).take_back(3));
  return b.finish(b.build<ir::ReshapeOp>(shuffled, batch));
}

} // namespace lamella
