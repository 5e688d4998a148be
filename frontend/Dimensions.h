// Giving a graph's open dimensions other sizes.
#pragma once

#include "dialect/Requirements.h"

namespace lamella::detail {

/// Puts other extents in the place of some dimensions, and infers every shape again. The function may lack
/// its terminator. Its requirements stay as they are.
mlir::LogicalResult substitute(mlir::func::FuncOp function, const Extent::Replacements &replacements);

/// The same for the function's list of dimensions and its requirements.
void substituteInRequirements(mlir::func::FuncOp function, const Extent::Replacements &replacements);

/// That each formula in the function is one of its own dimensions, each with one typical size.
mlir::LogicalResult checkDimensions(mlir::func::FuncOp function);

/// The dimensions that a requirement leaves only one size, as a conv does its input channels.
Extent::Replacements forcedSizes(mlir::func::FuncOp function);

/// Throws the error of the first requirement that the typical sizes fail.
void checkTypicalSizes(mlir::func::FuncOp function);

/// The sizes nearest to `guesses` that meet the requirements, where there are any.
Sizes sizesThatFit(mlir::func::FuncOp function, const Sizes &guesses);

} // namespace lamella::detail
