#include "dialect/Constraints.h"

using namespace mlir;

namespace lamella::ir {
namespace {

/// Empty if the model has no name for the tensor.
StringRef modelName(Value tensor) {
  while (auto reorder = tensor.getDefiningOp<ReorderOp>())
    tensor = reorder.getInput();
  StringAttr name;
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    if (auto function = dyn_cast_or_null<func::FuncOp>(argument.getOwner()->getParentOp()))
      name = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), kNameAttr);
  } else if (auto location = dyn_cast<NameLoc>(tensor.getLoc())) {
    name = location.getName();
  } else {
    name = tensor.getDefiningOp()->getAttrOfType<StringAttr>(kNameAttr);
  }
  return name ? name.getValue() : "";
}

/// The shape that the op's constraints imply, once its operands and that shape are within the limits.
FailureOr<Shape> checkedShape(Operation *op) {
  auto emitError = [&] { return op->emitError(); };
  for (Value operand : op->getOperands())
    if (failed(checkTensorType(typeOf(operand), "an operand", emitError)))
      return failure();
  FailureOr<Shape> shape = cast<ShapeInference>(op).inferShape();
  if (failed(shape) || failed(checkShape(*shape, "the result", emitError)))
    return failure();
  return shape;
}

} // namespace

std::string listed(ArrayRef<int64_t> numbers) {
  return llvm::formatv("[{0}]", llvm::iterator_range(numbers));
}

std::string describe(StringRef role, Value tensor) {
  StringRef name = modelName(tensor);
  return name.empty() ? ("the " + role).str() : (role + " '" + name + "'").str();
}

std::string noSuchAxis(Value input, int64_t axis) {
  return llvm::formatv("{0} has shape {1}, and so no axis {2}", describe("input", input),
                       listed(shapeOf(input)), axis);
}

LogicalResult checkShape(ArrayRef<int64_t> shape, const Twine &what, EmitError emitError) {
  if (std::ssize(shape) > kMaxRank)
    return emitError() << what << " has rank " << shape.size() << ", but the limit is " << kMaxRank;
  int64_t count = 1;
  for (int64_t extent : shape) {
    if (extent < 0)
      return emitError() << what << " has a negative extent: " << listed(shape);
    count = saturated(WideInt{count} * std::max<int64_t>(extent, 1));
  }
  if (count > kMaxElements)
    return emitError() << what << " is too large: its shape is " << listed(shape) << ", and the limit is 2^"
                       << llvm::Log2_64(kMaxElements) << " elements";
  return success();
}

LogicalResult checkTensorType(RankedTensorType type, const Twine &what, EmitError emitError) {
  if (Attribute encoding = type.getEncoding()) {
    auto layout = dyn_cast<LayoutAttr>(encoding);
    if (!layout || std::ssize(layout.getOrder()) != type.getRank())
      return emitError() << what << " needs a layout of rank " << type.getRank() << ", but has " << encoding;
  }
  return checkShape(type.getShape(), what, emitError);
}

LogicalResult verifyInferredShape(Operation *op) {
  FailureOr<Shape> shape = checkedShape(op);
  if (failed(shape))
    return failure();
  for (Value result : op->getResults()) {
    if (shapeOf(result) != ArrayRef(*shape))
      return refuse(op, "expected a result of shape {0}, found {1}", listed(*shape), listed(shapeOf(result)));
    if (failed(checkTensorType(typeOf(result), "the result", [&] { return op->emitError(); })))
      return failure();
  }
  return success();
}

LogicalResult inferResultTypes(Operation *op) {
  FailureOr<Shape> shape = checkedShape(op);
  if (failed(shape))
    return failure();
  for (Value result : op->getResults())
    result.setType(RankedTensorType::get(*shape, dtypeOf(result)));
  return success();
}

LogicalResult expectMinRank(Operation *op, StringRef role, Value tensor, int64_t rank) {
  if (rankOf(tensor) >= rank)
    return success();
  return refuse(op, "expected {0} to have rank {1} or more, found shape {2}", describe(role, tensor), rank,
                listed(shapeOf(tensor)));
}

LogicalResult expectShape(Operation *op, StringRef role, Value tensor, ArrayRef<int64_t> shape) {
  if (!tensor || shapeOf(tensor) == shape)
    return success();
  return refuse(op, "expected {0} to have shape {1}, found {2}", describe(role, tensor), listed(shape),
                listed(shapeOf(tensor)));
}

LogicalResult expectBroadcastsTo(Operation *op, StringRef role, Value tensor, ArrayRef<int64_t> shape) {
  if (!tensor || broadcastShapes(shapeOf(tensor), shape) == Shape(shape))
    return success();
  return refuse(op, "expected {0} to broadcast to {1}, found shape {2}", describe(role, tensor),
                listed(shape), listed(shapeOf(tensor)));
}

LogicalResult expectInRange(Operation *op, StringRef key, int64_t value, int64_t low, int64_t high) {
  if (value < low)
    return refuse(op, "expected {0} of at least {1}, found {2}", key, low, value);
  if (value > high)
    return refuse(op, "expected {0} of at most {1}, found {2}", key, high, value);
  return success();
}

LogicalResult expectPerAxis(Operation *op, StringRef key, ArrayRef<int64_t> values, size_t axes, int64_t low,
                            int64_t high) {
  if (values.size() != axes)
    return refuse(op, "expected {0} for {1} {2}, found {3}", key, axes, axes == 1 ? "axis" : "axes",
                  listed(values));
  return success(llvm::all_of(
      values, [&](int64_t value) { return succeeded(expectInRange(op, key, value, low, high)); }));
}

LogicalResult expectAxes(Operation *op, Value input, ArrayRef<int64_t> axes) {
  for (auto [i, axis] : llvm::enumerate(axes)) {
    if (axis < 0 || axis >= rankOf(input))
      return op->emitError(noSuchAxis(input, axis));
    if (llvm::is_contained(axes.take_front(i), axis))
      return refuse(op, "axis {0} is given twice in {1}", axis, listed(axes));
  }
  return success();
}

std::optional<Shape> broadcastShapes(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  if (a.size() < b.size())
    std::swap(a, b);
  Shape shape(a);
  for (auto [extent, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(b))) {
    if (extent == 1)
      extent = other;
    else if (other != 1 && other != extent)
      return std::nullopt;
  }
  return shape;
}

} // namespace lamella::ir
