#include "passes/rewrite/TapFormula.h"

#include <numeric>

namespace lamella::passes::rewrite {
namespace {

/// Output `o` lies at `(o·advance + offset) / period` in the input.
struct Line {
  Extent advance, offset, period;
};

// A ratio that is the same at every size is put in its lowest terms, so that the call divides by constants.
Line lineOf(Coordinates coordinates, Extent extent, Extent size) {
  if (coordinates == Coordinates::align_corners)
    return {extent - 1, 0, max(size - 1, 1)};
  const int64_t common = std::max<int64_t>(std::gcd(extent.typical(), size.typical()), 1);
  if (const int64_t inputs = extent.typical() / common, outputs = size.typical() / common;
      extent * outputs == size * inputs) {
    extent = inputs;
    size = outputs;
  }
  return coordinates == Coordinates::asymmetric ? Line{extent, 0, size}
                                                : Line{2 * extent, extent - size, 2 * size};
}

std::optional<Line> lineOf(double step, double offset) {
  constexpr double kRounding = 1e-12;
  const std::optional<Fraction> slope = fractionNear(step, kRounding),
                                start = fractionNear(offset, kRounding);
  if (!slope || !start || step < 0)
    return std::nullopt;
  const int64_t period = std::lcm(slope->denominator, start->denominator);
  return Line{slope->numerator * (period / slope->denominator),
              start->numerator * (period / start->denominator), period};
}

/// The line whose floor is the rounding of this one.
Line rounded(const Line &line, Rounding rounding) {
  const auto &[advance, offset, period] = line;
  if (rounding == Rounding::floor || rounding == Rounding::ceil)
    return {advance, rounding == Rounding::ceil ? offset + period - 1 : offset, period};
  return {2 * advance, 2 * offset + period - (rounding == Rounding::half_down ? 1 : 0), 2 * period};
}

/// A small number that `amount` never passes.
std::optional<int64_t> boundOf(const Extent &amount) {
  constexpr int64_t kLargest = 1024;
  if (amount.isFixed())
    return amount.fixed();
  for (int64_t bound = 1; bound <= kLargest; bound *= 2)
    if (Extent(bound).isAtLeast(amount))
      return bound;
  return std::nullopt;
}

} // namespace

TapFormula TapFormula::of(TapsOp taps) {
  const TapFormulaAttr f = taps.getFormulaAttr();
  return {f.getSize(),        f.getCount(),
          f.getIndex(),       f.getNumerator(),
          f.getDenominator(), f.getAdvance(),
          f.getOffset(),      f.getPeriod(),
          f.getReach(),       f.getCubic() ? std::optional(f.getCubic().getValueAsDouble()) : std::nullopt};
}

TapFormulaAttr TapFormula::attribute(mlir::Builder &builder) const {
  return builder.getAttr<TapFormulaAttr>(size, count, index, numerator, denominator, advance, offset, period,
                                         reach, cubic ? builder.getF64FloatAttr(*cubic) : nullptr);
}

Extent TapFormula::at(const Extent &formula, const Extent &output, const Extent &tap) {
  return formula.withCounters({{kPositionName.str(), output}, {kTapName.str(), tap}});
}

Extent TapFormula::heldInside(const Extent &position, const Extent &extent) const {
  const Extent held = at(position, 0, 0).isAtLeast(0) ? position : max(position, 0);
  return (extent - 1).isAtLeast(at(position, size - 1, count - 1)) ? held : min(held, extent - 1);
}

// Output p may read input i if f(p) ≤ i < f(p) + reach, where f(p) = ⌊(p·advance + offset) / period⌋. Those p
// start at ⌈((i − reach + 1)·period − offset) / advance⌉, and number at most ⌈reach·period / advance⌉. The
// weight of each is the sum of those of its taps that do read i.
TapFormula TapFormula::transposed(Rewriter &rewriter, const Extent &extent) const {
  constexpr int64_t kMostReaders = 1024;
  if (cubic || count.fixed() > kMostTransposedTaps || at(denominator, o(), 0) != denominator) {
    Extents{extent, size}.fixed();
    rewriter.refuse("expected these taps as a list: differentiate before --lamella-expand");
  }

  const Extent step = max(advance, 1);
  TapFormula back{.size = extent,
                  .count = ceilDiv(reach * period, step),
                  .advance = period,
                  .offset = (1 - reach) * period - offset + step - 1,
                  .period = step};
  if (!back.count.isFixed())
    back.count = min(back.count, size);
  if (!back.count.isFixed() && back.count.highest() > kMostReaders) {
    // Two extents of the same dimensions keep about the ratio that they have at the typical size.
    if (!std::ranges::is_permutation(extent.dimensions(), size.dimensions()))
      Extents{extent, size}.fixed();
    const int64_t most = std::max<int64_t>(4 * back.count.typical(), 16);
    rewriter.require(most, back.count, "the gradient of a resample takes up to {} taps, but would need {}");
    back.count = min(back.count, most);
  }
  back.reach = back.count;

  const Extent reader = max(floorDiv(o() * back.advance + back.offset, back.period), 0) + t();
  back.index = min(reader, size - 1);
  Extent weight;
  for (int64_t tap : llvm::seq(count.fixed()))
    weight += isEqual(at(index, back.index, tap), o()) * at(numerator, back.index, tap);
  back.numerator = weight * isAtMost(reader, size - 1);
  back.denominator = at(denominator, back.index, 0);
  return back;
}

std::optional<TapFormula> resampleFormula(ResampleOp op, size_t position) {
  const Extent extent = extentsOf(op.getInput())[op.getAxes()[position]], size = op.getSize()[position];
  const Coordinates coordinates = op.getCoordinates();
  std::optional<Line> line = op.getStep() ? lineOf((*op.getStep())[position], (*op.getOffset())[position])
                                          : lineOf(coordinates, extent, size);
  const bool isNearest = op.getMode() == ResampleMode::nearest, isCubic = op.getMode() == ResampleMode::cubic;
  if (!line || (!isNearest && op.getAntialias() && !line->period.isAtLeast(line->advance)) ||
      (isCubic && op.getExcludeOutside()))
    return std::nullopt;
  const Extent o = TapFormula::o(), t = TapFormula::t();
  if (size == extent && (!op.getStep() || (line->advance == line->period && line->offset == 0)))
    return TapFormula{.size = size, .index = o};
  // The transposed taps look no further than one position outside the input.
  if (op.getStep() && (!line->offset.isAtLeast(1 - line->period) ||
                       !(extent * line->period).isAtLeast((size - 1) * line->advance + line->offset + 1)))
    return std::nullopt;

  const Rounding rounding = roundingOf(op);
  if (isNearest)
    line = rounded(*line, rounding);
  const Extent place = o * line->advance + line->offset, whole = floorDiv(place, line->period);
  TapFormula taps{.size = size, .advance = line->advance, .offset = line->offset, .period = line->period};
  if (isNearest) {
    const bool roundsHalves = rounding == Rounding::half_up || rounding == Rounding::half_down;
    const bool staysInside =
        !op.getStep() && (coordinates == Coordinates::half_pixel   ? roundsHalves
                          : coordinates == Coordinates::asymmetric ? rounding == Rounding::floor
                                                                   : true);
    taps.index = staysInside ? whole : taps.heldInside(whole, extent);
    if (taps.index != whole) {
      taps.offset = taps.offset - taps.period;
      taps.reach = 3;
    }
    return taps;
  }
  const int64_t behind = isCubic ? 1 : 0;
  taps.count = taps.reach = 2 * (behind + 1);
  taps.offset = taps.offset - behind * taps.period;
  taps.index = taps.heldInside(whole + t - behind, extent);
  const Extent beyond = (whole + t - behind) * taps.period - place, distance = max(beyond, -beyond);
  taps.numerator = isCubic ? distance : taps.period - distance;
  taps.denominator = taps.period;
  if (isCubic)
    taps.cubic = op.getCubicCoefficient();
  return taps;
}

// A row starts at its first tap that is inside the input, and repeats the last.
TapFormula poolFormula(Rewriter &rewriter, PoolOp pool, int64_t a) {
  const Extent extent = extentsOf(pool.getInput())[a + 2];
  const int64_t kernel = pool.getKernel()[a], stride = pool.getStride()[a], dilation = pool.getDilation()[a];
  const bool isMean = pool.getCombiner() == Combiner::mean;
  const Extent start = TapFormula::o() * stride - pool.getBefore()[a],
               t = kernel == 1 ? Extent(0) : TapFormula::t();
  TapFormula taps{.size = extentsOf(pool)[a + 2],
                  .count = kernel,
                  .index = start + t * dilation,
                  .denominator = isMean ? kernel : 1,
                  .advance = stride,
                  .offset = -pool.getBefore()[a],
                  .reach = (kernel - 1) * dilation + 1};
  if (taps.heldInside(taps.index, extent) == taps.index)
    return taps;

  rewriter.require(extent, dilation,
                   "an open axis of {} positions is shorter than the pool's dilation of {}");
  auto tapsBefore = [&](const Extent &end) { return min(ceilDiv(end - start, dilation), kernel); };
  const Extent skipped = max(ceilDiv(-start, dilation), 0), inside = tapsBefore(extent) - skipped;
  taps.index = start + (skipped + min(t, inside - 1)) * dilation;
  if (isMean) {
    taps.numerator = TapFormula::isAtMost(t + 1, inside);
    taps.denominator = pool.getCountIncludePad() ? tapsBefore(extent + pool.getAfter()[a]) : inside;
  }
  return taps;
}

// A position that is mirrored in an end lies up to twice the padding away from its own.
std::optional<TapFormula> padFormula(PadOp pad, int64_t axis) {
  const Extent before = pad.getBefore()[axis], after = pad.getAfter()[axis];
  const std::optional<int64_t> mostBefore = boundOf(before), mostAfter = boundOf(after);
  if (pad.getMode() == PadMode::circular || !mostBefore || !mostAfter || !before.isAtLeast(0) ||
      !after.isAtLeast(0))
    return std::nullopt;
  const Extent last = extentsOf(pad.getInput())[axis] - 1, own = TapFormula::o() - before;
  const Extent index =
      pad.getMode() == PadMode::replicate ? min(max(own, 0), last) : min(max(own, -own), 2 * last - own);
  return TapFormula{.size = extentsOf(pad)[axis],
                    .index = index,
                    .offset = -before - 2 * *mostAfter,
                    .reach = 2 * (*mostBefore + *mostAfter) + 1};
}

} // namespace lamella::passes::rewrite
