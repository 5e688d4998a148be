// What one task's share of a conv costs, by each algorithm.
#pragma once

#include "dialect/Dot.h"
#include "dialect/Winograd.h"
#include "passes/plan/Machine.h"

namespace lamella::passes {

class ConvCost {
public:
  struct Algorithm {
    const ir::Dot *dot = nullptr;
    /// Outputs per tile on each spatial axis; empty for the direct algorithm.
    Shape winograd;
    // For one tile of one vector of channels.
    double points = 1, window = 1, outputs = 1, inputInstructions = 0, outputInstructions = 0;
    /// How much larger it makes the weights.
    double addedBytes = 0;
    bool mayReadInPlace = false, mayJoinRows = false;

    bool isDirect() const { return winograd.empty(); }
  };

  struct Estimate {
    double productCycles = 0, otherCycles = 0;
    double scratchBytes = 0, weightBytes = 0;
    Shape window, registers;
  };

  /// `allowed` is what the conv asks for, or else what the user does.
  /// `isAtHand` says that its input lies in memory, and is or may become contiguous in channels.
  ConvCost(ir::ConvOp conv, const Machine &machine, ir::Algorithm allowed, bool isAtHand = false);

  bool hasWinograd() const { return !algorithms.back().winograd.empty(); }
  /// The positions in `algorithms` that may run with these lanes.
  llvm::SmallVector<size_t> choices(int64_t lanes) const;

  /// The multiple that a tile of the result wastes nothing at.
  int64_t granule(const Algorithm &algorithm, int64_t axis) const;
  /// Whether the product reads its input from memory, with no copy in scratch.
  static bool readsInPlace(const Algorithm &algorithm, int64_t lanes) {
    return lanes == 1 && algorithm.mayReadInPlace;
  }
  Estimate estimate(const Algorithm &algorithm, const Shape &box, int64_t lanes) const;
  ir::ScheduleAttr schedule(const Algorithm &algorithm, const Shape &box, int64_t lanes) const;

  ir::ConvOp conv;
  const ir::ConvGeometry geometry;
  /// The direct ones come first.
  std::vector<Algorithm> algorithms;
  /// Whether the weights are transformed and packed again at every call.
  bool repacks = false;

private:
  /// The fastest that serves the conv and is `wanted`, or null.
  const ir::Dot *fastestDot(llvm::function_ref<bool(const ir::Dot &)> wanted) const;
  void listWinograd(Shape &outputs);
  int64_t words(const Algorithm &algorithm) const {
    return ir::ceilDiv(geometry.inputs, algorithm.dot->depth());
  }
  // These two fix the order of each sum, so they never depend on the tile.
  int64_t chunk(const Algorithm &algorithm, int64_t lanes) const;
  int64_t unrolledAxis(const Algorithm &algorithm, int64_t lanes) const;

  void estimateDirect(const Algorithm &algorithm, const Shape &positions, int64_t lanes, bool joinsRows,
                      Estimate &estimate) const;
  void estimateWinograd(const Algorithm &algorithm, const Shape &positions, Estimate &estimate) const;
  llvm::SmallVector<int64_t> outputRegisterChoices(int64_t channels, int64_t lanes) const;

  const Machine &machine;
  const ir::Algorithm allowed;
  const llvm::ArrayRef<int64_t> inputShape;
};

} // namespace lamella::passes
