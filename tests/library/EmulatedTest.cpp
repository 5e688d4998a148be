// Libraries for other CPUs, run under qemu, which traps on any instruction that the CPU lacks.
#include "tests/frontend/Fixtures.h"
#include "tests/support/RandomLayers.h"

#ifdef __x86_64__

namespace lamella::test {
namespace {

struct Machine {
  std::string name, cpu, runner;
};

void PrintTo(const Machine &machine, std::ostream *stream) { *stream << machine.name; }

Machine x64(const std::string &name, const std::string &cpu) {
  return {name, cpu, "qemu-x86_64 -cpu " + name + ",check=off '" LAMELLA_PLAIN_BUILD "/bin/lamella-run'"};
}

Machine aarch64(const std::string &name, const std::string &cpu, const std::string &emulated) {
  return {name, cpu,
          "qemu-aarch64 -cpu " + emulated +
              " -L /usr/aarch64-linux-gnu '" LAMELLA_PLAIN_BUILD "/aarch64/bin/lamella-run'"};
}

struct Emulated : InFolder, testing::WithParamInterface<Machine> {
  void check(Algorithm algorithm) { trial.checkLibrary(GetParam().cpu, GetParam().runner, algorithm); }

  Trial trial;
};

// Debian 12's qemu has no Neoverse V1. Its `max` has the same dot instructions.
INSTANTIATE_TEST_SUITE_P(, Emulated,
                         testing::Values(x64("Nehalem", "nehalem"), x64("Haswell", "haswell"),
                                         aarch64("A53", "cortex-a53", "cortex-a53"),
                                         aarch64("N1", "neoverse-n1", "neoverse-n1"),
                                         aarch64("V1", "neoverse-v1", "max,sve=off")));

TEST_P(Emulated, DirectConvsAreExact) {
  trial.useWholeNumbers();
  for (auto layer : {randomConv, randomDeconv, randomDepthwise})
    trial.output(layer(trial, randomImage(trial)), randomLayout(trial));
  for (int64_t channels : {32, 37}) {
    Term x = trial.input(trial.data({1, channels, 5, 14}), Layout::channelsLast);
    trial.output(conv(trial, x, {channels, centred(x, 3)}), Layout::channelsLast);
  }
  check(Algorithm::direct);
}

TEST_P(Emulated, IntegerConvsAreExact) {
  trial.useWholeNumbers();
  trial.weightDtype = DType::s8;
  for (int64_t channels : {3, 32, 37}) {
    for (DType dtype : {DType::u8, DType::s8}) {
      trial.largestWeight = trial.pick({64, 128});
      const Term bytes =
          trial.input(randomBytes(trial, {1, channels, 5, 13}, dtype), Layout::channelsLast, dtype);
      const Term x = dequantized(trial, bytes, 1,
                                 trial.pick({ZeroPoint::common, ZeroPoint::common, ZeroPoint::atRunTime}));
      trial.output(conv(trial, x, {trial.pick({2, 24}), centred(x, trial.pick({1, 3}))}),
                   Layout::channelsLast);
    }
  }
  check(Algorithm::automatic);
}

TEST_P(Emulated, ConvsInBf16AreExactOnSmallIntegers) {
  trial.useWholeNumbers();
  trial.weightDtype = DType::bf16;
  for (int64_t channels : {5, 32}) {
    const Term x = trial.input(trial.data({1, channels, 5, 13}), Layout::channelsLast, DType::bf16);
    trial.output(conv(trial, x, {24, centred(x, 3)}), Layout::channelsLast);
  }
  check(Algorithm::direct);
}

TEST_P(Emulated, DecoderBlockWithWinograd) {
  trial.tolerance = kNetworkTolerance;
  Term x = trial.input(trial.data({1, 18, 9, 11}), randomLayout(trial));
  Term y = map("silu", {randomGroupNorm(trial, conv(trial, x, {24, centred(x, 3)}))});
  trial.output(deconv(trial, y, {16, Windows(2, {4, 2, 1, 1, 1})}), randomLayout(trial));
  check(Algorithm::winograd);
}

TEST_P(Emulated, StencilsAndReductions) {
  for (auto layer : {randomResample, randomPool, randomPostOp, randomMovement})
    trial.output(layer(trial, randomImage(trial)), randomLayout(trial));
  trial.output(softmax(trial.input(trial.data({3, 37})), {1}));
  check(Algorithm::automatic);
}

TEST_P(Emulated, ConvertsEveryDtype) {
  trial.tolerance = 0;
  Array values = trial.data({37}, 50);
  std::ranges::copy(std::initializer_list<float>{2.5, -3.5, 1e-7F, 1e30F, -INFINITY, NAN},
                    values.values.begin());
  // qemu's F16C flushes a subnormal f16 to zero, which no real CPU's does.
  if (GetParam().cpu == "haswell")
    values.values[2] = 1;
  const Term x = trial.input(values);
  for (DType dtype :
       {DType::f16, DType::bf16, DType::f8_e5m2, DType::f8_e4m3, DType::s8, DType::u8, DType::s32}) {
    trial.output({cast(x.value, dtype), x.expected});
    const Term narrow = trial.input(values, Layout::plain, dtype);
    trial.output({cast(narrow.value, DType::f32), narrow.expected});
  }
  check(Algorithm::automatic);
}

} // namespace
} // namespace lamella::test

#endif
