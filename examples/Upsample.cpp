// Builds a graph in C++, compiles it once, and runs it on the program's own buffers.
#include <lamella/Lamella.h>

#include <iostream>

using namespace lamella;

namespace {

/// Doubles a signal's rate by linear interpolation, and rectifies it.
Model upsampler(int64_t samples) {
  Graph graph;
  Value signal = graph.input("signal", {1, 1, samples});
  Value taps = graph.constant(Tensor::of({1, 1, 3}, {1, 2, 1}), "taps");
  Value doubled = deconv(signal, taps, {.stride = 2, .padding = 1}, {"doubled"});
  graph.output("rectified", relu(doubled / 2));
  return graph.compile({.algorithm = Algorithm::direct});
}

} // namespace

int main() {
  try {
    Model model = upsampler(4);
    std::vector<float> result(model.outputs()[0].shape.back());
    for (const std::vector<float> &signal :
         {std::vector<float>{0, 2, 4, 8}, std::vector<float>{6, -2, 4, 1}}) {
      model.run({signal.data()}, {result.data()});
      for (float value : result)
        std::cout << value << ' ';
      std::cout << '\n';
    }
  } catch (const Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
