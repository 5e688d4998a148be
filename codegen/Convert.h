// A dtype is a way to load and to store f32.
#pragma once

#include "dialect/Lanes.h"

namespace lamella::codegen {

/// The type whose vectors hold a dtype's bits: f32 itself, or an integer.
mlir::Type storageType(mlir::Type dtype);

ir::Lanes decode(ir::Lanes stored, mlir::Type dtype);

/// Rounds to nearest, ties to even. Integers saturate, and take a NaN as zero.
ir::Lanes encode(ir::Lanes values, mlir::Type dtype);

} // namespace lamella::codegen
