#pragma once

#include "dialect/Kernel.h"

namespace lamella::passes {

using ir::kNoAxis;
using ir::Shape;

/// What one core does in a cycle, as far as the cost model cares. The rates that the target does not give
/// differ little between the CPUs of the last ten years.
struct Machine {
  explicit Machine(ir::TargetAttr target)
      : target(target), width(target.getLanes()), registers(target.getRegisters()),
        fmas(double(target.getFmaRate()) / 2), l1(double(target.getL1())), l2(double(target.getL2())),
        isNarrow(!target.isX64() && fmas <= 2) {}

  ir::TargetAttr target;
  int64_t width, registers;
  double fmas;
  double l1, l2; // bytes
  bool isNarrow;

  /// Whether a float conv may round its operands to bf16.
  bool mayRoundToBf16 = false;
  /// What a byte more of weights must save in each call. Winograd's weights are several times the model's.
  double cyclesPerHeldByte = 0;
  /// The same for the largest tensors, which set the size of the workspace.
  double cyclesPerWorkspaceByte = 0;

  static constexpr double kLoads = 2, kInstructions = 4.5;
  // Bytes a cycle, from each level of memory.
  static constexpr double kFromL2 = 40, kFromL3 = 13, kFromMemory = 7;
  /// The share of the last cache that a tensor can count on.
  static constexpr double kL3 = 16 << 20;
  /// Cycles from a multiply-add to the next on the same accumulator, with one to spare for any hiccup.
  static constexpr double kLatency = 5;

  double vectorBytes() const { return double(width) * sizeof(float); }
  /// Vector arithmetic of any kind.
  double cyclesFor(double instructions) const { return instructions / (1.25 * fmas); }

  /// With two more for the loop itself. By llvm-mca's model of Neoverse N1, an Arm core with two multipliers
  /// dispatches three operations a cycle, and a vector load is two of them.
  double issueCycles(double multiplications, double loads) const {
    return isNarrow ? (multiplications + 2 * loads + 2) / 3 : (multiplications + loads + 2) / kInstructions;
  }

  /// Whichever runs out first bounds a loop body. The last term prefers, among equals, the tile that loads
  /// least.
  double stepCycles(double multiplications, double loads, double streamedVectors) const {
    return std::max({multiplications / fmas, loads / kLoads, kLatency, issueCycles(multiplications, loads),
                     streamedVectors * vectorBytes() / kFromL2}) +
           0.05 * loads + 0.2 * streamedVectors;
  }
};

/// Entering a register tile's loops, and leaving them.
constexpr double kTileOverhead = 16;

/// The share of a working set that has left a cache by the time it is needed again.
inline double missRate(double bytes, double cache) {
  return std::clamp((bytes / cache - 0.7) / 0.7, 0.0, 1.0);
}

inline double volume(llvm::ArrayRef<int64_t> box) { return double(ir::product(box)); }

/// The smallest step that covers `length` in as few steps as `most` does.
inline int64_t evenly(int64_t length, int64_t most) {
  return ir::ceilDiv(length, ir::ceilDiv(length, std::max<int64_t>(most, 1)));
}

} // namespace lamella::passes
