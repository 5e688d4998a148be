#include "lamella/Extent.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace lamella {

using Term = Extent::Term;
using Factor = Extent::Factor;
using Kind = Factor::Kind;

/// The terms are sorted, and so are each one's factors.
struct Extent::Polynomial {
  std::vector<Term> terms;
  // Of their sum.
  int64_t typical = 0, lowest = 0, highest = 0, complexity = 0;
};

namespace {

int64_t saturated(__int128 value) { return int64_t(std::clamp<__int128>(value, -INT64_MAX, INT64_MAX)); }
int64_t plus(int64_t a, int64_t b) { return saturated(__int128{a} + b); }
int64_t times(int64_t a, int64_t b) { return saturated(__int128{a} * b); }
int64_t remainderOf(int64_t a, int64_t divisor) {
  return a % divisor < 0 ? a % divisor + divisor : a % divisor;
}
int64_t over(int64_t a, int64_t b) { return b <= 1 ? a : a / b - (a % b < 0 ? 1 : 0); }

/// A bound that has saturated stands for infinity, which no other term may bring back.
int64_t plusBound(int64_t a, int64_t b) {
  return std::abs(a) == INT64_MAX ? a : std::abs(b) == INT64_MAX ? b : plus(a, b);
}

template <typename T> int order(const T &a, const T &b) { return a < b ? -1 : b < a ? 1 : 0; }

int compareFactors(const Factor &a, const Factor &b) {
  if (&a == &b)
    return 0;
  if (const int byName = order(std::tie(a.kind, a.name, a.typical), std::tie(b.kind, b.name, b.typical)))
    return byName;
  const int byFirst = Extent::compare(a.a, b.a);
  return byFirst != 0 ? byFirst : Extent::compare(a.b, b.b);
}

bool precedes(const std::shared_ptr<const Factor> &a, const std::shared_ptr<const Factor> &b) {
  return compareFactors(*a, *b) < 0;
}

/// Higher degrees first. Multiplying two terms by a third keeps their order, as long division needs.
int compareMonomials(const Term &a, const Term &b) {
  int result = order(b.factors.size(), a.factors.size());
  for (size_t i = 0; result == 0 && i < a.factors.size(); ++i)
    result = compareFactors(*a.factors[i], *b.factors[i]);
  return result;
}

std::optional<Term> exactQuotient(const Term &a, const Term &b) {
  if (a.coefficient % b.coefficient != 0 || !std::ranges::includes(a.factors, b.factors, precedes))
    return std::nullopt;
  Term quotient{a.coefficient / b.coefficient};
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(quotient.factors), precedes);
  return quotient;
}

/// The factor that `extent` is, but for a constant, or null.
const Factor *soleFactor(const Extent &extent) {
  const std::span<const Term> terms = extent.terms();
  const bool isSole = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return isSole ? terms[0].factors[0].get() : nullptr;
}

std::vector<Term> withConstant(const Extent &extent) {
  std::vector<Term> terms(extent.terms().begin(), extent.terms().end());
  terms.push_back({extent.constantPart()});
  return terms;
}

} // namespace

Extent::Extent(std::vector<Term> terms, int64_t constant) : constant(constant) {
  std::ranges::sort(terms, [](const Term &a, const Term &b) { return compareMonomials(a, b) < 0; });
  Polynomial sum;
  for (Term &term : terms) {
    if (term.factors.empty())
      this->constant = plus(this->constant, term.coefficient);
    else if (!sum.terms.empty() && compareMonomials(sum.terms.back(), term) == 0)
      sum.terms.back().coefficient = plus(sum.terms.back().coefficient, term.coefficient);
    else
      sum.terms.push_back(std::move(term));
  }
  std::erase_if(sum.terms, [](const Term &term) { return term.coefficient == 0; });
  for (const Term &term : sum.terms) {
    int64_t typical = term.coefficient, lowest = typical, highest = typical;
    for (const auto &factor : term.factors) {
      typical = times(typical, factor->typical);
      std::tie(lowest, highest) =
          std::minmax({times(lowest, factor->lowest), times(lowest, factor->highest),
                       times(highest, factor->lowest), times(highest, factor->highest)});
      sum.complexity = plus(sum.complexity, plus(factor->a.complexity(), plus(factor->b.complexity(), 1)));
    }
    sum.typical = plus(sum.typical, typical);
    sum.lowest = plusBound(sum.lowest, lowest);
    sum.highest = plusBound(sum.highest, highest);
  }
  if (!sum.terms.empty())
    open = std::make_shared<Polynomial>(std::move(sum));
}

Extent::Extent(Factor factor)
    : Extent(factor.lowest == factor.highest
                 ? Extent(factor.lowest)
                 : Extent({Term{1, {std::make_shared<Factor>(std::move(factor))}}}, 0)) {}

Extent Extent::dimension(std::string name, int64_t typical) {
  return Extent(Factor{Kind::dimension, std::move(name), 0, 0, typical, 1, kMaxOpenSize});
}

Extent Extent::counter(std::string name) {
  return Extent(Factor{Kind::counter, std::move(name), 0, 0, 0, 0, kMaxOpenSize});
}

std::span<const Term> Extent::terms() const { return open ? open->terms : std::span<const Term>(); }
int64_t Extent::typical() const { return open ? plus(open->typical, constant) : constant; }
int64_t Extent::lowest() const { return open ? plusBound(open->lowest, plus(constant, 0)) : constant; }
int64_t Extent::highest() const { return open ? plusBound(open->highest, plus(constant, 0)) : constant; }
int64_t Extent::complexity() const { return open ? open->complexity : 0; }

// A quotient q = ⌊x/c⌋ has x − c + 1 ≤ c·q ≤ x. So multiply by c, and put the worse end in the place of c·q.
bool Extent::isAtLeast(const Extent &other) const {
  constexpr int kMostSteps = 4;
  constexpr int64_t kModest = 1 << 24;
  Extent margin = *this - other;
  for (int step = 0; step < kMostSteps && margin.lowest() < 0 && std::abs(margin.constant) < kModest;
       ++step) {
    const auto terms = margin.terms();
    const auto term = std::ranges::find_if(terms, [](const Term &term) {
      const Factor &factor = *term.factors[0];
      return term.factors.size() == 1 && factor.kind == Kind::quotient && factor.b.isFixed() &&
             factor.b.constant < kModest;
    });
    if (term == terms.end())
      break;
    const Factor &factor = *term->factors[0];
    const Extent worst = term->coefficient > 0 ? factor.a - factor.b + 1 : factor.a;
    margin = (margin - Extent({*term}, 0) + 1) * factor.b - 1 + worst * term->coefficient;
  }
  return margin.lowest() >= 0;
}

int64_t Extent::fixed() const {
  if (isFixed())
    return constant;
  std::vector<std::string> names;
  for (const Extent &dimension : dimensions())
    names.push_back(dimension.name());
  throw OpenExtentError("expected a fixed extent, found " + str(), std::move(names));
}

std::vector<Extent> Extent::dimensions() const {
  std::vector<Extent> found;
  for (const Term &term : terms())
    for (const auto &factor : term.factors) {
      std::vector<Extent> inside = factor->a.dimensions();
      std::ranges::move(factor->b.dimensions(), std::back_inserter(inside));
      if (factor->kind == Kind::dimension)
        inside.push_back(Extent(*factor));
      for (const Extent &dimension : inside)
        if (std::ranges::count(found, dimension) == 0)
          found.push_back(dimension);
    }
  return found;
}

std::string Extent::name() const {
  const Factor *factor = soleFactor(*this);
  return factor && constant == 0 ? factor->name : "";
}

Extent Extent::with(const Replacements &dimensions) const {
  return replaced(dimensions, /*ofCounters=*/false);
}
Extent Extent::withCounters(const Replacements &counters) const {
  return replaced(counters, /*ofCounters=*/true);
}

Extent Extent::replaced(const Replacements &replacements, bool ofCounters) const {
  return evaluate<Extent>([&](const Factor &factor) {
    const auto found = replacements.find(factor.name);
    return found == replacements.end() || (factor.kind == Kind::counter) != ofCounters ? Extent(factor)
                                                                                       : found->second;
  });
}

int Extent::compare(const Extent &a, const Extent &b) {
  const std::span<const Term> x = a.terms(), y = b.terms();
  int result = order(std::pair(x.size(), a.constant), std::pair(y.size(), b.constant));
  for (size_t i = 0; result == 0 && a.open != b.open && i < x.size(); ++i)
    if (result = order(x[i].coefficient, y[i].coefficient); result == 0)
      result = compareMonomials(x[i], y[i]);
  return result;
}

Extent Extent::sum(const Extent &a, const Extent &b) {
  Extent total = a.open ? a : b;
  total.constant = plus(a.constant, b.constant);
  if (!a.open || !b.open)
    return total;
  std::vector<Term> terms = a.open->terms;
  terms.insert(terms.end(), b.open->terms.begin(), b.open->terms.end());
  return {std::move(terms), total.constant};
}

Extent Extent::product(const Extent &a, const Extent &b) {
  if (a.isFixed() && b.isFixed())
    return times(a.constant, b.constant);
  std::vector<Term> terms;
  const std::vector<Term> right = withConstant(b);
  for (const Term &x : withConstant(a))
    for (const Term &y : right) {
      Term &term = terms.emplace_back(times(x.coefficient, y.coefficient));
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), precedes);
    }
  return {std::move(terms), 0};
}

// Multiples of the divisor come out. In what is left, a common factor cancels, and a quotient of a quotient
// is one quotient: ⌊(⌊x/p⌋ + k)/q⌋ = ⌊(x + k·p)/(p·q)⌋. So an extent stays short however many strides it has
// met.
Extent Extent::quotient(const Extent &a, int64_t divisor) {
  std::vector<Term> whole, rest;
  int64_t common = divisor;
  for (const Term &term : a.terms()) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      rest.push_back(term);
      common = std::gcd(common, term.coefficient);
    }
  }
  Extent outside(std::move(whole), over(a.constant, divisor));
  if (rest.empty())
    return outside;
  for (Term &term : rest)
    term.coefficient /= common;
  const Extent inside(std::move(rest), remainderOf(a.constant, divisor) / common);
  divisor /= common;
  if (const Factor *inner = soleFactor(inside); inner && inner->kind == Kind::quotient && inner->b.isFixed())
    return outside + floorDiv(inner->a + inside.constant * inner->b, inner->b * divisor);
  return outside + Extent(Factor{Kind::quotient, "", inside, divisor, over(inside.typical(), divisor),
                                 over(inside.lowest(), divisor), over(inside.highest(), divisor)});
}

Extent Extent::quotient(const Extent &a, const Extent &b) {
  if (b.isFixed())
    return b.constant <= 1 ? a : a.isFixed() ? over(a.constant, b.constant) : quotient(a, b.constant);

  // Long division by the divisor less its common factor, so that 6·H·W / (4·W) is 6·H / 4.
  int64_t common = std::abs(plus(b.constant, 0));
  for (const Term &term : b.terms())
    common = std::gcd(common, term.coefficient);
  const Extent reduced = floorDiv(b, common);
  Extent whole, rest = a;
  while (!rest.isFixed()) {
    std::optional<Term> next = exactQuotient(rest.terms().front(), reduced.terms().front());
    if (!next)
      break;
    const Extent part({std::move(*next)}, 0);
    whole += part;
    rest = rest - part * reduced;
  }
  if (rest == 0)
    return floorDiv(whole, common);
  const auto [lowest, highest] = std::minmax({over(a.lowest(), b.lowest()), over(a.lowest(), b.highest()),
                                              over(a.highest(), b.lowest()), over(a.highest(), b.highest())});
  return Extent(Factor{Kind::quotient, "", a, b, over(a.typical(), b.typical()), lowest, highest});
}

Extent Extent::extreme(const Extent &a, const Extent &b, bool isMax) {
  if (a.highest() <= b.lowest() || b.isAtLeast(a))
    return isMax ? b : a;
  if (b.highest() <= a.lowest() || a.isAtLeast(b))
    return isMax ? a : b;
  auto pick = [&](int64_t x, int64_t y) { return isMax ? std::max(x, y) : std::min(x, y); };
  const bool swapped = compare(a, b) < 0;
  return Extent(Factor{isMax ? Kind::max : Kind::min, "", swapped ? b : a, swapped ? a : b,
                       pick(a.typical(), b.typical()), pick(a.lowest(), b.lowest()),
                       pick(a.highest(), b.highest())});
}

std::string Extent::str() const {
  return str([](const Factor &factor) { return factor.name; }, "/");
}

std::string Extent::str(const std::function<std::string(const Factor &)> &name,
                        const std::string &division) const {
  auto operand = [&](const Extent &extent) {
    const std::string text = extent.str(name, division);
    return extent.isFixed() || !extent.name().empty() ? text : "(" + text + ")";
  };
  auto spell = [&](const Factor &factor, bool isAlone) {
    if (factor.kind <= Kind::counter)
      return name(factor);
    if (factor.kind != Kind::quotient)
      return (factor.kind == Kind::min ? "min(" : "max(") + factor.a.str(name, division) + ", " +
             factor.b.str(name, division) + ")";
    const std::string text = operand(factor.a) + " " + division + " " + operand(factor.b);
    return isAlone ? text : "(" + text + ")";
  };
  std::string text;
  for (const Term &term : withConstant(*this)) {
    if (term.coefficient == 0 && !text.empty())
      continue;
    const int64_t coefficient = text.empty() ? term.coefficient : std::abs(plus(term.coefficient, 0));
    text += text.empty() ? "" : term.coefficient < 0 ? " - " : " + ";
    std::string product = coefficient == 1 && !term.factors.empty() ? "" : std::to_string(coefficient);
    for (const auto &factor : term.factors)
      product +=
          (product.empty() ? "" : " * ") + spell(*factor, coefficient == 1 && term.factors.size() == 1);
    text += product;
  }
  return text;
}

bool Extents::isFixed() const { return std::ranges::all_of(*this, &Extent::isFixed); }

std::vector<int64_t> Extents::fixed() const {
  std::vector<int64_t> numbers(size());
  std::ranges::transform(*this, numbers.begin(), &Extent::fixed);
  return numbers;
}

std::vector<int64_t> Extents::typical() const {
  std::vector<int64_t> numbers(size());
  std::ranges::transform(*this, numbers.begin(), [](const Extent &extent) {
    return extent.isFixed() ? extent.fixed() : std::max<int64_t>(extent.typical(), 1);
  });
  return numbers;
}

Extent Extents::product() const { return std::accumulate(begin(), end(), Extent(1), std::multiplies()); }

std::string Extents::str() const {
  std::string text;
  for (const Extent &extent : *this)
    text += (text.empty() ? "" : ", ") + extent.str();
  return "[" + text + "]";
}

Extents Extents::first(size_t count) const { return std::span(*this).first(std::min(count, size())); }
Extents Extents::last(size_t count) const { return std::span(*this).last(std::min(count, size())); }

Extents Extents::followedBy(const Extents &others) const {
  Extents all = *this;
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

} // namespace lamella
