// Ops together: what fusion, layouts and buffer placement could get wrong.
#include "tests/support/RandomLayers.h"

namespace lamella::test {
namespace {

void checkNetwork(Trial &trial, const Term &result) {
  trial.tolerance = kNetworkTolerance;
  trial.output(result, randomLayout(trial));
  trial.check(
      trial.pick({Algorithm::automatic, Algorithm::automatic, Algorithm::direct, Algorithm::winograd}));
}

RANDOM_TEST(RandomPostOps, 20) {
  Term y = randomPrimitive(trial, randomImage(trial));
  for (int64_t count = trial.between(1, 3); count > 0; --count)
    y = randomPostOp(trial, y);
  checkNetwork(trial, y);
}

RANDOM_TEST(InvertedResidual, 5) {
  Term x = trial.input(
      trial.data({trial.between(1, 2), trial.pick({8, 12, 24}), trial.between(5, 40), trial.between(5, 40)}));
  int64_t channels = x.shape()[1], wide = 6 * channels, stride = trial.pick({1, 1, 2});
  Term y = map("relu", {batchNorm(trial, conv(trial, x, {wide, centred(x, 1)}))});
  y = map("hardswish",
          {batchNorm(trial, conv(trial, y, {wide, centred(y, trial.pick({3, 5}), stride), wide}))});
  y = conv(trial, y, {channels, centred(y, 1)});
  checkNetwork(trial, stride == 1 ? map("add", {x, y}) : y);
}

// The second conv's padding is zero after the activation, not before it.
RANDOM_TEST(ConvNormSiluConv, 5) {
  Term x = randomImage(trial);
  Term y = conv(trial, x, {trial.pick({16, 24, 40}), centred(x, 3)});
  y = map("silu", {randomGroupNorm(trial, y)});
  checkNetwork(trial, conv(trial, y, {trial.pick({3, 16, 20}), centred(y, 3)}));
}

RANDOM_TEST(UpsampleConv, 8) {
  Term x = randomImage(trial);
  std::string mode = trial.pick({"nearest", "nearest", "nearest", "linear"});
  Term y = upsample(x, mode, x.rank() == 5 ? 2 : trial.pick({2, 2, 3}));
  Windows windows = centred(y, x.rank() == 5 ? 3 : trial.pick({1, 3, 3, 5}));
  windows.back().before += trial.pick({0, 0, 1});
  checkNetwork(trial, conv(trial, y, {trial.pick({3, 16, 20}), windows}));
}

RANDOM_TEST(ConcatConv, 5) {
  Term x = randomImage(trial);
  Term left = conv(trial, x, {randomChannels(trial), centred(x, 1)});
  Term y = concat(left, map("relu", {x}));
  checkNetwork(trial, conv(trial, y, {trial.pick({3, 16, 20}), centred(y, 3)}));
}

RANDOM_TEST(ConvPixelShuffle, 5) {
  Term x = trial.input(
      trial.data({trial.between(1, 2), randomChannels(trial), trial.between(1, 24), trial.between(1, 24)}));
  int64_t factor = trial.pick({2, 3}), channels = trial.pick({1, 3, 8, 17}) * factor * factor;
  Term y = conv(trial, x, {channels, centred(x, trial.pick({1, 3}))});
  checkNetwork(trial, pixelShuffle(trial.chance(0.5) ? map("prelu", {y, trial.constant(0.25)}) : y, factor));
}

using Network = TrialTest;

TEST_F(Network, RunsAConvNextBlock) {
  Term x = trial.input(trial.data({2, 24, 9, 11}));
  Term y = transpose(conv(trial, x, {24, centred(x, 7), 24}), {0, 2, 3, 1});
  y = linear(trial, map("gelu", {linear(trial, layerNorm(trial, y), 96)}), 24);
  y = map("mul", {y, trial.constant(trial.data({24}))});
  checkNetwork(trial, map("add", {x, transpose(y, {0, 3, 1, 2})}));
}

TEST_F(Network, BroadcastsAVectorAlongTheLastAxisEvenIfItFitsTheChannels) {
  Term x = trial.input(trial.data({1, 8, 8, 8}));
  Term y = conv(trial, x, {8, centred(x, 1)});
  checkNetwork(trial, map("mul", {y, trial.constant(trial.data({8}))}));
}

TEST_F(Network, ReturnsInputsConstantsAndRepeatedResults) {
  Term x = trial.input(trial.data({2, 5})), w = trial.constant(trial.data({2, 5}));
  Term y = map("add", {x, w});
  for (const Term &result :
       {x, reshape(x, {10}), reshape(x, {2, 5}), w, map("exp", {w}), y, y, reshape(y, {5, 2})})
    trial.output(result);
  trial.check();
}

using Overwriting = TrialTest;

TEST_F(Overwriting, SumsIntoTheDestination) {
  Term x = trial.input(trial.data({1, 8, 9, 9})),
       total = trial.input(trial.data({1, 20, 9, 9}), Layout::blocked8);
  trial.output(map("add", {conv(trial, x, {20, centred(x, 3)}), total}), Layout::blocked8, total.value);
  trial.check();
}

TEST_F(Overwriting, WaitsForNeighboursThatStillReadTheInput) {
  Term x = trial.input(trial.data({1, 16, 40, 40}));
  trial.output(map("add", {conv(trial, x, {16, centred(x, 3)}), x}), Layout::plain, x.value);
  trial.check();
}

TEST_F(Overwriting, WaitsForLaterOutputsThatStillReadTheInput) {
  Term x = trial.input(trial.data({33, 33}));
  trial.output(map("exp", {x}), Layout::plain, x.value);
  trial.output(reduce(x, "max", {0}));
  trial.check();
}

TEST_F(Overwriting, SwapsAndTransposes) {
  Term a = trial.input(trial.data({40, 40})), b = trial.input(trial.data({40, 40})),
       c = trial.input(trial.data({40, 40}));
  trial.output(a, Layout::plain, b.value);
  trial.output(b, Layout::plain, a.value);
  trial.output(transpose(c, {1, 0}), Layout::plain, c.value);
  trial.check();
}

using Empty = TrialTest;

TEST_F(Empty, BatchGivesEmptyResults) {
  Term y = deconv(trial, trial.input(trial.data({0, 5, 9})), {8, {{4, 2}}});
  Statistics statistics = moments(y, 2);
  trial.output(upsample(groupNorm(y, statistics), "nearest", 2), Layout::blocked8);
  trial.output(statistics.mean);
  trial.check();
}

TEST_F(Empty, InputsLeaveIdentitiesBiasesAndPadding) {
  Term x = trial.input(trial.data({2, 0, 5}));
  for (const char *kind : {"sum", "mean", "max", "min"})
    trial.output(reduce(x, kind, {1}));
  trial.output(conv(trial, x, {3, centred(x, 3)}));
  trial.output(deconv(trial, x, {3, {{4, 2}}}));
  trial.output(pad(x, "constant", {0, 1, 0}, {0, 2, 0}, 7));
  trial.output(concat(x, trial.input(trial.data({2, 3, 5}))));
  trial.output(matmul(transpose(x, {0, 2, 1}), x));
  trial.check();
}

} // namespace
} // namespace lamella::test
