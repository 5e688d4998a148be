// What one task's share of a weight gradient costs.
#pragma once

#include "dialect/Winograd.h"
#include "passes/plan/Machine.h"

namespace lamella::passes {

/// The algorithm and the block of positions fix the order of every sum. So they are chosen here, from the
/// shapes alone, and the kernel's tile only decides which channels a task takes.
class WeightGradientCost {
public:
  struct Estimate {
    double productCycles = INFINITY, otherCycles = 0, scratchBytes = 0;
    /// A task stages these two boxes once for each of its blocks.
    Shape inputWindow, gradientWindow;
    double blocks = 0;
    /// On the input channels, the output channels, and each axis of the taps.
    Shape registers;
  };

  /// `allowed` is what the user asks for, where the op names no algorithm.
  WeightGradientCost(ir::WeightGradientOp op, const Machine &machine, ir::Algorithm allowed);

  /// A tile's last axis holds all the taps of whole vectors of input channels.
  int64_t granule() const { return taps * machine.width; }
  Estimate estimate(const Shape &box) const { return estimate(chosen, box); }
  void writeSchedule(const Shape &box) const;

private:
  struct Method {
    /// Positions per tile on each spatial axis; empty for the direct algorithm.
    Shape winograd;
    Shape block;
    /// For one vector of channels.
    double points = 1, inputCycles = 0, gradientCycles = 0, finalCycles = 0;
  };

  void listWinograd(Shape &outputs, std::vector<Method> &methods) const;
  Shape blockOf(const Method &method, int64_t tiles, int64_t widest) const;
  double totalCycles(const Method &method) const;

  /// Whether each lane has an input of its own, so that one vector serves several groups.
  bool isLanewise(const Method &method) const;
  Estimate estimate(const Method &method, const Shape &box) const;
  void estimateDirect(double positions, int64_t inputs, int64_t vectors, Estimate &estimate) const;
  void estimateWinograd(const Method &method, double tiles, int64_t inputs, int64_t vectors,
                        Estimate &estimate) const;

  ir::WeightGradientOp op;
  const Machine &machine;
  const ir::ConvGeometry geometry;
  const int64_t taps, parts;
  /// The samples, and the positions on each spatial axis.
  Shape positions;
  Method chosen;
};

} // namespace lamella::passes
