#include "dialect/Window.h"

#include "dialect/Limits.h"

#include <llvm/ADT/TypeSwitch.h>

namespace lamella::ir {

ConvGeometry::ConvGeometry(ConvOp conv)
    : groups(conv.getGroups()), inputs(shapeOf(conv.getInput())[1] / groups),
      outputs(shapeOf(conv)[1] / groups) {
  for (auto [index, slots] : llvm::enumerate(conv.kernelShape())) {
    ConvAxis axis{
        conv.getStride()[index], conv.getDilation()[index], slots, {-conv.getBefore()[index]}, {slots}};
    if (mlir::ArrayAttr phases = conv.getPhasesAttr()) {
      auto table = cast<PhasesAttr>(phases[index]);
      axis.offsets = SmallVector<int64_t>(table.getOffsets().asArrayRef());
      axis.counts = SmallVector<int64_t>(table.getTaps().asArrayRef());
      axis.taps = slots / axis.phases();
    }
    if (axis.taps == 1)
      axis.dilation = 1;
    axes.push_back(std::move(axis));
  }
}

ConvGeometry::ConvGeometry(WeightGradientOp op)
    : groups(op.getGroups()), inputs(shapeOf(op.getInput())[1] / groups),
      outputs(shapeOf(op.getGradient())[1] / groups) {
  for (auto [taps, stride, dilation, before] :
       llvm::zip_equal(op.getKernel(), op.getStride(), op.getDilation(), op.getBefore()))
    axes.push_back({stride, taps == 1 ? 1 : dilation, taps, {-before}, {taps}});
}

bool ConvGeometry::isPointwise() const {
  return llvm::all_of(axes, [](const ConvAxis &axis) { return axis.isDense() && axis.firstOffset() == 0; });
}

bool ConvGeometry::packsGroupsIn(int64_t lanes) const {
  constexpr int64_t kMostVectors = 4;
  return groups > 1 && outputs < lanes && lanes % outputs == 0 && inputs <= kMostVectors * outputs;
}

int64_t ConvGeometry::terms() const {
  int64_t count = inputs;
  for (const ConvAxis &axis : axes)
    count *= axis.taps;
  return count;
}

int64_t ConvGeometry::phases() const {
  int64_t count = 1;
  for (const ConvAxis &axis : axes)
    count *= axis.phases();
  return count;
}

bool hasDisjointWindows(ConvOp conv) {
  const ConvGeometry geometry(conv);
  for (auto [index, axis] : llvm::enumerate(geometry.axes)) {
    const Extent positions = ceilDiv(extentsOf(conv)[index + 2], axis.phases());
    if (axis.reach() > axis.stride || axis.firstOffset() < 0 ||
        !extentsOf(conv.getInput())[index + 2].isAtLeast(axis.firstOffset() + (positions - 1) * axis.stride +
                                                         axis.reach()))
      return false;
  }
  return true;
}

double multiplicationsOf(ConvOp conv) {
  const ConvGeometry geometry(conv);
  double count = double(countOf(conv)) * double(geometry.inputs);
  for (const ConvAxis &axis : geometry.axes)
    count *= double(llvm::sum_of(axis.counts)) / double(axis.phases());
  return count;
}

TapBounds::TapBounds(TapsOp taps) : formula(taps.getFormulaAttr()) {
  const int64_t size = formula ? 0 : taps.getSize(), count = taps.tapCount();
  for (int64_t o = 0; o < size; ++o) {
    ArrayRef<int32_t> row = taps.getIndices().slice(o * count, count);
    lowest.push_back(*llvm::min_element(row));
    highest.push_back(std::max(*llvm::max_element(row), o > 0 ? highest.back() : 0));
  }
  for (int64_t o = size - 2; o >= 0; --o)
    lowest[o] = std::min(lowest[o], lowest[o + 1]);
}

int64_t TapBounds::window(int64_t outputs) const {
  if (formula)
    return (ceilDiv((outputs - 1) * formula.getAdvance().typical(), Extent(formula.getPeriod().typical())) +
            formula.getReach())
        .typical();
  const int64_t size = std::ssize(lowest), run = std::min(outputs, size);
  int64_t widest = 1;
  for (int64_t first = 0; first + run <= size; ++first)
    widest = std::max<int64_t>(widest, highest[first + run - 1] - lowest[first] + 1);
  return widest;
}

namespace {

constexpr int64_t kMostGranules = 4;

// Only the ends hold a tap inside, mirror it or change its weight, and none of that reaches further than two
// windows into the input.
std::optional<TapPeriod> periodOfFormula(TapsOp taps, int64_t granule) {
  const TapFormulaAttr formula = taps.getFormulaAttr();
  if (!formula.hasFixedSlope() ||
      !Extents{formula.getOffset(), formula.getCount(), formula.getReach()}.isFixed())
    return std::nullopt;
  const int64_t advance = formula.getAdvance().fixed(), period = formula.getPeriod().fixed();
  if (std::min(advance, period) < 1 || std::max(advance, period) > kMaxElements)
    return std::nullopt;
  const int64_t outputs = std::lcm(granule, period / std::gcd(advance, period));
  if (outputs > kMostGranules * granule)
    return std::nullopt;
  const int64_t inputs = outputs * advance / period;
  const Extent margin = 2 * formula.getReach() + 2, start = floorDiv(formula.getOffset(), period);
  const int64_t first = max(ceilDiv(margin - start, inputs), 1).fixed();
  const Extent last = min(floorDiv(extentsOf(taps.getInput())[taps.getAxis()] - margin - start - 1, inputs),
                          floorDiv(formula.getSize(), outputs) - 1) -
                      1;
  if (TapPeriod::atLargeSizes(last).fixed() < first)
    return std::nullopt;
  return TapPeriod{outputs, inputs, first, last};
}

} // namespace

Extent TapPeriod::atLargeSizes(const Extent &formula) {
  Extent::Replacements sizes;
  for (const Extent &dimension : formula.dimensions())
    sizes[dimension.name()] = 1 << 16;
  return formula.with(sizes);
}

std::optional<TapPeriod> TapPeriod::of(TapsOp taps, int64_t granule) {
  if (taps.getFormula())
    return periodOfFormula(taps, granule);
  const TapBounds bounds(taps);
  const int64_t count = taps.tapCount();
  for (int64_t outputs = granule; outputs <= kMostGranules * granule; outputs += granule) {
    const int64_t runs = taps.getSize() / outputs, middle = runs / 2;
    if (runs < 2)
      break;
    const int64_t inputs = bounds.lowest[middle * outputs] - bounds.lowest[(middle - 1) * outputs];
    auto repeats = [&](int64_t run) {
      auto agree = [&](auto values, int64_t length, int64_t shift) {
        return llvm::equal(values.slice(run * length, length), values.slice(middle * length, length),
                           [&](double own, double model) { return own == model + double(shift); });
      };
      const int64_t shift = (run - middle) * inputs;
      return agree(taps.getIndices(), outputs * count, shift) &&
             agree(ArrayRef(bounds.lowest), outputs, shift) &&
             agree(ArrayRef(bounds.highest), outputs, shift) &&
             (!taps.getWeights() || agree(*taps.getWeights(), outputs * count, 0));
    };
    int64_t first = middle, last = middle;
    while (first > 0 && repeats(first - 1))
      --first;
    while (last + 1 < runs && repeats(last + 1))
      ++last;
    if (last > first && 2 * (last + 1 - first) >= runs)
      return TapPeriod{outputs, inputs, first, last};
  }
  return std::nullopt;
}

std::optional<TapPeriod> unrolledPeriod(TapsOp taps, int64_t step) {
  const int64_t axis = taps.getAxis();
  if (axis < 2 || axis + 1 != rankOf(taps) || taps.tapCount() > kMostUnrolledTaps ||
      (step > 1 && TapBounds(taps).window(step) > kMostPermuted * step))
    return std::nullopt;
  return TapPeriod::of(taps, std::max<int64_t>(step, 2));
}

TapsOp filteredOnDemand(TapsOp taps) {
  constexpr int64_t kMostTaps = 4;
  auto inner = taps.getInput().getDefiningOp<TapsOp>();
  if (!inner || inner.getAxis() == taps.getAxis() || std::max(inner.tapCount(), taps.tapCount()) > kMostTaps)
    return {};
  if (inner.getFormula() && !inner.getFormula()->hasFixedSlope())
    return {};
  const bool selects = inner.tapCount() == 1 && taps.tapCount() == 1;
  return selects || taps.getSize() * taps.tapCount() <= shapeOf(inner)[taps.getAxis()] ? inner : TapsOp();
}

ArrayRef<int64_t> reducedAxes(Operation *op) {
  return llvm::TypeSwitch<Operation *, ArrayRef<int64_t>>(op)
      .Case<ReduceOp, SoftmaxOp, LayerNormOp>([](auto reduction) { return reduction.getAxes(); })
      .Default(ArrayRef<int64_t>());
}

bool readsOpenRows(Operation *op) {
  return llvm::any_of(reducedAxes(op), [&](int64_t axis) { return isOpen(op->getOperand(0), axis); });
}

} // namespace lamella::ir
