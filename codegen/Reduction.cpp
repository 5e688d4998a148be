// The reduction generator's stages.
#include "codegen/Fold.h"
#include "dialect/Window.h"

namespace lamella::codegen {

using namespace mlir;
using ir::Combiner;

namespace {

Box wholeAlong(Emitter &emitter, Box box, Value input, ArrayRef<int64_t> axes) {
  for (int64_t axis : axes)
    box[axis] = {0, emitter.extentOf(input, axis)};
  return box;
}

/// The first position that holds the largest value, or a NaN.
Lanes argmax(Emitter &emitter, Fold &fold, const Reader &read, int64_t axis) {
  const Lanes largest = fold.over(Combiner::max, read);
  return fold.over(Combiner::min, [&](const Point &point) {
    const Lanes values = read(point), whole = emitter.ramp(point.at[axis], point.lanes == axis ? 1 : 0);
    const Lanes position = whole.emit<arith::SIToFPOp>(values.value().getType(), whole.value());
    return select(values < largest, values.like(std::numeric_limits<double>::infinity()),
                  select(isNan(largest), select(isNan(values), position, values.like(0x1p62)), position));
  });
}

/// Stages the rows that a box crosses, and lets `prepare` turn each into a function of its values. It gets
/// the staged rows too, unless they are open.
void emitRowwise(Stages &stages, Operation *op, const Box &window, const Box &box, const Sink &sink,
                 function_ref<Reader(Fold &, const Reader &, const std::optional<View> &)> prepare) {
  const Value input = op->getOperand(0);
  const ArrayRef<int64_t> axes = ir::reducedAxes(op);
  const std::optional<View> rows =
      ir::readsOpenRows(op) ? std::nullopt : std::optional(stages.stage(input, window, sink.lanes));
  const Reader read = [&](const Point &point) {
    return rows ? load(stages.emitter, *rows, point) : stages.evaluate(input, point);
  };
  forEachFold(stages.emitter, window, axes, sink.lanes, [&](const Point &at, Fold &fold) {
    const Reader result = prepare(fold, read, rows);
    Fold(stages.emitter, box, axes, sink.lanes, at).forEach([&](const Point &point) {
      sink.put(point, result(point));
    });
  });
}

} // namespace

void emitReduce(Stages &stages, ir::ReduceOp reduce, const Box &box, const Sink &sink) {
  const Value input = reduce.getInput();
  const Box window = wholeAlong(stages.emitter, box, input, reduce.getAxes());
  // Each value is read once, so staging would only add a copy, of any size.
  const Reader read = ir::stagesUnder(input).empty()
                          ? [&](const Point &point) { return stages.evaluate(input, point); }
                          : stages.reader(input, window, sink.lanes);
  forEachFold(stages.emitter, window, reduce.getAxes(), sink.lanes, [&](const Point &point, Fold &fold) {
    if (reduce.getCombiner() == Combiner::argmax)
      return sink.put(point, argmax(stages.emitter, fold, read, reduce.getAxes().front()));
    const Lanes result = fold.over(reduce.getCombiner(), read);
    sink.put(point, reduce.getCombiner() == Combiner::mean ? result / fold.count() : result);
  });
}

void emitSoftmax(Stages &stages, ir::SoftmaxOp softmax, const Box &box, const Sink &sink) {
  Emitter &emitter = stages.emitter;
  auto prepare = [&](Fold &fold, const Reader &read, const std::optional<View> &rows) {
    const Lanes largest = fold.over(Combiner::max, read);
    const Lanes scale = 1.0 / fold.over(Combiner::sum, [&](const Point &point) {
      const Lanes power = exp(read(point) - largest);
      if (rows)
        store(emitter, *rows, point, power);
      return power;
    });
    return Reader(
        [=](const Point &point) { return (rows ? read(point) : exp(read(point) - largest)) * scale; });
  };
  const Value input = softmax.getInput();
  Box window = wholeAlong(stages.emitter, box, input, softmax.getAxes());
  if (softmax.getGroups() == 1)
    return emitRowwise(stages, softmax, window, box, sink, prepare);
  const int64_t size = ir::shapeOf(input)[kChannelAxis] / softmax.getGroups();
  emitter.inRuns(box[kChannelAxis], size, [&](const Index &group, const Range &channels) {
    Box part = box;
    part[kChannelAxis] = channels;
    window[kChannelAxis] = {group * size, size};
    emitRowwise(stages, softmax, window, part, sink, prepare);
  });
}

void emitLayerNorm(Stages &stages, ir::LayerNormOp norm, const Box &box, const Sink &sink) {
  emitRowwise(stages, norm, wholeAlong(stages.emitter, box, norm.getInput(), norm.getAxes()), box, sink,
              [&](Fold &fold, const Reader &read, const std::optional<View> &) {
                const Fold::Moments moments = fold.moments(read);
                const Lanes scale = 1.0 / sqrt(moments.squares / fold.count() + norm.getEps());
                return Reader([=](const Point &point) { return (read(point) - moments.mean) * scale; });
              });
}

} // namespace lamella::codegen
