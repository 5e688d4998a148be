#include "frontend/Dtypes.h"

#include <llvm/ADT/Sequence.h>
#include <mlir/IR/Builders.h>

namespace lamella::detail {

mlir::Type typeFor(mlir::MLIRContext *context, DType dtype) {
  mlir::Builder builder(context);
  switch (dtype) {
  case DType::f32:
    break;
  case DType::bf16:
    return builder.getBF16Type();
  case DType::f16:
    return builder.getF16Type();
  case DType::f8_e5m2:
    return builder.getType<mlir::Float8E5M2Type>();
  case DType::f8_e4m3:
    return builder.getType<mlir::Float8E4M3FNType>();
  case DType::s64:
  case DType::s32:
  case DType::s8:
  case DType::u8:
    return builder.getIntegerType(8 * dtypeBytes(dtype), dtype != DType::u8);
  case DType::boolean:
    return builder.getI1Type();
  }
  return builder.getF32Type();
}

std::optional<DType> dtypeFor(mlir::Type type) {
  for (DType dtype :
       llvm::enum_seq_inclusive(DType::f32, DType::boolean, llvm::force_iteration_on_noniterable_enum))
    if (typeFor(type.getContext(), dtype) == type)
      return dtype;
  return std::nullopt;
}

} // namespace lamella::detail
