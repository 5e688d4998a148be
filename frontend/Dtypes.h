// Between the dtypes of the public API and the element types of the dialect.
#pragma once

#include "lamella/Tensor.h"

#include <mlir/IR/Types.h>

namespace lamella::detail {

mlir::Type typeFor(mlir::MLIRContext *context, DType dtype);
/// Empty for a type that the dialect does not allow.
std::optional<DType> dtypeFor(mlir::Type type);

} // namespace lamella::detail
