// A conv, its deconv and its weight gradient are the three derivatives of one sum:
//   Σ over samples, channels, positions q and taps t of  small[q] · weight[t] · large[q·stride − before +
//   t·dilation]
// Each computes one of the three tensors from the other two, so their gradients are each other.
#include "passes/differentiate/Rules.h"

namespace lamella::passes::differentiate {
namespace {

struct Triple {
  Rewriter &rewriter;
  Value small, weight, large;
  ArrayRef<int64_t> stride, dilation, before;
  int64_t groups;
  Algorithm algorithm;

  template <typename Op>
  Triple(Rewriter &rewriter, Op op, Value small, Value weight, Value large)
      : rewriter(rewriter), small(small), weight(weight), large(large), stride(op.getStride()),
        dilation(op.getDilation()), before(op.getBefore()), groups(op.getGroups()),
        // Winograd may serve a conv and not its transpose, so only a demand for exact sums carries over.
        algorithm(op.getAlgorithm() == Algorithm::direct ? Algorithm::direct : Algorithm::automatic) {}

  /// The padding with which the last window ends where the padded tensor does. It may be negative.
  Extents after() const {
    Extents amounts;
    for (size_t a : llvm::seq(stride.size()))
      amounts.push_back((extentsOf(small)[a + 2] - 1) * stride[a] +
                        (shapeOf(weight)[a + 2] - 1) * dilation[a] + 1 - before[a] - extentsOf(large)[a + 2]);
    return amounts;
  }

  Value ofSmall() const {
    return rewriter.create<ConvOp>(rewriter.f32(), large, weight, Value(), stride, dilation, before,
                                   after().fixed(), groups, algorithm, mlir::ArrayAttr());
  }

  Value ofLarge() const {
    Shape cropped;
    Extents extended;
    for (const Extent &amount : after()) {
      cropped.push_back(amount.isFixed() ? std::max<int64_t>(amount.fixed(), 0) : 0);
      extended.push_back(cropped.back() - amount);
    }
    return rewriter.create<DeconvOp>(rewriter.f32(), small, weight, Value(), stride, dilation, before,
                                     cropped, groups, algorithm, extended);
  }

  // The few outputs of a depthwise conv's group would leave most lanes empty, so each gets its own copy of
  // the input channel.
  Value ofWeight() const {
    constexpr int64_t kFewOutputs = 8;
    const int64_t channels = shapeOf(small)[1], outputs = channels / groups;
    const bool repeats = groups > 1 && shapeOf(weight)[1] == 1 && outputs < kFewOutputs;
    const Value input = !repeats ? large : TapTable::selecting(rewriter, large, 1, channels, [&](int64_t c) {
                                             return c / outputs;
                                           }).apply(rewriter, large);
    return rewriter.create<WeightGradientOp>(rewriter.f32(), input, small, shapeOf(weight).drop_front(2),
                                             stride, dilation, before, repeats ? channels : groups, algorithm,
                                             mlir::IntegerAttr(), mlir::DenseI64ArrayAttr());
  }
};

Value biasGradient(const Request &request) {
  const int64_t channels = shapeOf(request.dy())[1];
  const Shape perChannel = join(channels, Shape(rankOf(request.dy()) - 2, 1));
  return request.rewriter.reshape(sumTo(request.rewriter, request.dy(), perChannel), {channels});
}

} // namespace

Value gradientOf(ConvOp conv, const Request &request) {
  if (conv.getPhases())
    request.rewriter.refuse("expected a conv with no phases: differentiate before --lamella-deconv-to-conv");
  const Triple triple(request.rewriter, conv, request.dy(), conv.getWeight(), conv.getInput());
  return request.operand == 0   ? triple.ofLarge()
         : request.operand == 1 ? triple.ofWeight()
                                : biasGradient(request);
}

Value gradientOf(DeconvOp deconv, const Request &request) {
  const Triple triple(request.rewriter, deconv, deconv.getInput(), deconv.getWeight(), request.dy());
  return request.operand == 0   ? triple.ofSmall()
         : request.operand == 1 ? triple.ofWeight()
                                : biasGradient(request);
}

Value gradientOf(WeightGradientOp op, const Request &request) {
  if (op.getParts())
    request.rewriter.refuse(
        "expected a weight gradient with no parts: differentiate before --lamella-expand");
  const Triple triple(request.rewriter, op, op.getGradient(), request.dy(), op.getInput());
  return request.operand == 0 ? triple.ofLarge() : triple.ofSmall();
}

} // namespace lamella::passes::differentiate
