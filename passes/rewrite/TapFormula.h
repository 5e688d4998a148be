#pragma once

#include "passes/rewrite/Rewriter.h"

namespace lamella::passes::rewrite {

/// The taps along an open or a long axis, as `TapFormulaAttr` defines them.
struct TapFormula {
  static TapFormula of(TapsOp taps);
  TapFormulaAttr attribute(mlir::Builder &builder) const;

  /// The output and the tap, which `index` and the weight are formulas of.
  static Extent o() { return Extent::counter(kPositionName.str()); }
  static Extent t() { return Extent::counter(kTapName.str()); }
  static Extent at(const Extent &formula, const Extent &output, const Extent &tap);

  /// 1 where `a ≤ b`, or `a = b`, and 0 elsewhere.
  static Extent isAtMost(const Extent &a, const Extent &b) { return min(max(b - a + 1, 0), 1); }
  static Extent isEqual(const Extent &a, const Extent &b) { return max(1 - max(a - b, b - a), 0); }

  /// A position that grows with `o` and `t`, held inside `extent` at each end that it may pass.
  Extent heldInside(const Extent &position, const Extent &extent) const;

  /// The taps that gather, for each of `extent` inputs, from the outputs that read it.
  TapFormula transposed(Rewriter &rewriter, const Extent &extent) const;

  /// The formula of a transposed tap has a term for each tap of a row.
  static constexpr int64_t kMostTransposedTaps = 64;

  Extent size, count = 1, index, numerator = 1, denominator = 1;
  Extent advance = 1, offset = 0, period = 1, reach = 1;
  std::optional<double> cubic;
};

/// For `op.getAxes()[position]`. Empty for a filter that widens or is cut off at the ends.
std::optional<TapFormula> resampleFormula(ResampleOp op, size_t position);
/// For spatial axis `a`, counted from 0.
TapFormula poolFormula(Rewriter &rewriter, PoolOp pool, int64_t a);
/// Empty unless the pad reflects or replicates, by amounts that are bounded and never negative.
std::optional<TapFormula> padFormula(PadOp pad, int64_t axis);

} // namespace lamella::passes::rewrite
