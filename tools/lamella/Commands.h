// The subcommands of `lamella`. Each throws `Error` on a bad model or bad data.
#pragma once

#include "lamella/Load.h"

namespace lamella::cli {

namespace fs = std::filesystem;

/// The command line, parsed.
struct Request {
  fs::path model, output;
  LoadOptions load;
  CompileOptions compile;

  std::vector<fs::path> tensorFiles;
  std::map<std::string, fs::path> arrayFiles;
  bool randomInputs = false;

  bool json = false, dot = false, profile = false;
  /// 0 leaves the count to the clock.
  int64_t iterations = 0;
};

/// A request's model, with its named dimensions fitted to the arrays given.
class LoadedModel {
public:
  explicit LoadedModel(const Request &request);

  const Graph &graph() const { return loaded; }
  /// An array for every input. Throws if one is not given, unless it may be `random`.
  TensorMap inputs(bool random) const;

private:
  fs::path path;
  TensorMap given;
  Graph loaded;
};

void run(const Request &request);
void bench(const Request &request);
void explain(const Request &request);
void importModel(const Request &request);

} // namespace lamella::cli
