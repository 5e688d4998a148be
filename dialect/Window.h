// Which part of its input a stage reads, to produce a given part of its result.
#pragma once

#include "dialect/Kernel.h"

namespace lamella::ir {

/// One spatial axis of a conv. An ordinary conv has one phase. Output `phases·q + r` reads input
/// `q·stride + offsets[r] + t·dilation` for each `t < counts[r]`; `q` is called its position.
struct ConvAxis {
  int64_t stride = 1, dilation = 1;
  /// The weight's slots for each phase.
  int64_t taps = 1;
  SmallVector<int64_t> offsets, counts;

  int64_t phases() const { return std::ssize(offsets); }
  int64_t firstOffset() const { return *llvm::min_element(offsets); }
  /// The inputs that one position reads, from the first to the last.
  int64_t reach() const { return *llvm::max_element(offsets) - firstOffset() + (taps - 1) * dilation + 1; }
  /// The inputs that this many consecutive positions read.
  int64_t window(int64_t positions) const { return (positions - 1) * stride + reach(); }
  /// Whether positions and inputs are one to one, so that the axis can be flattened into its neighbour.
  bool isDense() const { return stride == 1 && reach() == 1 && !llvm::is_contained(counts, 0); }
};

struct ConvGeometry {
  explicit ConvGeometry(ConvOp conv);
  /// That of the conv whose weight it is.
  explicit ConvGeometry(WeightGradientOp op);

  bool isDepthwise() const { return inputs == 1 && outputs == 1; }
  int64_t phases() const;
  /// The most products in one sum.
  int64_t terms() const;
  /// Whether each position reads just its own pixel, so that a window needs neither a halo nor padding.
  bool isPointwise() const;
  /// Whether no vector of outputs would straddle two groups, each with inputs of its own.
  bool groupsFill(int64_t lanes) const { return groups == 1 || isDepthwise() || outputs % lanes == 0; }
  /// Whether a vector of outputs holds several whole groups, whose inputs fill only a few vectors.
  bool packsGroupsIn(int64_t lanes) const;

  SmallVector<ConvAxis> axes;
  int64_t groups;
  /// Channels in each group.
  int64_t inputs, outputs;
};

/// Whether the conv's windows neither overlap nor reach outside its input, as a pointwise conv's do not.
bool hasDisjointWindows(ConvOp conv);

/// How many the direct algorithm takes.
double multiplicationsOf(ConvOp conv);

/// Monotone bounds on a tap table: outputs `a` to `b` read only inputs `lowest[a]` to `highest[b]`.
struct TapBounds {
  explicit TapBounds(TapsOp taps);

  /// The most inputs that any run of this many outputs spans.
  int64_t window(int64_t outputs) const;

  /// Empty for a formula, whose `window` is the one at the typical sizes.
  SmallVector<int32_t> lowest, highest;
  TapFormulaAttr formula;
};

/// Keys's cubic up to a distance of 1, and from there to 2. It is factored so that it is exactly 0 at both.
template <typename T> std::pair<T, T> cubicPieces(T distance, double a) {
  return {(distance - 1) * (distance * (a + 2) * distance - distance - 1),
          (distance - 1) * a * (distance - 2) * (distance - 2)};
}

/// Where a tap table repeats itself, as a pool's and a whole-numbered resampling's do away from the borders.
/// Runs `first` to `last` of `outputs` outputs each all read as run `first` does, `inputs` further on each.
struct TapPeriod {
  /// One whose runs are whole multiples of `granule`, if most of the table has it.
  static std::optional<TapPeriod> of(TapsOp taps, int64_t granule);

  /// With each dimension at a size so large that a formula's run `first` is far from its end.
  static Extent atLargeSizes(const Extent &formula);

  int64_t outputs, inputs, first;
  Extent last;
};

/// The period that the generator unrolls, if `taps` is the one filter along the last axis. `step` is the
/// outputs in a vector.
std::optional<TapPeriod> unrolledPeriod(TapsOp taps, int64_t step);
/// Up to this many taps of a row are unrolled.
constexpr int64_t kMostUnrolledTaps = 8;
/// Where the taps of a vector's lanes lie in up to this many vectors, permuting those beats a gather.
constexpr int64_t kMostPermuted = 4;

/// The filter that gives `taps` its input, if it is better computed at each read than staged: where it only
/// selects, or where no value of it is read twice. Otherwise null.
TapsOp filteredOnDemand(TapsOp taps);

/// The axes that a reduce, softmax or layer norm reads whole.
ArrayRef<int64_t> reducedAxes(Operation *op);
/// Whether one of those is open. No scratch could hold such a row, so it is read where it lies.
bool readsOpenRows(Operation *op);

} // namespace lamella::ir
