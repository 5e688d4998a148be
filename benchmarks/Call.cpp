// Times a model through the C++ call that allocates its results. sweep.py prepares it.
#include "benchmarks/Timing.h"

#include <cstdio>

using namespace lamella;

int main(int count, char **arguments) try {
  if (count != 5)
    throw Error("usage: benchmark-call MODEL INPUTS.safetensors THREADS SECONDS");
  const Model model = loadGraph(arguments[1]).compile({.threads = std::stoi(arguments[3])});
  const TensorMap inputs = readSafetensors(arguments[2]);
  const double seconds = benchmarks::medianSeconds([&] { model.run(inputs); }, std::stod(arguments[4]));
  std::printf("median %f ms\n", 1e3 * seconds);
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
