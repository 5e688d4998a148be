// Reductions over any axes.
#include "frontend/onnx/OpImporters.h"

#include <llvm/ADT/Sequence.h>

namespace lamella::onnx {
namespace {

/// What a reduction of no values gives.
Number identityOf(Reduction kind) {
  constexpr Number kInfinity = std::numeric_limits<Number>::infinity();
  switch (kind) {
  case Reduction::mean:
    return std::numeric_limits<Number>::quiet_NaN();
  case Reduction::max:
  case Reduction::logSum:
    return -kInfinity;
  case Reduction::min:
    return kInfinity;
  case Reduction::product:
    return 1;
  default:
    return 0;
  }
}

/// The binary function of a kind that shape arithmetic uses.
StringRef stepOf(Reduction kind) {
  switch (kind) {
  case Reduction::sum:
    return "add";
  case Reduction::product:
    return "mul";
  case Reduction::max:
    return "max";
  case Reduction::min:
    return "min";
  default:
    return {};
  }
}

Term reduceInGraph(Reduction kind, const Value &x, const Shape &axes) {
  // To the builder, no axes means all of them.
  auto over = [&](auto combine, const Value &terms) {
    return axes.empty() ? terms : combine(terms, {axes, true}, {});
  };
  auto rounded = [&](const Value &wide) { return converted(wide, elementType(x.dtype())); };
  switch (kind) {
  case Reduction::sum:
    return over(sum, x);
  case Reduction::mean:
    return elementType(x.dtype()).isFloat ? over(mean, x) : rounded(over(mean, cast(x, DType::f32)));
  case Reduction::max:
    return over(amax, x);
  case Reduction::min:
    return over(amin, x);
  case Reduction::l1:
    return over(sum, abs(x));
  case Reduction::l2:
    return rounded(sqrt(over(sum, square(x, inF32()))));
  case Reduction::sumSquare:
    return rounded(over(sum, square(x, inF32())));
  case Reduction::logSum:
    return log(over(sum, x));
  case Reduction::product:
    break;
  }
  fail("expected a constant of at most {0} values as the input of ReduceProd", Array::kMaxCount);
}

Term reduce(const Call &call, Reduction kind, Shape axes, bool keepAxes) {
  const Term &input = call.term(0);
  llvm::sort(axes);
  Extents shape;
  for (int64_t axis : llvm::seq(input.rank()))
    if (bool isReduced = llvm::binary_search(axes, axis); keepAxes || !isReduced)
      shape.push_back(isReduced ? 1 : input.extents()[axis]);
  if (input.isEmpty())
    return broadcasted(call.make(Array::scalar(identityOf(kind), input.type())), shape);
  if (auto folded =
          input.array() ? host::reduce(stepOf(kind), identityOf(kind), *input.array(), axes) : std::nullopt)
    return reshaped(call.make(std::move(*folded)), shape);
  return reshaped(reduceInGraph(kind, input.value(), axes), shape);
}

Value positionOfLargest(const Call &call, const Value &x) {
  int64_t axis = checkedAxis(call.integer("axis", 0), x.rank());
  ReduceOptions options{{axis}, call.flag("keepdims", true)};
  if (!call.flag("select_last_index"))
    return argmax(x, options);
  return sub(static_cast<double>(x.extents()[axis].fixed() - 1),
             argmax(slice(x, {.axis = axis, .step = -1}), options));
}

} // namespace

OpImporter reduction(Reduction kind) {
  return [=](const Call &call) {
    int64_t rank = call.term(0).rank();
    Shape axes = checkedAxes(call.integersFrom("axes", 1).value_or(Shape{}), rank);
    if (axes.empty() && !call.flag("noop_with_empty_axes"))
      axes = axesBetween(0, rank);
    return reduce(call, kind, axes, call.flag("keepdims", true));
  };
}

OpImporter globalPool(Reduction kind) {
  return [=](const Call &call) { return reduce(call, kind, axesBetween(2, call.term(0).rank()), true); };
}

Results importArgMax(const Call &call) { return positionOfLargest(call, call.value(0)); }
Results importArgMin(const Call &call) { return positionOfLargest(call, neg(call.value(0), inF32())); }

} // namespace lamella::onnx
