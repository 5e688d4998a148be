// Each function reduces its argument and evaluates a polynomial. The coefficients are minimax fits, and the
// error that stands beside each is the fit's, before rounding.
#include "dialect/Lanes.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>

#include <numbers>

namespace lamella::ir {

using namespace mlir;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// ln 2 in two parts. The first has 9 bits, so that its product with an exponent is exact.
constexpr double kLn2High = 0.693359375, kLn2Low = std::numbers::ln2 - kLn2High;

/// `scale·(c[0] + c[1]·x + ...)`.
Lanes polynomial(Lanes x, ArrayRef<double> coefficients, double scale = 1) {
  Lanes sum = x.like(scale * coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, x, x.like(scale * coefficient));
  return sum;
}

Lanes bitsOf(Lanes x) {
  return x.emit<arith::BitcastOp>(x.typeWith(IntegerType::get(x.value().getContext(), 32)), x.value());
}

Lanes fromBits(Lanes bits) {
  return bits.emit<arith::BitcastOp>(bits.typeWith(Float32Type::get(bits.value().getContext())),
                                     bits.value());
}

template <typename Op> Lanes withConstant(Lanes bits, int64_t constant) {
  return bits.emit<Op>(bits.value(), bits.like(double(constant)).value());
}

/// x = n·ln 2 + rest, with |rest| ≤ ln 2 / 2, and power = 2^(n + shift).
struct Split {
  Lanes power, rest;
};

Split splitByLn2(Lanes x, int shift) {
  // Adding 1.5·2^23 rounds to a whole number, and leaves it in the low bits with the exponent's bias added.
  const double magic = 12582912.0 + 127 + shift;
  Lanes biased = fma(x, x.like(std::numbers::log2e), x.like(magic)), n = biased - magic;
  return {fromBits(withConstant<arith::ShLIOp>(bitsOf(biased), 23)),
          fma(n, x.like(-kLn2Low), fma(n, x.like(-kLn2High), x))};
}

/// The normal distribution's probability above `a` ≥ 0, to 5e-8.
Lanes normalTail(Lanes a) {
  return exp(
      polynomial(atMost(a, 14), {-0.693147093, -0.797889972, -0.318257502, -0.0365220361, 0.00510090546,
                                 -0.000257303126, -6.05658052e-05, 1.28098647e-05, -7.64237839e-07}));
}

} // namespace

// Relative error 2e-7. The power is halved and the polynomial doubled, so that n = 128 stays finite until the
// last product, and the lowest n gives an exact zero.
Lanes exp(Lanes x) {
  auto [power, rest] = splitByLn2(atMost(atLeast(x, -87.5), 89), -1);
  return power * polynomial(rest, {1, 1, 0.499993792, 0.166664868, 0.0418751166, 0.00837210726}, 2);
}

// Relative error 2e-8, for x ≤ 88.
Lanes expm1(Lanes x) {
  auto [power, rest] = splitByLn2(atMost(atLeast(x, -30), 88), 0);
  Lanes small =
      rest * polynomial(rest, {1, 0.500000006, 0.166665427, 0.0416662812, 0.0083666317, 0.00139465245});
  return fma(power, small, power - 1);
}

// x = 2^n·m with m in [√½, √2), and ln m = 2·artanh s with s = (m − 1)/(m + 1). Relative error 3e-9.
Lanes log(Lanes x) {
  constexpr int64_t kRootHalfBits = 0x3F3504F3;
  Lanes bits = bitsOf(x);
  Lanes exponent = withConstant<arith::ShRSIOp>(withConstant<arith::SubIOp>(bits, kRootHalfBits), 23);
  Lanes m = fromBits(x.emit<arith::SubIOp>(bits.value(), withConstant<arith::ShLIOp>(exponent, 23).value()));
  Lanes n = x.emit<arith::SIToFPOp>(x.value().getType(), exponent.value());
  Lanes s = (m - 1) / (m + 1);
  Lanes fraction = s * polynomial(s * s, {1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9}, 2);
  Lanes finite = fma(n, x.like(kLn2High), fma(n, x.like(kLn2Low), fraction));
  Lanes notPositive = select(equal(x, x.like(0)), x.like(-kInfinity), x.like(kNan));
  return select(x > 0, select(x < kInfinity, finite, x), notPositive);
}

// For finite x > −1. The second term restores what rounding 1 + x lost.
Lanes log1p(Lanes x) {
  Lanes sum = x + 1;
  return log(sum) + (x - (sum - 1)) / sum;
}

Lanes erf(Lanes x) {
  Lanes near = x * polynomial(x * x, {1.12837917, -0.376126258, 0.112835851, -0.0268538118, 0.00518832741,
                                      -0.000801019117, 7.85385325e-05});
  Lanes far = fma(normalTail(abs(x) * std::numbers::sqrt2), x.like(-2), x.like(1));
  return select(abs(x) < 1, near, x.emit<math::CopySignOp>(far.value(), x.value()));
}

Lanes normalCdf(Lanes x) {
  Lanes tail = normalTail(abs(x));
  return select(x < 0, tail, x.like(1) - tail);
}

// sin(r + kπ) = (−1)^k·sin r. The reduction runs in f64 with π in two parts, which keeps r to f32's
// precision up to |x| = 1e15 with fused multiply-add, and 1e9 without.
Lanes sine(Lanes x, int quarterTurns) {
  constexpr double kPiLow = 1.2246467991473532e-16;
  Lanes wide = x.emit<arith::ExtFOp>(x.typeWith(Float64Type::get(x.value().getContext())), x.value());
  Lanes k = roundEven(fma(wide, wide.like(std::numbers::inv_pi), wide.like(quarterTurns * 0.5)));
  Lanes turns = k - quarterTurns * 0.5;
  Lanes rest = fma(turns, wide.like(-kPiLow), fma(turns, wide.like(-std::numbers::pi), wide));
  Lanes half = k * 0.5;
  rest = select(equal(half, roundEven(half)), rest, -rest);
  Lanes r = atMost(atLeast(x.emit<arith::TruncFOp>(x.value().getType(), rest.value()), -1.6), 1.6);
  return r * polynomial(r * r, {0.999999993, -0.166666549, 0.0083329855, -0.000198046008, 2.59570684e-06});
}

Lanes pow(Lanes x, Lanes y) {
  Lanes one = x.like(1), half = y * 0.5;
  Lanes magnitude = select(equal(abs(x), one), one, exp(y * log(abs(x))));
  // Only zeros and infinities equal their doubles, and x + 1/x shows the sign of a zero too.
  Lanes fractional = select(equal(x, x + x), magnitude, x.like(kNan));
  Lanes ofNegative =
      select(equal(y, roundEven(y)), select(equal(half, roundEven(half)), magnitude, -magnitude), fractional);
  return select(equal(y, y.like(0)), one, select(x + 1.0 / x < 0, ofNegative, magnitude));
}

} // namespace lamella::ir
