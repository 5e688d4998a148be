#pragma once

#include <lamella/Lamella.h>

#include <algorithm>
#include <chrono>
#include <random>

namespace lamella::benchmarks {

/// The median of `seconds` of calls, after a warm-up.
template <typename Work> double medianSeconds(Work work, double seconds = 0.5) {
  using Clock = std::chrono::steady_clock;
  using namespace std::chrono_literals;
  std::vector<double> times;
  for (auto duration : {0.3s * seconds, 1.0s * seconds}) {
    times.clear();
    for (auto deadline = Clock::now() + duration; Clock::now() < deadline || times.size() < 5;) {
      auto start = Clock::now();
      work();
      times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

inline Tensor randomTensor(const std::vector<int64_t> &shape) {
  static std::mt19937 random(std::random_device{}());
  Tensor tensor(shape);
  std::ranges::generate(tensor.values(), [] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  return tensor;
}

/// Times a model of one input and one output.
inline double medianSeconds(const Model &model, const Tensor &x, const Tensor &y) {
  return medianSeconds([&] { model.run({x.data()}, {y.data()}); });
}

} // namespace lamella::benchmarks
