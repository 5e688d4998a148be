#include "tests/support/RandomLayers.h"

#include <gmock/gmock.h>

namespace lamella::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Term randomLayer(Trial &trial, const Term &x) {
  return trial.pick({randomConv, randomConv, randomDeconv, randomDepthwise, randomDepthwiseDeconv})(trial, x);
}

Term filled(Trial &trial, const Index &shape, DType dtype, double value, bool isInput) {
  const Array values = Array::generate(shape, [&](const Index &) { return value; });
  return dequantized(trial,
                     isInput ? trial.input(values, Layout::plain, dtype) : trial.constant(values, dtype), 1,
                     ZeroPoint::none);
}

RANDOM_TEST(RandomIntegerLayer, 40) {
  trial.useWholeNumbers();
  trial.weightDtype = trial.pick({DType::s8, DType::s8, DType::u8});
  trial.largestWeight = trial.pick({64, 128});
  const DType dtype = trial.pick({DType::u8, DType::s8});
  const Term bytes = trial.input(randomBytes(trial, randomShape(trial), dtype), randomLayout(trial), dtype);
  const ZeroPoint zero = trial.pick(
      {ZeroPoint::none, ZeroPoint::common, ZeroPoint::common, ZeroPoint::perChannel, ZeroPoint::atRunTime});
  trial.output(randomLayer(trial, dequantized(trial, bytes, 1, zero)), randomLayout(trial));
  trial.check(trial.pick({Algorithm::direct, Algorithm::automatic, Algorithm::winograd}));
}

RANDOM_TEST(RandomIntegerWinograd, 6) {
  trial.useWholeNumbers();
  trial.weightDtype = DType::s8;
  const Index shape = trial.pick<Index>({{1, 33, 50}, {2, 32, 13, 17}, {1, 17, 6, 9, 7}});
  const Term x =
      dequantized(trial, trial.input(randomBytes(trial, shape, DType::u8), randomLayout(trial), DType::u8), 1,
                  ZeroPoint::common);
  trial.output(trial.chance(0.7) ? conv(trial, x, {24, centred(x, 3)})
                                 : deconv(trial, x, {24, Windows(x.rank() - 2, {4, 2, 1, 1, 1})}),
               randomLayout(trial));
  trial.checkOn(testedCpus().back(), Algorithm::winograd);
}

// The result is rounded once, so it is exact here too.
RANDOM_TEST(RandomHalfLayer, 20) {
  trial.useWholeNumbers();
  trial.weightDtype = trial.pick({DType::bf16, DType::bf16, DType::f16});
  const Term x = trial.input(trial.data(randomShape(trial)), randomLayout(trial), trial.weightDtype);
  trial.output(randomLayer(trial, x), randomLayout(trial));
  trial.check(Algorithm::direct);
}

RANDOM_TEST(RandomLayerRoundedToBf16, 8) {
  trial.precision = Precision::bf16;
  trial.tolerance = 3e-2;
  trial.output(randomLayer(trial, randomImage(trial)), randomLayout(trial));
  trial.checkOn("", trial.pick({Algorithm::automatic, Algorithm::winograd}));
}

struct Integers : TrialTest {};

// 255·127·2 saturates the 16 bits of `pmaddubsw`, and 255·64·2 just fits.
TEST_F(Integers, TheLargestProductsDoNotSaturate) {
  trial.tolerance = 0;
  const Term x = filled(trial, {1, 32, 4, 20}, DType::u8, 255, /*isInput=*/true);
  for (double weight : {127, -128, 64, -64, 65}) {
    const Term w = filled(trial, {16, 32, 1, 1}, DType::s8, weight, /*isInput=*/false);
    trial.output({conv(x.value, w.value), reference::conv(x.expected, w.expected, 0.0, Windows(2), 1)});
  }
  for (const std::string &cpu : testedCpus())
    trial.checkOn(cpu);
}

// 601·255·127 is odd, and past the 24 bits of f32.
TEST_F(Integers, SumsKeepAll32Bits) {
  trial.tolerance = 0;
  for (int64_t groups : {1, 17}) {
    const Index filter = groups == 1 ? Index{17, 601, 1} : Index{17, 1, 601};
    const Term x = filled(trial, {1, filter[1] * groups, filter[2] + 20}, DType::u8, 255, /*isInput=*/true);
    const Term w = filled(trial, filter, DType::s8, 127, /*isInput=*/false);
    trial.output({cast(conv(x.value, w.value, {.groups = groups}), DType::s32),
                  reference::conv(x.expected, w.expected, 0.0, {{filter[2]}}, groups)});
  }
  for (const std::string &cpu : testedCpus())
    trial.checkOn(cpu);
}

// Powers of two keep every step exact, so ties must go the right way too.
TEST_F(Integers, AResidualIsAddedBeforeRequantizing) {
  trial.useWholeNumbers();
  trial.weightDtype = DType::s8;
  trial.largestWeight = 3;
  auto image = [&] {
    return dequantized(trial,
                       trial.input(randomBytes(trial, {1, 24, 7, 9}, DType::u8), Layout::plain, DType::u8), 1,
                       ZeroPoint::common);
  };
  const Term x = image();
  const Term sum = map("relu", {map("add", {conv(trial, x, {24, centred(x, 3)}), image()})});
  const Term zero = trial.constant(3.0, DType::u8);
  const Array steps = reference::map("round", {reference::map("div", {sum.expected, 32.0})});
  trial.output({quantize(sum.value, DType::u8, {32.0, zero.value}), reference::map("add", {steps, 3.0})});
  EXPECT_EQ(trial.graph.plan().kernels.size(), 1);
  trial.check();
}

struct Choice {
  std::string cpu;
  DType dtype;
  int64_t largestWeight;
  std::string instruction;
};

void PrintTo(const Choice &choice, std::ostream *stream) {
  *stream << choice.cpu << " " << choice.instruction;
}

struct DotStep : TrialTest, testing::WithParamInterface<Choice> {};

INSTANTIATE_TEST_SUITE_P(, DotStep,
                         testing::Values(Choice{"nehalem", DType::s8, 64, "pmaddubsw"},
                                         Choice{"haswell", DType::s8, 64, "pmaddubsw"},
                                         Choice{"haswell", DType::s8, 128, "pmaddwd"},
                                         Choice{"skylake-avx512", DType::s8, 128, "pmaddwd"},
                                         Choice{"alderlake", DType::s8, 128, "vpdpbusd"},
                                         Choice{"cascadelake", DType::s8, 128, "vpdpbusd"},
                                         Choice{"cascadelake", DType::u8, 128, "vpdpwssd"},
                                         Choice{"znver4", DType::bf16, 0, "vdpbf16ps"},
                                         Choice{"neoverse-n1", DType::s8, 128, "sdot"},
                                         Choice{"neoverse-v1", DType::s8, 128, "smmla"},
                                         Choice{"neoverse-v1", DType::bf16, 0, "bfmmla"}));

TEST_P(DotStep, IsInThePlanAndInTheCode) {
  const Choice &choice = GetParam();
  trial.weightDtype = choice.dtype;
  trial.largestWeight = choice.largestWeight;
  const Index shape{1, 64, 12, 12};
  const Term x = choice.dtype == DType::bf16
                     ? trial.input(trial.data(shape), Layout::channelsLast, DType::bf16)
                     : filled(trial, shape, DType::u8, 1, /*isInput=*/true);
  trial.output(conv(trial, x, {64, centred(x, 3)}), Layout::channelsLast);
  const CompileOptions options{.cpu = choice.cpu, .algorithm = Algorithm::direct};
  EXPECT_THAT(trial.graph.plan(options).kernels.back().algorithm, HasSubstr(choice.instruction));
  EXPECT_THAT(emit(trial.graph, Stage::assembly, options), HasSubstr(choice.instruction));
}

TEST(Precision, OnlyBf16LetsAnF32ModelRound) {
  Trial trial;
  const Term x = trial.input(trial.data({1, 128, 12, 12}));
  trial.output(conv(trial, x, {128, centred(x, 1)}));
  auto algorithm = [&](const std::string &cpu, Precision precision) {
    return trial.graph.plan({.cpu = cpu, .precision = precision}).kernels.back().algorithm;
  };
  EXPECT_THAT(algorithm("znver4", Precision::bf16), HasSubstr("bf16"));
  EXPECT_THAT(algorithm("znver4", Precision::f32), Not(HasSubstr("bf16")));
  EXPECT_THAT(algorithm("haswell", Precision::bf16), Not(HasSubstr("bf16")));
}

} // namespace
} // namespace lamella::test
