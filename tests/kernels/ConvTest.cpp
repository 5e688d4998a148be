#include "tests/support/RandomLayers.h"

namespace lamella::test {
namespace {

/// The direct algorithm is exact on small integers. The others are held to the promise.
void checkLayer(Trial &trial, Term (*layer)(Trial &, const Term &)) {
  Algorithm algorithm = trial.pick({Algorithm::direct, Algorithm::automatic, Algorithm::winograd});
  if (algorithm == Algorithm::direct)
    trial.useWholeNumbers();
  Term y = layer(trial, randomImage(trial));
  trial.output(y, randomLayout(trial));
  trial.check(algorithm);
}

RANDOM_TEST(RandomConv, 24) { checkLayer(trial, randomConv); }
RANDOM_TEST(RandomDeconv, 24) { checkLayer(trial, randomDeconv); }
RANDOM_TEST(RandomDepthwise, 12) { checkLayer(trial, randomDepthwise); }
RANDOM_TEST(RandomDepthwiseDeconv, 12) { checkLayer(trial, randomDepthwiseDeconv); }

// Wide enough for a transform to pay, at extents that no tile divides.
RANDOM_TEST(RandomWinograd, 12) {
  Index shape = trial.pick<Index>({{1, 33, 150}, {2, 32, 13, 17}, {1, 80, 9, 22}, {1, 17, 6, 9, 7}});
  Term x = trial.input(trial.data(shape), randomLayout(trial));
  Window window{x.rank() == 3 ? trial.pick({3, 5, 7}) : 3, 1, trial.pick({1, 1, 2})};
  window.before = window.after = window.span() / 2;
  int64_t channels = trial.pick({16, 24, 33});
  Term y = trial.chance(0.7) ? conv(trial, x, {channels, Windows(x.rank() - 2, window)})
                             : deconv(trial, x, {channels, Windows(x.rank() - 2, {4, 2, 1, 1, 1})});
  trial.output(y, randomLayout(trial));
  trial.check(Algorithm::winograd);
}

// These are read where they lie, so a register tile that does not divide an axis must not pass the array's
// end.
RANDOM_TEST(RandomDisjointWindows, 10) {
  trial.useWholeNumbers();
  Index shape{trial.between(1, 3), trial.pick({16, 40, 272})};
  Windows windows(trial.between(1, 2));
  for (Window &window : windows) {
    window.stride = trial.pick({1, 1, 2, 3});
    window.kernel = trial.between(1, window.stride);
    shape.push_back(window.kernel + trial.between(0, 30));
  }
  const Layout layout = trial.pick({Layout::channelsLast, Layout::blocked8, Layout::blocked16});
  trial.output(conv(trial, trial.input(trial.data(shape), layout), {trial.pick({16, 48, 64}), windows}),
               layout);
  trial.check(Algorithm::direct);
}

// With positions in the lanes, short rows of a dense layer share their vectors.
RANDOM_TEST(RandomShortRows, 8) {
  trial.useWholeNumbers();
  Index shape{trial.between(1, 2), trial.pick({24, 64, 150}), trial.between(6, 20),
              trial.pick({5, 6, 9, 18, 21})};
  if (trial.chance(0.3))
    shape.insert(shape.begin() + 2, 2);
  const int64_t stride = trial.between(1, 3);
  trial.output(
      deconv(trial, trial.input(trial.data(shape)),
             {trial.pick({3, 6, 20}), Windows(shape.size() - 2, {.kernel = stride, .stride = stride})}));
  trial.check(Algorithm::direct);
}

// Rows this short lose less with channels in the lanes, though a group's vectors then start at any channel.
RANDOM_TEST(RandomUnevenGroups, 8) {
  trial.useWholeNumbers();
  const int64_t groups = trial.between(2, 5), outputs = groups * trial.pick({6, 13, 29, 50});
  const Term x =
      trial.input(trial.data({trial.between(1, 2), groups * trial.pick({7, 32}), trial.between(1, 5), 2}),
                  randomLayout(trial));
  const Term y = trial.chance(0.7) ? conv(trial, x, {outputs, centred(x, 3, trial.between(1, 2)), groups})
                                   : deconv(trial, x, {outputs, Windows(2, {4, 2, 1, 1, 1}), groups});
  trial.output(map("add", {y, trial.input(trial.data(y.shape()), randomLayout(trial))}), randomLayout(trial));
  trial.check(Algorithm::direct);
}

// Most rows of taps then fall in the padding, and are skipped.
RANDOM_TEST(RandomWidePadding, 6) {
  Index shape{1, trial.pick({5, 32})};
  Windows windows(trial.between(2, 3));
  for (Window &window : windows) {
    window = {.kernel = 3, .stride = trial.pick({1, 1, 2}), .dilation = trial.pick({1, 2, 5})};
    window.before = window.after = window.dilation * trial.between(1, 2);
    shape.push_back(trial.between(1, 7));
  }
  trial.output(conv(trial, trial.input(trial.data(shape)), {trial.pick({3, 48}), windows}));
  trial.check();
}

using Conv = TrialTest;

TEST_F(Conv, HandlesEveryTailOfChannelsAndColumns) {
  trial.useWholeNumbers();
  for (int64_t tail = 1; tail <= 16; ++tail) {
    Term x = trial.input(trial.data({1, 3, 2, 16 + tail}));
    trial.output(conv(trial, x, {16 + tail, centred(x, 3)}));
  }
  trial.check(Algorithm::direct);
}

TEST_F(Conv, SumsThousandsOfChannelsAccurately) {
  Term x = trial.input(trial.data({1, 2051, 4, 5}, 1, 1));
  trial.output(conv(trial, x, {17, centred(x, 3)}));
  trial.check();
}

TEST_F(Conv, KeepsANanInItsOwnSample) {
  Array values = trial.data({2, 16, 9, 9});
  std::fill_n(values.values.begin(), 9 * 9, NAN);
  Term x = trial.input(values);
  trial.output(map("relu", {conv(trial, x, {16, centred(x, 3)})}));
  trial.check(Algorithm::winograd);
}

TEST_F(Conv, NeverReadsTheChannelsThatASliceLeftOut) {
  Array values = trial.data({1, 32, 4, 4});
  std::fill(values.values.begin() + 24 * 16, values.values.end(), NAN);
  Term x = map("exp", {slice(trial.input(values, Layout::blocked16), 1, 0, 24)});
  trial.output(conv(trial, x, {16, centred(x, 1)}));
  trial.check();
}

using Deconv = TrialTest;

TEST_F(Deconv, GivesPositionsThatNoTapReachesTheirBiasAndPostOps) {
  Term x = trial.input(trial.data({1, 16, 4, 4}));
  trial.output(map("sigmoid", {deconv(trial, x, {17, Windows(2, {1, 3})})}));
  trial.check();
}

TEST_F(Deconv, GrowsASinglePixel) {
  trial.useWholeNumbers();
  Term x = trial.input(trial.data({3, 20, 1, 1}));
  trial.output(deconv(trial, x, {24, Windows(2, {4})}));
  trial.output(deconv(trial, x, {5, {{3, 2, 2, 1, 0, 1}, {4, 3, 1, 2, 1, 2}}}));
  trial.check(Algorithm::direct);
}

// Sorting five taps into phases reads a second vector of one lane, or of none.
TEST_F(Deconv, ReadsNothingPastWeightsThatAreInputs) {
  Term x = trial.input(trial.data({1, 4, 3, 8}));
  trial.output(deconv(trial, x,
                      {.channels = 12,
                       .windows = {{3, 3, 1, 2, 2, 1}, {5, 3, 1, 2, 2, 1}},
                       .groups = 4,
                       .weightsAreInputs = true}));
  trial.checkOn(runnableCpus().back());
}

TEST_F(Deconv, TakesAStrideOf256) {
  trial.output(deconv(trial, trial.input(trial.data({1, 34, 20})), {1, {{1024, 256}}}));
  trial.check();
}

TEST_F(Deconv, AbsorbsABatchNormInEachKindOfGrouping) {
  Term x = trial.input(trial.data({1, 6, 5, 5}));
  for (int64_t groups : {1, 2, 6})
    trial.output(batchNorm(trial, deconv(trial, x, {12, Windows(2, {3, 2, 1, 1, 1}), groups})));
  trial.check();
}

RANDOM_TEST(RandomMatmul, 10) {
  trial.useWholeNumbers();
  int64_t rows = randomChannels(trial), depth = randomChannels(trial), columns = randomChannels(trial);
  auto matrix = [&](int64_t height, int64_t width) {
    Index shape = trial.pick<Index>({{}, {}, {3}, {2, 1}, {2, 3}});
    shape.insert(shape.end(), {height, width});
    return trial.data(shape);
  };
  Term a = trial.input(matrix(rows, depth));
  trial.output(matmul(a, trial.chance(0.3) ? trial.constant(matrix(depth, columns))
                                           : trial.input(matrix(depth, columns))));
  trial.check(Algorithm::direct);
}

RANDOM_TEST(RandomLinear, 6) {
  Index shape(GetParam() % 5 + 1);
  std::ranges::generate(shape, [&] { return trial.between(1, 5); });
  shape.push_back(randomChannels(trial));
  Term x = trial.input(trial.data(shape));
  trial.output(linear(trial, x, randomChannels(trial)));
  trial.check();
}

} // namespace
} // namespace lamella::test
