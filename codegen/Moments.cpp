#include "codegen/Moments.h"

#include "codegen/Fold.h"

namespace lamella::codegen {

using namespace mlir;

namespace {

enum Part : int64_t { kCount, kMean, kSquares, kParts };

Extent cellCount(ir::KernelOp kernel) { return ir::cellGrid(kernel).product(); }

/// The partial sums are `[part][sample][channel][cell]`, so that a group's are one run.
View partialsView(Emitter &emitter, Value partials, const Extents &shape) {
  View view = View::of(emitter, partials, ir::tensorType(shape, emitter.f32));
  view.hasSlack = true;
  return view;
}

void measureCell(Emitter &emitter, ir::KernelOp kernel, const Reader &read, const Box &box, const Index &cell,
                 Value partials) {
  const Extents shape = ir::extentsOf(kernel.root());
  const View view = partialsView(emitter, partials, {int64_t(kParts), shape[0], shape[1], cellCount(kernel)});
  const SmallVector<int64_t> spatial = llvm::to_vector(llvm::seq<int64_t>(2, std::ssize(shape)));
  forEachFold(emitter, box, spatial, *kernel.getLanes(), [&](const Point &point, Fold &fold) {
    const Fold::Moments moments = fold.moments(read);
    const int64_t lanes = point.lanes <= kChannelAxis ? point.lanes + 1 : kNoAxis;
    for (auto [part, values] :
         {std::pair{kCount, fold.count()}, {kMean, moments.mean}, {kSquares, moments.squares}})
      store(emitter, view, {{part, point.at[0], point.at[1], cell}, lanes, point.count}, values);
  });
}

} // namespace

void emitTileMoments(Emitter &emitter, ir::KernelOp kernel, const Reader &read, const Box &box,
                     Value partials) {
  const ArrayRef<int64_t> cell = ir::cellOf(kernel);
  SmallVector<Index> counts;
  for (auto [range, size] : llvm::zip_equal(ArrayRef(box).drop_front(2), cell))
    counts.push_back(ceilDiv(range.size, size));
  emitter.loops(counts, [&](ArrayRef<Index> position) {
    Box part{box[0], box[1]};
    Index number = 0;
    for (auto [range, size, i, cells] :
         llvm::zip_equal(ArrayRef(box).drop_front(2), cell, position, ir::cellGrid(kernel))) {
      part.push_back(
          {range.start + i * size, range.size.isMultipleOf(size) ? size : min(range.size - i * size, size)});
      number = number * emitter.countOf(cells) + floorDiv(range.start, size) + i;
    }
    measureCell(emitter, kernel, read, part, number, partials);
  });
}

// With counts n, means m and centred squares s:  mean = Σ n·m / Σ n,  squares = Σ s + Σ n·(m − mean)².
// The means are summed as distances from the first, which are small even where the data is far from zero.
void emitMergedMoments(Emitter &emitter, ir::KernelOp kernel, const Index &group, Value partials,
                       const View &mean, const View &variance) {
  const Extents shape = ir::extentsOf(kernel.root());
  const int64_t groups = kernel.moments().getGroups();
  const Extent length = shape[1].fixed() / groups * cellCount(kernel);
  const View view = partialsView(emitter, partials, {int64_t(kParts), shape[0] * groups, length});
  auto read = [&](Part part, const Point &point) { return load(emitter, view, point.movedTo(0, part)); };

  const Point first{{0, group, 0}};
  Fold fold(emitter, {{0, 1}, {group, 1}, {0, emitter.countOf(length)}}, {2}, 2, first);
  const Lanes pivot = read(kMean, first);
  const Vectors sums = fold.over(ir::Combiner::sum, 2, [&](const Point &point) {
    return Vectors{read(kCount, point), read(kCount, point) * (read(kMean, point) - pivot)};
  });
  const Lanes shift = sums[1] / sums[0];
  const Lanes squares = fold.over(ir::Combiner::sum, [&](const Point &point) {
    const Lanes distance = read(kMean, point) - pivot - shift;
    return fma(read(kCount, point) * distance, distance, read(kSquares, point));
  });
  const Point result{{floorDiv(group, groups), group % groups}};
  store(emitter, mean, result, pivot + shift);
  store(emitter, variance, result, squares / sums[0]);
}

} // namespace lamella::codegen
