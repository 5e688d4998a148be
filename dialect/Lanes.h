#pragma once

#include "dialect/Ops.h"

namespace lamella::ir {

/// Where formulas emit their ops, and for which CPU.
struct FormulaContext {
  mlir::OpBuilder builder;
  mlir::Location location;
  TargetAttr target;
};

/// A vector of floats in generated code, with operators, so that a formula reads as arithmetic.
class Lanes {
public:
  Lanes() = default;
  Lanes(FormulaContext &context, Value value) : context(&context), vector(value) {}

  Value value() const { return vector; }
  explicit operator bool() const { return bool(vector); }
  TargetAttr target() const { return context->target; }

  /// A constant of this vector's type.
  Lanes like(double number) const;
  /// Another value, emitted in the same place.
  Lanes with(Value other) const { return {*context, other}; }
  /// This vector's shape with other elements.
  mlir::VectorType typeWith(mlir::Type element) const;

  /// The same bits, as however many such elements they make.
  Lanes bitsAs(mlir::Type element) const;
  mlir::Type element() const { return cast<mlir::VectorType>(vector.getType()).getElementType(); }

  template <typename Op, typename... Args> Lanes emit(Args &&...args) const {
    return with(Op::create(context->builder, context->location, std::forward<Args>(args)...)->getResult(0));
  }

private:
  FormulaContext *context = nullptr;
  Value vector;
};

// These three and `fma` take integers too.
Lanes operator+(Lanes a, Lanes b);
Lanes operator-(Lanes a, Lanes b);
Lanes operator*(Lanes a, Lanes b);
Lanes operator/(Lanes a, Lanes b);
Lanes operator-(Lanes a);
inline Lanes operator+(Lanes a, double b) { return a + a.like(b); }
inline Lanes operator-(Lanes a, double b) { return a - a.like(b); }
inline Lanes operator*(Lanes a, double b) { return a * a.like(b); }
inline Lanes operator/(double a, Lanes b) { return b.like(a) / b; }

// Comparisons give masks, which are false where either side is NaN.
Lanes operator<(Lanes a, Lanes b);
Lanes operator<=(Lanes a, Lanes b);
Lanes equal(Lanes a, Lanes b);
Lanes isNan(Lanes a);
inline Lanes operator<(Lanes a, double b) { return a < a.like(b); }
inline Lanes operator>(Lanes a, double b) { return a.like(b) < a; }

Lanes select(Lanes mask, Lanes whenTrue, Lanes whenFalse);
/// `a·b + c`, fused where the CPU can.
Lanes fma(Lanes a, Lanes b, Lanes c);
Lanes abs(Lanes a);
Lanes sqrt(Lanes a);
Lanes roundEven(Lanes a);

// These keep a NaN from either side.
Lanes maximum(Lanes a, Lanes b);
Lanes minimum(Lanes a, Lanes b);
// These keep a NaN in `a`, in one instruction.
Lanes atLeast(Lanes a, double bound);
Lanes atMost(Lanes a, double bound);

// See Transcendental.cpp for the methods and their errors.
Lanes exp(Lanes x);
Lanes expm1(Lanes x);
Lanes log(Lanes x);
Lanes log1p(Lanes x);
Lanes erf(Lanes x);
/// The normal distribution's cumulative probability.
Lanes normalCdf(Lanes x);
/// `sin(x + quarterTurns·π/2)`.
Lanes sine(Lanes x, int quarterTurns);
Lanes pow(Lanes x, Lanes y);

} // namespace lamella::ir
