// Filtering is the transpose of multiplying polynomials, which Toom and Cook do by evaluating at points,
// multiplying there, and interpolating. With finite points a_i, and M(x) = Π(x − a_i):
//
//   output[j][i] = a_i^j      filter[i][k] = a_i^k / M'(a_i)      input[i] = coefficients of M(x)/(x − a_i)
//
// and the point at infinity takes the last output, the last tap, and the coefficients of M.
#include "dialect/Winograd.h"

#include "dialect/Dot.h"

#include <cmath>

namespace lamella::ir {

namespace {

// One transformed axis can afford ten points. Errors multiply across axes, so several get six each.
constexpr int64_t kMostPointsAlone = 10, kMostPointsTogether = 6;

/// The finite points of an algorithm with `count` points. They are short binary fractions, so that most
/// coefficients are exact, and come in near-reciprocal pairs, which keeps the error small.
///
/// From seven points on they include 1, which is then a root of every other point's input polynomial. So an
/// offset in the input reaches that point alone, and the other points' large coefficients do not amplify it.
std::vector<double> finitePoints(int64_t count) {
  static const std::vector<double> kPoints[] = {
      {0, -1},
      {0, 1, -1},
      {0, 0.75, -0.75, 2},
      {0, 0.625, -0.625, 1.5, -1.5},
      {0.25, -0.25, 1, -1, 1.5, -1.5},
      {0, 0.5, -0.5, 1, -1, 2, -2},
      {0.25, -0.25, 0.75, -0.75, 1, -1, 2.5, -2.5},
      {0, 0.375, -0.375, 1, -1, 1.25, -1.25, 2.25, -2.25},
  };
  return kPoints[count - 3];
}

/// The coefficients of Π(x − a), lowest first, without the root at position `skip`.
std::vector<double> fromRoots(ArrayRef<double> roots, size_t skip) {
  std::vector<double> coefficients{1};
  for (auto [index, root] : llvm::enumerate(roots)) {
    if (index == skip)
      continue;
    coefficients.insert(coefficients.begin(), 0);
    for (size_t k = 0; k + 1 < coefficients.size(); ++k)
      coefficients[k] -= root * coefficients[k + 1];
  }
  return coefficients;
}

/// Appends the points that filter by `taps` of the axis's taps: from `first`, `stride` apart.
void appendPiece(WinogradAxis &whole, const ConvAxis &axis, int64_t first, int64_t taps) {
  const int64_t outputs = whole.outputs(), count = outputs + taps - 1;
  const std::vector<double> points = taps > 1 ? finitePoints(count) : std::vector<double>();
  for (int64_t i = 0; i < count; ++i) {
    std::vector<double> &input = whole.input.emplace_back((outputs - 1) * axis.stride + axis.taps);
    std::vector<double> &filter = whole.filter.emplace_back(axis.taps);
    if (taps == 1) {
      input[first + i * axis.stride] = filter[first] = 1;
      for (int64_t j = 0; j < outputs; ++j)
        whole.output[j].push_back(j == i ? 1 : 0);
      continue;
    }
    const std::vector<double> polynomial = fromRoots(points, i);
    double slope = 0;
    for (auto [k, coefficient] : llvm::enumerate(polynomial)) {
      input[first + k * axis.stride] = coefficient;
      slope += i + 1 < count ? coefficient * std::pow(points[i], k) : 0;
    }
    auto power = [&](int64_t k, int64_t last) {
      return i + 1 < count ? std::pow(points[i], k) : k == last ? 1.0 : 0.0;
    };
    for (int64_t k = 0; k < taps; ++k)
      filter[first + k * axis.stride] = power(k, taps - 1) / (i + 1 < count ? slope : 1);
    for (int64_t j = 0; j < outputs; ++j)
      whole.output[j].push_back(power(j, outputs - 1));
  }
}

// A stride s splits the taps into s stride-1 filters, each over its own phase of the input. A filter with too
// many taps for the points is split again into runs. The pieces' results add up, so their points just join.
WinogradAxis winogradAxis(const ConvAxis &axis, int64_t outputs, int64_t mostPoints) {
  if (outputs == 1)
    return {{{1}}, {{1}}, {{1}}};
  WinogradAxis whole{{}, {}, Matrix(outputs)};
  for (int64_t phase = 0; phase < std::min(axis.stride, axis.taps); ++phase) {
    const int64_t taps = ceilDiv(axis.taps - phase, axis.stride);
    const int64_t run = ceilDiv(taps, ceilDiv(taps, mostPoints - outputs + 1));
    for (int64_t done = 0; done < taps; done += run)
      appendPiece(whole, axis, phase + done * axis.stride, std::min(run, taps - done));
  }
  return whole;
}

int64_t mostPoints(ArrayRef<int64_t> outputs) {
  return std::ssize(outputs) - llvm::count(outputs, 1) > 1 ? kMostPointsTogether : kMostPointsAlone;
}

double squaredNorm(ArrayRef<double> row) {
  return std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
}

bool isWhole(const Matrix &matrix, double scale) {
  return llvm::all_of(matrix, [&](ArrayRef<double> row) {
    return llvm::all_of(row, [&](double entry) { return entry * scale == std::round(entry * scale); });
  });
}

/// How many times larger than its operands a product with the matrix can be.
double gainOf(const Matrix &matrix) {
  double gain = 0;
  for (ArrayRef<double> row : matrix)
    gain = std::max(gain, llvm::sum_of(llvm::map_range(row, [](double entry) { return std::abs(entry); })));
  return gain;
}

Matrix transposed(const Matrix &matrix) {
  Matrix columns(matrix.front().size());
  for (const std::vector<double> &row : matrix)
    for (auto [column, entry] : llvm::zip_equal(columns, row))
      column.push_back(entry);
  return columns;
}

using Terms = std::vector<Combination::Term>;

/// Whether two lines have the same magnitudes, with some signs alike and some opposite.
bool areMirrored(ArrayRef<double> a, ArrayRef<double> b) {
  bool alike = false, opposite = false;
  for (auto [x, y] : llvm::zip_equal(a, b)) {
    if (std::abs(x) != std::abs(y))
      return false;
    alike |= x != 0 && x == y;
    opposite |= x != y;
  }
  return alike && opposite;
}

/// The `q` for which Σ row[k]·x[k] = Σ q[k]·(x[k + lag] − x[k]), or nothing if there is none.
std::vector<double> overDifferences(std::vector<double> row, size_t lag) {
  std::vector<double> quotient;
  for (size_t k = 0; k + lag < row.size(); ++k) {
    quotient.push_back(-row[k]);
    row[k + lag] += std::exchange(row[k], 0);
  }
  return llvm::count(row, 0.0) == std::ssize(row) ? quotient : std::vector<double>();
}

/// Rewrites each row that sums to zero over differences of the inputs, at the lag that leaves the fewest
/// terms. An offset then cancels exactly, before anything is rounded. Each difference gets a new column, and
/// the inputs that it subtracts are returned in that order.
std::vector<std::pair<size_t, size_t>> introduceDifferences(Matrix &matrix) {
  const size_t width = matrix.front().size();
  auto termsOf = [](ArrayRef<double> row) { return std::ssize(row) - llvm::count(row, 0.0); };
  std::vector<std::pair<size_t, size_t>> differences;
  for (std::vector<double> &row : matrix) {
    std::vector<double> best;
    size_t bestLag = 0;
    for (size_t lag = 1; lag < width && termsOf(row) > 2; ++lag) {
      const std::vector<double> quotient = overDifferences({row.begin(), row.begin() + int64_t(width)}, lag);
      if (!quotient.empty() && termsOf(quotient) < termsOf(bestLag == 0 ? row : best))
        std::tie(best, bestLag) = std::pair(quotient, lag);
    }
    if (bestLag == 0)
      continue;
    row.assign(width + differences.size(), 0);
    for (auto [k, factor] : llvm::enumerate(best)) {
      if (factor == 0)
        continue;
      const std::pair difference(k + bestLag, k);
      const size_t column = width + (llvm::find(differences, difference) - differences.begin());
      if (column == row.size()) {
        differences.push_back(difference);
        row.push_back(0);
      }
      row[column] = factor;
    }
  }
  for (std::vector<double> &row : matrix)
    row.resize(width + differences.size());
  return differences;
}

} // namespace

Matrix identityMatrix(int64_t size) {
  Matrix matrix(size, std::vector<double>(size));
  for (auto [index, row] : llvm::enumerate(matrix))
    row[index] = 1;
  return matrix;
}

double WinogradAxis::errorGrowth() const {
  double worst = 0;
  for (const std::vector<double> &row : output) {
    double variance = 0;
    for (auto [point, factor] : llvm::enumerate(row))
      variance += factor * factor * squaredNorm(input[point]) * squaredNorm(filter[point]);
    worst = std::max(worst, variance / double(filter.front().size()));
  }
  return std::sqrt(worst);
}

bool WinogradAxis::cancelsOffsets() const {
  return 2 * llvm::count_if(input, [](ArrayRef<double> row) { return llvm::sum_of(row) == 0; }) > points();
}

int64_t WinogradAxis::wholeScale() const {
  return !isWhole(input, 1) || !isWhole(output, 1) ? 0 : isWhole(filter, 1) ? 1 : isWhole(filter, 2) ? 2 : 0;
}

SmallVector<WinogradAxis> winogradAxes(const ConvGeometry &geometry, ArrayRef<int64_t> outputs) {
  SmallVector<WinogradAxis> axes;
  for (auto [axis, count] : llvm::zip_equal(geometry.axes, outputs))
    axes.push_back(winogradAxis(axis, count, mostPoints(outputs)));
  return axes;
}

// Σ gradient·outputs = Σ over points of (outputᵀ·gradient)(filter·taps)(input·window), which is linear in the
// taps. So the filter's and the output's matrices change places, transposed.
SmallVector<WinogradAxis> weightGradientAxes(const ConvGeometry &geometry, ArrayRef<int64_t> outputs) {
  SmallVector<WinogradAxis> axes = winogradAxes(geometry, outputs);
  for (auto [axis, along] : llvm::zip_equal(axes, geometry.axes)) {
    if (axis.outputs() > 1)
      axis = {axis.input, transposed(axis.output), transposed(axis.filter)};
    else
      axis = {identityMatrix(along.taps), Matrix(along.taps, {1}), identityMatrix(along.taps)};
  }
  return axes;
}

bool canUseWinograd(const ConvGeometry &geometry, ArrayRef<int64_t> outputs) {
  // The transforms are straight-line code, which grows with the square of the window.
  constexpr int64_t kMostTaps = 32;
  if (outputs.size() != geometry.axes.size())
    return false;
  bool transformed = false;
  for (auto [axis, count] : llvm::zip_equal(geometry.axes, outputs)) {
    if (count == 1 && transformed && !axis.isDense())
      return false;
    if (count == 1)
      continue;
    if (count < 1 || count >= mostPoints(outputs) || axis.taps <= axis.stride || axis.taps > kMostTaps ||
        (axis.stride > 1 && axis.dilation > 1))
      return false;
    transformed = true;
  }
  return transformed;
}

// The sums at the points may wrap around. That cancels in the output transform, as long as its result fits.
bool isExactIn16Bits(ConvOp conv, ArrayRef<int64_t> outputs) {
  const ConvGeometry geometry(conv);
  const std::optional<IntegerProduct> product = IntegerProduct::of(conv);
  if (!product)
    return false;
  auto input = double(IntegerProduct::kLargestInput), weight = double(product->largestWeight());
  double sum = product->largestSum(geometry.terms());
  for (const WinogradAxis &axis : winogradAxes(geometry, outputs)) {
    const auto scale = double(axis.wholeScale());
    if (scale == 0)
      return false;
    input *= gainOf(axis.input);
    weight *= gainOf(axis.filter) * scale;
    sum *= scale;
  }
  return input <= INT16_MAX && weight <= INT16_MAX && sum <= INT32_MAX;
}

Combination::Combination(Matrix matrix) {
  const size_t width = matrix.front().size();
  auto add = [&](Terms terms) {
    // A factor of 1 first saves the multiplication that starts the sum.
    if (auto unit = std::ranges::find(terms, 1.0, &Term::factor); unit != terms.end())
      std::iter_swap(terms.begin(), unit);
    sums.push_back(std::move(terms));
    return width + sums.size() - 1;
  };
  auto column = [&](size_t k) {
    return llvm::map_to_vector(matrix, [&](const std::vector<double> &row) { return row[k]; });
  };

  auto startsPair = [&](size_t k) { return k + 1 < width && areMirrored(column(k), column(k + 1)); };
  // Where the columns are points, their pairs take the differences.
  if (llvm::none_of(llvm::seq(width), startsPair))
    for (auto [later, earlier] : introduceDifferences(matrix))
      add({{later, 1}, {earlier, -1}});

  std::vector<Terms> terms(matrix.size());
  for (size_t k = 0; k < matrix.front().size(); ++k) {
    const bool paired = startsPair(k);
    const size_t sum = paired ? add({{k, 1}, {k + 1, 1}}) : k,
                 difference = paired ? add({{k, 1}, {k + 1, -1}}) : k;
    for (auto [row, line] : llvm::zip_equal(matrix, terms))
      if (row[k] != 0)
        line.push_back({paired && row[k] != row[k + 1] ? difference : sum, row[k]});
    k += paired ? 1 : 0;
  }

  for (size_t i = 0; i < matrix.size(); ++i) {
    auto sameOperand = [](const Term &a, const Term &b) { return a.operand == b.operand; };
    if (i + 1 == matrix.size() || terms[i].size() < 3 || !areMirrored(matrix[i], matrix[i + 1]) ||
        !std::ranges::equal(terms[i], terms[i + 1], sameOperand)) {
      rows.push_back(add(terms[i]));
      continue;
    }
    Terms even, odd;
    for (auto [term, other] : llvm::zip_equal(terms[i], terms[i + 1]))
      (term.factor == other.factor ? even : odd).push_back(term);
    const double scale = odd.back().factor;
    for (Term &term : odd)
      term.factor /= scale;
    const size_t evenSum = add(even), oddSum = add(odd);
    rows.push_back(add({{evenSum, 1}, {oddSum, scale}}));
    rows.push_back(add({{evenSum, 1}, {oddSum, -scale}}));
    ++i;
  }
}

int64_t Combination::instructions() const {
  int64_t count = 0;
  for (const Terms &terms : sums)
    count += std::ssize(terms) - (!terms.empty() && terms.front().factor == 1 ? 1 : 0);
  return count;
}

} // namespace lamella::ir
