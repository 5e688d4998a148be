// The stencil generator's stages that only move data.
#include "codegen/Shuffle.h"
#include "codegen/Stages.h"

namespace lamella::codegen {

namespace {

/// A sink for a tensor that lies at `origin` in what `sink` takes.
Sink placedAt(const Sink &sink, ArrayRef<Index> origin) {
  return {sink.lanes, [&sink, origin = SmallVector<Index>(origin)](const Point &point, Lanes values) {
            Point moved = point;
            for (auto [coordinate, shift] : llvm::zip_equal(moved.at, origin))
              coordinate = coordinate + shift;
            sink.put(moved, values);
          }};
}

} // namespace

void emitConcat(Stages &stages, ir::ConcatOp concat, const Box &box, const Sink &sink) {
  const int64_t axis = concat.getAxis();
  SmallVector<Index> origin(box.size());
  for (Value input : concat.getInputs()) {
    const Index extent = stages.emitter.extentOf(input, axis);
    Box part = box;
    part[axis] = Range{box[axis].start - origin[axis], box[axis].size}.within(0, extent);
    stages.emitter.when(1 <= part[axis].size, [&] { stages.produce(input, part, placedAt(sink, origin)); });
    origin[axis] = origin[axis] + extent;
  }
}

void emitPad(Stages &stages, ir::PadOp pad, const Box &box, const Sink &sink) {
  Box shifted = box;
  SmallVector<Index> origin;
  SmallVector<int64_t> axes;
  for (auto [axis, before, after] : llvm::enumerate(pad.getBefore(), pad.getAfter())) {
    origin.push_back(stages.emitter.indexOf(before));
    shifted[axis].start = box[axis].start - origin.back();
    if (before != 0 || after != 0)
      axes.push_back(int64_t(axis));
  }
  stages.produce(pad.getInput(), shifted, placedAt(sink, origin), axes, pad.getValue());
}

// A square of vectors along one axis becomes a square of vectors along the other.
void emitReorder(Stages &stages, ir::ReorderOp reorder, const Box &box, const Sink &sink) {
  Emitter &emitter = stages.emitter;
  const int64_t from = *reorder.getLanes(), to = sink.lanes;
  if (from == to)
    return stages.produce(reorder.getInput(), box, sink);
  const Reader read = stages.reader(reorder.getInput(), box, from);

  // The outer loops visit the start of each run of squares along the later of the two axes.
  const int64_t earlier = std::min(from, to), later = std::max(from, to);
  Box starts = box;
  starts[later].size = 1;
  forEachVector(emitter, starts, earlier, [&](const Point &outer) {
    emitter.inSteps(box[later], emitter.width, [&](const Range &run) {
      Point source = outer.movedTo(later, run.start), target = source;
      Point &alongLater = from == later ? source : target;
      alongLater.lanes = later;
      alongLater.count = run.size;

      Vectors rows;
      for (int64_t row = 0; row < emitter.width; ++row)
        rows.push_back(row < target.count.highest()
                           ? read(source.movedTo(to, source.at[to] + min(row, target.count - 1)))
                           : rows.back());
      for (auto [column, values] : llvm::enumerate(transpose(rows)))
        emitter.when(int64_t(column) < source.count,
                     [&] { sink.put(target.movedTo(from, target.at[from] + int64_t(column)), values); });
    });
  });
}

} // namespace lamella::codegen
