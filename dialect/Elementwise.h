// Each elementwise function is defined once, here, for importers, passes and generators alike.
#pragma once

#include "dialect/Lanes.h"
#include "dialect/Traced.h"

namespace lamella::ir {

/// What a derivative may read: the gradient of the result `y`, and the operands.
struct Adjoint {
  Traced dy, y;
  llvm::ArrayRef<Traced> x;
  /// The operand whose gradient is wanted.
  size_t operand;
};

struct Elementwise {
  llvm::StringLiteral name;
  size_t arity;
  /// About how many vector instructions the formula takes.
  int cost;
  Lanes (*formula)(const Lanes *operands);
  /// An operand's gradient, in the result's shape, or the number 0. Null for a function of flat steps. At a
  /// kink it takes the side that PyTorch takes.
  Traced (*derivative)(const Adjoint &adjoint) = nullptr;
};

/// Null if there is no such function.
const Elementwise *findElementwise(llvm::StringRef name);

llvm::ArrayRef<Elementwise> allElementwise();

} // namespace lamella::ir
