#include "frontend/onnx/Scalar.h"

#include "dialect/Limits.h"

#include <cmath>
#include <numeric>

namespace lamella::onnx {

struct Scalar::Ratio {
  Extent top;
  int64_t bottom;
};

namespace {

/// Bounds denominators, so that their products cannot overflow.
constexpr int64_t kLargestDenominator = 1 << 20;

std::optional<bool> isNotNegative(const Extent &margin) {
  return margin.isAtLeast(0)            ? std::optional(true)
         : Extent(-1).isAtLeast(margin) ? std::optional(false)
                                        : std::nullopt;
}

std::optional<bool> compare(StringRef function, const Extent &a, const Extent &b) {
  if (function != "equal")
    return isNotNegative(b - a - (function == "less" ? 1 : 0));
  if (a == b || a.isAtLeast(b + 1) || b.isAtLeast(a + 1))
    return a == b;
  return std::nullopt;
}

} // namespace

Scalar Scalar::of(const Extent &numerator, int64_t denominator) {
  if (numerator.isFixed() || numerator.complexity() > ir::kMaxComplexity || denominator > kLargestDenominator)
    return static_cast<Number>(numerator.fixed()) / static_cast<Number>(denominator);
  Scalar scalar;
  const bool isWhole = numerator % denominator == 0;
  scalar.numerator = isWhole ? floorDiv(numerator, denominator) : numerator;
  scalar.denominator = isWhole ? 1 : denominator;
  return scalar;
}

Scalar::operator Number() const {
  numerator.fixed();
  return number;
}

Extent Scalar::extent() const { return isOpen() ? numerator : static_cast<int64_t>(number); }

// A float is followed only where it is exact, as 0.5 and 1.25 are. A product by any other is rounded, which
// may move its floor.
std::optional<Scalar::Ratio> Scalar::ratio() const {
  if (isOpen())
    return Ratio{numerator, denominator};
  for (int64_t bottom = 1; bottom <= 1 << 10; bottom *= 2)
    if (const Number top = number * static_cast<Number>(bottom);
        top == std::floor(top) && std::abs(top) <= INT64_MAX)
      return Ratio{static_cast<int64_t>(top), bottom};
  return std::nullopt;
}

Scalar Scalar::convertedTo(const ElementType &type) const {
  if (type.dtype == DType::boolean && isOpen() && numerator.isAtLeast(1))
    return 1;
  if (!isOpen() || type.bytes < 4)
    return type.convert(*this);
  if (type.isFloat || denominator == 1)
    return *this;
  return of(floorDiv(max(numerator, 0), denominator) - floorDiv(max(-numerator, 0), denominator));
}

Scalar Scalar::apply(StringRef function, ArrayRef<Scalar> operands) {
  if (function == "where")
    return static_cast<Number>(operands[0]) != 0 ? operands[1] : operands[2];
  const std::optional<Ratio> x = operands.front().ratio(), y = operands.back().ratio();
  if (x && y) {
    const int64_t bottom = std::lcm(x->bottom, y->bottom);
    const Extent a = x->top * (bottom / x->bottom), b = y->top * (bottom / y->bottom);
    const bool divides = y->top.isFixed() && y->top.fixed() > 0 && y->top.fixed() <= kLargestDenominator;
    if (function == "add" || function == "sub" || function == "neg")
      return of(function == "add" ? a + b : function == "sub" ? a - b : -a, bottom);
    if (function == "min" || function == "max" || function == "abs")
      return of(function == "min" ? min(a, b) : max(a, function == "abs" ? -a : b), bottom);
    if (function == "floor" || function == "ceil")
      return of(function == "floor" ? floorDiv(a, bottom) : ceilDiv(a, bottom));
    if (function == "mul")
      return of(x->top * y->top, x->bottom * y->bottom);
    if (function == "div" && divides)
      return of(x->top * y->bottom, x->bottom * y->top.fixed());
    if (function == "div" && floorDiv(a, b) * b == a)
      return of(floorDiv(a, b));
    if (divides && (function == "mod" || (function == "fmod" && a.isAtLeast(0))))
      return of(a % b, bottom);
    if (function == "equal" || function == "less" || function == "less_equal")
      if (const std::optional<bool> holds = compare(function, a, b))
        return *holds ? 1 : 0;
  }
  return static_cast<Number>(*llvm::find_if(operands, std::mem_fn(&Scalar::isOpen)));
}

} // namespace lamella::onnx
