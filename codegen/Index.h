#pragma once

#include "dialect/Kernel.h"

namespace lamella::codegen {

using llvm::ArrayRef;
using llvm::function_ref;
using llvm::SmallVector;
using mlir::Value;

class Emitter;

/// An integer in generated code: a constant plus a sum of multiples of run-time values, each with known
/// bounds.
///
/// Generators treat every extent and coordinate as an Index. What is known then folds away by itself: a tile
/// that divides its extent needs no tail, and the addresses in a register tile differ by constants.
class Index {
public:
  struct Term {
    Value value;
    int64_t order; // values from outer loops come first, so that their part of a sum can be hoisted
    int64_t factor;
    double lowest, highest; // of `value`
  };

  Index(int64_t constant = 0) : constant(constant) {} // NOLINT(google-explicit-constructor)
  Index(Emitter &emitter, Term term) : emitter(&emitter), terms{term} {}

  bool isConstant() const { return terms.empty(); }
  bool is(int64_t number) const { return isConstant() && constant == number; }
  int64_t constantPart() const { return constant; }
  ArrayRef<Term> variablePart() const { return terms; }

  int64_t lowest() const;
  int64_t highest() const;
  bool isMultipleOf(int64_t divisor) const { return remainder(divisor) == 0; }
  /// The value modulo `divisor`, where that is the same at every run.
  std::optional<int64_t> remainder(int64_t divisor) const;

  /// The same value, within bounds that the caller vouches for.
  Index between(int64_t low, int64_t high) const;

  friend Index operator+(const Index &a, const Index &b);
  friend Index operator*(const Index &a, const Index &b);
  friend Index floorDiv(const Index &a, int64_t divisor);
  friend Index floorDiv(const Index &a, const Index &divisor);
  friend Index min(const Index &a, const Index &b);

private:
  Index dividedExactly(int64_t divisor) const;
  int64_t commonFactor() const;

  Emitter *emitter = nullptr;
  SmallVector<Term, 3> terms;
  int64_t constant = 0;
};

Index operator+(const Index &a, const Index &b);
Index operator*(const Index &a, const Index &b);
Index floorDiv(const Index &a, int64_t divisor);
/// The divisor counts as 1 where it is below that.
Index floorDiv(const Index &a, const Index &divisor);
Index min(const Index &a, const Index &b);

inline Index operator-(const Index &a) { return a * -1; }
inline Index operator-(const Index &a, const Index &b) { return a + -b; }
inline Index operator%(const Index &a, int64_t divisor) { return a - floorDiv(a, divisor) * divisor; }
inline Index ceilDiv(const Index &a, int64_t divisor) { return floorDiv(a + (divisor - 1), divisor); }
Index max(const Index &a, const Index &b);

/// A comparison, which holds where `margin` is not negative.
struct Condition {
  Index margin;
};

inline Condition operator<=(const Index &a, const Index &b) { return {b - a}; }
inline Condition operator<(const Index &a, const Index &b) { return {b - a - 1}; }

inline Condition operator&(const Condition &a, const Condition &b) {
  return a.margin.lowest() >= 0 ? b : b.margin.lowest() >= 0 ? a : Condition{min(a.margin, b.margin)};
}

/// A run of coordinates along one axis.
struct Range {
  Index start, size;

  Index end() const { return start + size; }
  Condition contains(const Index &coordinate) const { return (start <= coordinate) & (coordinate < end()); }
  /// The largest size that it can have, which is what scratch is reserved for.
  int64_t capacity() const { return size.highest(); }
  /// The part that lies in [first, last). Its size is negative or zero if there is none.
  Range within(const Index &first, const Index &last) const;
  /// How many of the runs between multiples of `length` it reaches into.
  Index runsTouched(int64_t length) const { return ceilDiv(min(start % length, length - 1) + size, length); }
};

using Box = SmallVector<Range, 5>;

} // namespace lamella::codegen
