// The contraction generator's inner loops: a register tile of accumulators.
#pragma once

#include "codegen/Lookahead.h"
#include "dialect/Dot.h"

#include <functional>

namespace lamella::codegen {

/// For one register tile's worth of output channels `o`, and every position `q` of `axes`:
///
///   sum[o, q] = Σ over channels i, taps t of  weight[o, i, t] · input[firstInput + i, q·stride + t·dilation]
///
/// Whole register tiles are computed, so the input must be readable a little past its last position. The
/// operands are words, so one channel here stands for as many as a step of `dot` takes.
struct Product {
  struct Axis {
    Index positions;
    /// In vectors on the lanes' axis.
    int64_t registers = 1;
    int64_t stride = 1, dilation = 1;
    Index taps = 1;
    /// Whether its taps, whose number is then known, share one loop body and so their loads.
    bool unrolled = false;
    /// The input's coordinates that are not padding. A tap that a register tile reads only outside them is
    /// skipped. Only a depthwise product needs no zeros to be stored there.
    std::optional<Range> filled;
  };

  View input;  // [channel, axes...]
  View weight; // [output, channel, axes...]
  SmallVector<Axis, 4> axes;

  /// The lanes hold output channels, or else positions along the last axis.
  bool channelLanes = true;
  /// With channel lanes only: output `o` reads input channel `o` alone.
  bool depthwise = false;
  Range outputs;
  int64_t outputRegisters = 1;
  Index firstInput;
  int64_t inputs = 1, chunk = 1;
  Lookahead *lookahead = nullptr;
  const ir::Dot *dot = ir::Dot::named("fma");
  /// What the sums of each output register start from, if not from zero.
  Vectors start;
  /// With channel lanes and `finish` only: the last register tile of an axis overlaps the one before it, and
  /// so reads nothing past the last position. An axis that may be shorter than a register tile cannot do
  /// that.
  bool stepsBack = false;

  /// How far past these weights the ones that are needed next lie, if they are to be prefetched.
  std::optional<Index> nextWeights;
  /// For a depthwise product that reads from memory: whether it prefetches the row that it will need next.
  bool prefetchesRows = false;

  /// Where the sums are left, as `[output, axes...]`, with room for whole register tiles.
  std::optional<View> sums;
  /// Or else what takes them: a position, and one vector for each output register.
  std::function<void(ArrayRef<Index>, ArrayRef<Lanes>)> finish;

  /// Scratch that is fit to be `sums`.
  View makeSums(Emitter &emitter) const;
  void emit(Emitter &emitter) const;
};

} // namespace lamella::codegen
