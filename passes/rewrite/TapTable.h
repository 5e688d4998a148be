#pragma once

#include "passes/rewrite/TapFormula.h"

namespace lamella::passes::rewrite {

/// For each output position on one axis, the input positions that it combines.
class TapTable {
public:
  struct Tap {
    int64_t index;
    double weight = 1;
  };
  using Row = SmallVector<Tap>;

  /// Calls `fill(o, row)` for each output, which looks at no more than `width` taps. Taps of weight 0 are
  /// dropped, and neighbours with one index are merged. Refuses a table that is too large.
  TapTable(Rewriter &rewriter, Value input, int64_t axis, int64_t size, int64_t width,
           llvm::function_ref<void(int64_t, Row &)> fill);

  TapTable(Rewriter &rewriter, Value input, int64_t axis, TapFormula formula);

  /// Output `o` is input `index(o)`.
  static TapTable selecting(Rewriter &rewriter, Value input, int64_t axis, int64_t size,
                            llvm::function_ref<int64_t(int64_t)> index);

  /// Refuses to build a table of these dimensions if it is too large.
  static void checkSize(Rewriter &rewriter, int64_t size, int64_t width);

  /// Whether it repeats each input `factor` times.
  bool repeats(int64_t factor) const;

  /// Rows differ in length, and those of `lamella.taps` do not. So a short row has spare slots.
  enum class Spare : uint8_t {
    /// They repeat a tap and share its weight. Data needs this, since 0 times an infinity is NaN.
    repeat,
    /// They have weight 0, which keeps a filter's whole numbers exact.
    zero,
  };

  /// A row with no taps gives 0 for a sum, and minus infinity for a maximum.
  Value apply(Rewriter &rewriter, Value input, Combiner combiner = Combiner::sum,
              Spare spare = Spare::repeat) const;

  int64_t axis;
  Extent extent, size;

private:
  /// In place of all that follows.
  std::optional<TapFormula> formula;
  std::vector<int32_t> indices;
  std::vector<float> weights;
  /// Row `o` is [starts[o], starts[o + 1]).
  std::vector<int32_t> starts{0};
  int64_t longest = 1;
  bool hasEmptyRow = false;
};

/// Applies one table for each axis, in the order that does the least work.
Value applyTables(Rewriter &rewriter, Value input, std::vector<TapTable> tables,
                  Combiner combiner = Combiner::sum);

/// The table for `op.getAxes()[position]`.
TapTable resampleTable(Rewriter &rewriter, ResampleOp op, size_t position);

} // namespace lamella::passes::rewrite
