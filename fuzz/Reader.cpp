// Whatever a file holds, reading it gives a result or a `lamella::Error`. So does planning a model.
#include <lamella/Lamella.h>

#include <algorithm>
#include <fstream>

namespace {

constexpr std::string_view kFormat = LAMELLA_FORMAT;

/// An axis of up to 2^28 positions may get a list of taps, and the sanitizers take minutes over a long one.
bool isSlowByDesign(const lamella::Port &port) {
  return std::ranges::any_of(port.shape,
                             [](int64_t extent) { return extent > 1 << 18 && extent <= 1 << 28; });
}

void plan(const lamella::Graph &graph) {
  if (std::ranges::none_of(graph.inputs(), isSlowByDesign) &&
      std::ranges::none_of(graph.outputs(), isSlowByDesign))
    graph.plan({.threads = 2});
}

void read(const std::filesystem::path &path) {
  if constexpr (kFormat == "safetensors")
    lamella::readSafetensors(path);
  else if constexpr (kFormat == "npy")
    lamella::readNpy(path);
  else
    plan(lamella::loadGraph(path));
}

} // namespace

// The readers take paths, so each input passes through a file in the current folder.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  const std::filesystem::path path = "input." LAMELLA_FORMAT;
  std::ofstream(path, std::ios::binary) << std::string_view(data, size);
  try {
    read(path);
  } catch (const lamella::Error &) { // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
