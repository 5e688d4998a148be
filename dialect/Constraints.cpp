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
FailureOr<Extents> checkedShape(Operation *op, Requirements needs) {
  auto emitError = [&] { return op->emitError(); };
  for (Value operand : op->getOperands())
    if (failed(checkTensorType(typeOf(operand), "an operand", emitError)))
      return failure();
  FailureOr<Extents> shape = cast<ShapeInference>(op).inferShape(needs);
  if (failed(shape) || failed(checkShape(shape->typical(), "the result", emitError)))
    return failure();
  // Generated code has no empty tensors.
  for (const Extent &extent : *shape) {
    auto hasIt = [&](Value operand) { return llvm::is_contained(extentsOf(operand), extent); };
    if (!extent.isFixed() && llvm::none_of(op->getOperands(), hasIt) && failed(needs.atLeast(extent, 1, [&] {
          return Message("expected a result that is not empty, found shape {}", {*shape});
        })))
      return failure();
  }
  return shape;
}

LogicalResult setResultTypes(Operation *op, const FailureOr<Extents> &shape) {
  if (failed(shape))
    return failure();
  for (Value result : op->getResults())
    result.setType(tensorType(*shape, dtypeOf(result)));
  return success();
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
  return llvm::formatv("{0} has shape {1}, and so no axis {2}", describe("input", input), extentsOf(input),
                       axis);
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
  if (isOpen(type) && (extentsOf(type).isFixed() || ArrayRef(extentsOf(type).typical()) != type.getShape()))
    return emitError() << what << " needs open extents whose typical sizes are " << listed(type.getShape())
                       << ", but has " << type.getEncoding();
  if (Attribute encoding = namedLayout(type)) {
    auto layout = dyn_cast<LayoutAttr>(encoding);
    if (!layout || std::ssize(layout.getOrder()) != type.getRank())
      return emitError() << what << " needs a layout of rank " << type.getRank() << ", but has " << encoding;
  }
  return checkShape(type.getShape(), what, emitError);
}

LogicalResult verifyInferredShape(Operation *op) {
  const FailureOr<Extents> shape = checkedShape(op, {op, /*records=*/false});
  if (failed(shape))
    return failure();
  for (Value result : op->getResults()) {
    if (extentsOf(result) != *shape)
      return refuse(op, "expected a result of shape {0}, found {1}", *shape, extentsOf(result));
    if (failed(checkTensorType(typeOf(result), "the result", [&] { return op->emitError(); })))
      return failure();
  }
  return success();
}

LogicalResult inferResultTypes(Operation *op) {
  return setResultTypes(op, checkedShape(op, {op, /*records=*/false}));
}

LogicalResult recordRequirements(Operation *op) { return checkedShape(op, {op, /*records=*/true}); }

LogicalResult admit(Operation *op) {
  if (isa<ConvOp, DeconvOp>(op) && isOpen(op->getOperand(1)))
    extentsOf(op->getOperand(1)).fixed();
  const FailureOr<Extents> shape = checkedShape(op, {op, /*records=*/true});
  for (const Extent &extent : shape.value_or(Extents()))
    if (extent.complexity() > kMaxComplexity)
      extent.fixed();
  return setResultTypes(op, shape);
}

LogicalResult expectMinRank(Operation *op, StringRef role, Value tensor, int64_t rank) {
  if (rankOf(tensor) >= rank)
    return success();
  return refuse(op, "expected {0} to have rank {1} or more, found shape {2}", describe(role, tensor), rank,
                extentsOf(tensor));
}

LogicalResult expectShape(Requirements &needs, StringRef role, Value tensor, const Extents &shape) {
  return !tensor ? success() : needs.equal(extentsOf(tensor), shape, [&] {
    return Message("expected {} to have shape {}, found {}",
                   {describe(role, tensor), shape, extentsOf(tensor)});
  });
}

LogicalResult expectBroadcastsTo(Requirements &needs, StringRef role, Value tensor, const Extents &shape) {
  if (!tensor)
    return success();
  const Extents own = extentsOf(tensor);
  Extents expected = shape.last(own.size());
  for (auto [extent, given] : llvm::zip(expected, own))
    extent = given == 1 ? given : extent;
  return needs.equal(own, expected, [&] {
    return Message("expected {} to broadcast to {}, found shape {}", {describe(role, tensor), shape, own});
  });
}

LogicalResult expectFixed(Operation *op, StringRef role, Value tensor) {
  if (!isOpen(tensor))
    return success();
  return refuse(op, "expected {0} to have a fixed shape, found {1}", describe(role, tensor),
                extentsOf(tensor));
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
  return expectExtents(op, key, values, axes, low, high);
}

LogicalResult expectExtents(Operation *op, StringRef key, const Extents &values, size_t axes, int64_t low,
                            int64_t high) {
  if (values.size() != axes)
    return refuse(op, "expected {0} for {1} {2}, found {3}", key, axes, axes == 1 ? "axis" : "axes", values);
  return success(llvm::all_of(values, [&](const Extent &value) {
    return !value.isFixed() || succeeded(expectInRange(op, key, value.fixed(), low, high));
  }));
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

std::optional<Extents> broadcastShapes(const Extents &a, const Extents &b,
                                       llvm::function_ref<bool(const Extent &, const Extent &)> agree) {
  Extents shape = a.size() < b.size() ? b : a;
  for (auto [extent, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(a.size() < b.size() ? a : b))) {
    if (other == 1)
      continue;
    if (extent != 1 && !agree(extent, other))
      return std::nullopt;
    extent = extent == 1 ? other : simpler(extent, other);
  }
  return shape;
}

FailureOr<Extents> broadcastShapes(Requirements &needs, const Extents &a, const Extents &b,
                                   Requirements::Explain explain) {
  std::optional<Extents> shape = broadcastShapes(
      a, b, [&](const Extent &x, const Extent &y) { return succeeded(needs.equal(x, y, explain)); });
  if (!shape)
    return failure();
  return *shape;
}

} // namespace lamella::ir
