// Threads divide a reduction by its results. One with few results is therefore done in two: first each of
// some equal pieces, and then the pieces' results. The pieces follow from the shape alone, and so does the
// sum's order.
#include "passes/expand/Rules.h"

namespace lamella::passes::expand {
namespace {

/// A reduction is split when each result takes some microseconds, and the results fill only a few vectors.
constexpr int64_t kManyValues = 1 << 15, kFewResults = 256;
constexpr int64_t kMinPieces = 16, kUsualPieces = 64, kMaxPieces = 256, kMinPieceValues = 64;

Value reduceAlong(Rewriter &rewriter, Value x, Combiner combiner, ArrayRef<int64_t> axes) {
  return rewriter.create<ReduceOp>(rewriter.f32(), x, combiner, axes);
}

int64_t pieceCount(int64_t extent) {
  for (int64_t pieces = kUsualPieces; pieces <= kMaxPieces; ++pieces)
    if (extent % pieces == 0)
      return pieces;
  for (int64_t pieces = kUsualPieces; pieces >= kMinPieces; --pieces)
    if (extent % pieces == 0)
      return pieces;
  return kUsualPieces;
}

// [..., n, ...]  →  [..., pieces, n / pieces, ...], after padding n to a multiple if it has no handy divisor.
Value splitLongestAxis(Rewriter &rewriter, ReduceOp reduce, Shape axes) {
  Value x = reduce.getInput();
  Extents shape = extentsOf(x);
  int64_t longest = *std::ranges::max_element(axes, {}, [&](int64_t axis) { return shape[axis].typical(); });
  const int64_t pieces = shape[longest].isFixed() ? pieceCount(shape[longest].fixed()) : kUsualPieces;
  const Extent length = ceilDiv(shape[longest], pieces);
  Combiner combiner = reduce.getCombiner() == Combiner::mean ? Combiner::sum : reduce.getCombiner();

  Extents before(shape.size(), 0), after = before;
  after[longest] = pieces * length - shape[longest];
  // Every dtype holds a sum's zero, but not all an infinity.
  if (after[longest] != 0)
    x = rewriter.create<PadOp>(combiner == Combiner::sum ? dtypeOf(x) : rewriter.f32(), x, PadMode::constant,
                               before, after, combinationOfNothing(combiner));
  shape[longest] = length;
  shape.insert(shape.begin() + longest, pieces);
  for (int64_t &axis : axes)
    axis += axis >= longest;
  x = reduceAlong(rewriter, rewriter.reshape(x, shape), combiner, axes);
  x = reduceAlong(rewriter, x, combiner, longest);
  if (reduce.getCombiner() == Combiner::mean)
    x = rewriter.map("div", {x, rewriter.size(valuesPerResult(reduce))});
  return rewriter.reshape(x, extentsOf(reduce));
}

} // namespace

Value splitReduction(Rewriter &rewriter, ReduceOp reduce) {
  Value x = reduce.getInput();
  Combiner combiner = reduce.getCombiner();
  int64_t values = countOf(x) / countOf(reduce);
  if (combiner == Combiner::argmax || values < kManyValues || countOf(reduce) >= kFewResults)
    return nullptr;

  // The outer axes make the best pieces, since the input then needs no reshape and can keep any layout.
  Shape axes(reduce.getAxes());
  llvm::sort(axes);
  int64_t pieces = 1;
  for (auto [position, axis] : llvm::enumerate(axes)) {
    pieces *= shapeOf(x)[axis];
    if (values / pieces < kMinPieceValues)
      break;
    if (pieces >= kMinPieces) {
      Value partial = reduceAlong(rewriter, x, combiner, ArrayRef(axes).drop_front(position + 1));
      return reduceAlong(rewriter, partial, combiner, ArrayRef(axes).take_front(position + 1));
    }
  }
  return rankOf(x) < kMaxRank ? splitLongestAxis(rewriter, reduce, axes) : nullptr;
}

} // namespace lamella::passes::expand
