#include "dialect/Elementwise.h"

#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/IR/Matchers.h>

#include <numbers>

namespace lamella::ir {

using namespace mlir;

namespace {

using X = const Lanes *;

Lanes truth(Lanes mask, Lanes like) { return select(mask, like.like(1), like.like(0)); }
Lanes isZero(Lanes x) { return equal(x, x.like(0)); }
Lanes nonZero(Lanes x) { return select(isZero(x), x.like(0), x.like(1)); }

/// `x·sigmoid(gate)`.
Lanes gated(Lanes x, Lanes gate) { return x / (exp(-gate) + 1); }

Lanes hardsigmoid(Lanes x) { return atMost(atLeast(fma(x, x.like(1.0 / 6), x.like(0.5)), 0), 1); }

// tanh x = e/(e + 2) with e = exp(2x) − 1, which keeps its relative accuracy near zero.
Lanes tanh(Lanes x) {
  Lanes e = expm1(atMost(x + x, 20));
  return e / (e + 2);
}

// (1 + tanh u)/2 = sigmoid(2u).
Lanes geluTanh(Lanes x) {
  const double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return gated(x, x * fma(x * x, x.like(scale * 0.044715), x.like(scale)));
}

// tanh(ln(1 + e)) = n/(n + 2) with n = e·(e + 2).
Lanes mish(Lanes x) {
  Lanes e = exp(atMost(x, 20)), n = e * (e + 2);
  return x * (n / (n + 2));
}

/// A bound that is a number needs no test for NaN of its own.
Lanes bounded(Lanes a, Lanes b, Lanes (*byNumber)(Lanes, double), Lanes (*general)(Lanes, Lanes)) {
  APFloat number(0.0F);
  if (matchPattern(b.value(), m_ConstantFloat(&number)) && !number.isNaN())
    return byNumber(a, number.convertToDouble());
  return general(a, b);
}

const Elementwise kFunctions[] = {
    {"identity", 1, 0, [](X x) { return x[0]; }},
    {"relu", 1, 1, [](X x) { return atLeast(x[0], 0); }},
    {"sigmoid", 1, 20, [](X x) { return gated(x->like(1), x[0]); }},
    {"tanh", 1, 22, [](X x) { return tanh(x[0]); }},
    {"silu", 1, 20, [](X x) { return gated(x[0], x[0]); }},
    {"gelu", 1, 28, [](X x) { return x[0] * normalCdf(x[0]); }},
    {"gelu_tanh", 1, 23, [](X x) { return geluTanh(x[0]); }},
    {"mish", 1, 24, [](X x) { return mish(x[0]); }},
    {"softplus", 1, 48, [](X x) { return select(x[0] > 20, x[0], log1p(exp(atMost(x[0], 20)))); }},
    {"hardsigmoid", 1, 3, [](X x) { return hardsigmoid(x[0]); }},
    {"hardswish", 1, 4, [](X x) { return x[0] * hardsigmoid(x[0]); }},
    {"exp", 1, 13, [](X x) { return exp(x[0]); }},
    {"log", 1, 26, [](X x) { return log(x[0]); }},
    {"sqrt", 1, 8, [](X x) { return sqrt(x[0]); }},
    {"rsqrt", 1, 14, [](X x) { return 1.0 / sqrt(x[0]); }},
    {"erf", 1, 38, [](X x) { return erf(x[0]); }},
    {"sin", 1, 30, [](X x) { return sine(x[0], 0); }},
    {"cos", 1, 30, [](X x) { return sine(x[0], 1); }},
    {"abs", 1, 1, [](X x) { return abs(x[0]); }},
    {"neg", 1, 1, [](X x) { return -x[0]; }},
    {"square", 1, 1, [](X x) { return x[0] * x[0]; }},
    {"reciprocal", 1, 6, [](X x) { return 1.0 / x[0]; }},
    {"round", 1, 1, [](X x) { return roundEven(x[0]); }},
    {"floor", 1, 1, [](X x) { return x->emit<math::FloorOp>(x->value()); }},
    {"ceil", 1, 1, [](X x) { return x->emit<math::CeilOp>(x->value()); }},
    {"trunc", 1, 1, [](X x) { return x->emit<math::TruncOp>(x->value()); }},
    {"sign", 1, 4, [](X x) { return select(x[0] > 0, x->like(1), select(x[0] < 0, x->like(-1), x[0])); }},
    {"not", 1, 2, [](X x) { return truth(isZero(x[0]), x[0]); }},
    {"add", 2, 1, [](X x) { return x[0] + x[1]; }},
    {"sub", 2, 1, [](X x) { return x[0] - x[1]; }},
    {"mul", 2, 1, [](X x) { return x[0] * x[1]; }},
    {"div", 2, 6, [](X x) { return x[0] / x[1]; }},
    {"pow", 2, 55, [](X x) { return pow(x[0], x[1]); }},
    {"min", 2, 2, [](X x) { return bounded(x[0], x[1], atMost, minimum); }},
    {"max", 2, 2, [](X x) { return bounded(x[0], x[1], atLeast, maximum); }},
    {"prelu", 2, 3, [](X x) { return select(x[0] < 0, x[0] * x[1], x[0]); }},
    {"elu", 2, 18, [](X x) { return select(x[0] < 0, expm1(x[0]) * x[1], x[0]); }},
    {"equal", 2, 2, [](X x) { return truth(equal(x[0], x[1]), x[0]); }},
    {"less", 2, 2, [](X x) { return truth(x[0] < x[1], x[0]); }},
    {"less_equal", 2, 2, [](X x) { return truth(x[0] <= x[1], x[0]); }},
    {"and", 2, 4, [](X x) { return select(isZero(x[0]), x->like(0), nonZero(x[1])); }},
    {"or", 2, 4, [](X x) { return select(isZero(x[0]), nonZero(x[1]), x->like(1)); }},
    {"xor", 2, 6, [](X x) { return abs(nonZero(x[0]) - nonZero(x[1])); }},
    {"where", 3, 2, [](X x) { return select(isZero(x[0]), x[2], x[1]); }},
    {"fma", 3, 1, [](X x) { return fma(x[0], x[1], x[2]); }},
};

} // namespace

ArrayRef<Elementwise> allElementwise() { return kFunctions; }

const Elementwise *findElementwise(StringRef name) {
  const auto *found = llvm::find_if(kFunctions, [&](const Elementwise &entry) { return entry.name == name; });
  return found == std::end(kFunctions) ? nullptr : found;
}

} // namespace lamella::ir
