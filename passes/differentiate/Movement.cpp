// The gradients of filters and of data movement. Each input position gathers from the outputs that read it,
// so no two tasks ever add to the same value.
#include "passes/differentiate/Rules.h"

namespace lamella::passes::differentiate {
namespace {

/// For each input position, the entries of the table that read it, in order. Along an open axis, it ends at
/// the last position that is read.
std::vector<SmallVector<int32_t>> entriesByInput(TapsOp taps) {
  std::vector<SmallVector<int32_t>> entries(isOpen(taps.getInput(), taps.getAxis())
                                                ? *llvm::max_element(taps.getIndices()) + 1
                                                : shapeOf(taps.getInput())[taps.getAxis()]);
  for (auto [entry, index] : llvm::enumerate(taps.getIndices()))
    entries[index].push_back(int32_t(entry));
  return entries;
}

int64_t longest(ArrayRef<SmallVector<int32_t>> rows) {
  return std::ssize(*std::ranges::max_element(rows, {}, &SmallVector<int32_t>::size));
}

/// Surrounds `dy` with zeros along one axis, so that it starts at `start` of `extent` positions.
Value placed(Rewriter &rewriter, Value dy, int64_t axis, const Extent &start, const Extent &extent) {
  Extents before(rankOf(dy), 0), after = before;
  before[axis] = start;
  after[axis] = extent - start - extentsOf(dy)[axis];
  return rewriter.create<PadOp>(dtypeOf(dy), dy, PadMode::constant, before, after, 0.0);
}

Value transposedSum(Rewriter &rewriter, TapsOp taps, Value dy) {
  const int64_t axis = taps.getAxis();
  const Extent extent = extentsOf(taps.getInput())[axis];
  if (taps.getFormula())
    return TapTable(rewriter, dy, axis, TapFormula::of(taps).transposed(rewriter, extent))
        .apply(rewriter, dy);
  const auto entries = entriesByInput(taps);
  auto fill = [&](int64_t input, TapTable::Row &row) {
    for (int32_t entry : entries[input])
      row.push_back({entry / taps.tapCount(), taps.getWeights() ? (*taps.getWeights())[entry] : 1});
  };
  const Value dx =
      TapTable(rewriter, dy, axis, std::ssize(entries), longest(entries), fill).apply(rewriter, dy);
  return extent.isFixed() ? dx : placed(rewriter, dx, axis, 0, extent);
}

/// For each input position, one window that may hold it, and the number of its tap there, or −1.
struct Round {
  TapTable window;
  Value tap;
};

/// The numbers along one axis, which broadcast against `dy`.
Value alongAxis(Rewriter &rewriter, ArrayRef<float> numbers, Value dy, int64_t axis) {
  const auto type =
      mlir::RankedTensorType::get(join(std::ssize(numbers), Shape(rankOf(dy) - axis - 1, 1)), rewriter.f32());
  return rewriter.constant(mlir::DenseElementsAttr::get(type, numbers));
}

std::vector<Round> listedRounds(Rewriter &rewriter, TapsOp taps, Value dy) {
  const int64_t axis = taps.getAxis(), count = taps.tapCount();
  auto entries = entriesByInput(taps);
  // A tap that a short row repeats can never win.
  for (SmallVector<int32_t> &row : entries)
    row.erase(llvm::unique(row, [&](int32_t a, int32_t b) { return a / count == b / count; }), row.end());
  const int64_t extent = extentsOf(taps.getInput())[axis].fixed();
  TapTable::checkSize(rewriter, extent, longest(entries));
  std::vector<Round> rounds;
  for (size_t round = 0; std::cmp_less(round, longest(entries)); ++round) {
    // A position with no such window reads its neighbour's, which keeps each tile's reads close together.
    SmallVector<int64_t> windows;
    SmallVector<float> ownTaps;
    for (ArrayRef<int32_t> row : entries) {
      windows.push_back(round < row.size() ? row[round] / count : windows.empty() ? 0 : windows.back());
      ownTaps.push_back(float(round < row.size() ? row[round] % count : -1));
    }
    rounds.push_back({TapTable::selecting(rewriter, dy, axis, extent, [&](int64_t i) { return windows[i]; }),
                      alongAxis(rewriter, ownTaps, dy, axis)});
  }
  return rounds;
}

// The windows that may hold input i are those from ⌊(i − offset) / advance⌋ down. Taps ascend, so the number
// of i's own is how many lie before it. That number picks itself out of the list −1, 0, 1, ...
std::vector<Round> formulaRounds(Rewriter &rewriter, TapsOp taps, Value dy) {
  const int64_t axis = taps.getAxis(), count = taps.tapCount();
  const TapFormula pool = TapFormula::of(taps);
  const Extent extent = extentsOf(taps.getInput())[axis], i = TapFormula::o();
  if (count > TapFormula::kMostTransposedTaps)
    Extents{extent, pool.size}.fixed();
  const Value numbers =
      alongAxis(rewriter, llvm::to_vector_of<float>(llvm::seq<int64_t>(-1, count)), dy, axis);
  std::vector<Round> rounds;
  for (int64_t round : llvm::seq(ceilDiv(pool.reach, pool.advance).fixed())) {
    TapFormula window{.size = extent, .offset = -pool.offset - round * pool.advance, .period = pool.advance};
    const Extent wanted = floorDiv(i + window.offset, window.period);
    window.index = window.heldInside(wanted, pool.size);
    Extent earlier, hits;
    for (int64_t tap : llvm::seq(count)) {
      const Extent position = TapFormula::at(pool.index, window.index, tap);
      earlier += TapFormula::isAtMost(position + 1, i);
      hits += TapFormula::isEqual(position, i);
    }
    const Extent own = (earlier + 1) * min(hits, TapFormula::isEqual(wanted, window.index));
    const TapTable pick(rewriter, numbers, 0,
                        {.size = extent, .index = own, .advance = 0, .reach = count + 1});
    rounds.push_back({{rewriter, dy, axis, window}, pick.apply(rewriter, numbers)});
  }
  return rounds;
}

// An input takes the gradient of each window that it wins. Round r looks at the r-th window that holds it:
//   dx[i] += dy[o] if winner[o] = t,   where tap t of window o is position i
// Windows that do not overlap need one round.
Value routedToWinners(Rewriter &rewriter, TapsOp taps, Value dy) {
  const Value winners =
      rewriter.create<TapsOp>(rewriter.f32(), taps.getInput(), Combiner::argmax, taps.getAxis(),
                              taps.getSize(), taps.getIndices(), nullptr, taps.getFormulaAttr());
  Value total;
  for (const auto &[window, tap] : (taps.getFormula() ? formulaRounds : listedRounds)(rewriter, taps, dy)) {
    const Value wins = rewriter.map("equal", {window.apply(rewriter, winners), tap});
    const Value share = rewriter.map("where", {wins, window.apply(rewriter, dy), rewriter.number(0)});
    total = total ? rewriter.map("add", {total, share}) : share;
  }
  return total;
}

Value part(Rewriter &rewriter, Value tensor, int64_t axis, const Extent &start, const Extent &size) {
  return size == extentsOf(tensor)[axis]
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
  const int64_t axis = slice.getAxis(), step = std::abs(slice.getStep());
  const Extent size = slice.getSize(), span = (size - 1) * step + 1, o = TapFormula::o();
  Value dy = request.dy();
  if (slice.getStep() < 0)
    dy = rewriter.create<SliceOp>(dtypeOf(dy), dy, axis, size - 1, size, -1);
  if (span != size && span.isFixed())
    dy = TapTable(rewriter, dy, axis, span.fixed(), 1, [&](int64_t i, TapTable::Row &row) {
           if (i % step == 0)
             row.push_back({i / step});
         }).apply(rewriter, dy);
  else if (span != size)
    dy = TapTable(
             rewriter, dy, axis,
             {.size = span, .index = floorDiv(o, step), .numerator = max(1 - o % step, 0), .period = step})
             .apply(rewriter, dy);
  return placed(rewriter, dy, axis, slice.getStep() < 0 ? slice.getStart() - span + 1 : slice.getStart(),
                extentsOf(slice.getInput())[axis]);
}

Value gradientOf(ConcatOp concat, const Request &request) {
  const int64_t axis = concat.getAxis();
  Extent start;
  for (Value earlier : concat.getInputs().take_front(request.operand))
    start += extentsOf(earlier)[axis];
  return part(request.rewriter, request.dy(), axis, start,
              extentsOf(concat.getOperand(request.operand))[axis]);
}

// Any pad but one that adds a constant has been spelled out.
Value gradientOf(PadOp pad, const Request &request) {
  Value dx = request.dy();
  // An amount of an open pad may have either sign.
  if (isOpen(pad) || isOpen(pad.getInput())) {
    auto negated = [](const Extents &amounts) {
      return Extents(llvm::map_to_vector(amounts, std::negate()));
    };
    return request.rewriter.create<PadOp>(dtypeOf(dx), dx, PadMode::constant, negated(pad.getBefore()),
                                          negated(pad.getAfter()), 0.0);
  }
  for (auto [axis, before, extent] : llvm::enumerate(pad.getBefore(), shapeOf(pad.getInput())))
    dx = part(request.rewriter, dx, int64_t(axis), before, extent);
  return dx;
}

} // namespace lamella::passes::differentiate
