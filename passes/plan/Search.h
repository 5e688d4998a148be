// Finds the choice that the cost model likes best.
#pragma once

#include "passes/plan/KernelCost.h"

#include <map>

namespace lamella::passes {

class Search {
public:
  Search(const Machine &machine, ir::Algorithm algorithm) : machine(machine), algorithm(algorithm) {}

  /// Whether the layout of a tensor is decided, and so in its type.
  std::function<bool(mlir::Value)> isDecided;

  KernelCost modelOf(ir::KernelOp kernel) const;

  /// The best choice for each axis that the lanes may lie along, fastest first. It does not depend on the
  /// number of threads, so neither does any result. Equal kernels are searched once.
  llvm::ArrayRef<Choice> choices(ir::KernelOp kernel);
  /// The cycles of the first of those, or infinity if there is none.
  double fastest(ir::KernelOp kernel);

  /// The same, with the tile cut for `threads` along the axes where that changes no bit.
  Choice forThreads(const KernelCost &model, Choice choice, int64_t threads) const;

  const Machine machine;

private:
  KnownLayouts knownLayouts(ir::KernelOp kernel) const;

  const ir::Algorithm algorithm;
  std::map<std::string, llvm::SmallVector<Choice, 2>> found;
};

} // namespace lamella::passes
