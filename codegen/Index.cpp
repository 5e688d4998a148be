#include "codegen/Index.h"

#include "codegen/Emitter.h"

#include <numeric>

namespace lamella::codegen {

using namespace mlir;

namespace {

constexpr double kUnbounded = 0x1p60;

int64_t bound(const Index &index, bool upper) {
  auto total = double(index.constantPart());
  for (const Index::Term &term : index.variablePart())
    total += double(term.factor) * ((term.factor > 0) == upper ? term.highest : term.lowest);
  return int64_t(std::clamp(total, -kUnbounded, kUnbounded));
}

} // namespace

int64_t Index::lowest() const { return bound(*this, false); }
int64_t Index::highest() const { return bound(*this, true); }

std::optional<int64_t> Index::remainder(int64_t divisor) const {
  if (llvm::any_of(terms, [&](const Term &term) { return term.factor % divisor != 0; }))
    return std::nullopt;
  return llvm::mod(constant, divisor);
}

int64_t Index::commonFactor() const {
  int64_t common = std::abs(constant);
  for (const Term &term : terms)
    common = std::gcd(common, term.factor);
  return common;
}

Index Index::dividedExactly(int64_t divisor) const {
  Index quotient = *this;
  quotient.constant /= divisor;
  for (Term &term : quotient.terms)
    term.factor /= divisor;
  return quotient;
}

Index Index::between(int64_t low, int64_t high) const {
  if (isConstant() || (lowest() >= low && highest() <= high))
    return *this;
  const int64_t factor = commonFactor();
  return emitter->bounded(emitter->valueOf(dividedExactly(factor)),
                          double(llvm::divideCeilSigned(std::max(low, lowest()), factor)),
                          double(llvm::divideFloorSigned(std::min(high, highest()), factor))) *
         factor;
}

Index operator+(const Index &a, const Index &b) {
  Index sum = a;
  sum.emitter = a.emitter ? a.emitter : b.emitter;
  sum.constant += b.constant;
  for (const Index::Term &term : b.terms) {
    auto *place = std::ranges::lower_bound(sum.terms, term.order, {}, &Index::Term::order);
    if (place == sum.terms.end() || place->order != term.order)
      sum.terms.insert(place, term);
    else if (place->factor += term.factor; place->factor == 0)
      sum.terms.erase(place);
  }
  return sum;
}

Index operator*(const Index &a, const Index &b) {
  if (a.is(0) || b.is(0))
    return 0;
  if (a.isConstant() && !b.isConstant())
    return b * a;
  if (b.isConstant()) {
    // The parts of a sum with wide bounds may be vast, and cancel. Scaled one by one, they would overflow.
    const auto scale = double(b.constant);
    auto isVast = [&](int64_t part) { return std::abs(double(part) * scale) > kUnbounded / 16; };
    if (!a.isConstant() &&
        (isVast(a.constant) || std::ranges::any_of(a.terms, isVast, &Index::Term::factor))) {
      const auto [lowest, highest] = std::minmax({double(a.lowest()) * scale, double(a.highest()) * scale});
      return a.emitter->compute<arith::MulIOp>(a, b, lowest, highest);
    }
    Index scaled = a;
    scaled.constant *= b.constant;
    for (Index::Term &term : scaled.terms)
      term.factor *= b.constant;
    return scaled;
  }
  const int64_t aFactor = a.commonFactor(), bFactor = b.commonFactor();
  const Index x = a.dividedExactly(aFactor), y = b.dividedExactly(bFactor);
  auto corner = [&](bool xUpper, bool yUpper) { return double(bound(x, xUpper)) * double(bound(y, yUpper)); };
  auto [lowest, highest] =
      std::minmax({corner(false, false), corner(false, true), corner(true, false), corner(true, true)});
  return a.emitter->compute<arith::MulIOp>(x, y, lowest, highest) * (aFactor * bFactor);
}

Index floorDiv(const Index &a, int64_t divisor) {
  Index whole = llvm::divideFloorSigned(a.constant, divisor), rest = llvm::mod(a.constant, divisor);
  for (const Index::Term &term : a.terms) {
    const Index part(*a.emitter, term);
    if (term.factor % divisor == 0)
      whole = whole + part.dividedExactly(divisor);
    else
      rest = rest + part;
  }
  const int64_t lowest = llvm::divideFloorSigned(rest.lowest(), divisor);
  const int64_t highest = llvm::divideFloorSigned(rest.highest(), divisor);
  if (lowest == highest)
    return whole + lowest;
  // With rest = g·x + k and 0 ≤ k < g, where g divides the divisor, k cannot change the quotient.
  const int64_t common = std::gcd((rest - rest.constant).commonFactor(), divisor);
  const int64_t shift = std::min<int64_t>(lowest, 0); // makes the dividend fit an unsigned division
  const Index dividend = (rest - rest.constant % common - shift * divisor).dividedExactly(common);
  return whole + shift +
         a.emitter->compute<arith::DivUIOp>(dividend, divisor / common, double(lowest - shift),
                                            double(highest - shift));
}

// The instruction rounds towards zero, so a negative dividend first steps down by the divisor less one.
Index floorDiv(const Index &a, const Index &given) {
  const Index divisor = max(given, 1);
  if (divisor.isConstant())
    return floorDiv(a, divisor.constant);
  return divisor.emitter->compute<arith::DivSIOp>(a + max(min(a, 0), -1) * (divisor - 1), divisor,
                                                  double(std::min<int64_t>(a.lowest(), 0)),
                                                  double(std::max<int64_t>(a.highest(), 0)));
}

Index min(const Index &a, const Index &b) {
  const Index difference = a - b;
  if (difference.highest() <= 0)
    return a;
  if (difference.lowest() >= 0)
    return b;
  const int64_t common = std::gcd(a.commonFactor(), b.commonFactor());
  const Index x = a.dividedExactly(common), y = b.dividedExactly(common);
  return difference.emitter->compute<arith::MinSIOp>(x, y, double(std::min(x.lowest(), y.lowest())),
                                                     double(std::min(x.highest(), y.highest()))) *
         common;
}

Index max(const Index &a, const Index &b) { return -min(-a, -b); }

Range Range::within(const Index &first, const Index &last) const {
  const Index from = max(start, first);
  return {from, min(min(end(), last) - from, min(size, last - first))};
}

} // namespace lamella::codegen
