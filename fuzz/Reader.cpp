// Whatever a file holds, reading it gives a result or a `lamella::Error`. So does planning a model.
#include <lamella/Lamella.h>

#include <fstream>

namespace {

constexpr std::string_view kFormat = LAMELLA_FORMAT;

void read(const std::filesystem::path &path) {
  if constexpr (kFormat == "safetensors")
    lamella::readSafetensors(path);
  else if constexpr (kFormat == "npy")
    lamella::readNpy(path);
  else
    lamella::loadGraph(path).plan({.threads = 2});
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
