#include "codegen/Convert.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/Matchers.h>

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

/// For whole numbers that `dtype` holds.
Lanes narrowed(Lanes whole, Type dtype) {
  if (dtype.isInteger(32))
    return whole;
  const auto fits =
      dtype.isUnsignedInteger() ? arith::IntegerOverflowFlags::nuw : arith::IntegerOverflowFlags::nsw;
  return whole.emit<arith::TruncIOp>(whole.typeWith(storageType(dtype)), whole.value(), fits);
}

/// x64 rounds as it converts, which LLVM finds only behind `lrint`.
Lanes nearestInteger(Lanes x) {
  const Type i32 = integerType(x, 32);
  if (!x.target().isX64())
    return as<arith::FPToSIOp>(roundEven(x), i32);
  return x.emit<LLVM::CallIntrinsicOp>(x.typeWith(i32), StringAttr::get(i32.getContext(), "llvm.lrint"),
                                       x.value());
}

Lanes encodeInteger(Lanes x, IntegerType dtype) {
  Type storage = storageType(dtype);
  if (dtype.getWidth() == 1)
    return as<arith::ExtUIOp>(apply<arith::XOrIOp>(equal(x, x.like(0)), 1), storage);
  const int bits = int(dtype.getWidth()) - (dtype.isUnsigned() ? 0 : 1);
  const double limit = std::ldexp(1.0, bits);
  Lanes floored =
      dtype.isUnsigned() ? select(x > 0, x, x.like(0)) : atLeast(select(isNan(x), x.like(0), x), -limit);
  if (dtype.getWidth() < 32)
    return narrowed(nearestInteger(atMost(floored, limit - 1)), dtype);
  // The largest integer is no f32, so it cannot be a clamp's bound.
  Lanes whole = roundEven(floored), converted = as<arith::FPToSIOp>(whole, storage);
  return select(whole < limit, converted, apply<arith::ShRUIOp>(converted.like(-1), 1));
}

/// The operand of the op that gives `value`, if that is an `Op`.
template <typename Op> Value under(Value value) {
  auto op = value ? value.getDefiningOp<Op>() : Op();
  return op ? op->getOperand(0) : Value();
}

/// What `values` were decoded from, if that was `dtype` and nothing has happened to them since.
Lanes undecoded(Lanes values, Type dtype) {
  const Value x = values.value();
  const Value stored = dtype.isBF16()
                           ? under<arith::ExtUIOp>(under<arith::ShLIOp>(under<arith::BitcastOp>(x)))
                       : dtype.isF16()              ? under<arith::BitcastOp>(under<arith::ExtFOp>(x))
                       : dtype.isUnsignedInteger(8) ? under<arith::ExtUIOp>(under<arith::SIToFPOp>(x))
                       : dtype.isSignedInteger(8)   ? under<arith::ExtSIOp>(under<arith::SIToFPOp>(x))
                                                    : Value();
  return stored && values.with(stored).element() == storageType(dtype) ? values.with(stored) : Lanes();
}

/// Whether arithmetic gave `value`, and so has flushed any subnormal to zero already.
bool isFlushed(Value value, int depth = 3) {
  Operation *op = value.getDefiningOp();
  if (auto choice = dyn_cast_or_null<arith::SelectOp>(op))
    return depth > 0 && isFlushed(choice.getTrueValue(), depth - 1) &&
           isFlushed(choice.getFalseValue(), depth - 1);
  return isa_and_nonnull<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, vector::FMAOp>(op) ||
         matchPattern(value, m_AnyZeroFloat());
}

/// Whether each lane is a bf16 that has only been moved, so that its low half is still zero.
bool holdsBf16(Lanes x, Type dtype, int depth = 3) {
  Operation *op = x.value().getDefiningOp();
  auto call = dyn_cast_or_null<LLVM::CallIntrinsicOp>(op);
  const bool moves = isa_and_nonnull<arith::SelectOp, LLVM::ShuffleVectorOp>(op) ||
                     (call && call.getIntrin().contains(".perm"));
  return undecoded(x, dtype) || (moves && depth > 0 && llvm::all_of(op->getOperands(), [&](Value operand) {
                                   return operand.getType() != x.value().getType() ||
                                          holdsBf16(x.with(operand), dtype, depth - 1);
                                 }));
}

// The instructions flush subnormals, which a cast must not.
Lanes encodeBf16(Lanes x, Type dtype, bool mayFlush) {
  if ((x.target().has("avx512bf16") || x.target().has("bf16")) && (mayFlush || isFlushed(x.value())))
    return as<arith::BitcastOp>(as<arith::TruncFOp>(x, dtype), storageType(dtype));
  const Type halves = IntegerType::get(dtype.getContext(), 16, IntegerType::Unsigned);
  if (holdsBf16(x, dtype))
    return narrowed(apply<arith::ShRUIOp>(bitsOf(x), 16), halves);
  constexpr double kQuietNan = 0x7FC0;
  Lanes rounded = roundedShift(bitsOf(x), 16);
  return narrowed(select(isNan(x), rounded.like(kQuietNan), rounded), halves);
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
  if (ir::elementBytes(dtype) < 4)
    return as<arith::SIToFPOp>(dtype.isSignedInteger() ? as<arith::ExtSIOp>(stored, integerType(stored, 32))
                                                       : as<arith::ExtUIOp>(stored, integerType(stored, 32)),
                               floatType(stored));
  return dtype.isSignedInteger() ? as<arith::SIToFPOp>(stored, floatType(stored))
                                 : as<arith::UIToFPOp>(stored, floatType(stored));
}

Lanes encode(Lanes values, Type dtype) {
  if (dtype.isF32())
    return values;
  if (const Lanes stored = undecoded(values, dtype))
    return stored;
  if (dtype.isBF16())
    return encodeBf16(values, dtype, /*mayFlush=*/false);
  if (dtype.isF16() && convertsF16(values.target()))
    return as<arith::BitcastOp>(as<arith::TruncFOp>(values, dtype), storageType(dtype));
  if (auto narrow = dyn_cast<FloatType>(dtype))
    return NarrowFloat(narrow).encode(values);
  return encodeInteger(values, cast<IntegerType>(dtype));
}

Lanes encodeOperand(Lanes values, Type dtype) {
  if (dtype.isF32())
    return values;
  if (const Lanes stored = undecoded(values, dtype))
    return stored;
  return dtype.isBF16() ? encodeBf16(values, dtype, /*mayFlush=*/true)
                        : narrowed(as<arith::FPToSIOp>(values, integerType(values, 32)), dtype);
}

Lanes joinWords(llvm::ArrayRef<Lanes> encoded) {
  Lanes word;
  for (auto [index, part] : llvm::enumerate(encoded)) {
    const Lanes placed = apply<arith::ShLIOp>(as<arith::ExtUIOp>(part, integerType(part, 32)),
                                              int64_t(32 * index / encoded.size()));
    word = word ? apply<arith::OrIOp>(word, placed) : placed;
  }
  return fromBits(word);
}

} // namespace lamella::codegen
