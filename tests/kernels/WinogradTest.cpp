// Winograd's accuracy on data that is unlike Gaussian noise.
#include "tests/support/RandomLayers.h"

#include <cmath>
#include <numeric>

#include <gmock/gmock.h>

namespace lamella::test {
namespace {

constexpr int64_t kChannels = 64;

/// A layer without padding, so that no output sees a step at the border.
struct Shape {
  Index extents;
  int64_t kernel;
};

void PrintTo(const Shape &shape, std::ostream *stream) {
  *stream << shape.kernel << " taps on " << formatShape(shape.extents);
}

/// The error of summing in f32, filter by filter, as a share of the largest result.
double plainError(const Array &x, const Array &weight, const Array &exact) {
  std::vector<int64_t> reach;
  reference::forEach({weight.shape.begin() + 1, weight.shape.end()}, [&](Index from) {
    from.insert(from.begin(), 0);
    reach.push_back(x.offset(from));
  });
  double error = 0, largest = 0;
  reference::forEach(exact.shape, [&](Index at) {
    const double wanted = exact[at], *taps = &weight.values[std::exchange(at[1], 0) * reach.size()];
    const double *window = &x.values[x.offset(at)];
    float sum = 0;
    for (int64_t offset : reach)
      sum += float(*taps++ * window[offset]);
    error = std::max(error, std::abs(sum - wanted));
    largest = std::max(largest, std::abs(wanted));
  });
  return error / largest;
}

struct Winograd : TrialTest, testing::WithParamInterface<Shape> {
  Winograd() {
    Index shape = GetParam().extents, filter(shape.size(), GetParam().kernel);
    shape.insert(shape.begin(), {1, kChannels});
    filter.insert(filter.begin(), {kChannels, kChannels});
    x = trial.data(shape);
    weight = trial.data(filter);
  }

  Array scalesOfChannels() const {
    Index shape(x.rank() - 1, 1);
    shape[0] = kChannels;
    return Array::generate(shape,
                           [](const Index &at) { return std::pow(1e4, double(at[0]) / (kChannels - 1)); });
  }

  void makeFiltersSumToZero() {
    Index taps(x.rank() - 2);
    std::iota(taps.begin(), taps.end(), 2);
    weight = reference::map("sub", {weight, reference::reduce(weight, "mean", taps)});
  }

  /// The error may be this many times plain f32's, where that is more than the usual tolerance.
  void check(double timesPlain = 0) {
    const Term input = trial.input(x), filters = trial.constant(weight);
    const Array exact =
        reference::conv(input.expected, filters.expected, 0.0, Windows(x.rank() - 2, {GetParam().kernel}), 1);
    trial.output({conv(input.value, filters.value), exact});
    trial.tolerance =
        std::max(kOpTolerance, timesPlain * plainError(input.expected, filters.expected, exact));
    const Model model = trial.graph.compile();
    EXPECT_THAT(model.plan().kernels.back().algorithm, testing::HasSubstr("winograd"));
    trial.checkWith(model);
  }

  Array x, weight;
};

// No tile divides these, so the last one hangs over the end.
INSTANTIATE_TEST_SUITE_P(, Winograd,
                         testing::Values(Shape{{303}, 3}, Shape{{304}, 4}, Shape{{305}, 5}, Shape{{307}, 7},
                                         Shape{{17, 21}, 3}));

TEST_P(Winograd, FindsEdgesInSmoothInputsFarFromZero) {
  std::partial_sum(x.values.begin(), x.values.end(), x.values.begin());
  x = reference::map("add", {x, 1e4});
  makeFiltersSumToZero();
  // The promise is 30 times. Five taps take enough points for the offset to cancel before anything rounds.
  check(GetParam().kernel == 5 ? 2 : 30);
}

TEST_P(Winograd, TakesChannelsWhoseScalesAreFarApart) {
  x = reference::map("mul", {x, scalesOfChannels()});
  weight = reference::map("div", {weight, scalesOfChannels()});
  check();
}

TEST_P(Winograd, TakesSparseInputs) {
  for (double &value : x.values)
    value = trial.chance(0.002) ? value : 0;
  check();
}

using EdgeFilters = TrialTest;

TEST_F(EdgeFilters, AreExactOnWholeNumbersFarFromZero) {
  trial.useWholeNumbers();
  const Term x = trial.input(reference::map("add", {trial.data({1, kChannels, 18, 18}), 30000.0}));
  const Array halves = trial.data({kChannels, kChannels, 3, 1});
  const Term weight = trial.constant(reference::map("mul", {halves, Array({3}, {-0.5, 0, 0.5})}));
  trial.output(
      {conv(x.value, weight.value), reference::conv(x.expected, weight.expected, 0.0, Windows(2, {3}), 1)});
  trial.checkWith(trial.graph.compile());
}

// Samples of one tile each, so that they share a register tile.
TEST(WinogradSamples, KeepTheirInfinitiesAndNansToThemselves) {
  for (const Index &shape : {Index{5, 16, 5}, {5, 16, 3, 3}, {5, 16, 3, 3, 3}}) {
    Trial trial;
    Array values = trial.data(shape);
    const int64_t each = reference::product(shape) / shape[0];
    std::fill_n(values.values.begin() + each, each, INFINITY);
    std::fill_n(values.values.begin() + 3 * each, each, NAN);
    const Term x = trial.input(values);
    const Term y = conv(trial, x, {16, centred(x, 3)});
    trial.graph.output("all", y.value);
    Tensor input(shape);
    std::ranges::copy(values.values, input.values().begin());
    const Tensor found =
        trial.graph.compile({.algorithm = Algorithm::winograd}).run({{"x0", input}}).at("all");
    for (int64_t i = 0; i < found.count(); ++i) {
      if (i / each % 2 == 1)
        ASSERT_FALSE(std::isfinite(found.get(i))) << "element " << i;
      else
        ASSERT_NEAR(found.get(i), y.expected.values[i], kOpTolerance) << "element " << i;
    }
  }
}

} // namespace
} // namespace lamella::test
