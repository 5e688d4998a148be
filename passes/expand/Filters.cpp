// Ops that treat each axis by itself, and so are one table of taps for each.
#include "passes/expand/Rules.h"

namespace lamella::passes::expand {
namespace {

Value cropThenPad(Rewriter &rewriter, PadOp pad) {
  Value x = pad.getInput();
  Shape before, after;
  for (int64_t axis : llvm::seq(rankOf(x))) {
    int64_t extent = shapeOf(x)[axis], size = shapeOf(pad)[axis], shift = pad.getBefore()[axis].fixed();
    int64_t start = std::max<int64_t>(-shift, 0), kept = std::min(extent, size - shift) - start;
    if (kept <= 0)
      return rewriter.broadcast(rewriter.number(pad.getValue()), shapeOf(pad));
    before.push_back(start + shift);
    after.push_back(size - kept - before.back());
    x = rewriter.create<SliceOp>(dtypeOf(x), x, axis, start, kept, 1);
  }
  return rewriter.create<PadOp>(dtypeOf(pad), x, PadMode::constant, before, after, pad.getValue());
}

/// The input position that stands at `index`, which may be outside the input.
int64_t paddedIndex(PadOp pad, int64_t axis, int64_t index) {
  int64_t extent = extentsOf(pad.getInput())[axis].fixed();
  if (pad.getMode() == PadMode::replicate || extent == 1)
    return std::clamp<int64_t>(index, 0, extent - 1);
  if (pad.getMode() == PadMode::reflect) { // 0 1 2 1 | 0 1 2 1 | ...
    int64_t period = 2 * (extent - 1), phase = llvm::mod(index, period);
    return std::min(phase, period - phase);
  }
  // What is left after cropping wraps around.
  int64_t start = std::clamp<int64_t>(-pad.getBefore()[axis].fixed(), 0, extent - 1);
  int64_t stop = std::clamp(extent + pad.getAfter()[axis].fixed(), start + 1, extent);
  return start + llvm::mod(index - start, stop - start);
}

Value select(Rewriter &rewriter, Value x, int64_t axis, int64_t size,
             llvm::function_ref<int64_t(int64_t)> index) {
  return TapTable::selecting(rewriter, x, axis, size, index).apply(rewriter, x);
}

} // namespace

Value expandResample(Rewriter &rewriter, ResampleOp resample) {
  std::vector<TapTable> tables;
  for (size_t position : llvm::seq(resample.getAxes().size()))
    tables.push_back(resampleTable(rewriter, resample, position));
  return applyTables(rewriter, resample.getInput(), std::move(tables));
}

// A maximum over a box is the maximum over its rows of their maxima. A mean is separable too, because the
// number of positions that count is a product of one count for each axis.
TapTable poolTable(Rewriter &rewriter, PoolOp pool, int64_t a) {
  const bool fitsFormula = pool.getKernel()[a] * pool.getDilation()[a] <= rewriter.longestListed;
  if (isOpen(pool.getInput(), a + 2) ||
      (fitsFormula && rewriter.prefersFormula(extentsOf(pool.getInput())[a + 2], extentsOf(pool)[a + 2])))
    return {rewriter, pool.getInput(), a + 2, poolFormula(rewriter, pool, a)};
  int64_t extent = shapeOf(pool.getInput())[a + 2], kernel = pool.getKernel()[a];
  int64_t stride = pool.getStride()[a], dilation = pool.getDilation()[a];
  int64_t before = pool.getBefore()[a], after = pool.getAfter()[a];
  bool countsPadding = pool.getCountIncludePad();
  auto fill = [&](int64_t o, TapTable::Row &row) {
    int64_t count = 0;
    for (int64_t k : llvm::seq(kernel)) {
      int64_t index = o * stride - before + k * dilation;
      bool inside = index >= 0 && index < extent;
      if (inside)
        row.push_back({index});
      // With `ceil_mode` a window may reach past the padding, and that part never counts.
      count += inside || (countsPadding && index < extent + after);
    }
    if (pool.getCombiner() == Combiner::mean)
      for (TapTable::Tap &tap : row)
        tap.weight = 1 / double(count);
  };
  return {rewriter, pool.getInput(), a + 2, shapeOf(pool)[a + 2], kernel, fill};
}

Value expandPool(Rewriter &rewriter, PoolOp pool) {
  Value x = pool.getInput();
  bool isMax = pool.getCombiner() == Combiner::max;
  // One window over the whole image needs no table.
  if (Extents(pool.getKernel()) == extentsOf(x).withoutFirst(2) && allEqual(pool.getBefore(), 0) &&
      allEqual(pool.getDilation(), 1) && allEqual(shapeOf(pool).drop_front(2), 1))
    return rewriter.create<ReduceOp>(rewriter.f32(), x, pool.getCombiner(),
                                     llvm::to_vector(llvm::seq<int64_t>(2, rankOf(x))));
  std::vector<TapTable> tables;
  for (int64_t a : llvm::seq(rankOf(x) - 2))
    tables.push_back(poolTable(rewriter, pool, a));
  return applyTables(rewriter, x, std::move(tables), isMax ? Combiner::max : Combiner::sum);
}

Value expandGather(Rewriter &rewriter, GatherOp gather) {
  ArrayRef<int64_t> indices = gather.getIndices();
  return select(rewriter, gather.getInput(), gather.getAxis(), std::ssize(indices),
                [&](int64_t o) { return indices[o]; });
}

Value expandReversal(Rewriter &rewriter, SliceOp slice) {
  // Reading backwards in place is a gather, but needs no table. It cannot cross the edges of channel blocks.
  const bool fitsTable =
      Extents{slice.getStart(), slice.getSize()}.isFixed() && slice.getSize().fixed() <= kMaxTableEntries;
  if (slice.getStep() > 0 || (!fitsTable && slice.getAxis() != 1))
    return nullptr;
  const int64_t start = slice.getStart().fixed(), step = slice.getStep();
  return select(rewriter, slice.getInput(), slice.getAxis(), slice.getSize().fixed(),
                [&](int64_t o) { return start + o * step; });
}

Value expandPad(Rewriter &rewriter, PadOp pad) {
  const Extents before = pad.getBefore(), after = pad.getAfter(), amounts = before.followedBy(after);
  if (pad.getMode() == PadMode::constant)
    return !isOpen(pad) && !isOpen(pad.getInput()) && amounts.isFixed() &&
                   llvm::any_of(amounts.fixed(), [](int64_t amount) { return amount < 0; })
               ? cropThenPad(rewriter, pad)
               : nullptr;
  std::vector<TapTable> tables;
  for (int64_t axis : llvm::seq(rankOf(pad))) {
    if (before[axis] == 0 && after[axis] == 0)
      continue;
    const bool prefersFormula =
        rewriter.prefersFormula(extentsOf(pad.getInput())[axis], extentsOf(pad)[axis]);
    if (std::optional<TapFormula> formula = prefersFormula ? padFormula(pad, axis) : std::nullopt)
      tables.emplace_back(rewriter, pad.getInput(), axis, *formula);
    else
      tables.push_back(
          TapTable::selecting(rewriter, pad.getInput(), axis, extentsOf(pad)[axis].fixed(),
                              [&](int64_t o) { return paddedIndex(pad, axis, o - before[axis].fixed()); }));
  }
  return applyTables(rewriter, pad.getInput(), std::move(tables));
}

// [N, C·f·f, H, W]  →  [N, C, f, f, H, W]  →  [N, C, H, f, W, f]  →  [N, C, H·f, W·f]
Value expandPixelShuffle(Rewriter &rewriter, PixelShuffleOp shuffle) {
  int64_t rank = rankOf(shuffle) - 2;
  const Extents split = extentsOf(shuffle)
                            .first(2)
                            .followedBy(Extents(rank, shuffle.getFactor()))
                            .followedBy(extentsOf(shuffle.getInput()).withoutFirst(2));
  Shape perm{0, 1};
  for (int64_t a : llvm::seq(rank))
    perm.append({2 + rank + a, 2 + a});
  return rewriter.reshape(rewriter.transpose(rewriter.reshape(shuffle.getInput(), split), perm),
                          extentsOf(shuffle));
}

} // namespace lamella::passes::expand
