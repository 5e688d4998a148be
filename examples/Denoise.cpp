// Trains a small U-Net to remove noise from pictures of discs. The forward pass, the loss, the backward pass
// and the weights' update are one graph, so a training step is one call.
#include <lamella/Lamella.h>

#include <cmath>
#include <cstdio>
#include <random>

using namespace lamella;

namespace {

constexpr int64_t kBatch = 4, kSide = 32, kWidth = 16;
constexpr int kSteps = 300, kStepsPerReport = 50;
constexpr float kNoise = 0.3F;
constexpr double kLearningRate = 0.02, kMomentum = 0.9;

/// A graph whose weights are inputs, and the arrays that hold them between calls.
class Trainer {
public:
  explicit Trainer(std::mt19937 &random) : random(random) {}

  Value input(const std::string &name, const std::vector<int64_t> &shape) {
    arrays[name] = Tensor(shape);
    return graph.input(name, shape);
  }

  /// A weight that starts from normal values.
  Value parameter(const std::vector<int64_t> &shape, float mean, float deviation) {
    const std::string name = "weight" + std::to_string(parameters.size());
    parameters.push_back(input(name, shape));
    for (float &value : arrays[name].values())
      value = mean + deviation * std::normal_distribution<float>()(random);
    return parameters.back();
  }

  /// Gradient descent with momentum. Each weight and its velocity are updated in place.
  Model compile(const Value &loss) {
    graph.output("loss", loss);
    const std::vector<Value> slopes = gradients(loss, parameters);
    for (size_t i = 0; i < parameters.size(); ++i) {
      const std::string number = std::to_string(i);
      const Value velocity = input("velocity" + number, parameters[i].shape());
      const Value next = kMomentum * velocity + slopes[i];
      graph.output("next_velocity" + number, next, {.overwrites = velocity});
      graph.output("next_weight" + number, parameters[i] - kLearningRate * next,
                   {.overwrites = parameters[i]});
    }
    return graph.compile();
  }

  TensorMap arrays;

private:
  std::mt19937 &random;
  Graph graph;
  std::vector<Value> parameters;
};

Value block(Trainer &trainer, const Value &x, int64_t channels) {
  const Value weight =
      trainer.parameter({channels, x.extent(1), 3, 3}, 0, 1 / std::sqrt(9 * float(x.extent(1))));
  return silu(groupNorm(conv(x, weight, {.padding = 1}), {.groups = 4,
                                                          .weight = trainer.parameter({channels}, 1, 0),
                                                          .bias = trainer.parameter({channels}, 0, 0)}));
}

/// It predicts the noise, and starts by predicting none.
Value denoised(Trainer &trainer, const Value &noisy) {
  const Value fine = block(trainer, noisy, kWidth);
  const Value coarse = block(trainer, maxPool(fine, {.kernel = 2}), 2 * kWidth);
  const Value up = deconv(coarse, trainer.parameter({2 * kWidth, kWidth, 2, 2}, 0, 0.2F), {.stride = 2});
  const Value merged = block(trainer, concat({fine, up}), kWidth);
  return noisy -
         conv(merged, trainer.parameter({1, kWidth, 1, 1}, 0, 0), {.bias = trainer.parameter({1}, 0, 0)});
}

/// Draws one disc on each picture.
void drawBatch(std::mt19937 &random, std::span<float> clean, std::span<float> noisy) {
  std::uniform_real_distribution<float> place(0, kSide), size(kSide / 8.0F, kSide / 3.0F);
  std::normal_distribution<float> noise(0, kNoise);
  size_t pixel = 0;
  for (int64_t picture = 0; picture < kBatch; ++picture) {
    const float top = place(random), left = place(random), radius = size(random);
    for (int row = 0; row < kSide; ++row) {
      for (int column = 0; column < kSide; ++column, ++pixel) {
        clean[pixel] = std::hypot(float(row) - top, float(column) - left) < radius ? 1 : 0;
        noisy[pixel] = clean[pixel] + noise(random);
      }
    }
  }
}

} // namespace

int main() {
  try {
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): every run is to give the same losses
    Trainer trainer(random);
    const Value clean = trainer.input("clean", {kBatch, 1, kSide, kSide}),
                noisy = trainer.input("noisy", clean.shape());
    const Model model = trainer.compile(mean(square(denoised(trainer, noisy) - clean)));
    for (int step = 0; step <= kSteps; ++step) {
      drawBatch(random, trainer.arrays["clean"].values(), trainer.arrays["noisy"].values());
      const double loss = model.run(trainer.arrays).at("loss").get(0);
      if (step % kStepsPerReport == 0)
        std::printf("step %3d: loss %.4f\n", step, loss);
    }
  } catch (const Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
