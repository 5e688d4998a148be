#include "codegen/Fold.h"

#include "codegen/Shuffle.h"

namespace lamella::codegen {

using namespace mlir;
using ir::Combiner;

struct Fold::Pass {
  // Four chains hide the latency of an addition. Restarting them keeps the error from growing with the count.
  static constexpr int64_t kChains = 4, kLongestRun = 256;

  Lanes combine(Lanes a, Lanes b) const {
    return combiner == Combiner::max ? maximum(a, b) : combiner == Combiner::min ? minimum(a, b) : a + b;
  }

  Vectors combine(ArrayRef<Lanes> a, ArrayRef<Lanes> b) const {
    Vectors sums;
    for (auto [x, y] : llvm::zip_equal(a, b))
      sums.push_back(combine(x, y));
    return sums;
  }

  Vectors identity(size_t copies = 1) const {
    const double infinity = std::numeric_limits<double>::infinity();
    // Only minus zero leaves every value as it is, and so only that addition can be dropped.
    const double number = combiner == Combiner::max ? -infinity : combiner == Combiner::min ? infinity : -0.0;
    return Vectors(copies * terms, fold.emitter.splat(number));
  }

  /// Folds `item(first)` to `item(first + count − 1)`.
  Vectors run(const Index &first, const Index &count, bool innermost,
              function_ref<Vectors(const Index &)> item) {
    Emitter &emitter = fold.emitter;
    if (count.highest() > kLongestRun) {
      int64_t length = kLongestRun;
      while (length * kLongestRun < count.highest())
        length *= kLongestRun;
      return run(0, ceilDiv(count, length), false, [&](const Index &part) {
        return run(first + part * length, min(count - part * length, length), innermost, item);
      });
    }
    Vectors sums = identity();
    Index done = 0;
    if (innermost && count.highest() >= kChains) {
      const Vectors chains = emitter.loop(floorDiv(count, kChains), identity(kChains),
                                          [&](const Index &i, const Vectors &before) {
                                            Vectors next;
                                            for (int64_t chain = 0; chain < kChains; ++chain)
                                              next.append(item(first + i * kChains + chain));
                                            return combine(before, next);
                                          });
      auto chain = [&](size_t number) { return ArrayRef(chains).slice(number * terms, terms); };
      sums = combine(combine(chain(0), chain(1)), combine(chain(2), chain(3)));
      done = floorDiv(count, kChains) * kChains;
    }
    return emitter.loop(count - done, sums, [&](const Index &i, const Vectors &before) {
      return combine(before, item(first + done + i));
    });
  }

  Vectors from(size_t depth, const Point &point) {
    if (depth == fold.axes.size())
      return term(point);
    Emitter &emitter = fold.emitter;
    const int64_t axis = fold.axes[depth];
    const Range &range = fold.box[axis];
    const bool innermost = depth + 1 == fold.axes.size();
    if (axis != fold.lanes)
      return run(range.start, range.size, innermost,
                 [&](const Index &i) { return from(depth + 1, point.movedTo(axis, i)); });

    auto vector = [&](const Index &number, const Index &count) {
      return from(depth + 1, {point.movedTo(axis, range.start + number * emitter.width).at, axis, count});
    };
    const Index whole = floorDiv(range.size, emitter.width), rest = range.size % emitter.width;
    Vectors sums = run(0, whole, innermost, [&](const Index &i) { return vector(i, emitter.width); });
    auto withTail = [&] {
      Vectors tail = vector(whole, min(rest, emitter.width));
      for (Lanes &values : tail)
        values = select(emitter.mask(0, rest), values, identity()[0]);
      return combine(sums, tail);
    };
    return emitter.choose(1 <= rest, withTail, [&] { return sums; });
  }

  Fold &fold;
  Combiner combiner;
  size_t terms;
  function_ref<Vectors(const Point &)> term;
};

Fold::Fold(Emitter &emitter, Box box, ArrayRef<int64_t> axes, int64_t lanes, Point at)
    : emitter(emitter), box(std::move(box)), axes(axes), lanes(lanes), at(std::move(at)) {
  llvm::sort(this->axes);
}

Vectors Fold::over(Combiner combiner, size_t terms, function_ref<Vectors(const Point &)> term) {
  Pass pass{*this, combiner, terms, term};
  Vectors results = pass.from(0, at);
  if (llvm::is_contained(axes, lanes))
    for (Lanes &result : results)
      result = acrossLanes(result, [&](Lanes a, Lanes b) { return pass.combine(a, b); });
  return results;
}

Lanes Fold::over(Combiner combiner, const Reader &term) {
  return over(combiner, 1, [&](const Point &point) { return Vectors{term(point)}; })[0];
}

Lanes Fold::count() {
  Index total = 1;
  for (int64_t axis : axes)
    total = total * box[axis].size;
  return emitter.asFloats(total);
}

// Two passes, so that nothing cancels far from zero. The second also measures the error of the first's mean.
Fold::Moments Fold::moments(const Reader &read) {
  const Lanes estimate = over(Combiner::sum, read) / count();
  const Vectors sums = over(Combiner::sum, 2, [&](const Point &point) {
    const Lanes distance = read(point) - estimate;
    return Vectors{distance, distance * distance};
  });
  const Lanes error = sums[0] / count();
  return {estimate + error, atLeast(sums[1] - sums[0] * error, 0)};
}

void Fold::forEach(function_ref<void(const Point &)> body) {
  const bool alongLanes = llvm::is_contained(axes, lanes);
  Box folded = box;
  for (auto [axis, range] : llvm::enumerate(folded))
    if (!llvm::is_contained(axes, int64_t(axis)))
      range = {at.at[axis], 1};
  forEachVector(emitter, folded, alongLanes ? lanes : kNoAxis,
                [&](const Point &point) { body(alongLanes ? point : Point{point.at, at.lanes, at.count}); });
}

void forEachFold(Emitter &emitter, const Box &box, ArrayRef<int64_t> axes, int64_t lanes,
                 function_ref<void(const Point &, Fold &)> body) {
  Box outer = box;
  for (int64_t axis : axes)
    outer[axis].size = 1;
  forEachVector(emitter, outer, lanes, [&](const Point &point) {
    Fold fold(emitter, box, axes, lanes, point);
    body(point, fold);
  });
}

} // namespace lamella::codegen
