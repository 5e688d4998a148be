// The gradient of a conv's weight is the conv's own product with the roles changed: the gradient's channels
// lie in the lanes, the input's channels and the taps are the register tile's rows, and the positions are
// summed.
//
//   for each block of positions in the part:
//     stage the block of the gradient and the window of the input that it saw, or find them in memory
//     totals[output][input channel][taps] += their product
//   totals ──▶ sink
//
// Groups narrower than a vector share one. Each lane then multiplies its own group's input, as in a depthwise
// conv, once for each input channel of a group.
#pragma once

#include "codegen/Product.h"
#include "codegen/Stages.h"
#include "dialect/Winograd.h"

namespace lamella::codegen {

class WeightGradient {
public:
  WeightGradient(Stages &stages, ir::WeightGradientOp op, const Box &box, const Sink &sink);
  void emit();

private:
  /// One group's share of the box.
  struct Group {
    Index number; // among the box's
    Range outputs;
    Index firstInput;
  };

  /// Whether each lane has an input of its own.
  bool isLanewise() const {
    return geometry.isDepthwise() || (algorithms.empty() && geometry.packsGroupsIn(emitter.width));
  }
  /// Whether the groups take turns.
  bool isGrouped() const { return geometry.groups > 1 && !isLanewise(); }

  void forEachGroup(function_ref<void(const Group &)> body);
  /// The totals are `[group][register tile of outputs][input channel][taps...][outputs]`, with room for whole
  /// register tiles.
  void clearTotals();
  /// `tile` numbers the register tiles of the outputs, and `input` is counted from the box's first.
  Point totalAt(const Group &group, const Index &tile, const Index &lane, const Index &input,
                ArrayRef<Index> tap);
  void addTo(const Point &total, Lanes values);
  /// Visits each register tile of a group's outputs, with its number.
  void forEachOutputTile(const Group &group, function_ref<void(const Index &, const Range &)> body);
  void putTotals(const Index &part, const Group &group);
  int64_t blockSize(size_t axis) { return (*op.getBlock())[axis == 0 ? 0 : axis - 1]; }

  /// A box of the gradient. Under Winograd it holds whole tiles, and so may reach past the end.
  Box blockAt(Index number);
  Box windowFor(const Box &block) const;
  void forEachBlock(const Index &part, function_ref<void(const Box &)> body);
  int64_t positionsPerTile(size_t axis) const {
    return algorithms.empty() ? 1 : schedule.getWinograd()[axis];
  }
  /// Under a dilation `d`, a run of positions holds `d` tiles that interleave.
  int64_t interleaved(size_t axis) const {
    return positionsPerTile(axis) == 1 ? 1 : geometry.axes[axis].dilation;
  }
  int64_t periodOf(size_t axis) const { return positionsPerTile(axis) * interleaved(axis); }

  /// An operand that lies in memory just as a direct product wants it: f32, in whole vectors of channels.
  std::optional<View> inMemory(Value tensor) const;
  /// Along a spatial axis, the positions at which no register tile reads outside the input.
  Range interior(size_t index);
  bool readsInputInPlace(const View &view);
  void stageOperands(const Box &block);
  /// Replaces the window by `[sample, output, positions..., i]`, which holds input `i` of each output's
  /// group.
  void spreadOverLanes();
  /// From one of a group's inputs to the next, in the window.
  Index inputStride() const { return isLanewise() ? window.strides.back() : window.strides[kChannelAxis]; }

  static SmallVector<Index> cornerOf(const Box &staged, const Index &channel);
  /// A product over one register tile of outputs, whose every sum runs over its axes' taps alone.
  Product productOf(View rows, View lanes) const;
  /// A window that is read in place has no padding, so the border is cut off the block, axis by axis.
  void addBlock(const Box &block, const Group &group);
  void addDirect(const Box &block, const Group &group, bool checksBounds);

  // Winograd's algorithm.
  /// The tiles of a block along the samples, and along each spatial axis.
  SmallVector<Index> tileCounts(const Box &block) const;
  /// Transforms one vector of channels of every tile, from the window or from the gradient.
  void transformTiles(const Box &block, bool ofInput, const Index &channel,
                      function_ref<void(const Index &tile, const Index &point, Lanes)> write);
  void addWinograd(const Box &block, const Group &group);

  Stages &stages;
  Emitter &emitter;
  ir::WeightGradientOp op;
  const Box &box;
  const Sink &sink;
  const ir::ConvGeometry geometry;
  const ir::ScheduleAttr schedule;
  const ArrayRef<int64_t> registers;
  const int64_t taps;
  /// The box's input channels within each group.
  const Range inputs;
  const int64_t tileChannels;
  Range groups;
  /// Empty for the direct algorithm.
  SmallVector<ir::WinogradAxis> algorithms;
  View totals;
  // Of the block that is being emitted.
  Box needed;
  View window, gradient;
};

} // namespace lamella::codegen
