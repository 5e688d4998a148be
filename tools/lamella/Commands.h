// The subcommands of `lamella`. Each throws `Error` on a bad model or bad data.
#pragma once

#include "lamella/Library.h"
#include "lamella/Load.h"
#include "tools/common/Arrays.h"

namespace lamella::cli {

/// The command line, parsed.
struct Request : RunRequest {
  LoadOptions load;
  CompileOptions compile;

  std::optional<Stage> stage;
  std::string name;

  bool json = false, dot = false, profile = false;
};

/// A request's model, with its named dimensions fitted to the arrays given.
class LoadedModel {
public:
  explicit LoadedModel(const Request &request);

  const Graph &graph() const & { return loaded; }
  Graph graph() && { return std::move(loaded); }
  /// An array for every input. Throws if one is not given, unless it may be `random`.
  TensorMap inputs(bool random) const;

private:
  fs::path path;
  TensorMap given;
  Graph loaded;
};

void run(const Request &request);
void compile(const Request &request);
void bench(const Request &request);
void explain(const Request &request);
void importModel(const Request &request);

} // namespace lamella::cli
