// One value of shape arithmetic.
#pragma once

#include "frontend/onnx/ElementType.h"
#include "lamella/Extent.h"

namespace lamella::onnx {

/// A number, or a formula of open dimensions over a whole number.
class Scalar {
public:
  Scalar(Number number = 0) : number(number) {} // NOLINT(google-explicit-constructor)
  static Scalar of(const Extent &numerator, int64_t denominator = 1);

  bool isOpen() const { return !numerator.isFixed(); }
  /// Throws `OpenExtentError` for a formula, so whatever cannot follow one has the model compiled for each
  /// size.
  operator Number() const; // NOLINT(google-explicit-constructor)
  /// For a formula: its numerator and its denominator.
  std::pair<Extent, int64_t> fraction() const { return {numerator, denominator}; }
  /// It must be whole.
  Extent extent() const;

  /// The value that ONNX's `Cast` gives.
  Scalar convertedTo(const ElementType &type) const;
  /// An elementwise function by its name in the dialect, where an operand is open.
  static Scalar apply(StringRef function, ArrayRef<Scalar> operands);

private:
  struct Ratio;
  std::optional<Ratio> ratio() const;

  Number number = 0;
  Extent numerator;
  int64_t denominator = 1;
};

} // namespace lamella::onnx
