// Transforms filters in registers, with output channels in the lanes.
#include "codegen/Stages.h"
#include "codegen/Transform.h"

namespace lamella::codegen {

using namespace mlir;

// A filter's slots lie far apart in packed weights, often by a power of two. So a few dozen filters go to
// scratch first, and each slot's share is then written as one run.
void emitPackFilter(Stages &stages, ir::PackFilterOp pack, const Box &box, const Sink &sink) {
  constexpr int64_t kInputsAtOnce = 16;
  Emitter &emitter = stages.emitter;
  std::vector<ir::Matrix> matrices;
  for (auto entries : pack.getMatrices().getAsRange<DenseElementsAttr>()) {
    ir::Matrix &matrix = matrices.emplace_back(entries.getType().getDimSize(0));
    for (auto [index, entry] : llvm::enumerate(entries.getValues<double>()))
      matrix[index / entries.getType().getDimSize(1)].push_back(entry);
  }
  const auto factors = llvm::map_to_vector(matrices, [](const ir::Matrix &matrix) { return &matrix; });
  const SmallVector<Index> slots = llvm::to_vector_of<Index>(ir::shapeOf(pack).drop_front(2));
  const int64_t block = ir::roundUp(ir::LayoutAttr::of(pack.getType()).getBlock(), emitter.width);

  emitter.inSteps(box[0], block, [&](const Range &outputs) {
    emitter.inSteps(box[1], kInputsAtOnce, [&](const Range &inputs) {
      const View taps =
          stages.stage(pack.getInput(), {outputs, inputs, {0, emitter.extentOf(pack.getInput(), 2)}}, 0);
      Box filters{outputs, inputs};
      for (const Index &count : slots)
        filters.push_back({0, count});
      const View transformed = View::inScratch(emitter, filters, 0);
      auto forEachFilter = [&](function_ref<void(const Point &)> body) {
        emitter.loop(inputs.size, [&](const Index &i) {
          emitter.inSteps(outputs, emitter.width,
                          [&](const Range &run) { body({{run.start, inputs.start + i}, 0, run.size}); });
        });
      };
      auto at = [](Point filter, ArrayRef<Index> rest) {
        filter.at.append(rest.begin(), rest.end());
        return filter;
      };

      forEachFilter([&](const Point &filter) {
        auto read = [&](ArrayRef<Index> tap) {
          Index number = 0;
          for (auto [coordinate, matrix] : llvm::zip_equal(tap, matrices))
            number = number * std::ssize(matrix.front()) + coordinate;
          return load(emitter, taps, at(filter, number));
        };
        emitTransform(emitter, factors, read, [&](ArrayRef<Index> slot, Lanes values) {
          store(emitter, transformed, at(filter, slot), values);
        });
      });
      emitter.loops(slots, [&](ArrayRef<Index> slot) {
        forEachFilter([&](const Point &filter) {
          sink.put(at(filter, slot), load(emitter, transformed, at(filter, slot)));
        });
      });
    });
  });
}

} // namespace lamella::codegen
