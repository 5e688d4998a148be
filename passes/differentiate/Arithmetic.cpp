// The gradients of elementwise functions and of reductions.
#include "dialect/Elementwise.h"
#include "passes/differentiate/Rules.h"

namespace lamella::passes::differentiate {
namespace {

class Tracer : public Traced::Graph {
public:
  explicit Tracer(Rewriter &rewriter) : rewriter(rewriter) {}

  Traced operator()(Value tensor) { return {*this, tensor}; }

  Traced sum(const Traced &x, ArrayRef<int64_t> axes) {
    return (*this)(rewriter.create<ReduceOp>(rewriter.f32(), x.tensor, Combiner::sum, axes));
  }

  /// `numerator / count`
  Traced share(double numerator, const Extent &count) {
    return count.isFixed() ? numerator / double(count.fixed()) : numerator / (*this)(rewriter.size(count));
  }

  Value map(StringRef function, ArrayRef<Traced> operands) override {
    return rewriter.map(function, llvm::map_to_vector(operands, [&](const Traced &x) {
                          return x.tensor ? x.tensor : rewriter.number(*x.number);
                        }));
  }

private:
  Rewriter &rewriter;
};

// Σ a·b = (Σ a)·b where b is the same for every term. That saves a multiplication per term and, more
// importantly, lets the gradients of a norm's mean and bias share one sum.
Value sumAlong(Rewriter &rewriter, Value tensor, ArrayRef<int64_t> axes) {
  if (axes.empty())
    return tensor;
  auto isUniform = [&](Value factor) {
    const Extents shape = alignedTo(rankOf(tensor), extentsOf(factor));
    return llvm::all_of(axes, [&](int64_t axis) { return shape[axis] == 1; });
  };
  // A long chain of factors would be searched again for each of them.
  constexpr size_t kMostFactors = 4;
  SmallVector<MapOp> factors;
  while (auto map = factors.size() < kMostFactors ? tensor.getDefiningOp<MapOp>() : nullptr) {
    const bool scales =
        map.getFunction() == "neg" || (map.getFunction() == "mul" && isUniform(map.getOperand(1)));
    if (!scales || !dtypeOf(map).isF32() || isBroadcast(map.getOperand(0), map))
      break;
    factors.push_back(map);
    tensor = map.getOperand(0);
  }
  Value sum = rewriter.create<ReduceOp>(rewriter.f32(), tensor, Combiner::sum, axes);
  for (MapOp map : llvm::reverse(factors)) {
    SmallVector<Value> operands = map.getInputs();
    operands[0] = sum;
    sum = rewriter.map(map.getFunction(), operands);
  }
  return sum;
}

} // namespace

// Each image is summed before the samples are, so that sums per sample and sums per channel share that work.
Value sumTo(Rewriter &rewriter, Value tensor, const Extents &shape) {
  constexpr int64_t kLeastImage = 16;
  const Extents kept = alignedTo(rankOf(tensor), shape);
  Shape axes;
  int64_t image = 1;
  for (auto [axis, extent] : llvm::enumerate(extentsOf(tensor))) {
    if (kept[axis] != 1 || extent == 1)
      continue;
    axes.push_back(int64_t(axis));
    image *= axis >= 2 ? extent.typical() : 1;
  }
  const size_t outer = image < kLeastImage ? 0 : llvm::lower_bound(axes, 2) - axes.begin();
  tensor = sumAlong(rewriter, tensor, ArrayRef(axes).drop_front(outer));
  tensor = sumAlong(rewriter, tensor, ArrayRef(axes).take_front(outer));
  return rewriter.reshape(rewriter.restate(tensor, kept), shape);
}

Value gradientOf(MapOp map, const Request &request) {
  const Elementwise &function = *findElementwise(map.getFunction());
  if (!function.derivative)
    return nullptr;
  Tracer traced(request.rewriter);
  const SmallVector<Traced> operands = llvm::map_to_vector(map.getInputs(), [&](Value x) {
    return Traced(traced, x, request.isActive(x) ? std::nullopt : splatValue(x));
  });
  const Value share =
      function.derivative({traced(request.dy()), traced(map), operands, request.operand}).tensor;
  return share ? sumTo(request.rewriter, share, extentsOf(map.getOperand(request.operand))) : nullptr;
}

// Equal extremes share the gradient evenly.
Value gradientOf(ReduceOp reduce, const Request &request) {
  Tracer traced(request.rewriter);
  const Value x = reduce.getInput();
  const Traced dy = traced(request.dy());
  if (reduce.getCombiner() == Combiner::argmax)
    return nullptr;
  if (reduce.getCombiner() == Combiner::sum)
    return request.rewriter.broadcast(dy.tensor, extentsOf(x));
  if (reduce.getCombiner() == Combiner::mean)
    return request.rewriter.broadcast((dy * traced.share(1, valuesPerResult(reduce))).tensor, extentsOf(x));
  // A narrow result has been rounded, and may equal none of its inputs.
  const Value extreme =
      request.rewriter.create<ReduceOp>(request.rewriter.f32(), x, reduce.getCombiner(), reduce.getAxes());
  const Traced wins = call("equal", {traced(x), traced(extreme)});
  return (wins * (dy / traced.sum(wins, reduce.getAxes()))).tensor;
}

// ∂yᵢ/∂xⱼ = yᵢ·(δᵢⱼ − yⱼ)
Value gradientOf(SoftmaxOp softmax, const Request &request) {
  if (softmax.getGroups() != 1)
    request.rewriter.refuse("expected a softmax with no groups: differentiate before --lamella-expand");
  Tracer traced(request.rewriter);
  const Traced y = traced(softmax), dy = traced(request.dy());
  return (y * (dy - traced.sum(dy * y, softmax.getAxes()))).tensor;
}

// Over a group of n values, ∂mean/∂x = 1/n and ∂variance/∂x = 2·(x − mean)/n.
Value gradientOf(MomentsOp moments, const Request &request) {
  Rewriter &rewriter = request.rewriter;
  Tracer traced(rewriter);
  const Value x = moments.getInput();
  const int64_t channels = shapeOf(x)[1], perGroup = channels / moments.getGroups();
  const TapTable repeat =
      TapTable::selecting(rewriter, moments.getMean(), 1, channels, [&](int64_t c) { return c / perGroup; });
  const Extent count = perGroup * extentsOf(x).withoutFirst(2).product();
  auto perChannel = [&](Value statistic, const Traced &factor) {
    const Value repeated = repeat.apply(rewriter, statistic);
    return rewriter.withRank(factor.number == 1 ? repeated : (traced(repeated) * factor).tensor, rankOf(x));
  };
  const Value shift =
      request.gradients[0] ? perChannel(request.gradients[0], traced.share(1, count)) : nullptr;
  if (!request.gradients[1])
    return rewriter.broadcast(shift, extentsOf(x));
  const Value scale = perChannel(request.gradients[1], traced.share(2, count));
  return rewriter.affine(rewriter.map("sub", {x, perChannel(moments.getMean(), 1)}), scale, shift);
}

} // namespace lamella::passes::differentiate
