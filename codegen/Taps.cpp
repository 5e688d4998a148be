// The stencil generator: one axis filtered through a table.
#include "codegen/Shuffle.h"
#include "codegen/Stages.h"
#include "dialect/Window.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

/// Computes any vector of a box, once the window that the box needs is ready.
class Filter {
public:
  Filter(Stages &stages, ir::TapsOp op, Box window, int64_t lanes)
      : emitter(stages.emitter), op(op), axis(op.getAxis()), count(op.tapCount()), bounds(op),
        spanned(ir::ceilDiv(bounds.window(emitter.width), emitter.width)) {
    // A window of channels starts on a whole vector, as every stage before it expects.
    const int64_t granule = axis == lanes && axis == kChannelAxis ? emitter.width : 1;
    const Index first = floorDiv(emitter.lookUp(bounds.lowest, window[axis].start), granule) * granule;
    const Index last = emitter.lookUp(bounds.highest, window[axis].end() - 1);
    window[axis] = {first, min(last + 1 - first, bounds.window(window[axis].capacity()) + granule - 1)};

    const Value input = op.getInput();
    const bool gathers = axis == lanes && (spanned > kMostPermuted || axis == kChannelAxis);
    if (ir::TapsOp inner = ir::filteredOnDemand(op); inner && !gathers) {
      read = [filter = std::make_shared<Filter>(stages, inner, window, lanes)](const Point &point) {
        return filter->at(point);
      };
    } else if (axis != lanes || (!gathers && stages.isBound(input))) {
      read = stages.reader(input, window, lanes);
    } else {
      staged = stages.stage(input, window, lanes);
    }
  }

  Lanes at(const Point &point) { return point.lanes == axis ? alongLanes(point) : acrossLanes(point); }

private:
  /// Where the taps of a vector's lanes lie in up to this many vectors, permuting those beats a gather.
  static constexpr int64_t kMostPermuted = 4;

  /// Combines `tap(t)`, each times `weight(t)` if there are weights.
  Lanes combine(function_ref<Lanes(const Index &)> tap, function_ref<Lanes(const Index &)> weight) {
    const Lanes first = tap(0);
    if (op.getCombiner() == ir::Combiner::argmax)
      return argmax(first, tap);
    return overLaterTaps(
        {op.getWeights() ? first * weight(0) : first}, [&](const Index &t, const Vectors &sum) -> Vectors {
          if (op.getWeights())
            return {fma(tap(t), weight(t), sum[0])};
          return {op.getCombiner() == ir::Combiner::max ? maximum(sum[0], tap(t)) : sum[0] + tap(t)};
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
    constexpr int64_t kMostUnrolled = 8;
    if (count > kMostUnrolled)
      return emitter.loop(count - 1, carried,
                          [&](const Index &t, const Vectors &before) { return next(t + 1, before); });
    for (int64_t t = 1; t < count; ++t)
      carried = next(t, carried);
    return carried;
  }

  template <typename T> View tableView(ArrayRef<T> values, Type element) {
    auto type = RankedTensorType::get({std::ssize(values)}, element);
    View view = View::of(emitter.table(DenseElementsAttr::get(type, values)), type);
    view.isInvariant = true;
    return view;
  }

  // Every lane has the same taps, so a tap is one load and its weight one broadcast.
  Lanes acrossLanes(const Point &point) {
    const View weights = op.getWeights() ? tableView(*op.getWeights(), emitter.f32) : View();
    const Index first = point.at[axis] * count;
    return combine(
        [&](const Index &t) { return read(point.movedTo(axis, emitter.lookUp(op.getIndices(), first + t))); },
        [&](const Index &t) { return load(emitter, weights, {{first + t}}); });
  }

  /// The table as `[tap][output]`, with room for a vector that starts at the last output.
  template <typename T> SmallVector<T> byTap(ArrayRef<T> rows) {
    SmallVector<T> columns;
    for (int64_t t = 0; t < count; ++t)
      for (int64_t o = 0; o < pitch(); ++o)
        columns.push_back(rows[std::min(o, op.getSize() - 1) * count + t]);
    return columns;
  }
  int64_t pitch() { return ir::roundUp(op.getSize(), emitter.width) + emitter.width; }

  // Each lane has its own taps.
  Lanes alongLanes(const Point &point) {
    const int64_t width = emitter.width;
    const Type i32 = emitter.builder().getI32Type();
    const View indices = tableView<int32_t>(byTap(op.getIndices()), i32);
    const View weights = op.getWeights() ? tableView<float>(byTap(*op.getWeights()), emitter.f32) : View();
    const Index first = emitter.lookUp(bounds.lowest, point.at[axis]);
    Vectors span;
    for (int64_t part = 0; part < spanned && spanned <= kMostPermuted; ++part) {
      // In memory, lanes past the row's end are masked. In scratch they hold rubbish that no tap reads.
      const Index start = first + part * width;
      Point source{point.movedTo(axis, start).at, axis, width};
      if (read)
        source.count = max(min(extentOf(op.getInput(), axis) - start, width), 0);
      span.push_back(read ? read(source) : load(emitter, staged, source));
    }
    auto entry = [&](const Index &t) { return t * pitch() + point.at[axis]; };
    auto tap = [&](const Index &t) {
      Value absolute = emitter.create<LLVM::LoadOp>(
          emitter.vectorOf(i32), emitter.address(indices.base, i32, entry(t)), sizeof(int32_t));
      Lanes positions = emitter.wrap(emitter.create<arith::SubIOp>(absolute, emitter.ramp(first, 0).value()));
      return span.empty() ? gather(emitter, staged, point.movedTo(axis, first), positions)
                          : permute(emitter, span, positions);
    };
    return combine(tap, [&](const Index &t) { return load(emitter, weights, {{entry(t)}, 0, width}); });
  }

  Emitter &emitter;
  ir::TapsOp op;
  const int64_t axis, count;
  const ir::TapBounds bounds;
  /// The vectors of input that the lanes of one vector of output may reach into.
  const int64_t spanned;
  // The input is one or the other.
  Reader read;
  View staged;
};

} // namespace

void emitTaps(Stages &stages, ir::TapsOp taps, const Box &box, const Sink &sink) {
  Filter filter(stages, taps, box, sink.lanes);
  forEachVector(stages.emitter, box, sink.lanes,
                [&](const Point &point) { sink.put(point, filter.at(point)); });
}

} // namespace lamella::codegen
