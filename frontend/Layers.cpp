// The builder's convolutions, products, norms, resampling and pooling.
#include "dialect/Constraints.h"
#include "frontend/NodeBuilder.h"

#include <cmath>

namespace lamella {

using detail::NodeBuilder;

// The public enums list their cases in the dialect's order.
static_assert(static_cast<int>(Algorithm::winograd) == static_cast<int>(ir::Algorithm::winograd));
static_assert(static_cast<int>(ResampleMode::cubic) == static_cast<int>(ir::ResampleMode::cubic));
static_assert(static_cast<int>(Coordinates::asymmetric) == static_cast<int>(ir::Coordinates::asymmetric));
static_assert(static_cast<int>(Rounding::halfDown) == static_cast<int>(ir::Rounding::half_down));

namespace {

/// The padding before and after each spatial axis.
template <typename Options> auto windowPadding(const NodeBuilder &b, const Options &options) {
  std::vector<int64_t> before = b.perSpatialAxis(options.padding);
  std::vector<int64_t> after =
      options.paddingAfter.values.empty() ? before : b.perSpatialAxis(options.paddingAfter);
  for (int64_t amount : llvm::concat<int64_t>(before, after))
    if (amount < 0)
      b.fail("expected padding of at least 0, found {0}", amount);
  return std::pair(before, after);
}

template <typename Op, typename Last>
Value convolution(NodeBuilder &b, const Value &weight, const ConvOptions &options, const Last &last) {
  b.expectSpatialAxes();
  auto [before, after] = windowPadding(b, options);
  return b.finish(b.build<Op>(b.input, b.required(weight, "weight"), b.optional(options.bias),
                              b.perSpatialAxis(options.stride), b.perSpatialAxis(options.dilation), before,
                              after, options.groups, static_cast<ir::Algorithm>(options.algorithm), last));
}

ir::MomentsOp buildMoments(NodeBuilder &b, int64_t groups) {
  auto unshaped = mlir::RankedTensorType::get({}, mlir::Float32Type::get(b.context()));
  return b.buildAs<ir::MomentsOp>(DType::f32, unshaped, b.input, groups);
}

/// Only a short binary fraction multiplies every size without rounding.
std::optional<Extent> scaledExactly(const Extent &extent, double scale) {
  const std::optional<ir::Fraction> exact = ir::fractionNear(scale, 0);
  if (!exact || scale <= 0 || !llvm::isPowerOf2_64(exact->denominator))
    return std::nullopt;
  return floorDiv(extent * exact->numerator, exact->denominator);
}

Extents scaledSizes(const NodeBuilder &b, llvm::ArrayRef<int64_t> axes, const PerAxisOf<double> &option) {
  std::vector<double> scales = NodeBuilder::perAxis(option, axes.size());
  if (scales.size() != axes.size())
    b.fail("expected one scale, or one for each of the axes {0}, found {1}", ir::listed(axes), scales.size());
  Extents sizes;
  for (auto [axis, scale] : llvm::zip(axes, scales)) {
    if (auto size = b.extent(axis).isFixed() ? std::nullopt : scaledExactly(b.extent(axis), scale)) {
      sizes.push_back(*size);
      continue;
    }
    const int64_t extent = b.fixed(b.extent(axis));
    double size = std::floor(static_cast<double>(extent) * scale);
    bool fits = scale > 0 && size <= ir::kMaxTableEntries && (size > 0 || extent == 0);
    if (!fits)
      b.fail("expected a scale that takes the {0} positions on axis {1} to between 1 and {2}, found {3}",
             extent, axis, ir::kMaxTableEntries, scale);
    sizes.push_back(static_cast<int64_t>(size));
  }
  return sizes;
}

Value pool(llvm::StringRef kind, ir::Combiner combiner, const Value &input, const PoolOptions &options,
           const Node &node) {
  NodeBuilder b(kind, input, node);
  b.expectSpatialAxes();
  auto [before, after] = windowPadding(b, options);
  const PerAxis &stride = options.stride.values.empty() ? options.kernel : options.stride;
  return b.finish(b.build<ir::PoolOp>(b.input, combiner, b.perSpatialAxis(options.kernel),
                                      b.perSpatialAxis(stride), b.perSpatialAxis(options.dilation), before,
                                      after, options.ceilMode,
                                      combiner == ir::Combiner::mean && options.countIncludePad));
}

} // namespace

Value conv(const Value &input, const Value &weight, const ConvOptions &options, const Node &node) {
  NodeBuilder b("conv", input, node);
  if (llvm::any_of(options.outputPadding.values, [](int64_t amount) { return amount != 0; }))
    b.fail("only a deconv takes output padding");
  return convolution<ir::ConvOp>(b, weight, options, /*phases*/ mlir::ArrayAttr());
}

Value deconv(const Value &input, const Value &weight, const ConvOptions &options, const Node &node) {
  NodeBuilder b("deconv", input, node);
  return convolution<ir::DeconvOp>(b, weight, options, b.perSpatialAxis(options.outputPadding));
}

Value linear(const Value &input, const Value &weight, const Value &bias, const Node &node) {
  NodeBuilder b("linear", input, node);
  return b.finish(b.build<ir::LinearOp>(b.input, b.required(weight, "weight"), b.optional(bias)));
}

Value matmul(const Value &lhs, const Value &rhs, const Node &node) {
  NodeBuilder b("matmul", lhs, node);
  return b.finish(b.build<ir::MatmulOp>(b.input, b.required(rhs, "right operand")));
}

Moments moments(const Value &input, int64_t groups, const Node &node) {
  NodeBuilder b("moments", input, node);
  ir::MomentsOp op = buildMoments(b, groups);
  return {b.finish(op.getMean()), b.finish(op.getVariance())};
}

Value groupNorm(const Value &input, const GroupNormOptions &options, const Node &node) {
  NodeBuilder b("group_norm", input, node);
  mlir::Value mean = b.optional(options.mean), variance = b.optional(options.variance);
  if (!mean != !variance)
    b.fail("expected both a mean and a variance, or neither");
  if (!mean) {
    ir::MomentsOp own = buildMoments(b, options.groups);
    mean = own.getMean();
    variance = own.getVariance();
  }
  return b.finish(b.build<ir::GroupNormOp>(b.input, mean, variance, b.optional(options.weight),
                                           b.optional(options.bias), options.groups, options.eps,
                                           options.savedStatistics));
}

Value batchNorm(const Value &input, const BatchNormOptions &options, const Node &node) {
  NodeBuilder b("batch_norm", input, node);
  return b.finish(b.build<ir::BatchNormOp>(
      b.input, b.required(options.mean, "mean"), b.required(options.variance, "variance"),
      b.optional(options.weight), b.optional(options.bias), options.eps));
}

Value layerNorm(const Value &input, const LayerNormOptions &options, const Node &node) {
  NodeBuilder b("layer_norm", input, node);
  return b.finish(b.build<ir::LayerNormOp>(b.input, b.optional(options.weight), b.optional(options.bias),
                                           b.sortedAxes(options.axes), options.eps));
}

Value softmax(const Value &input, const PerAxis &axes, const Node &node) {
  NodeBuilder b("softmax", input, node);
  return b.finish(b.build<ir::SoftmaxOp>(b.input, b.sortedAxes(axes.values)));
}

Value resample(const Value &input, const ResampleOptions &options, const Node &node) {
  NodeBuilder b("resample", input, node);
  if (options.axes.empty())
    b.expectSpatialAxes();
  if (options.size.values.empty() == options.scale.values.empty())
    b.fail("expected either a size or a scale");
  std::vector<int64_t> axes = options.axes.empty() ? b.spatialAxes() : b.axes(options.axes);
  const Extents sizes = options.size.values.empty()
                            ? scaledSizes(b, axes, options.scale)
                            : Extents(NodeBuilder::perAxis(options.size, axes.size()));
  ir::RoundingAttr rounding;
  if (options.rounding)
    rounding = ir::RoundingAttr::get(b.context(), static_cast<ir::Rounding>(*options.rounding));
  auto reals = [&](const PerAxisOf<double> &option) {
    return option.values.empty()
               ? mlir::DenseF64ArrayAttr()
               : mlir::DenseF64ArrayAttr::get(b.context(), NodeBuilder::perAxis(option, axes.size()));
  };
  return b.finish(b.build<ir::ResampleOp>(
      b.input, static_cast<ir::ResampleMode>(options.mode), axes, sizes,
      static_cast<ir::Coordinates>(options.coordinates), rounding, reals(options.step), reals(options.offset),
      options.cubicCoefficient, options.antialias, options.excludeOutside));
}

Value maxPool(const Value &input, const PoolOptions &options, const Node &node) {
  return pool("max_pool", ir::Combiner::max, input, options, node);
}

Value avgPool(const Value &input, const PoolOptions &options, const Node &node) {
  return pool("avg_pool", ir::Combiner::mean, input, options, node);
}

Value globalAvgPool(const Value &input, const Node &node) {
  NodeBuilder b("global_avg_pool", input, node);
  b.expectSpatialAxes();
  return b.finish(b.build<ir::ReduceOp>(b.input, ir::Combiner::mean, b.spatialAxes()));
}

} // namespace lamella
