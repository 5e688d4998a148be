#pragma once

#include "dialect/Ops.h"

namespace lamella::passes {

/// Packs a conv's weight into `layout` straight from its source, past the ops that transpose its channels and
/// rearrange its taps. Null if its filters are too large to transform in registers.
mlir::Value packInOnePass(mlir::OpBuilder &builder, mlir::Value weight, mlir::Attribute layout);

} // namespace lamella::passes
