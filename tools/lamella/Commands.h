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

/// A request's model. The arrays that are given say which sizes to plan for.
class LoadedModel {
public:
  /// For one call alone, they fix those sizes instead.
  explicit LoadedModel(const Request &request, bool isCalledOnce = false);

  const Graph &graph() const { return loaded; }
  Graph takeGraph() { return std::move(loaded); }
  /// The compiled model at the sizes of the arrays.
  Model sized(const Model &model) const { return sizedFor(path, model, given); }
  /// An array for each of `ports`. Throws if one is not given, unless it may be `random`.
  TensorMap inputs(const std::vector<Port> &ports, bool random) const {
    return completed(path, ports, given, random);
  }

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
