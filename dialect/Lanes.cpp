#include "dialect/Lanes.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

namespace lamella::ir {

using namespace mlir;

Lanes Lanes::like(double number) const {
  auto type = cast<VectorType>(vector.getType());
  Type element = type.getElementType();
  Attribute scalar =
      isa<FloatType>(element)
          ? Attribute(FloatAttr::get(element, number))
          : IntegerAttr::get(element, APInt(64, int64_t(number)).trunc(type.getElementTypeBitWidth()));
  return emit<arith::ConstantOp>(DenseElementsAttr::get(type, scalar));
}

VectorType Lanes::typeWith(Type element) const { return cast<VectorType>(vector.getType()).clone(element); }

Lanes Lanes::bitsAs(Type wanted) const {
  if (wanted == element())
    return *this;
  const int64_t bits =
      cast<VectorType>(vector.getType()).getNumElements() * element().getIntOrFloatBitWidth();
  return emit<vector::BitCastOp>(VectorType::get({bits / wanted.getIntOrFloatBitWidth()}, wanted), vector);
}

template <typename OnFloats, typename OnIntegers> static Lanes arithmetic(Lanes a, Lanes b) {
  return a.element().isInteger() ? a.emit<OnIntegers>(a.value(), b.value())
                                 : a.emit<OnFloats>(a.value(), b.value());
}

Lanes operator+(Lanes a, Lanes b) { return arithmetic<arith::AddFOp, arith::AddIOp>(a, b); }
Lanes operator-(Lanes a, Lanes b) { return arithmetic<arith::SubFOp, arith::SubIOp>(a, b); }
Lanes operator*(Lanes a, Lanes b) { return arithmetic<arith::MulFOp, arith::MulIOp>(a, b); }
Lanes operator/(Lanes a, Lanes b) { return a.emit<arith::DivFOp>(a.value(), b.value()); }
Lanes operator-(Lanes a) { return a.emit<arith::NegFOp>(a.value()); }

static Lanes compare(arith::CmpFPredicate predicate, Lanes a, Lanes b) {
  return a.emit<arith::CmpFOp>(predicate, a.value(), b.value());
}

Lanes operator<(Lanes a, Lanes b) { return compare(arith::CmpFPredicate::OLT, a, b); }
Lanes operator<=(Lanes a, Lanes b) { return compare(arith::CmpFPredicate::OLE, a, b); }
Lanes equal(Lanes a, Lanes b) { return compare(arith::CmpFPredicate::OEQ, a, b); }
Lanes isNan(Lanes a) { return compare(arith::CmpFPredicate::UNO, a, a); }

Lanes select(Lanes mask, Lanes whenTrue, Lanes whenFalse) {
  return mask.emit<arith::SelectOp>(mask.value(), whenTrue.value(), whenFalse.value());
}

Lanes fma(Lanes a, Lanes b, Lanes c) {
  return a.element().isInteger() ? a * b + c : a.emit<vector::FMAOp>(a.value(), b.value(), c.value());
}
Lanes abs(Lanes a) { return a.emit<math::AbsFOp>(a.value()); }
Lanes sqrt(Lanes a) { return a.emit<math::SqrtOp>(a.value()); }
Lanes roundEven(Lanes a) { return a.emit<math::RoundEvenOp>(a.value()); }

// `arith.maximumf` is five instructions on x64, where a compare and its select are one.
Lanes maximum(Lanes a, Lanes b) { return select(isNan(b), b, select(a < b, b, a)); }
Lanes minimum(Lanes a, Lanes b) { return select(isNan(b), b, select(b < a, b, a)); }

Lanes atLeast(Lanes a, double bound) {
  Lanes limit = a.like(bound);
  return select(a < limit, limit, a);
}

Lanes atMost(Lanes a, double bound) {
  Lanes limit = a.like(bound);
  return select(limit < a, limit, a);
}

} // namespace lamella::ir
