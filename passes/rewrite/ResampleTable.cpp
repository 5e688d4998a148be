#include "passes/rewrite/TapTable.h"

#include "dialect/Window.h"

#include <cmath>

namespace lamella::passes::rewrite {
namespace {

/// A place in the input. The fraction is in [0, 1), and is exactly 0 or 1/2 whenever the true one is.
struct Position {
  int64_t whole;
  double fraction;
};

Position ratio(int64_t numerator, int64_t denominator) {
  return {llvm::divideFloorSigned(numerator, denominator),
          double(llvm::mod(numerator, denominator)) / double(denominator)};
}

/// A step such as 1/3 is already rounded, so a position within a few ulps of a tie is taken to be on it.
Position stepped(int64_t o, double step, double offset) {
  constexpr double kFarOutside = 0x1p40, kUlps = 0x1p-48;
  double at = std::fmin(std::fmax(double(o) * step + offset, -kFarOutside), kFarOutside);
  if (double tie = std::round(2 * at) / 2; std::abs(at - tie) <= kUlps * (std::abs(at) + 1))
    at = tie;
  return {int64_t(std::floor(at)), at - std::floor(at)};
}

Position exact(int64_t o, Coordinates coordinates, int64_t extent, int64_t size) {
  if (coordinates == Coordinates::half_pixel) // (o + 1/2)·extent/size − 1/2
    return ratio((2 * o + 1) * extent - size, 2 * size);
  if (coordinates == Coordinates::align_corners)
    return ratio(o * (extent - 1), std::max<int64_t>(size - 1, 1));
  return ratio(o * extent, size);
}

int64_t nearest(Position at, Rounding rounding) {
  bool up = (rounding == Rounding::ceil && at.fraction > 0) ||
            (rounding == Rounding::half_up && at.fraction >= 0.5) ||
            (rounding == Rounding::half_down && at.fraction > 0.5);
  return at.whole + up;
}

double triangle(double distance) { return std::max(1 - distance, 0.0); }

double cubic(double distance, double a) {
  const auto [near, far] = cubicPieces(distance, a);
  return distance <= 1 ? near : distance < 2 ? far : 0;
}

} // namespace

TapTable resampleTable(Rewriter &rewriter, ResampleOp op, size_t position) {
  const int64_t axis = op.getAxes()[position];
  const Extents ends{extentsOf(op.getInput())[axis], op.getSize()[position]};
  if (std::optional<TapFormula> formula =
          rewriter.prefersFormula(ends[0], ends[1]) ? resampleFormula(op, position) : std::nullopt)
    return {rewriter, op.getInput(), axis, *formula};
  const int64_t extent = ends[0].fixed(), size = ends[1].fixed();
  std::optional<ArrayRef<double>> steps = op.getStep(), offsets = op.getOffset();
  double step = steps ? (*steps)[position] : double(extent) / double(size);
  double offset = offsets ? (*offsets)[position] : 0;
  Coordinates coordinates = op.getCoordinates();
  auto locate = [&](int64_t o) {
    return steps ? stepped(o, step, offset) : exact(o, coordinates, extent, size);
  };
  auto clamp = [&](int64_t index) { return std::clamp<int64_t>(index, 0, extent - 1); };

  if (op.getMode() == ResampleMode::nearest) {
    const Rounding rounding = roundingOf(op);
    return TapTable::selecting(rewriter, op.getInput(), axis, size,
                               [&](int64_t o) { return clamp(nearest(locate(o), rounding)); });
  }

  // Antialiasing stretches the filter by the step, so that it passes nothing finer than the output can hold.
  bool isCubic = op.getMode() == ResampleMode::cubic, excludeOutside = op.getExcludeOutside();
  double a = op.getCubicCoefficient();
  double stretch = op.getAntialias() ? std::fmin(std::fmax(std::abs(step), 1), 0x1p40) : 1;
  auto radius = int64_t(std::ceil(stretch * (isCubic ? 2 : 1)));
  auto fill = [&](int64_t o, TapTable::Row &row) {
    Position at = locate(o);
    double total = 0;
    for (int64_t t = 1 - radius; t <= radius; ++t) {
      int64_t index = at.whole + t;
      if (excludeOutside && index != clamp(index))
        continue;
      double distance = std::abs(double(t) - at.fraction) / stretch;
      row.push_back({clamp(index), isCubic ? cubic(distance, a) : triangle(distance)});
      total += row.back().weight;
    }
    for (TapTable::Tap &tap : row)
      tap.weight = total == 0 ? 0 : tap.weight / total;
  };
  return {rewriter, op.getInput(), axis, size, 2 * radius, fill};
}

} // namespace lamella::passes::rewrite
