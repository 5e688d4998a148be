#include "passes/rewrite/Rewriter.h"

namespace lamella::passes::rewrite {

void Rewriter::refuse(const llvm::Twine &message) const {
  mlir::emitError(location, message);
  throw Refusal();
}

void Rewriter::require(const Extent &a, const Extent &b, StringRef format) {
  Requirements needs(cast<mlir::func::FuncOp>(builder.getBlock()->getParentOp()), location);
  if (failed(needs.atLeast(a, b, [&] { return Message(format, {a, b}); })))
    throw Refusal();
}

Value Rewriter::infer(Operation *op) {
  extentsToFix(op).fixed();
  // Rules keep every constraint but the limits on rank and size, which inference reports.
  if (failed(inferResultTypes(op)))
    throw Refusal();
  return op->getResult(0);
}

Value Rewriter::clone(Operation *op, mlir::ValueRange operands, llvm::function_ref<void(Operation *)> edit) {
  Operation *copy = op->clone();
  copy->setOperands(operands);
  copy->getResult(0).setType(mlir::RankedTensorType::get({}, dtypeOf(op->getResult(0))));
  if (edit)
    edit(copy);
  return infer(builder.insert(copy));
}

Value Rewriter::constant(mlir::DenseElementsAttr value) {
  return ConstantOp::create(builder, builder.getUnknownLoc(), value.getType(), value);
}

Value Rewriter::number(double value) {
  return constant(mlir::DenseElementsAttr::get(mlir::RankedTensorType::get({}, f32()), float(value)));
}

Value Rewriter::size(const Extent &extent) {
  return extent.isFixed() ? number(double(extent.fixed())) : create<SizeOp>(f32(), extent);
}

Value Rewriter::map(StringRef function, ArrayRef<Value> operands) {
  return create<MapOp>(f32(), function, operands);
}

Value Rewriter::affine(Value x, Value scale, Value shift) {
  if (scale)
    return shift ? map("fma", {x, scale, shift}) : map("mul", {x, scale});
  return shift ? map("add", {x, shift}) : x;
}

Value Rewriter::normScale(Value variance, double eps, Value weight) {
  return affine(map("rsqrt", map("add", {variance, number(eps)})), weight, nullptr);
}

Value Rewriter::reshape(Value x, const Extents &shape) {
  return extentsOf(x) == shape ? x : create<ReshapeOp>(dtypeOf(x), x, shape);
}

Value Rewriter::restate(Value x, const Extents &shape) {
  return extentsOf(x) == shape
             ? x
             : ReorderOp::create(builder, location, tensorType(shape, dtypeOf(x)), x, nullptr);
}

Value Rewriter::broadcast(Value x, const Extents &shape) {
  return extentsOf(x) == shape ? x : create<BroadcastOp>(dtypeOf(x), x, shape);
}

Value Rewriter::transpose(Value x, ArrayRef<int64_t> perm) {
  return llvm::is_sorted(perm) ? x : create<TransposeOp>(dtypeOf(x), x, perm);
}

Value Rewriter::withRank(Value x, int64_t rank) {
  return x ? reshape(x, extentsOf(x).followedBy(Extents(rank - rankOf(x), 1))) : nullptr;
}

Value Rewriter::alongAxis(Value parameter, int64_t axis, int64_t rank) {
  if (isSingle(parameter))
    return reshape(parameter, {});
  return withRank(reshape(parameter, {extentsOf(parameter).product()}), rank - axis);
}

} // namespace lamella::passes::rewrite
