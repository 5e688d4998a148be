// The cost model: the cycles that a kernel takes, given its lanes, its tile and its convs' algorithms.
#pragma once

#include "passes/plan/ConvCost.h"
#include "passes/plan/WeightGradientCost.h"

#include <deque>

namespace lamella::passes {

/// One way to run a kernel.
struct Choice {
  int64_t lanes = kNoAxis;
  Shape tile;
  /// For each conv, a position in its `ConvCost::algorithms`.
  llvm::SmallVector<size_t, 4> algorithms;
  double cycles = INFINITY;
  /// Once they are fixed, the spatial extents of the cells of the kernel's moments.
  Shape cell;
};

/// For each operand of a kernel and then its result, the layout, or null while that is still open.
using KnownLayouts = llvm::SmallVector<ir::LayoutAttr>;

class KernelCost {
public:
  KernelCost(ir::KernelOp kernel, const Machine &machine, ir::Algorithm algorithm, KnownLayouts layouts);
  ~KernelCost();

  double cycles(const Choice &choice, int64_t threads) const;

  /// The axes that the lanes may lie along.
  llvm::SmallVector<int64_t> laneChoices() const;
  /// Tiles along `axis` are multiples of this, or else the whole axis.
  int64_t granule(const Choice &choice, int64_t axis) const;
  /// The whole axis. An open one has no whole, so its tiles are always multiples of the granule.
  int64_t longestTile(const Choice &choice, int64_t axis) const;
  /// Whether moving a tile's edges along `axis` would change the result's last bits.
  bool tileAffectsBits(const Choice &choice, int64_t axis) const;

  /// The cycles that reading operand number `index`, or after the last writing the result, takes in `layout`
  /// beyond what it takes in the layout that suits the lanes.
  double reorderCycles(const Choice &choice, size_t index, ir::LayoutAttr layout) const;

  /// One for each conv.
  llvm::SmallVector<ir::ScheduleAttr> schedules(const Choice &choice) const;

  ir::KernelOp kernel;
  const Shape shape;
  /// Above `shape` on an open axis.
  Shape highest;
  /// In the order of the kernel's body.
  std::deque<ConvCost> convs;
  /// A kernel that computes a weight gradient has no other product.
  std::optional<WeightGradientCost> weightGradient;

private:
  /// What becomes of an operand that runs across the lanes. A direct product broadcasts from any layout, and
  /// a reduce stages nothing.
  enum class Reading : uint8_t { turned, broadcast, gathered };
  struct Operand;
  struct Expression;
  struct Stage;
  struct Task;
  void collect(mlir::Value tensor, Expression &into, const Shape &axes, Reading reading);

  const Machine &machine;
  const KnownLayouts layouts;
  const bool looksAhead;
  std::unique_ptr<Expression> root;
  std::vector<const Stage *> stages;
  std::vector<const Expression *> expressions;
};

/// Whether `op` is a reduction that reads its input where it lies, however large that is.
bool reducesInPlace(mlir::Operation *op);

} // namespace lamella::passes
