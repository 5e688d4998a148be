#pragma once

#include <lamella/Lamella.h>

#include <gmock/gmock.h>

#include <cstdlib>

namespace lamella::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// The message of the `Error` that `action` throws.
inline std::string errorOf(const std::function<void()> &action) {
  try {
    action();
  } catch (const Error &error) {
    return error.what();
  }
  return "no error";
}

inline std::vector<double> valuesOf(const Tensor &tensor) {
  std::vector<double> values(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i)
    values[i] = tensor.get(i);
  return values;
}

/// Runs the test in an empty folder of its own, so that messages have short, known paths.
class InFolder : public testing::Test {
protected:
  InFolder() {
    std::string pattern = testing::TempDir() + "lamella-XXXXXX";
    folder = mkdtemp(pattern.data());
    std::filesystem::current_path(folder);
  }
  ~InFolder() override {
    std::filesystem::current_path(previous);
    std::filesystem::remove_all(folder);
  }

  static Graph load(const std::string &text, const LoadOptions &options = {},
                    const std::string &file = "m.yaml") {
    writeFile(file, text);
    return loadGraph(file, options);
  }

  static std::string refusal(const std::string &text, const LoadOptions &options = {},
                             const std::string &file = "m.yaml") {
    return errorOf([&] { load(text, options, file); });
  }

private:
  std::filesystem::path previous = std::filesystem::current_path(), folder;
};

} // namespace lamella::test
