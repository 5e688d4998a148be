// The gradients of filters and of data movement. Each input position gathers from the outputs that read it,
// so no two tasks ever add to the same value.
#include "passes/differentiate/Rules.h"

namespace lamella::passes::differentiate {
namespace {

/// For each input position, the entries of the table that read it, in order.
std::vector<SmallVector<int32_t>> entriesByInput(TapsOp taps) {
  std::vector<SmallVector<int32_t>> entries(shapeOf(taps.getInput())[taps.getAxis()]);
  for (auto [entry, index] : llvm::enumerate(taps.getIndices()))
    entries[index].push_back(int32_t(entry));
  return entries;
}

int64_t longest(ArrayRef<SmallVector<int32_t>> rows) {
  return std::ssize(*std::ranges::max_element(rows, {}, &SmallVector<int32_t>::size));
}

Value transposedSum(Rewriter &rewriter, TapsOp taps, Value dy) {
  const auto entries = entriesByInput(taps);
  auto fill = [&](int64_t input, TapTable::Row &row) {
    for (int32_t entry : entries[input])
      row.push_back({entry / taps.tapCount(), taps.getWeights() ? (*taps.getWeights())[entry] : 1});
  };
  return TapTable(rewriter, dy, taps.getAxis(), std::ssize(entries), longest(entries), fill)
      .apply(rewriter, dy);
}

// An input takes the gradient of each window that it wins. Round r looks at the r-th window that holds it:
//   dx[i] += dy[o] if winner[o] = t,   where tap t of window o is position i
// Windows that do not overlap need one round.
Value routedToWinners(Rewriter &rewriter, TapsOp taps, Value dy) {
  const int64_t axis = taps.getAxis(), count = taps.tapCount();
  auto entries = entriesByInput(taps);
  // A tap that a short row repeats can never win.
  for (SmallVector<int32_t> &row : entries)
    row.erase(llvm::unique(row, [&](int32_t a, int32_t b) { return a / count == b / count; }), row.end());
  const int64_t extent = std::ssize(entries);
  TapTable::checkSize(rewriter, extent, longest(entries));
  const Value winners = rewriter.create<TapsOp>(rewriter.f32(), taps.getInput(), Combiner::argmax, axis,
                                                taps.getSize(), taps.getIndices(), nullptr);
  Value total;
  for (size_t round = 0; std::cmp_less(round, longest(entries)); ++round) {
    // A position with no such window reads its neighbour's, which keeps each tile's reads close together.
    SmallVector<int64_t> windows;
    SmallVector<float> ownTaps;
    for (ArrayRef<int32_t> row : entries) {
      windows.push_back(round < row.size() ? row[round] / count : windows.empty() ? 0 : windows.back());
      ownTaps.push_back(float(round < row.size() ? row[round] % count : -1));
    }
    const TapTable spread =
        TapTable::selecting(rewriter, dy, axis, extent, [&](int64_t i) { return windows[i]; });
    const auto type =
        mlir::RankedTensorType::get(join(extent, Shape(rankOf(dy) - axis - 1, 1)), rewriter.f32());
    const Value own = rewriter.constant(mlir::DenseElementsAttr::get(type, ArrayRef(ownTaps)));
    const Value wins = rewriter.map("equal", {spread.apply(rewriter, winners), own});
    const Value share = rewriter.map("where", {wins, spread.apply(rewriter, dy), rewriter.number(0)});
    total = total ? rewriter.map("add", {total, share}) : share;
  }
  return total;
}

Value part(Rewriter &rewriter, Value tensor, int64_t axis, int64_t start, int64_t size) {
  return size == shapeOf(tensor)[axis]
             ? tensor
             : rewriter.create<SliceOp>(dtypeOf(tensor), tensor, axis, start, size, 1);
}

} // namespace

Value gradientOf(TapsOp taps, const Request &request) {
  if (taps.getCombiner() == Combiner::argmax)
    return nullptr;
  TapTable::checkSize(request.rewriter, shapeOf(taps.getInput())[taps.getAxis()], 1);
  return taps.getCombiner() == Combiner::sum || taps.tapCount() == 1
             ? transposedSum(request.rewriter, taps, request.dy())
             : routedToWinners(request.rewriter, taps, request.dy());
}

// The gradient goes back to its places, with zeros between them and around them.
Value gradientOf(SliceOp slice, const Request &request) {
  Rewriter &rewriter = request.rewriter;
  const int64_t axis = slice.getAxis(), step = slice.getStep(), span = (slice.getSize() - 1) * step + 1;
  Value dy = request.dy();
  if (span > slice.getSize())
    dy = TapTable(rewriter, dy, axis, span, 1, [&](int64_t i, TapTable::Row &row) {
           if (i % step == 0)
             row.push_back({i / step});
         }).apply(rewriter, dy);
  Shape before(rankOf(dy), 0), after = before;
  before[axis] = slice.getStart();
  after[axis] = shapeOf(slice.getInput())[axis] - slice.getStart() - span;
  return rewriter.create<PadOp>(dtypeOf(dy), dy, PadMode::constant, before, after, 0.0);
}

Value gradientOf(ConcatOp concat, const Request &request) {
  const int64_t axis = concat.getAxis();
  int64_t start = 0;
  for (Value earlier : concat.getInputs().take_front(request.operand))
    start += shapeOf(earlier)[axis];
  return part(request.rewriter, request.dy(), axis, start, shapeOf(concat.getOperand(request.operand))[axis]);
}

// Any pad but one that adds a constant has been spelled out.
Value gradientOf(PadOp pad, const Request &request) {
  Value dx = request.dy();
  for (auto [axis, before, extent] : llvm::enumerate(pad.getBefore(), shapeOf(pad.getInput())))
    dx = part(request.rewriter, dx, int64_t(axis), before, extent);
  return dx;
}

} // namespace lamella::passes::differentiate
