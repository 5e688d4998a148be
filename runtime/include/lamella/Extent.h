// Extents that depend on dimensions whose sizes are known only at a call.
#pragma once

#include "lamella/Error.h"

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <vector>

namespace lamella {

/// A size for each of some named dimensions.
using Sizes = std::map<std::string, int64_t, std::less<>>;

/// The largest size of an open dimension.
constexpr int64_t kMaxOpenSize = int64_t{1} << 30;

/// Thrown where a number is needed, and an extent depends on open dimensions.
class OpenExtentError : public Error {
public:
  OpenExtentError(const std::string &message, std::vector<std::string> dimensions)
      : Error(message), dimensions(std::move(dimensions)) {}

  std::vector<std::string> dimensions;
};

/// A whole number, or a formula of open dimensions, each of which is at least 1.
///
/// A formula is a polynomial whose factors are dimensions, quotients, minima and maxima. It is kept in a
/// normal form, so `==` proves that two are equal at every size. `!=` says only that they may differ.
/// Constants that overflow saturate.
class Extent {
public:
  struct Factor;
  struct Term {
    int64_t coefficient;
    std::vector<std::shared_ptr<const Factor>> factors;
  };

  Extent(int64_t number = 0) : constant(number) {} // NOLINT(google-explicit-constructor)
  /// `Graph::dimension` makes those of a graph.
  static Extent dimension(std::string name, int64_t typical);
  /// A variable that counts from 0, such as a position along an axis.
  static Extent counter(std::string name);

  bool isFixed() const { return !open; }
  /// Throws `OpenExtentError` unless it is fixed.
  int64_t fixed() const;
  /// Its value where each dimension has its typical size.
  int64_t typical() const;
  /// Bounds that hold at every size.
  int64_t lowest() const;
  int64_t highest() const;
  /// Whether that can be proved for every size. It knows more than the bounds do, such as H ≥ 2·(H / 2).
  bool isAtLeast(const Extent &other) const;
  /// The number of factors in its text.
  int64_t complexity() const;

  /// The dimensions that it depends on, each once.
  std::vector<Extent> dimensions() const;
  /// Empty unless it is one dimension or counter alone.
  std::string name() const;
  using Replacements = std::map<std::string, Extent, std::less<>>;
  /// With other extents in place of the dimensions, or the counters, of these names.
  Extent with(const Replacements &dimensions) const;
  Extent withCounters(const Replacements &counters) const;

  /// "2 * ((H + 1) / 2)", where a quotient is rounded down.
  std::string str() const;
  /// The same, with another spelling of each name and of the division.
  std::string str(const std::function<std::string(const Factor &)> &name, const std::string &division) const;

  int64_t constantPart() const { return constant; }
  std::span<const Term> terms() const;
  /// Computes the formula in another type, given the value of each dimension and counter.
  template <typename T, typename Name> T evaluate(const Name &valueOfName) const;

  friend bool operator==(const Extent &a, const Extent &b) { return compare(a, b) == 0; }
  friend Extent operator+(const Extent &a, const Extent &b) { return sum(a, b); }
  friend Extent operator*(const Extent &a, const Extent &b) { return product(a, b); }
  friend Extent operator-(const Extent &a) { return a * -1; }
  friend Extent operator-(const Extent &a, const Extent &b) { return a + -b; }
  /// A divisor counts as 1 where it is below that.
  friend Extent floorDiv(const Extent &a, const Extent &b) { return quotient(a, b); }
  friend Extent ceilDiv(const Extent &a, const Extent &b) { return floorDiv(a - 1, b) + 1; }
  friend Extent operator%(const Extent &a, const Extent &b) { return a - floorDiv(a, b) * b; }
  friend Extent min(const Extent &a, const Extent &b) { return extreme(a, b, /*isMax=*/false); }
  friend Extent max(const Extent &a, const Extent &b) { return extreme(a, b, /*isMax=*/true); }
  Extent &operator+=(const Extent &other) { return *this = *this + other; }
  Extent &operator*=(const Extent &other) { return *this = *this * other; }

  /// Some total order, in which equal extents are neighbours.
  static int compare(const Extent &a, const Extent &b);

private:
  struct Polynomial;
  Extent(std::vector<Term> terms, int64_t constant);
  explicit Extent(Factor factor);
  Extent replaced(const Replacements &replacements, bool ofCounters) const;
  static Extent sum(const Extent &a, const Extent &b);
  static Extent product(const Extent &a, const Extent &b);
  static Extent quotient(const Extent &a, const Extent &b);
  static Extent quotient(const Extent &a, int64_t divisor);
  static Extent extreme(const Extent &a, const Extent &b, bool isMax);

  int64_t constant = 0;
  std::shared_ptr<const Polynomial> open;
};

struct Extent::Factor {
  enum class Kind : uint8_t { dimension, counter, quotient, min, max };

  Kind kind;
  /// The first two kinds have a name, and the others two operands.
  std::string name;
  Extent a, b;
  int64_t typical = 0, lowest = 0, highest = 0;
};

template <typename T, typename Name> T Extent::evaluate(const Name &valueOfName) const {
  auto valueOf = [&](const Factor &factor) -> T {
    if (factor.kind <= Factor::Kind::counter)
      return valueOfName(factor);
    const T a = factor.a.evaluate<T>(valueOfName), b = factor.b.evaluate<T>(valueOfName);
    return factor.kind == Factor::Kind::quotient ? floorDiv(a, b)
           : factor.kind == Factor::Kind::min    ? min(a, b)
                                                 : max(a, b);
  };
  T total = constant;
  for (const Term &term : terms()) {
    T part = term.coefficient;
    for (const auto &factor : term.factors)
      part = part * valueOf(*factor);
    total = total + part;
  }
  return total;
}

/// A shape whose extents may be open. Any list of numbers converts to one.
class Extents : public std::vector<Extent> {
public:
  Extents() = default;
  Extents(std::initializer_list<Extent> extents) : vector(extents) {}
  Extents(size_t count, const Extent &extent) : vector(count, extent) {}
  template <std::ranges::common_range List>
    requires std::convertible_to<std::ranges::range_value_t<List>, Extent>
  Extents(const List &list) : vector(std::ranges::begin(list), std::ranges::end(list)) {} // NOLINT

  bool isFixed() const;
  /// Throws `OpenExtentError` unless all are fixed.
  std::vector<int64_t> fixed() const;
  /// The shape to plan for, in which an open extent is at least 1.
  std::vector<int64_t> typical() const;
  Extent product() const;
  /// "[N, 3, 2 * H]"
  std::string str() const;

  /// These take as many as there are.
  Extents first(size_t count) const;
  Extents last(size_t count) const;
  Extents withoutFirst(size_t count) const { return last(size() - std::min(count, size())); }
  Extents withoutLast(size_t count) const { return first(size() - std::min(count, size())); }
  Extents followedBy(const Extents &others) const;

  friend bool operator==(const Extents &a, const Extents &b) {
    return static_cast<const vector &>(a) == static_cast<const vector &>(b);
  }
};

} // namespace lamella
