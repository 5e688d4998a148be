// Winograd's algorithm transforms both operands tile by tile, sums over the tiles at each point, and
// transforms those sums into taps. It does that last step for one vector of input channels at a time, so the
// sums at the points, which are several times the size of the taps, never leave the cache.
#include "codegen/Transform.h"
#include "codegen/WeightGradient.h"

namespace lamella::codegen {
namespace {

/// A view of scratch whose first axis is contiguous and holds the lanes, and whose later axes run outwards.
/// Each stride past the first is an odd number of cache lines, so that a step along it changes the cache's
/// set.
View makeSlab(Emitter &emitter, int64_t lanes, ArrayRef<int64_t> extents) {
  View view{
      .base = emitter.scratch, .dtype = emitter.f32, .strides = {1}, .hasSlack = true, .isPadded = true};
  int64_t stride = lanes;
  for (int64_t extent : extents) {
    view.strides.push_back(stride);
    stride = (ir::ceilDiv(stride * extent, kLine) | 1) * kLine;
  }
  view.offset = emitter.reserve(stride);
  return view;
}

} // namespace

SmallVector<Index> WeightGradient::tileCounts(const Box &block) const {
  SmallVector<Index> counts{block[0].size};
  for (size_t axis = 0; axis < algorithms.size(); ++axis)
    counts.push_back(floorDiv(block[axis + 2].size, positionsPerTile(axis)));
  return counts;
}

void WeightGradient::transformTiles(const Box &block, bool ofInput, const Index &channel,
                                    function_ref<void(const Index &tile, const Index &point, Lanes)> write) {
  const SmallVector<Index> counts = tileCounts(block), corner = cornerOf(ofInput ? needed : block, channel);
  emitter.loops(counts, [&](ArrayRef<Index> tile) {
    Index number = 0;
    for (auto [coordinate, count] : llvm::zip_equal(tile, counts))
      number = number * count + coordinate;
    auto read = [&](ArrayRef<Index> element) {
      Point point{{corner[0] + tile[0], channel}, kChannelAxis, emitter.width};
      for (auto [index, axis] : llvm::enumerate(geometry.axes)) {
        const Index position = floorDiv(tile[index + 1], interleaved(index)) * periodOf(index) +
                               tile[index + 1] % interleaved(index);
        point.at.push_back(corner[index + 2] + position * (ofInput ? axis.stride : 1) +
                           element[index] * axis.dilation);
      }
      return load(emitter, ofInput ? window : gradient, point);
    };
    emitTransform(
        emitter, matricesOf(algorithms, ofInput ? &ir::WinogradAxis::input : &ir::WinogradAxis::filter), read,
        [&](ArrayRef<Index> point, Lanes values) { write(number, pointNumber(algorithms, point), values); });
  });
}

void WeightGradient::addWinograd(const Box &block, const Group &group) {
  const int64_t width = emitter.width;
  Index tiles = 1;
  int64_t points = 1;
  for (const Index &count : tileCounts(block))
    tiles = tiles * count;
  for (const ir::WinogradAxis &algorithm : algorithms)
    points *= algorithm.points();
  const View rows =
      makeSlab(emitter, width, {tiles.highest(), points, ir::ceilDiv(inputs.capacity(), width)});
  const View lanes = makeSlab(emitter, tileChannels, {tiles.highest(), points});
  const View sums = makeSlab(emitter, tileChannels, {width, points});

  emitter.loop(ceilDiv(inputs.size, width), [&](const Index &vector) {
    transformTiles(block, /*ofInput=*/true, group.firstInput + vector * width,
                   [&](const Index &tile, const Index &point, Lanes values) {
                     store(emitter, rows, {{0, tile, point, vector}, 0, width}, values);
                   });
  });
  forEachOutputTile(group, [&](const Index &outputTile, const Range &outputs) {
    emitter.loop(registers[1], [&](const Index &vector) {
      transformTiles(block, /*ofInput=*/false, outputs.start + vector * width,
                     [&](const Index &tile, const Index &point, Lanes values) {
                       store(emitter, lanes, {{vector * width, tile, point}, 0, width}, values);
                     });
    });
    emitter.inSteps({0, inputs.size}, width, [&](const Range &channels) {
      emitter.loop(points, [&](const Index &point) {
        Product product =
            productOf(rows.rearranged(rows.offsetOf({0, 0, point, floorDiv(channels.start, width)}),
                                      {0, 1, rows.strides[1]}),
                      lanes.rearranged(lanes.offsetOf({0, 0, point}), {1, 0, 0, lanes.strides[1]}));
        product.axes = {{channels.size, registers[0]}, {.positions = 1, .taps = tiles}};
        product.sums = sums.rearranged(sums.offsetOf({0, 0, point}), {1, sums.strides[1], 0});
        product.emit(emitter);
      });
      emitter.loops({channels.size, registers[1]}, [&](ArrayRef<Index> at) {
        auto read = [&](ArrayRef<Index> point) {
          return load(emitter, sums, {{at[1] * width, at[0], pointNumber(algorithms, point)}, 0, width});
        };
        emitTransform(emitter, matricesOf(algorithms, &ir::WinogradAxis::output), read,
                      [&](ArrayRef<Index> tap, Lanes values) {
                        addTo(totalAt(group, outputTile, at[1] * width, channels.start + at[0], tap), values);
                      });
      });
    });
  });
}

} // namespace lamella::codegen
