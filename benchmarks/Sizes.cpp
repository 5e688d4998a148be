// Loads and compiles a model, and calls it once on each of many inputs. sizes.py prepares them.
#include "benchmarks/Timing.h"

#include <cstdio>

using namespace lamella;

namespace {

double secondsSince(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

} // namespace

int main(int count, char **arguments) try {
  if (count != 3)
    throw Error("usage: benchmark-sizes FOLDER THREADS");
  const std::filesystem::path folder = arguments[1];
  const TensorMap inputs = readSafetensors(folder / "inputs.safetensors");

  const auto start = std::chrono::steady_clock::now();
  const Model model = loadGraph(folder / "model.onnx").compile({.threads = std::stoi(arguments[2])});
  const double compiling = secondsSince(start);
  TensorMap results;
  for (const auto &[name, input] : inputs)
    results.emplace(name, model.run({{model.inputs()[0].name, input}}).begin()->second);
  std::printf("%f %f\n", compiling, secondsSince(start));
  writeSafetensors(folder / "results.safetensors", results);
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
