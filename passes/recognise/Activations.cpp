// Activations that exporters spell out. Each exporter orders and groups the arithmetic in its own way, so the
// rules compare products and polynomials, not trees of ops.
#include "passes/recognise/Rules.h"

#include <array>
#include <cmath>
#include <numbers>

namespace lamella::passes::recognise {
namespace {

/// More than any spelling needs. It keeps the work at each op constant on a long chain of arithmetic.
constexpr int kMaxDepth = 6;

/// Equal but for the rounding of a few f32 constants.
bool near(double found, double wanted) { return std::abs(found - wanted) <= 5e-7 * std::abs(wanted); }

/// The coefficients of 1, x, x² and x³.
using Cubic = std::array<double, 4>;

std::optional<Cubic> multiply(const Cubic &a, const Cubic &b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i)
    for (size_t j = 0; j < b.size(); ++j) {
      if (i + j < product.size())
        product[i + j] += a[i] * b[j];
      else if (a[i] != 0 && b[j] != 0)
        return std::nullopt;
    }
  return product;
}

std::optional<Cubic> combine(StringRef function, Cubic a, const Cubic &b) {
  if (function == "add" || function == "sub") {
    for (auto [sum, term] : llvm::zip(a, b))
      sum += function == "add" ? term : -term;
    return a;
  }
  if (function == "mul" || function == "square")
    return multiply(a, b);
  if (b != Cubic{b[0]})
    return std::nullopt;
  if (function == "div")
    return multiply(a, {1 / b[0]});
  if (function != "pow" || (b[0] != 2 && b[0] != 3))
    return std::nullopt;
  auto square = multiply(a, a);
  return square && b[0] == 3 ? multiply(*square, a) : square;
}

/// `value` as a polynomial in `x`, if it is one.
std::optional<Cubic> cubicIn(Value value, Value x, int depth = 0) {
  if (value == x)
    return Cubic{0, 1};
  if (auto number = splatValue(value))
    return Cubic{*number};
  auto map = value.getDefiningOp<MapOp>();
  if (!map || !isFloat(value) || depth == kMaxDepth)
    return std::nullopt;
  auto a = cubicIn(map.getInputs().front(), x, depth + 1);
  auto b = a ? cubicIn(map.getInputs().back(), x, depth + 1) : std::nullopt;
  return b ? combine(map.getFunction(), *a, *b) : std::nullopt;
}

/// Whether `scale·value` is the polynomial `wanted` in `x`.
bool isCubic(Value value, Value x, const Cubic &wanted, double scale = 1) {
  auto found = value ? cubicIn(value, x) : std::nullopt;
  return found && llvm::equal(*found, wanted, [&](double a, double b) { return near(scale * a, b); });
}

/// `coefficient · factors[0] · factors[1] · ...`
struct Product {
  double coefficient = 1;
  SmallVector<Value> factors;

  /// A value with other readers stays whole. An activation's input has two, so it is never taken apart.
  void take(Value value, int depth = 0) {
    bool open = depth == 0 || (value.hasOneUse() && depth < kMaxDepth);
    auto quotient = operandsOf(value, "div");
    auto divisor = quotient.empty() ? std::nullopt : splatValue(quotient[1]);
    if (auto number = splatValue(value)) {
      coefficient *= *number;
    } else if (auto operands = operandsOf(value, "mul"); open && !operands.empty()) {
      for (Value operand : operands)
        take(operand, depth + 1);
    } else if (open && divisor) {
      coefficient /= *divisor;
      take(quotient[0], depth + 1);
    } else {
      factors.push_back(value);
    }
  }
};

/// `value`, if `clipped` is `value` held between 0 and `high`, with the two bounds in either order.
Value clippedValue(Value clipped, double high) {
  auto belowHigh = [&](Value value) {
    auto bound = withNumber(value, "min");
    return bound && near(bound.number, high) ? bound.tensor : nullptr;
  };
  auto aboveZero = [](Value value) {
    auto bound = withNumber(value, "max");
    return bound && bound.number == 0 ? bound.tensor : argumentOf(value, "relu");
  };
  if (Value inner = belowHigh(clipped))
    return aboveZero(inner);
  Value inner = aboveZero(clipped);
  return inner ? belowHigh(inner) : nullptr;
}

// For c > 0, c·clip(q, 0, 1/c) = clip(c·q, 0, 1), which is hardsigmoid(x) where c·q = x/6 + 1/2. That covers
//   clip(x/6 + 1/2, 0, 1)   and   clip(x + 3, 0, 6) / 6.
bool isSpelledHardsigmoid(double c, Value gate, Value x) {
  return c > 0 && isCubic(clippedValue(gate, 1 / c), x, {0.5, 1.0 / 6}, c);
}

/// The activation `x·c·gate`, or nothing:
///   silu       x · sigmoid(x)
///   mish       x · tanh(softplus(x))
///   hardswish  x · hardsigmoid(x)
///   gelu       x · ½ (1 + erf(x / √2))
///   gelu_tanh  x · ½ (1 + tanh(√(2/π) (x + 0.044715 x³)))
StringRef activationName(double c, Value gate, Value x) {
  if (isSpelledHardsigmoid(c, gate, x))
    return "hardswish";
  if (near(c, 1)) {
    if (argumentOf(gate, "sigmoid") == x)
      return "silu";
    if (argumentOf(gate, "hardsigmoid") == x)
      return "hardswish";
    if (Value inner = argumentOf(gate, "tanh"); inner && argumentOf(inner, "softplus") == x)
      return "mish";
  }
  if (auto sum = withNumber(gate, "add"); sum && sum.number == 1 && near(c, 0.5)) {
    const double slope = std::sqrt(2 / std::numbers::pi);
    if (isCubic(argumentOf(sum.tensor, "erf"), x, {0, 1 / std::numbers::sqrt2}))
      return "gelu";
    if (isCubic(argumentOf(sum.tensor, "tanh"), x, {0, slope, 0, slope * 0.044715}))
      return "gelu_tanh";
  }
  return {};
}

Product productAt(Operation *root) {
  Product product;
  if (isa<MapOp>(root))
    product.take(root->getResult(0));
  return product;
}

/// Null where a splat has broadcast `root` to more than the shape of `x`.
Value activate(mlir::OpBuilder &builder, Operation *root, StringRef function, Value x) {
  Value result = root->getResult(0);
  if (extentsOf(result) != extentsOf(x))
    return nullptr;
  return MapOp::create(builder, root->getLoc(), result.getType(), function, mlir::ValueRange{x});
}

} // namespace

Value gatedActivation(mlir::OpBuilder &builder, Operation *root) {
  Product product = productAt(root);
  if (product.factors.size() != 2)
    return nullptr;
  for (int side : {0, 1}) {
    Value x = product.factors[side];
    if (StringRef name = activationName(product.coefficient, product.factors[1 - side], x); !name.empty())
      return activate(builder, root, name, x);
  }
  return nullptr;
}

Value hardsigmoid(mlir::OpBuilder &builder, Operation *root) {
  Product product = productAt(root);
  if (product.factors.size() != 1)
    return nullptr;
  // Nothing else reads the input here, so try each value up the chain that feeds the clip.
  Value x = clippedValue(product.factors[0], 1 / product.coefficient);
  for (int depth = 0; x && depth < kMaxDepth; ++depth) {
    if (isSpelledHardsigmoid(product.coefficient, product.factors[0], x))
      return activate(builder, root, "hardsigmoid", x);
    auto map = x.getDefiningOp<MapOp>();
    if (!map)
      break;
    x = splatValue(map.getInputs().front()) ? map.getInputs().back() : map.getInputs().front();
  }
  return nullptr;
}

} // namespace lamella::passes::recognise
