// Ops that make constants, or that exist only while a model is imported.
#include "frontend/onnx/OpImporters.h"

#include <llvm/ADT/Sequence.h>

#include <cmath>

namespace lamella::onnx {

Results importConstant(const Call &call) {
  const ElementType &real = elementType(DType::f32);
  if (call.has("value_int"))
    return call.make(Array::scalar(call.integer("value_int"), elementType(DType::s64)));
  if (call.has("value_ints"))
    return call.make(Array::list(call.integers("value_ints")));
  if (call.has("value_float"))
    return call.make(Array::scalar(call.real("value_float"), real));
  if (call.has("value_floats")) {
    std::vector<double> values = call.reals("value_floats");
    return call.make({&real, {std::ssize(values)}, {values.begin(), values.end()}});
  }
  return call.tensor("value");
}

Results importConstantOfShape(const Call &call) {
  Term value =
      call.has("value") ? call.tensor("value") : call.make(Array::scalar(0, elementType(DType::f32)));
  return broadcasted(reshaped(value, {}), call.extents(0));
}

Results importShape(const Call &call) {
  int64_t rank = call.term(0).rank();
  auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  int64_t start = clamped(call.integer("start", 0)), end = clamped(call.integer("end", rank));
  return call.make(Array::list(call.term(0).extents().first(end).withoutFirst(start)));
}

Results importSize(const Call &call) {
  return call.make(Array::scalar(Scalar::of(call.term(0).extents().product()), elementType(DType::s64)));
}

Results importRange(const Call &call) {
  const ElementType &type = call.term(0).type();
  Number start = call.scalar(0), step = call.scalar(2), steps = (call.scalar(1) - start) / step;
  if (!std::isfinite(steps) || steps > Array::kMaxCount)
    fail("expected a range of at most {0} values, found {1}", Array::kMaxCount, static_cast<double>(steps));
  // The count is worked out in the range's own type, so that ten steps of 0.1f reach 1.
  auto count =
      static_cast<int64_t>(std::ceil(std::max<Number>(type.isFloat ? type.convert(steps) : steps, 0)));
  Array range{&type, {count}};
  for (int64_t index : llvm::seq(count))
    range.values.push_back(type.convert(start + static_cast<Number>(index) * step));
  return call.make(std::move(range));
}

Results importMod(const Call &call) {
  Array a = call.constant(0), b = call.constant(1);
  std::optional<Array> remainder = host::map(call.flag("fmod") ? "fmod" : "mod", {&a, &b}, *a.type);
  if (!remainder)
    fail("expected shapes that broadcast to at most {0} values, found {1} and {2}", Array::kMaxCount,
         formatShape(a.shape), formatShape(b.shape));
  return call.make(std::move(*remainder));
}

Results importIf(const Call &call) {
  return call.branch(call.scalar(0) != 0 ? "then_branch" : "else_branch");
}

} // namespace lamella::onnx
