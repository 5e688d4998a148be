// A dtype is a way to load and to store f32.
#pragma once

#include "dialect/Lanes.h"

namespace lamella::codegen {

/// The type whose vectors hold a dtype's bits: f32 itself, or an integer.
mlir::Type storageType(mlir::Type dtype);

ir::Lanes decode(ir::Lanes stored, mlir::Type dtype);

/// Rounds to nearest, ties to even. Integers saturate, and take a NaN as zero.
ir::Lanes encode(ir::Lanes values, mlir::Type dtype);

/// The same for the operand of a dot step, whose integers are whole and in range.
ir::Lanes encodeOperand(ir::Lanes values, mlir::Type dtype);

/// Each lane's word holds that lane of the two or four narrow vectors, the first lowest.
ir::Lanes joinWords(llvm::ArrayRef<ir::Lanes> encoded);

} // namespace lamella::codegen
