// The stencil generator: one axis filtered through a table.
#include "codegen/Shuffle.h"
#include "codegen/Stages.h"
#include "dialect/Window.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

class TapsStage {
public:
  TapsStage(Stages &stages, ir::TapsOp op, const Box &box, const Sink &sink)
      : stages(stages), emitter(stages.emitter), op(op), box(box), sink(sink), axis(op.getAxis()),
        count(op.tapCount()), bounds(op), window(box) {
    // A window of channels starts on a whole vector, as every stage before it expects.
    const int64_t granule = axis == sink.lanes && axis == kChannelAxis ? emitter.width : 1;
    const Index first = floorDiv(emitter.lookUp(bounds.lowest, box[axis].start), granule) * granule;
    const Index last = emitter.lookUp(bounds.highest, box[axis].end() - 1);
    window[axis] = {first, min(last + 1 - first, bounds.window(box[axis].capacity()) + granule - 1)};
  }

  void emit() { axis == sink.lanes ? emitAlongLanes() : emitAcrossLanes(); }

private:
  /// Combines `tap(t)`, each times `weight(t)` if there are weights.
  Lanes combine(function_ref<Lanes(const Index &)> tap, function_ref<Lanes(const Index &)> weight) {
    auto next = [&](Lanes sum, const Index &t) {
      if (op.getWeights())
        return fma(tap(t), weight(t), sum);
      return op.getCombiner() == ir::Combiner::max ? maximum(sum, tap(t)) : sum + tap(t);
    };
    Lanes sum = op.getWeights() ? tap(0) * weight(0) : tap(0);
    constexpr int64_t kMostUnrolled = 8;
    if (count > kMostUnrolled)
      return emitter.loop(count - 1, {sum}, [&](const Index &t, const Vectors &sums) {
        return Vectors{next(sums[0], t + 1)};
      })[0];
    for (int64_t t = 1; t < count; ++t)
      sum = next(sum, t);
    return sum;
  }

  template <typename T> View tableView(ArrayRef<T> values, Type element) {
    auto type = RankedTensorType::get({std::ssize(values)}, element);
    View view = View::of(emitter.table(DenseElementsAttr::get(type, values)), type);
    view.isInvariant = true;
    return view;
  }

  // Every lane has the same taps, so a tap is one load and its weight one broadcast.
  void emitAcrossLanes() {
    const Reader read = stages.reader(op.getInput(), window, sink.lanes);
    const View weights = op.getWeights() ? tableView(*op.getWeights(), emitter.f32) : View();
    Box outer = box, inner = box;
    for (int64_t later = axis + 1; later < std::ssize(box); ++later)
      outer[later].size = 1;
    forEachVector(emitter, outer, sink.lanes <= axis ? sink.lanes : kNoAxis, [&](const Point &row) {
      const Index first = row.at[axis] * count;
      // The entries of a short row are looked up once, for all the vectors that share them.
      SmallVector<Index> sources;
      for (int64_t t = 0; t < std::min<int64_t>(count, 8); ++t)
        sources.push_back(emitter.lookUp(op.getIndices(), first + t));
      for (int64_t earlier = 0; earlier <= axis; ++earlier)
        inner[earlier] = {row.at[earlier], 1};
      forEachVector(emitter, inner, sink.lanes > axis ? sink.lanes : kNoAxis, [&](Point point) {
        if (sink.lanes <= axis)
          point = {point.at, row.lanes, row.count};
        auto tap = [&](const Index &t) {
          return read(point.movedTo(axis, t.isConstant() ? sources[t.constantPart()]
                                                         : emitter.lookUp(op.getIndices(), first + t)));
        };
        sink.put(point, combine(tap, [&](const Index &t) { return load(emitter, weights, {{first + t}}); }));
      });
    });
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

  // Each lane has its own taps. Where they all lie in a few vectors, permuting those beats a gather.
  void emitAlongLanes() {
    constexpr int64_t kMostPermuted = 4;
    const int64_t width = emitter.width, spanned = ir::ceilDiv(bounds.window(width), width);
    const bool inPlace = spanned <= kMostPermuted && axis != kChannelAxis && stages.isBound(op.getInput());
    const View source = inPlace ? stages.viewOf(op.getInput()) : stages.stage(op.getInput(), window, axis);
    const Type i32 = emitter.builder().getI32Type();
    const View indices = tableView<int32_t>(byTap(op.getIndices()), i32);
    const View weights = op.getWeights() ? tableView<float>(byTap(*op.getWeights()), emitter.f32) : View();

    forEachVector(emitter, box, axis, [&](const Point &point) {
      const Index first = emitter.lookUp(bounds.lowest, point.at[axis]);
      Vectors span;
      for (int64_t part = 0; part < spanned && spanned <= kMostPermuted; ++part) {
        // In place, lanes past the row's end are masked. In scratch they hold rubbish that no tap reads.
        const Index start = first + part * width;
        const Index left = min(extentOf(op.getInput(), axis) - start, width);
        span.push_back(load(emitter, source, {point.movedTo(axis, start).at, axis, inPlace ? left : width}));
      }
      auto entry = [&](const Index &t) { return t * pitch() + point.at[axis]; };
      auto tap = [&](const Index &t) {
        Value absolute = emitter.create<LLVM::LoadOp>(
            emitter.vectorOf(i32), emitter.address(indices.base, i32, entry(t)), sizeof(int32_t));
        Lanes positions =
            emitter.wrap(emitter.create<arith::SubIOp>(absolute, emitter.ramp(first, 0).value()));
        return span.empty() ? gather(emitter, source, point.movedTo(axis, first), positions)
                            : permute(emitter, span, positions);
      };
      sink.put(point,
               combine(tap, [&](const Index &t) { return load(emitter, weights, {{entry(t)}, 0, width}); }));
    });
  }

  Stages &stages;
  Emitter &emitter;
  ir::TapsOp op;
  const Box &box;
  const Sink &sink;
  const int64_t axis, count;
  const ir::TapBounds bounds;
  Box window;
};

} // namespace

void emitTaps(Stages &stages, ir::TapsOp taps, const Box &box, const Sink &sink) {
  TapsStage(stages, taps, box, sink).emit();
}

} // namespace lamella::codegen
