// The stencil generator: one axis filtered through a table.
#include "codegen/Shuffle.h"
#include "codegen/Stages.h"
#include "codegen/TapRows.h"
#include "dialect/Window.h"

namespace lamella::codegen {

using namespace mlir;
using ir::kMostPermuted;

namespace {

/// Computes any vector of a box, once the window that the box needs is ready.
class Filter {
public:
  Filter(Stages &stages, ir::TapsOp op, Box window, int64_t lanes)
      : emitter(stages.emitter), op(op), axis(op.getAxis()),
        rows(TapRows::of(emitter, op, window[axis], axis == lanes)) {
    // A window of channels starts on a whole vector, as every stage before it expects.
    const int64_t granule = axis == lanes && axis == kChannelAxis ? emitter.width : 1;
    const Index first = floorDiv(rows->lowest(window[axis].start), granule) * granule;
    const Index last = rows->highest(window[axis].end() - 1);
    window[axis] = {first, min(last + 1 - first, rows->window(window[axis].capacity()) + granule - 1)};

    const Value input = op.getInput();
    const bool gathers = axis == lanes && (spanned() > kMostPermuted || axis == kChannelAxis);
    if (ir::TapsOp before = ir::filteredOnDemand(op); before && !gathers) {
      inner = std::make_unique<Filter>(stages, before, window, lanes);
      read = [this](const Point &point) { return inner->at(point); };
    } else if (axis != lanes || (!gathers && stages.isBound(input))) {
      read = stages.reader(input, window, lanes);
    } else {
      staged = stages.stage(input, window, lanes);
    }
  }

  // A table costs a few loads for each tap, which the outer axes pay once a row and the last for every
  // vector. Where the last axis's table repeats, one period is unrolled, and its entries become constants.
  void emit(const Box &box, const Sink &sink) {
    auto byTable = [&](const Box &part) {
      forEachVector(emitter, part, sink.lanes, [&](const Point &point) { sink.put(point, at(point)); });
    };
    const int64_t last = std::ssize(box) - 1, step = sink.lanes == last ? emitter.width : 1;
    Filter *filter = onlyAlong(last);
    const std::optional<ir::TapPeriod> period =
        filter && box[last].start.isMultipleOf(step) ? ir::unrolledPeriod(filter->op, step) : std::nullopt;
    const Range runs = period ? wholeRuns(*period, box[last]) : Range();
    for (Filter *each = this; each; each = each->inner.get())
      each->rows->workOut(period && each == filter
                              ? Range{runs.start * period->outputs, runs.size * period->outputs}
                              : Range());
    if (!period)
      return byTable(box);
    std::unique_ptr<TapRows> otherRows = TapRows::ofPeriod(emitter, filter->op, *period);

    forEachVector(emitter, Box(ArrayRef(box).drop_back()), sink.lanes, [&](const Point &outer) {
      auto pointAt = [&](const Range &run) {
        Point point = step > 1 ? Point{outer.at, last, run.size} : outer;
        point.at.push_back(run.start);
        return point;
      };
      emitter.inRuns(box[last], period->outputs, [&](const Index &number, const Range &run) {
        auto unrolled = [&] {
          const Index periods = number - period->first;
          filter->skipped = {periods * period->outputs, periods * period->inputs};
          std::swap(filter->rows, otherRows);
          // All the loads come before the first store, so that equal ones are shared.
          std::vector<std::pair<Point, Lanes>> results;
          for (int64_t output = 0; output < period->outputs; output += step) {
            const Point point = pointAt({number * period->outputs + output, step});
            results.emplace_back(point, at(point));
          }
          filter->skipped = {};
          std::swap(filter->rows, otherRows);
          for (const auto &[point, values] : results)
            sink.put(point, values);
        };
        emitter.when({runs.start <= number, number < runs.end()}, unrolled, [&] {
          emitter.inSteps(run, step, [&](const Range &part) { sink.put(pointAt(part), at(pointAt(part))); });
        });
      });
    });
  }

private:
  /// The vectors of input that the lanes of one vector of output may reach into.
  int64_t spanned() { return ir::ceilDiv(rows->window(emitter.width), emitter.width); }

  Lanes at(const Point &point) { return point.lanes == axis ? alongLanes(point) : acrossLanes(point); }

  /// Of this filter and those that it computes on demand, the one that moves along `wanted`, if only one
  /// does.
  Filter *onlyAlong(int64_t wanted) {
    SmallVector<Filter *> found;
    for (Filter *filter = this; filter; filter = filter->inner.get())
      if (filter->axis == wanted)
        found.push_back(filter);
    return found.size() == 1 ? found.front() : nullptr;
  }

  /// The numbers of the period's runs that lie wholly in `outputs`.
  Range wholeRuns(const ir::TapPeriod &period, const Range &outputs) {
    const Index first = max(ceilDiv(outputs.start, period.outputs), period.first);
    return {first,
            max(min(floorDiv(outputs.end(), period.outputs), emitter.indexOf(period.last) + 1) - first, 0)};
  }

  /// Combines `tap(t)`, each times `weight(t)` if there are weights.
  Lanes combine(function_ref<Lanes(const Index &)> tap, function_ref<Lanes(const Index &)> weight) {
    const Lanes first = tap(0);
    if (op.getCombiner() == ir::Combiner::argmax)
      return argmax(first, tap);
    // A formula's spare taps have no weight, and must not turn an infinity into a NaN.
    auto weighed = [&](Lanes value, const Index &t, Lanes sum) {
      const Lanes factor = weight(t), total = sum ? fma(value, factor, sum) : value * factor;
      return op.getFormula() ? select(equal(factor, factor.like(0)), sum ? sum : factor, total) : total;
    };
    return overLaterTaps({op.isWeighted() ? weighed(first, 0, {}) : first},
                         [&](const Index &t, const Vectors &sum) -> Vectors {
                           if (op.isWeighted())
                             return {weighed(tap(t), t, sum[0])};
                           return {op.getCombiner() == ir::Combiner::max ? maximum(sum[0], tap(t))
                                                                         : sum[0] + tap(t)};
                         })[0];
  }

  // Carries the leading tap's number, its value, and the last tap's number.
  Lanes argmax(Lanes first, function_ref<Lanes(const Index &)> tap) {
    return overLaterTaps({first.like(0), first, first.like(0)}, [&](const Index &t, const Vectors &leader) {
      const Lanes value = tap(t), number = leader[2] + 1;
      const Lanes winner = select(isNan(leader[1]), leader[0], select(value <= leader[1], leader[0], number));
      return Vectors{winner, maximum(leader[1], value), number};
    })[0];
  }

  Vectors overLaterTaps(Vectors carried, function_ref<Vectors(const Index &, const Vectors &)> next) {
    const Index count = rows->count();
    if (!count.isConstant() || count.constantPart() > ir::kMostUnrolledTaps)
      return emitter.loop(count - 1, carried,
                          [&](const Index &t, const Vectors &before) { return next(t + 1, before); });
    for (int64_t t = 1; t < count.constantPart(); ++t)
      carried = next(t, carried);
    return carried;
  }

  // Every lane has the same taps, so a tap is one load and its weight one broadcast.
  Lanes acrossLanes(const Point &point) {
    const Index row = point.at[axis] - skipped.outputs;
    return combine(
        [&](const Index &t) { return read(point.movedTo(axis, rows->index(row, t) + skipped.inputs)); },
        [&](const Index &t) { return rows->weight(row, t); });
  }

  // Each lane has its own taps.
  Lanes alongLanes(const Point &point) {
    const int64_t width = emitter.width;
    const Index row = point.at[axis] - skipped.outputs, first = rows->lowest(row);
    const Index end = rows->end(row);
    const int64_t parts = spanned();
    Vectors span;
    for (int64_t part = 0; part < parts && parts <= kMostPermuted; ++part) {
      // In memory, lanes past the row's end are masked. In scratch they hold rubbish that no tap reads.
      const Index start = first + part * width;
      Point source{point.movedTo(axis, start + skipped.inputs).at, axis, width};
      if (read)
        source.count = max(min(end - start, width), 0);
      // A single lane is loaded without a mask, so it must be one that exists.
      if (source.count.highest() == 1)
        source = {point.movedTo(axis, min(start, end - 1) + skipped.inputs).at, axis, 1};
      span.push_back(read ? read(source) : load(emitter, staged, source));
    }
    auto tap = [&](const Index &t) {
      const Value absolute = rows->indices(row, t);
      Lanes positions = emitter.wrap(emitter.create<arith::SubIOp>(absolute, emitter.ramp(first, 0).value()));
      return span.empty() ? gather(emitter, staged, point.movedTo(axis, first), positions)
                          : permute(emitter, span, positions);
    };
    return combine(tap, [&](const Index &t) { return rows->weights(row, t); });
  }

  Emitter &emitter;
  ir::TapsOp op;
  const int64_t axis;
  std::unique_ptr<TapRows> rows;
  // The input is one or the other.
  Reader read;
  View staged;
  std::unique_ptr<Filter> inner;
  /// Inside an unrolled period: how far it lies past the one whose entries stand for it.
  struct {
    Index outputs, inputs;
  } skipped;
};

} // namespace

void emitTaps(Stages &stages, ir::TapsOp taps, const Box &box, const Sink &sink) {
  const int64_t axis = taps.getAxis();
  inRunsThatFit(stages.emitter, taps, box[axis], axis == sink.lanes, [&](const Range &run) {
    Box part = box;
    part[axis] = run;
    Filter(stages, taps, part, sink.lanes).emit(part, sink);
  });
}

} // namespace lamella::codegen
