// Gradients against central differences of the compiled forward graph, which the other tests hold to the
// reference.
#include "tests/support/Trial.h"

#include <gtest/gtest.h>

#include <cstring>

namespace lamella::test {
namespace {

using Values = std::vector<Value>;
using Function = std::function<Value(const Values &)>;

/// A difference of a function that is linear in each input has no error but rounding, however long the step.
struct Accuracy {
  double step, tolerance;
};
constexpr Accuracy kLinear{1, 2e-5}, kCurved{1.0 / 256, 4e-3};

class GradientCheck {
public:
  GradientCheck(Trial &trial, const std::vector<Index> &shapes, const Function &function) : trial(trial) {
    Values inputs;
    for (const Index &shape : shapes) {
      names.push_back("x" + std::to_string(names.size()));
      feeds[names.back()] = spread(shape);
      inputs.push_back(graph.input(names.back(), shape));
    }
    const Value y = function(inputs);
    graph.output("y", y);
    forward = graph.compile({.algorithm = Algorithm::direct});
    const Values found = gradients({y}, {graph.input("dy", y.shape())}, inputs);
    for (size_t input = 0; input < names.size(); ++input)
      graph.output("grad." + names[input], found[input]);
    dy = spread(y.shape());
  }

  void expectMatch(Accuracy accuracy, const CompileOptions &options = {}) {
    constexpr int64_t kMostProbes = 40;
    const TensorMap found = run(options);
    for (const std::string &name : names) {
      const Tensor &gradient = found.at("grad." + name);
      double largest = 0;
      for (float value : gradient.values())
        largest = std::max<double>(largest, std::abs(value));
      for (int64_t probe = 0; probe < std::min(gradient.count(), kMostProbes); ++probe) {
        const int64_t i = gradient.count() <= kMostProbes ? probe
                          : probe == 0                    ? gradient.count() - 1
                                                          : trial.between(0, gradient.count() - 1);
        ASSERT_NEAR(gradient.get(i), difference(feeds[name], i, accuracy.step), accuracy.tolerance * largest)
            << "element " << i << " of " << name;
      }
    }
  }

  void expectSameBits(CompileOptions options = {}) {
    options.threads = 1;
    const TensorMap alone = run(options);
    for (int threads : {2, 7}) {
      options.threads = threads;
      for (const auto &[name, tensor] : run(options))
        EXPECT_EQ(std::memcmp(tensor.data(), alone.at(name).data(), tensor.bytes()), 0)
            << name << " on " << threads << " threads";
    }
  }

private:
  /// Odd multiples of 1/64 between −4 and 4. Up to 256 of them differ, so a short step crosses no kink and no
  /// tie.
  Tensor spread(const Index &shape) {
    Tensor tensor(shape);
    const Index order = trial.permutation(std::max<int64_t>(tensor.count(), 256));
    for (int64_t i = 0; i < tensor.count(); ++i)
      tensor.set(i, double(2 * (order[i] % 256) - 255) / 64);
    return tensor;
  }

  TensorMap run(const CompileOptions &options) {
    TensorMap all = feeds;
    all["dy"] = dy;
    return graph.compile(options).run(all);
  }

  double difference(const Tensor &x, int64_t i, double step) {
    const double middle = x.get(i);
    x.set(i, middle + step);
    const Tensor above = forward->run(feeds).at("y");
    x.set(i, middle - step);
    const Tensor below = forward->run(feeds).at("y");
    x.set(i, middle);
    double change = 0;
    const std::span<float> a = above.values(), b = below.values(), weights = dy.values();
    for (size_t o = 0; o < weights.size(); ++o)
      change += (double(a[o]) - b[o]) * weights[o];
    return change / (2 * step);
  }

  Trial &trial;
  Graph graph;
  std::optional<Model> forward;
  std::vector<std::string> names;
  TensorMap feeds;
  Tensor dy;
};

struct Gradient : testing::Test {
  Trial trial;

  void check(Accuracy accuracy, const std::vector<Index> &shapes, const Function &function) {
    GradientCheck(trial, shapes, function).expectMatch(accuracy);
  }
};

struct RandomConvGradient : Gradient, testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(, RandomConvGradient, testing::Range(0, 20));

TEST_P(RandomConvGradient, MatchesDifferences) {
  const bool transposed = trial.chance(0.5), depthwise = trial.chance(0.3);
  const int64_t groups = depthwise ? trial.pick({5, 24}) : trial.pick({1, 1, 3}), axes = trial.between(1, 3);
  const int64_t inputs = depthwise ? 1 : trial.pick({1, 3, 17}),
                outputs = depthwise ? trial.pick({1, 2}) : trial.pick({2, 16, 19});
  Index x{trial.between(1, 3), groups * inputs};
  Index weight = transposed ? Index{groups * inputs, outputs} : Index{groups * outputs, inputs};
  ConvOptions options{.stride = {}, .padding = {}, .outputPadding = {}, .dilation = {}, .groups = groups};
  for (int64_t axis = 0; axis < axes; ++axis) {
    const int64_t taps = trial.between(1, 4), stride = trial.pick({1, 1, 2, 3}),
                  dilation = trial.pick({1, 1, 2});
    weight.push_back(taps);
    x.push_back((taps - 1) * dilation + trial.between(3, axes == 1 ? 90 : axes == 2 ? 12 : 4));
    options.stride.values.push_back(stride);
    options.dilation.values.push_back(dilation);
    options.padding.values.push_back(trial.between(0, taps - 1));
    options.paddingAfter.values.push_back(trial.between(0, 2));
    options.outputPadding.values.push_back(transposed ? trial.between(0, stride - 1) : 0);
  }
  GradientCheck check(trial, {x, weight, {groups * outputs}}, [&](const Values &v) {
    options.bias = v[2];
    return (transposed ? deconv : conv)(v[0], v[1], options, {});
  });
  const std::vector<std::string> cpus = testedCpus();
  check.expectMatch(kLinear, {.cpu = cpus[GetParam() % cpus.size()],
                              .algorithm = trial.pick({Algorithm::direct, Algorithm::winograd})});
}

// Enough positions for several parts of several blocks each, at extents that no block divides.
TEST_F(Gradient, OfAWeightIsSummedInPartsWithTheSameBitsOnAnyThreads) {
  for (int64_t groups : {1, 24}) {
    GradientCheck check(trial, {{3, 24, 37, 45}, {24, 24 / groups, 3, 3}},
                        [&](const Values &v) { return conv(v[0], v[1], {.padding = 1, .groups = groups}); });
    for (Algorithm algorithm : {Algorithm::direct, Algorithm::winograd}) {
      check.expectMatch(kLinear, {.algorithm = algorithm});
      check.expectSameBits({.algorithm = algorithm});
    }
  }
}

TEST_F(Gradient, OfANetworkHasTheSameBitsOnAnyThreads) {
  GradientCheck(trial, {{2, 3, 48, 40}, {32, 3, 3, 3}, {32}, {32, 16, 4, 4}}, [](const Values &v) {
    const Value wide = silu(groupNorm(conv(v[0], v[1], {.padding = 1}), {.groups = 4, .weight = v[2]}));
    const Value up = deconv(maxPool(wide, {.kernel = 2}), v[3], {.stride = 2, .padding = 1});
    return resample(concat({wide, up}), {.mode = ResampleMode::linear, .scale = 1.5});
  }).expectSameBits();
}

TEST_F(Gradient, OfEachFunctionOfOneValue) {
  for (const char *name :
       {"identity", "relu",        "sigmoid",   "tanh",  "silu", "gelu",  "gelu_tanh", "mish",
        "softplus", "hardsigmoid", "hardswish", "exp",   "erf",  "sin",   "cos",       "abs",
        "neg",      "square",      "round",     "floor", "ceil", "trunc", "sign"}) {
    SCOPED_TRACE(name);
    check(kCurved, {{40}}, [&](const Values &v) { return map(name, {v[0]}); });
  }
  for (const char *name : {"log", "sqrt", "rsqrt", "reciprocal"}) {
    SCOPED_TRACE(name);
    check(kCurved, {{40}}, [&](const Values &v) { return map(name, {v[0] + 4.5}); });
  }
}

TEST_F(Gradient, OfEachFunctionOfSeveralBroadcastValues) {
  for (const char *name : {"add", "sub", "mul", "min", "max", "prelu", "elu"}) {
    SCOPED_TRACE(name);
    check(kCurved, {{2, 3, 5}, {3, 1}}, [&](const Values &v) { return map(name, {v[0], v[1] + 1.0 / 64}); });
  }
  check(kCurved, {{2, 1, 5}, {3, 1}}, [](const Values &v) { return v[0] / (v[1] + 5); });
  check(kCurved, {{3, 5}, {5}}, [](const Values &v) { return pow(v[0] + 5, v[1] / 4); });
  check(kCurved, {{30}}, [](const Values &v) { return pow(v[0], 3) + pow(v[0], 0); });
  check(kCurved, {{30}}, [](const Values &v) { return clip(v[0], {-1, 2}); });
  check(kCurved, {{4, 5}, {5}, {4, 1}}, [](const Values &v) { return map("fma", {v[0], v[1], v[2]}); });
  check(kCurved, {{4, 5}, {5}}, [](const Values &v) { return where(less(v[0], 0), v[0], v[1]); });
}

TEST_F(Gradient, OfNorms) {
  check(kCurved, {{2, 6, 4, 5}, {6}, {6}},
        [](const Values &v) { return groupNorm(v[0], {.groups = 3, .weight = v[1], .bias = v[2]}); });
  check(kCurved, {{2, 6, 7}, {6}, {2, 3}, {2, 3}}, [](const Values &v) {
    return groupNorm(v[0], {.groups = 3, .weight = v[1], .mean = v[2], .variance = v[3] + 5});
  });
  check(kCurved, {{2, 4, 5}}, [](const Values &v) { return moments(v[0], 2).mean; });
  check(kCurved, {{2, 4, 5}}, [](const Values &v) { return moments(v[0], 2).variance; });
  check(kCurved, {{2, 3, 7}, {3}, {3}, {3}, {3}},
        [](const Values &v) { return batchNorm(v[0], {v[1], v[2], v[3], v[4] + 5}); });
  check(kCurved, {{3, 9}, {9}, {9}},
        [](const Values &v) { return layerNorm(v[0], {.weight = v[1], .bias = v[2]}); });
  check(kCurved, {{2, 5, 3}}, [](const Values &v) { return softmax(v[0], 1); });
}

TEST_F(Gradient, OfResamplingInEveryMode) {
  for (ResampleMode mode : {ResampleMode::nearest, ResampleMode::linear, ResampleMode::cubic})
    for (Coordinates coordinates :
         {Coordinates::halfPixel, Coordinates::alignCorners, Coordinates::asymmetric})
      check(kLinear, {{1, 1, 4, 9}}, [&](const Values &v) {
        return resample(v[0], {.mode = mode, .size = {11, 3}, .coordinates = coordinates});
      });
}

TEST_F(Gradient, OfPoolsAndReductions) {
  for (const PoolOptions &window :
       {PoolOptions{.kernel = 2}, PoolOptions{.kernel = 3, .stride = 2, .padding = 1},
        PoolOptions{.kernel = {2, 10}, .stride = 1},
        PoolOptions{.kernel = 2, .stride = 3, .dilation = 2, .ceilMode = true}}) {
    check(kCurved, {{1, 2, 5, 12}}, [&](const Values &v) { return maxPool(v[0], window); });
    check(kLinear, {{1, 2, 5, 12}}, [&](const Values &v) { return avgPool(v[0], window); });
  }
  for (auto *reduction : {sum, mean, amax, amin})
    check(kCurved, {{2, 3, 6}}, [&](const Values &v) { return reduction(v[0], {.axes = {0, 2}}, {}); });
}

TEST_F(Gradient, OfProducts) {
  check(kLinear, {{3, 7}, {5, 7}, {5}}, [](const Values &v) { return linear(v[0], v[1], v[2]); });
  check(kLinear, {{2, 3, 7}, {5, 7}}, [](const Values &v) { return linear(v[0], v[1]); });
  for (const std::vector<Index> &shapes :
       {std::vector<Index>{{2, 1, 3, 4}, {3, 4, 5}}, {{4}, {2, 4, 5}}, {{2, 3, 4}, {4}}})
    check(kLinear, shapes, [](const Values &v) { return matmul(v[0], v[1]); });
}

TEST_F(Gradient, OfDataMovement) {
  auto checkOne = [&](const std::function<Value(const Value &)> &move) {
    check(kLinear, {{1, 4, 2, 5}}, [&](const Values &v) { return move(v[0]); });
  };
  for (int64_t step : {1, 2, -2})
    checkOne([&](const Value &x) { return slice(x, {.axis = 3, .start = 2, .step = step}); });
  for (PadMode mode : {PadMode::constant, PadMode::reflect, PadMode::replicate, PadMode::circular})
    checkOne(
        [&](const Value &x) { return pad(x, {.padding = {1, -1}, .paddingAfter = {1, 2}, .mode = mode}); });
  checkOne([](const Value &x) { return gather(x, 1, {3, 0, 3}); });
  checkOne([](const Value &x) { return concat({x, x * 2, x}, 2); });
  checkOne([](const Value &x) { return reshape(transpose(x, {2, 0, 3, 1}), {10, 4}); });
  checkOne([](const Value &x) { return broadcast(x, {2, 3, 4, 2, 5}); });
  checkOne([](const Value &x) { return pixelShuffle(x, 2); });
  checkOne([](const Value &x) { return dequantize(x, {.scale = 0.5, .zeroPoint = 3}); });
}

TEST_F(Gradient, OfAGradient) {
  check(kCurved, {{2, 3, 9}, {4, 3, 3}}, [](const Values &v) {
    const Values first = gradients(sum(tanh(conv(v[0], v[1] / 8, {.stride = 2}))), v);
    return concat({reshape(first[0], {-1}), reshape(first[1], {-1})}, 0);
  });
}

} // namespace
} // namespace lamella::test
