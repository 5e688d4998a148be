#pragma once

#include "dialect/Extents.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/Dialect.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

namespace lamella::ir {

using llvm::ArrayRef;
using llvm::SmallVector;
using llvm::StringRef;
using mlir::Operation;
using mlir::Value;
using Shape = SmallVector<int64_t>;
class Requirements;

/// Checks the op's constraints, and that its results have the shape that they imply.
mlir::LogicalResult verifyInferredShape(Operation *op);

} // namespace lamella::ir

#include "dialect/Dialect.h.inc"
#include "dialect/Enums.h.inc"
#include "dialect/Interfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/Attributes.h.inc"
#define GET_OP_CLASSES
#include "dialect/Ops.h.inc"

namespace lamella::ir {

constexpr llvm::StringLiteral kNameAttr = "lamella.name";
constexpr llvm::StringLiteral kOverwritesAttr = "lamella.overwrites";
constexpr llvm::StringLiteral kTargetAttr = "lamella.target";
constexpr llvm::StringLiteral kScheduleAttr = "lamella.schedule";
constexpr llvm::StringLiteral kKernelAttr = "lamella.kernel";
/// The counters of a `TapFormulaAttr`.
constexpr llvm::StringLiteral kPositionName = "o", kTapName = "t";

inline mlir::RankedTensorType typeOf(Value tensor) { return cast<mlir::RankedTensorType>(tensor.getType()); }
/// At the typical sizes, as `countOf` and `storedBytes` are: see "dialect/Extents.h".
inline ArrayRef<int64_t> shapeOf(Value tensor) { return typeOf(tensor).getShape(); }
inline int64_t rankOf(Value tensor) { return typeOf(tensor).getRank(); }
inline int64_t countOf(Value tensor) { return typeOf(tensor).getNumElements(); }
inline mlir::Type dtypeOf(Value tensor) { return typeOf(tensor).getElementType(); }

/// Gives each result of `op` its inferred shape, and keeps its dtype. Emits an error on failure.
mlir::LogicalResult inferResultTypes(Operation *op);
/// The same for an op of the model's own, whose function then has its requirements. Throws `OpenExtentError`
/// for a weight with an open extent, and for a formula that is too long.
mlir::LogicalResult admit(Operation *op);
/// Only adds its requirements.
mlir::LogicalResult recordRequirements(Operation *op);

/// Builds an op that is known to be valid, with a result of `dtype` and of the inferred shape.
template <typename Op, typename... Args>
Op build(mlir::OpBuilder &builder, mlir::Location location, mlir::Type dtype, Args &&...args) {
  auto op =
      Op::create(builder, location, mlir::RankedTensorType::get({}, dtype), std::forward<Args>(args)...);
  (void)inferResultTypes(op);
  return op;
}

/// The bytes of a constant in row-major order. A splat has one element's.
ArrayRef<char> rawData(ConstantOp constant);

/// The one value of a constant that is a splat or has a single element.
std::optional<double> splatValue(Value tensor);

/// The bytes that one element takes in memory, and that a whole tensor does in its layout.
int64_t elementBytes(mlir::Type dtype);
int64_t storedBytes(mlir::Type tensor);

/// The names of the model's nodes in a location, each once.
SmallVector<StringRef> nodeNames(mlir::Location location);
/// "FILE:LINE:COL: error: node 'x': ", without the parts that the location lacks.
std::string errorPrefix(mlir::Location location);

} // namespace lamella::ir
