// Each elementwise function is defined once, here, for importers, passes and generators alike.
#pragma once

#include "dialect/Lanes.h"

namespace lamella::ir {

struct Elementwise {
  llvm::StringLiteral name;
  size_t arity;
  /// About how many vector instructions the formula takes.
  int cost;
  Lanes (*formula)(const Lanes *operands);
};

/// Null if there is no such function.
const Elementwise *findElementwise(llvm::StringRef name);

llvm::ArrayRef<Elementwise> allElementwise();

} // namespace lamella::ir
