#pragma once

#include "codegen/Product.h"
#include "codegen/Stages.h"
#include "dialect/Window.h"

namespace lamella::codegen {

/// What the direct algorithm and Winograd's share: the staged window, the loops over groups and phases, and
/// the way from a sum to the sink.
class ConvStage {
public:
  ConvStage(Stages &stages, ir::ConvOp conv, const Box &box, const Sink &sink);

  /// Computes the input that `positions` read into scratch, zero padding included, unless the product can
  /// read it where it lies. For a direct product the window is in words.
  void stageWindow();

  /// With positions in the lanes: whether the register tile is longer than a row, and runs on into the next.
  bool joinsRows() const;

  /// Visits each group's share of the box's channels, with the first input word of that group.
  void forEachGroup(function_ref<void(const Range &outputs, const Index &firstInput)> body);

  /// The number of phases on each spatial axis, for `Emitter::loops`.
  SmallVector<Index> phaseCounts() const;

  /// The first input that a phase's first position reads, on every axis, at channel 0.
  SmallVector<Index> windowOrigin(ArrayRef<Index> phase);

  /// On a spatial axis whose padding is worth skipping: the input's coordinates, counted from a phase's
  /// origin.
  std::optional<Range> filledOf(size_t index, ArrayRef<Index> phase);

  /// A product with all but its views and axes filled in, for one register tile of output channels.
  Product productFor(const Range &outputs, const Index &firstInput) const;
  int64_t channelsPerTile() const;

  /// The bias for a vector of outputs, or null. An integer conv has none.
  Lanes biasAt(const Range &channels, ArrayRef<Index> phase);

  /// What an integer conv's sums start from, so that its zero point cancels. Empty if that is zero.
  Vectors startingSums(const Range &outputs, ArrayRef<Index> phase);

  /// What the sink takes for a finished sum, before any bias.
  Lanes valueOf(Lanes sum) const;

  /// Hands the sink each vector of one position, if that lies in the box. `position` holds the sample and
  /// then each spatial axis, counted from the box's first.
  void put(const Range &outputs, ArrayRef<Index> phase, ArrayRef<Index> position, ArrayRef<Lanes> sums);

  Stages &stages;
  Emitter &emitter;
  ir::ConvOp conv;
  const Box &box;
  const Sink &sink;
  const ir::ConvGeometry geometry;
  const ir::ScheduleAttr schedule;
  const bool channelLanes;
  const ir::Dot &dot;
  /// Both in words: the weight, and the input channels of a group.
  const View weight;
  const int64_t words;
  /// On each spatial axis, the positions whose phases cover the box.
  Box positions;
  View window;

private:
  int64_t overhang(const View &view) const;
  bool canReadInPlace() const;
  bool skipsPadding(size_t index);
  Box partThatIsRead(Box window);
  View stageOperand(Value input, const Box &box, int64_t lanes, mlir::Type dtype);
  View joinChannels(const View &staged, Box box, int64_t lanes);
  Lanes biasOperandAt(const Range &channels, ArrayRef<Index> phase);

  const std::optional<ir::IntegerProduct> integers;
  const bool givesBits;
};

void emitDirect(ConvStage &stage);
void emitWinograd(ConvStage &stage);

} // namespace lamella::codegen
