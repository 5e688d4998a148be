#include "passes/rewrite/TapTable.h"

#include <cmath>

namespace lamella::passes::rewrite {

void TapTable::checkSize(Rewriter &rewriter, int64_t size, int64_t width) {

  if (size > kMaxTableEntries / std::max<int64_t>(width, 1))
    rewriter.refuse("expected at most " + llvm::Twine(kMaxTableEntries) + " taps on one axis, found " +
                    llvm::Twine(size) + " positions of " + llvm::Twine(width) + " each");
}

TapTable::TapTable(Rewriter &rewriter, Value input, int64_t axis, int64_t size, int64_t width,
                   llvm::function_ref<void(int64_t, Row &)> fill)
    : axis(axis), extent(extentsOf(input)[axis]), size(size) {
  checkSize(rewriter, size, width);
  if (extent.lowest() > INT32_MAX)
    rewriter.refuse("expected fewer than 2^31 positions on axis " + llvm::Twine(axis) + ", found " +
                    extent.str());
  Row row;
  for (int64_t o : llvm::seq(size)) {
    row.clear();
    fill(o, row);
    for (size_t t = 0; t < row.size(); ++t) {
      if (t + 1 < row.size() && row[t + 1].index == row[t].index) {
        row[t + 1].weight += row[t].weight;
      } else if (row[t].weight != 0) {
        indices.push_back(int32_t(row[t].index));
        weights.push_back(float(row[t].weight));
      }
    }
    int64_t length = std::ssize(indices) - starts.back();
    longest = std::max(longest, length);
    hasEmptyRow |= length == 0;
    starts.push_back(int32_t(indices.size()));
  }
}

TapTable::TapTable(Rewriter &rewriter, Value input, int64_t axis, TapFormula taps)
    : axis(axis), extent(extentsOf(input)[axis]), size(taps.size), formula(std::move(taps)) {
  rewriter.require(kMaxTableEntries, max(extent, size), "expected at most {} positions on an axis, found {}");
}

TapTable TapTable::selecting(Rewriter &rewriter, Value input, int64_t axis, int64_t size,
                             llvm::function_ref<int64_t(int64_t)> index) {
  return {rewriter, input, axis, size, 1, [&](int64_t o, Row &row) { row.push_back({index(o)}); }};
}

bool TapTable::repeats(int64_t factor) const {
  if (formula)
    return size == extent * factor && formula->count == 1 && formula->numerator == formula->denominator &&
           formula->index == floorDiv(TapFormula::o(), factor);
  return size == extent * factor && longest == 1 && !hasEmptyRow &&
         llvm::all_of(llvm::seq(size.fixed()),
                      [&](int64_t o) { return indices[o] == o / factor && weights[o] == 1; });
}

Value TapTable::apply(Rewriter &rewriter, Value input, Combiner combiner, Spare spare) const {
  if (repeats(1))
    return input;
  if (formula) {
    const TapFormulaAttr taps = formula->attribute(rewriter.builder);
    const bool computes = combiner == Combiner::sum && (taps.isWeighted() || taps.getCount() != 1);
    return rewriter.create<TapsOp>(computes ? rewriter.f32() : dtypeOf(input), input, combiner, axis,
                                   size.typical(), ArrayRef<int32_t>(), nullptr, taps);
  }
  // An empty row reads one more position, which holds the combiner's identity.
  bool padded = hasEmptyRow && spare == Spare::repeat;
  if (padded) {
    Shape before(rankOf(input), 0), after = before;
    after[axis] = 1;
    input = rewriter.create<PadOp>(rewriter.f32(), input, PadMode::constant, before, after,
                                   combiner == Combiner::max ? -double(INFINITY) : 0.0);
  }

  std::vector<int32_t> slotIndices;
  std::vector<float> slotWeights;
  for (int64_t o : llvm::seq(size.fixed())) {
    int64_t length = starts[o + 1] - starts[o], spares = longest - length;
    llvm::append_range(slotIndices, ArrayRef(indices).slice(starts[o], length));
    llvm::append_range(slotWeights, ArrayRef(weights).slice(starts[o], length));
    int32_t index = length > 0 ? slotIndices.back() : int32_t(padded ? extent.fixed() : 0);
    float weight = padded ? 1 : 0;
    if (length > 0)
      weight = spare == Spare::repeat ? slotWeights.back() /= float(spares + 1) : 0;
    slotIndices.insert(slotIndices.end(), spares, index);
    slotWeights.insert(slotWeights.end(), spares, weight);
  }

  bool weighted = combiner == Combiner::sum && !llvm::all_of(slotWeights, [](float w) { return w == 1; });
  bool computes = combiner == Combiner::sum && (weighted || longest > 1);
  return rewriter.create<TapsOp>(computes ? rewriter.f32() : dtypeOf(input), input, combiner, axis,
                                 size.fixed(), slotIndices,
                                 weighted ? rewriter.builder.getDenseF32ArrayAttr(slotWeights) : nullptr);
}

// Shrinking first keeps the tensors in between small. A filter on the innermost axis must gather its lanes
// one by one where the others load whole vectors, so it gets the smallest tensor: it comes last of those that
// shrink, and first of those that grow.
Value applyTables(Rewriter &rewriter, Value input, std::vector<TapTable> tables, Combiner combiner) {
  std::ranges::sort(tables, {}, [](const TapTable &table) {
    bool grows = table.size.typical() > table.extent.typical();
    return std::pair(grows, grows ? -table.axis : table.axis);
  });
  for (const TapTable &table : tables)
    input = table.apply(rewriter, input, combiner);
  return input;
}

} // namespace lamella::passes::rewrite
