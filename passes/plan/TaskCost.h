// A kernel as a tree of expressions and stages, and what one task spends on that tree.
#pragma once

#include "passes/plan/KernelCost.h"

#include <list>

namespace lamella::passes {

/// A tensor in memory, as the loops over some box see it.
struct KernelCost::Operand {
  size_t index;
  mlir::Type type;
  /// For each of its axes, the box's axis that moves along it.
  Shape axes;
  Reading reading;

  /// The box's axis along which it is contiguous in `layout`.
  int64_t contiguous(ir::LayoutAttr layout) const {
    const int64_t axis = ir::contiguousAxis(ir::withLayout(type, layout));
    return axis == kNoAxis ? kNoAxis : axes[axis];
  }
};

/// Elementwise ops over one box.
struct KernelCost::Expression {
  Shape shape;
  double instructions = 0;
  std::vector<Operand> operands;
  llvm::SmallVector<int64_t> contiguous; // of each operand whose layout is known
  std::list<Stage> stages;
  llvm::DenseSet<mlir::Value> seen;
};

struct KernelCost::Stage {
  mlir::Operation *op;
  size_t conv = 0;
  std::optional<ir::TapBounds> bounds;
  mutable llvm::DenseMap<int64_t, int64_t> windows; // of `bounds`, by the number of outputs
  /// Whether a formula of taps has a period that is unrolled.
  bool repeats = false;
  std::list<Expression> inputs;
};

/// Adds up what one task does.
struct KernelCost::Task {
  const KernelCost &model;
  const Choice &choice;
  const Machine &machine = model.machine;
  int64_t lanes = choice.lanes;
  double product = 0, memory = 0, other = 0, scratch = 0, weights = 0, traffic = 0;
  /// The bytes of weights that each call packs for the whole kernel.
  double repacked = 0;
  llvm::SmallVector<Shape, 4> convBoxes{model.convs.size()};

  double vectors(const Shape &box) const;
  /// Turning a box's vectors from one axis to another: by squares where the source's axis is long enough to
  /// be worth it, and otherwise lane by lane.
  double turning(const Operand &operand, int64_t from, const Shape &box) const;
  void access(const Operand &operand, int64_t contiguous, const Shape &box);
  void add(const Expression &expression, const Shape &box);
  void passThroughScratch(const Shape &box, int64_t perWord = 1);
  /// Computes an input's window into scratch. Only what lies inside the tensor is computed.
  void addStaged(const Expression &input, Shape window, int64_t perWord = 1);
  /// A product that broadcasts its inputs stages them in whichever lanes they come.
  void addWindow(const Expression &input, const Shape &window, bool broadcasts, int64_t perWord);
  void addWeightGradient(const Stage &stage, const Shape &box);
  void add(const Stage &stage, const Shape &box);
};

} // namespace lamella::passes
