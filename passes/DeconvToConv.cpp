// Three ways of growing an image are one op underneath: a family of stride-1 convs over the small input,
// whose outputs interleave. Output P·q + r belongs to phase r, and reads the input around q.
#include "dialect/Dot.h"
#include "passes/Passes.h"
#include "passes/rewrite/TapTable.h"

#include <numeric>

namespace lamella::passes {

#define GEN_PASS_DEF_DECONVTOCONV
#include "passes/Passes.h.inc"

namespace {

using namespace rewrite;

/// One spatial axis of a conv in phases, as `PhasesAttr` defines it.
struct PhasedAxis {
  Extent size;
  int64_t dilation = 1;
  Shape offsets, taps;

  int64_t phases() const { return std::ssize(taps); }
  int64_t slotsPerPhase() const { return std::max<int64_t>(*llvm::max_element(taps), 1); }
};

/// Lays out one axis of a weight in slots. `fill(r, t, row)` lists the old taps, at most `width` of them,
/// whose sum is tap `t` of phase `r`.
Value fillSlots(Rewriter &rewriter, Value weight, int64_t spatialAxis, const PhasedAxis &axis, int64_t width,
                llvm::function_ref<void(int64_t, int64_t, TapTable::Row &)> fill) {
  int64_t slots = axis.slotsPerPhase();
  TapTable table(rewriter, weight, spatialAxis + 2, axis.phases() * slots, width,
                 [&](int64_t slot, TapTable::Row &row) {
                   if (slot % slots < axis.taps[slot / slots])
                     fill(slot / slots, slot % slots, row);
                 });
  return table.apply(rewriter, weight, Combiner::sum, TapTable::Spare::zero);
}

/// One phase on every axis is an ordinary conv, unless it would need negative padding.
template <typename Layer>
Value buildConv(Rewriter &rewriter, Layer layer, Value input, Value weight, Value bias,
                ArrayRef<PhasedAxis> axes) {
  mlir::OpBuilder &builder = rewriter.builder;
  Shape dilation;
  Extents before, after;
  SmallVector<mlir::Attribute> phases;
  auto isPadding = [](const Extent &amount) {
    return amount.isFixed() && amount.fixed() >= 0 && amount.fixed() <= kMaxStep;
  };
  bool isOrdinary = true;
  for (auto [axis, extent] : llvm::zip_equal(axes, extentsOf(input).withoutFirst(2))) {
    dilation.push_back(axis.dilation);
    before.push_back(-axis.offsets[0]);
    after.push_back(axis.size - extent + (axis.taps[0] - 1) * axis.dilation - before.back());
    isOrdinary &=
        axis.phases() == 1 && axis.taps[0] > 0 && isPadding(before.back()) && isPadding(after.back());
    phases.push_back(PhasesAttr::get(builder.getContext(), axis.size,
                                     builder.getDenseI64ArrayAttr(axis.offsets),
                                     builder.getDenseI64ArrayAttr(axis.taps)));
  }
  if (!isOrdinary)
    before = after = Extents(axes.size(), 0);
  const Value conv = rewriter.create<ConvOp>(
      dtypeOf(layer), input, weight, bias, Shape(axes.size(), 1), dilation, before.fixed(), after.fixed(),
      layer.getGroups(), layer.getAlgorithm(), isOrdinary ? nullptr : builder.getArrayAttr(phases));
  if (const std::optional<IntegerProduct> product = IntegerProduct::of(layer))
    product->mark(conv.getDefiningOp());
  return conv;
}

// [G·I, O, k...] → [G·O, I, k...]. Where I or O is 1, no value moves.
Value swapChannels(Rewriter &rewriter, Value weight, int64_t groups) {
  ArrayRef<int64_t> kernel = shapeOf(weight).drop_front(2);
  int64_t inputs = shapeOf(weight)[0] / groups, outputs = shapeOf(weight)[1];
  if (inputs > 1 && outputs > 1) {
    if (groups > 1)
      weight = rewriter.reshape(weight, join({groups, inputs, outputs}, kernel));
    Shape perm = iota(rankOf(weight));
    std::swap(perm[groups > 1], perm[(groups > 1) + 1]);
    weight = rewriter.transpose(weight, perm);
  }
  return rewriter.reshape(weight, join({groups * outputs, inputs}, kernel));
}

// Tap k of a deconv adds input i to output s·i + d·k − pad. So output s·q + r reads only the taps with
// d·k ≡ r + pad (mod s), each at input q + (r + pad − d·k)/s. With g = gcd(s, d), those taps are s/g apart,
// and their inputs d/g apart in the opposite direction. Phase r is therefore a stride-1 conv of dilation d/g
// with those taps reversed:
//   deconv [I, O, 4], stride 2, pad 1   →   conv [O, I, 2·2] with taps (3, 1) from q − 1, and (2, 0) from q
//
// With a single input position the stride has no effect, so take one as long as the output. Each output is
// then a phase of one tap, and no tap is spent on padding.
Value rewriteDeconv(Rewriter &rewriter, DeconvOp deconv) {
  Value weight = swapChannels(rewriter, deconv.getWeight(), deconv.getGroups());
  SmallVector<PhasedAxis> axes;
  for (int64_t a : llvm::seq(rankOf(deconv) - 2)) {
    const Extent size = extentsOf(deconv)[a + 2];
    int64_t kernel = shapeOf(weight)[a + 2];
    int64_t stride = deconv.getStride()[a], dilation = deconv.getDilation()[a], pad = deconv.getBefore()[a];
    bool isLone = extentsOf(deconv.getInput())[a + 2] == 1 && size.isFixed();
    if (isLone)
      stride = std::max<int64_t>(size.fixed(), 1);
    int64_t common = std::gcd(stride, dilation), phases = std::clamp<int64_t>(size.highest(), 1, stride);
    TapTable::checkSize(rewriter, std::max(phases, kernel), 1);

    PhasedAxis axis{size, isLone ? 1 : dilation / common, Shape(phases, 0), Shape(phases, 0)};
    Shape lastTap(phases, 0);
    for (int64_t k : llvm::seq(kernel)) {
      int64_t reached = dilation * k - pad, r = llvm::mod(reached, stride);
      if (r >= phases || (isLone && r != reached))
        continue;
      ++axis.taps[r];
      axis.offsets[r] = (r - reached) / stride;
      lastTap[r] = k;
    }
    weight = fillSlots(rewriter, weight, a, axis, 1, [&](int64_t r, int64_t t, TapTable::Row &row) {
      row.push_back({lastTap[r] - t * (stride / common)});
    });
    axes.push_back(std::move(axis));
  }
  // The slots hold the taps or zero, so a bf16 weight is still one, and can go into a dot instruction.
  if (mlir::Type stored = dtypeOf(deconv.getWeight()); stored.isBF16() && dtypeOf(weight) != stored)
    weight.setType(typeOf(weight).clone(stored));
  return buildConv(rewriter, deconv, deconv.getInput(), weight, deconv.getBias(), axes);
}

bool isStrideOne(ConvOp conv) {
  return conv && !conv.getPhases() && allEqual(conv.getStride(), 1) && countOf(conv) > 0;
}

/// How often `resample` repeats each position of each spatial axis. Empty if it does anything else.
Shape repeatFactors(Rewriter &rewriter, ResampleOp resample) {
  if (resample.getMode() != ResampleMode::nearest || countOf(resample.getInput()) == 0)
    return {};
  Shape factors(rankOf(resample), 1);
  for (auto [position, axis] : llvm::enumerate(resample.getAxes())) {
    factors[axis] = shapeOf(resample)[axis] / shapeOf(resample.getInput())[axis];
    if (factors[axis] == 0 || (axis < 2 && factors[axis] > 1) ||
        !resampleTable(rewriter, resample, position).repeats(factors[axis]))
      return {};
  }
  return Shape(ArrayRef(factors).drop_front(2));
}

// After repeating each input f times, tap k of output f·q + r reads input q + ⌊(r − pad + k)/f⌋, and the
// padding lines up with the input's own. Taps that read the same input add up:
//   ×2, conv (a, b, c), pad 1   →   taps (a, b + c) from q − 1, and (a + b, c) from q
// In two dimensions that is 4 multiplications for each output instead of 9. Sums of bytes are no bytes, so an
// integer conv would lose as much as it gained.
Value foldUpsample(Rewriter &rewriter, ConvOp conv) {
  auto resample = movedBy<ResampleOp>(conv.getInput());
  if (!resample || !resample->hasOneUse() || !isStrideOne(conv) || !allEqual(conv.getDilation(), 1) ||
      !rewriter.isConstant(conv.getWeight()) || IntegerProduct::of(conv))
    return nullptr;
  Shape factors = repeatFactors(rewriter, resample);
  if (allEqual(factors, 1))
    return nullptr;

  Value weight = conv.getWeight();
  SmallVector<PhasedAxis> axes;
  double growth = 1;
  for (auto [a, factor] : llvm::enumerate(factors)) {
    int64_t kernel = shapeOf(weight)[a + 2], pad = conv.getBefore()[a];
    PhasedAxis &axis = axes.emplace_back(PhasedAxis{extentsOf(conv)[a + 2]});
    for (int64_t r : llvm::seq(factor)) {
      axis.offsets.push_back(llvm::divideFloorSigned(r - pad, factor));
      axis.taps.push_back(llvm::divideFloorSigned(r - pad + kernel - 1, factor) - axis.offsets.back() + 1);
    }
    growth *= double(factor * axis.slotsPerPhase()) / double(kernel);
  }
  // Each phase has weights of its own. With a large factor they could outweigh the tensor that is saved.
  constexpr double kModestGrowth = 4;
  if (growth > kModestGrowth && growth * double(countOf(weight)) > double(countOf(resample)))
    return nullptr;

  for (int64_t a : llvm::seq(std::ssize(axes))) {
    int64_t kernel = shapeOf(weight)[a + 2], factor = factors[a];
    weight =
        fillSlots(rewriter, weight, a, axes[a], std::min(factor, kernel),
                  [&](int64_t r, int64_t t, TapTable::Row &row) {
                    int64_t first = (axes[a].offsets[r] + t) * factor + conv.getBefore()[a] - r;
                    for (int64_t k = std::max<int64_t>(first, 0); k < std::min(first + factor, kernel); ++k)
                      row.push_back({k});
                  });
  }
  return buildConv(rewriter, conv, resample.getInput(), weight, conv.getBias(), axes);
}

/// The one operand of `map` that is not a single number, or null.
Value soleTensor(MapOp map) {
  auto tensors = llvm::filter_to_vector(map.getInputs(), [](Value x) { return !isSingle(x); });
  return tensors.size() == 1 && !isBroadcast(tensors[0], map) ? tensors[0] : nullptr;
}

// A pixel shuffle sends channel (c, r, s) at (p, q) to channel c at (f·p + r, f·q + s). So the conv's filters
// (c, r, s) are the phases (r, s) of filter c, all with the same offset:
//   weight [C·f·f, I, k, k]  →  [C, f, f, I, k, k]  →  [C, I, f, k, f, k]  →  [C, I, f·k, f·k]
// A function of single values commutes with the shuffle, and moves after it.
Value foldPixelShuffle(Rewriter &rewriter, PixelShuffleOp shuffle) {
  SmallVector<MapOp> maps;
  Value source = shuffle.getInput();
  while (source && source.hasOneUse() && source.getDefiningOp<MapOp>())
    source = soleTensor(maps.emplace_back(source.getDefiningOp<MapOp>()));
  auto conv = source && source.hasOneUse() ? source.getDefiningOp<ConvOp>() : nullptr;
  int64_t factor = shuffle.getFactor();
  if (!isStrideOne(conv) || conv.getGroups() != 1 || factor == 1 || !keepsDtype(shuffle))
    return nullptr;

  int64_t rank = rankOf(conv) - 2, channels = shapeOf(shuffle)[1];
  ArrayRef<int64_t> filter = shapeOf(conv.getWeight()).drop_front();
  Shape phased = join(channels, Shape(rank, factor)), perm{0, rank + 1}, slots{channels, filter[0]};
  SmallVector<PhasedAxis> axes;
  for (int64_t a : llvm::seq(rank)) {
    perm.append({1 + a, rank + 2 + a});
    slots.push_back(factor * filter[a + 1]);
    axes.push_back({extentsOf(shuffle)[a + 2], conv.getDilation()[a], Shape(factor, -conv.getBefore()[a]),
                    Shape(factor, filter[a + 1])});
  }
  rewriter.actFor(conv);
  Value weight = rewriter.transpose(rewriter.reshape(conv.getWeight(), join(phased, filter)), perm);
  weight = rewriter.reshape(weight, slots);
  Value bias = conv.getBias() ? rewriter.reshape(conv.getBias(), phased) : nullptr;
  Value result = buildConv(rewriter, conv, conv.getInput(), weight, bias, axes);
  for (MapOp map : llvm::reverse(maps))
    result = rewriter.clone(
        map, llvm::map_to_vector(map.getInputs(), [&](Value x) { return isSingle(x) ? x : result; }));
  return result;
}

struct DeconvToConvPass : impl::DeconvToConvBase<DeconvToConvPass> {
  void runOnOperation() override {
    if (failed(applyRules(getOperation(), {rewriteDeconv, foldUpsample, foldPixelShuffle})))
      signalPassFailure();
  }
};

} // namespace
} // namespace lamella::passes
