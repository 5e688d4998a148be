#include "dialect/Elementwise.h"

#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/IR/Matchers.h>

#include <numbers>

namespace lamella::ir {

using namespace mlir;

namespace {

using X = const Lanes *;
using D = const Adjoint &;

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
constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi,
                 kGeluCubic = kGeluLinear * 0.044715;
Lanes geluTanh(Lanes x) { return gated(x, x * fma(x * x, x.like(kGeluCubic), x.like(kGeluLinear))); }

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

/// The slope of `x·sigmoid(gate)`, where `stretch` is `x` times the gate's own slope.
Traced gatedSlope(const Traced &gate, const Traced &stretch) {
  const Traced s = call("sigmoid", gate);
  return s * call("fma", {stretch, 1 - s, 1});
}

// Φ(x) + x·φ(x), with the normal distribution's cumulative probability and its density.
Traced geluSlope(const Traced &x) {
  const Traced u = x * (1 / std::numbers::sqrt2);
  const Traced cumulative = call("fma", {call("erf", u), 0.5, 0.5});
  return call("fma", {call("exp", -(u * u)), u * std::numbers::inv_sqrtpi, cumulative});
}

Traced geluTanhSlope(const Traced &x) {
  const Traced square = x * x;
  auto cubic = [&](double factor) { return x * call("fma", {square, factor * kGeluCubic, kGeluLinear}); };
  const Traced gate = cubic(1);
  return gatedSlope(gate, cubic(3));
}

// With t = tanh(softplus x), the slope is t + x·(1 − t²)·sigmoid x.
Traced mishSlope(const Traced &x) {
  const Traced t = call("tanh", call("softplus", x)), flatness = 1 - t * t;
  return call("fma", {x * call("sigmoid", x), flatness, t});
}

// x⁰ is flat in x, and 0ʸ is flat in y, although the general formulas give NaN there.
Traced powGradient(D d) {
  const Traced &base = d.x[0], &exponent = d.x[1];
  if (d.operand == 1)
    return where(call("and", {call("not", base), 0 <= exponent}), 0, d.dy * d.y * call("log", base));
  if (const std::optional<double> n = exponent.number)
    return *n == 0 ? 0 : d.dy * (call("pow", {base, *n - 1}) * *n);
  return where(exponent, d.dy * exponent * call("pow", {base, exponent - 1}), 0);
}

Traced eluGradient(D d) {
  if (d.operand == 1)
    return d.dy * call("elu", {call("min", {d.x[0], 0}), 1});
  return where(0 < d.x[0], d.dy, d.dy * (d.y + d.x[1]));
}

/// For a minimum or a maximum. Two tensors share a tie, but a number is a clip's bound, and takes no share.
Traced winnersShare(D d, const Traced &loses) {
  return where(loses, 0, d.x[1 - d.operand].number ? d.dy : where(call("equal", d.x), d.dy * 0.5, d.dy));
}

const Elementwise kFunctions[] = {
    {"identity", 1, 0, [](X x) { return x[0]; }, [](D d) { return d.dy; }},
    {"relu", 1, 1, [](X x) { return atLeast(x[0], 0); }, [](D d) { return where(d.y <= 0, 0, d.dy); }},
    {"sigmoid", 1, 20, [](X x) { return gated(x->like(1), x[0]); },
     [](D d) { return d.dy * (d.y * (1 - d.y)); }},
    {"tanh", 1, 22, [](X x) { return tanh(x[0]); }, [](D d) { return d.dy * (1 - d.y * d.y); }},
    {"silu", 1, 20, [](X x) { return gated(x[0], x[0]); },
     [](D d) { return d.dy * gatedSlope(d.x[0], d.x[0]); }},
    {"gelu", 1, 28, [](X x) { return x[0] * normalCdf(x[0]); }, [](D d) { return d.dy * geluSlope(d.x[0]); }},
    {"gelu_tanh", 1, 23, [](X x) { return geluTanh(x[0]); },
     [](D d) { return d.dy * geluTanhSlope(d.x[0]); }},
    {"mish", 1, 24, [](X x) { return mish(x[0]); }, [](D d) { return d.dy * mishSlope(d.x[0]); }},
    {"softplus", 1, 48, [](X x) { return select(x[0] > 20, x[0], log1p(exp(atMost(x[0], 20)))); },
     [](D d) { return d.dy * call("sigmoid", d.x); }},
    {"hardsigmoid", 1, 3, [](X x) { return hardsigmoid(x[0]); },
     [](D d) { return where(call("abs", d.x) < 3, d.dy * (1.0 / 6), 0); }},
    {"hardswish", 1, 4, [](X x) { return x[0] * hardsigmoid(x[0]); },
     [](D d) { return where(d.x[0] <= -3, 0, where(d.x[0] < 3, d.dy * (d.x[0] * (1.0 / 3) + 0.5), d.dy)); }},
    {"exp", 1, 13, [](X x) { return exp(x[0]); }, [](D d) { return d.dy * d.y; }},
    {"log", 1, 26, [](X x) { return log(x[0]); }, [](D d) { return d.dy / d.x[0]; }},
    {"sqrt", 1, 8, [](X x) { return sqrt(x[0]); }, [](D d) { return d.dy / (d.y * 2); }},
    {"rsqrt", 1, 14, [](X x) { return 1.0 / sqrt(x[0]); },
     [](D d) { return d.dy * (d.y * d.y * d.y * -0.5); }},
    {"erf", 1, 38, [](X x) { return erf(x[0]); },
     [](D d) { return d.dy * (call("exp", -(d.x[0] * d.x[0])) * (2 * std::numbers::inv_sqrtpi)); }},
    {"sin", 1, 30, [](X x) { return sine(x[0], 0); }, [](D d) { return d.dy * call("cos", d.x); }},
    {"cos", 1, 30, [](X x) { return sine(x[0], 1); }, [](D d) { return d.dy * -call("sin", d.x); }},
    {"abs", 1, 1, [](X x) { return abs(x[0]); }, [](D d) { return d.dy * call("sign", d.x); }},
    {"neg", 1, 1, [](X x) { return -x[0]; }, [](D d) { return -d.dy; }},
    {"square", 1, 1, [](X x) { return x[0] * x[0]; }, [](D d) { return d.dy * (d.x[0] * 2); }},
    {"reciprocal", 1, 6, [](X x) { return 1.0 / x[0]; }, [](D d) { return d.dy * -(d.y * d.y); }},
    {"round", 1, 1, [](X x) { return roundEven(x[0]); }},
    {"floor", 1, 1, [](X x) { return x->emit<math::FloorOp>(x->value()); }},
    {"ceil", 1, 1, [](X x) { return x->emit<math::CeilOp>(x->value()); }},
    {"trunc", 1, 1, [](X x) { return x->emit<math::TruncOp>(x->value()); }},
    {"sign", 1, 4, [](X x) { return select(x[0] > 0, x->like(1), select(x[0] < 0, x->like(-1), x[0])); }},
    {"not", 1, 2, [](X x) { return truth(isZero(x[0]), x[0]); }},
    {"add", 2, 1, [](X x) { return x[0] + x[1]; }, [](D d) { return d.dy; }},
    {"sub", 2, 1, [](X x) { return x[0] - x[1]; }, [](D d) { return d.operand == 0 ? d.dy : -d.dy; }},
    {"mul", 2, 1, [](X x) { return x[0] * x[1]; }, [](D d) { return d.dy * d.x[1 - d.operand]; }},
    {"div", 2, 6, [](X x) { return x[0] / x[1]; },
     [](D d) { return (d.operand == 0 ? d.dy : -(d.dy * d.y)) / d.x[1]; }},
    {"pow", 2, 55, [](X x) { return pow(x[0], x[1]); }, powGradient},
    {"min", 2, 2, [](X x) { return bounded(x[0], x[1], atMost, minimum); },
     [](D d) { return winnersShare(d, d.x[1 - d.operand] < d.x[d.operand]); }},
    {"max", 2, 2, [](X x) { return bounded(x[0], x[1], atLeast, maximum); },
     [](D d) { return winnersShare(d, d.x[d.operand] < d.x[1 - d.operand]); }},
    {"prelu", 2, 3, [](X x) { return select(x[0] < 0, x[0] * x[1], x[0]); },
     [](D d) {
       return d.operand == 0 ? where(0 < d.x[0], d.dy, d.dy * d.x[1]) : d.dy * call("min", {d.x[0], 0});
     }},
    {"elu", 2, 18, [](X x) { return select(x[0] < 0, expm1(x[0]) * x[1], x[0]); }, eluGradient},
    {"equal", 2, 2, [](X x) { return truth(equal(x[0], x[1]), x[0]); }},
    {"less", 2, 2, [](X x) { return truth(x[0] < x[1], x[0]); }},
    {"less_equal", 2, 2, [](X x) { return truth(x[0] <= x[1], x[0]); }},
    {"and", 2, 4, [](X x) { return select(isZero(x[0]), x->like(0), nonZero(x[1])); }},
    {"or", 2, 4, [](X x) { return select(isZero(x[0]), nonZero(x[1]), x->like(1)); }},
    {"xor", 2, 6, [](X x) { return abs(nonZero(x[0]) - nonZero(x[1])); }},
    {"where", 3, 2, [](X x) { return select(isZero(x[0]), x[2], x[1]); },
     [](D d) {
       return d.operand == 0 ? 0 : d.operand == 1 ? where(d.x[0], d.dy, 0) : where(d.x[0], 0, d.dy);
     }},
    {"fma", 3, 1, [](X x) { return fma(x[0], x[1], x[2]); },
     [](D d) { return d.operand == 2 ? d.dy : d.dy * d.x[1 - d.operand]; }},
};

} // namespace

ArrayRef<Elementwise> allElementwise() { return kFunctions; }

const Elementwise *findElementwise(StringRef name) {
  const auto *found = llvm::find_if(kFunctions, [&](const Elementwise &entry) { return entry.name == name; });
  return found == std::end(kFunctions) ? nullptr : found;
}

} // namespace lamella::ir
