#include "codegen/Convert.h"

#include <mlir/Dialect/Arith/IR/Arith.h>

#include <cmath>

namespace lamella::codegen {

using namespace mlir;
using ir::Lanes;

namespace {

constexpr int64_t kMantissaBits = 23, kExponentBias = 127;

Type integerType(Lanes near, int64_t bits) { return IntegerType::get(near.value().getContext(), bits); }
Type floatType(Lanes near) { return Float32Type::get(near.value().getContext()); }

template <typename Op> Lanes as(Lanes x, Type element) { return x.emit<Op>(x.typeWith(element), x.value()); }
template <typename Op> Lanes apply(Lanes a, Lanes b) { return a.emit<Op>(a.value(), b.value()); }
template <typename Op> Lanes apply(Lanes a, int64_t b) { return apply<Op>(a, a.like(double(b))); }

Lanes bitsOf(Lanes x) { return as<arith::BitcastOp>(x, integerType(x, 32)); }
Lanes fromBits(Lanes bits) { return as<arith::BitcastOp>(bits, floatType(bits)); }
Lanes isBelow(Lanes a, int64_t b) {
  return a.emit<arith::CmpIOp>(arith::CmpIPredicate::slt, a.value(), a.like(double(b)).value());
}

/// Drops the low bits of an integer, to nearest, ties to even.
Lanes roundedShift(Lanes bits, int64_t dropped) {
  Lanes odd = apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, dropped), 1);
  Lanes biased = apply<arith::AddIOp>(apply<arith::AddIOp>(bits, (int64_t(1) << (dropped - 1)) - 1), odd);
  return apply<arith::ShRUIOp>(biased, dropped);
}

/// A float with fewer exponent bits than f32, so that even its subnormals are normal there.
struct NarrowFloat {
  explicit NarrowFloat(FloatType type)
      : bits(type.getWidth()), mantissa(type.getFPMantissaWidth() - 1),
        bias((1 << (bits - mantissa - 2)) - 1), nan((int64_t(1) << (bits - 1)) - 1),
        overflow(APFloat::semanticsHasInf(type.getFloatSemantics()) ? nan >> mantissa << mantissa : nan) {}

  double smallestStep() const { return std::ldexp(1.0, int(1 - bias - mantissa)); }

  Lanes decode(Lanes stored) const {
    Lanes word = as<arith::ExtUIOp>(stored, integerType(stored, 32)),
          magnitude = apply<arith::AndIOp>(word, nan);
    Lanes shifted = apply<arith::ShLIOp>(magnitude, kMantissaBits - mantissa);
    Lanes normal = apply<arith::AddIOp>(shifted, (kExponentBias - bias) << kMantissaBits);
    Lanes subnormal = bitsOf(as<arith::SIToFPOp>(magnitude, floatType(stored)) * smallestStep());
    Lanes special = apply<arith::OrIOp>(shifted, int64_t(0xFF) << kMantissaBits);
    Lanes result = select(isBelow(magnitude, int64_t(1) << mantissa), subnormal,
                          select(isBelow(magnitude, overflow), normal, special));
    return fromBits(
        apply<arith::OrIOp>(result, apply<arith::ShLIOp>(apply<arith::ShRUIOp>(word, bits - 1), 31)));
  }

  Lanes encode(Lanes x) const {
    Lanes magnitude = abs(x);
    Lanes normal =
        roundedShift(apply<arith::SubIOp>(bitsOf(magnitude), (kExponentBias - bias) << kMantissaBits),
                     kMantissaBits - mantissa);
    Lanes subnormal = as<arith::FPToSIOp>(roundEven(magnitude * (1 / smallestStep())), integerType(x, 32));
    Lanes finite = select(magnitude < std::ldexp(1.0, int(1 - bias)), subnormal,
                          apply<arith::MinUIOp>(normal, overflow));
    Lanes sign = apply<arith::ShLIOp>(apply<arith::ShRUIOp>(bitsOf(x), 31), bits - 1);
    return as<arith::TruncIOp>(apply<arith::OrIOp>(select(isNan(x), finite.like(double(nan)), finite), sign),
                               integerType(x, bits));
  }

  int64_t bits, mantissa, bias;
  /// The magnitudes' codes: infinity's, or NaN's again in a type that has no infinity.
  int64_t nan, overflow;
};

bool convertsF16(ir::TargetAttr target) { return target.has("f16c") || target.has("neon"); }

Lanes encodeInteger(Lanes x, IntegerType dtype) {
  Type storage = storageType(dtype);
  if (dtype.getWidth() == 1)
    return as<arith::ExtUIOp>(apply<arith::XOrIOp>(equal(x, x.like(0)), 1), storage);
  const int bits = int(dtype.getWidth()) - (dtype.isUnsigned() ? 0 : 1);
  const double limit = std::ldexp(1.0, bits);
  Lanes whole = roundEven(atLeast(select(isNan(x), x.like(0), x), dtype.isUnsigned() ? 0 : -limit));
  if (dtype.getWidth() < 32)
    return as<arith::TruncIOp>(as<arith::FPToSIOp>(atMost(whole, limit - 1), integerType(x, 32)), storage);
  // The largest integer is no f32, so it cannot be a clamp's bound.
  Lanes converted = as<arith::FPToSIOp>(whole, storage);
  return select(whole < limit, converted, apply<arith::ShRUIOp>(converted.like(-1), 1));
}

} // namespace

Type storageType(Type dtype) {
  return dtype.isF32() ? dtype : IntegerType::get(dtype.getContext(), 8 * ir::elementBytes(dtype));
}

Lanes decode(Lanes stored, Type dtype) {
  if (dtype.isF32())
    return stored;
  if (dtype.isBF16())
    return fromBits(apply<arith::ShLIOp>(as<arith::ExtUIOp>(stored, integerType(stored, 32)), 16));
  if (dtype.isF16() && convertsF16(stored.target()))
    return as<arith::ExtFOp>(as<arith::BitcastOp>(stored, dtype), floatType(stored));
  if (auto narrow = dyn_cast<FloatType>(dtype))
    return NarrowFloat(narrow).decode(stored);
  return dtype.isSignedInteger() ? as<arith::SIToFPOp>(stored, floatType(stored))
                                 : as<arith::UIToFPOp>(stored, floatType(stored));
}

Lanes encode(Lanes values, Type dtype) {
  if (dtype.isF32())
    return values;
  if (dtype.isBF16()) {
    constexpr double kQuietNan = 0x7FC0;
    Lanes rounded = roundedShift(bitsOf(values), 16);
    return as<arith::TruncIOp>(select(isNan(values), rounded.like(kQuietNan), rounded), storageType(dtype));
  }
  if (dtype.isF16() && convertsF16(values.target()))
    return as<arith::BitcastOp>(as<arith::TruncFOp>(values, dtype), storageType(dtype));
  if (auto narrow = dyn_cast<FloatType>(dtype))
    return NarrowFloat(narrow).encode(values);
  return encodeInteger(values, cast<IntegerType>(dtype));
}

} // namespace lamella::codegen
