#pragma once

#include "lamella/Model.h"
#include "runtime/Executable.h"
#include "runtime/Recycler.h"

#include <list>
#include <mutex>

namespace lamella {

/// One compilation of a model. The ports are at the sizes that it was planned for.
struct Compiled {
  Compiled(std::vector<Port> inputs, std::vector<Port> outputs, PlanSummary plan, Program program,
           int threads)
      : inputs(std::move(inputs)), outputs(std::move(outputs)), plan(std::move(plan)), threads(threads),
        measure(program.measure), executable(std::move(program), threads) {
    while (recyclers.size() < this->outputs.size())
      recyclers.push_back(std::make_shared<Recycler>());
  }

  /// `sizes` has one for each of the plan's dimensions.
  bool serves(std::span<const int64_t> sizes) const;

  std::vector<Port> inputs, outputs;
  PlanSummary plan;
  int threads;
  abi::Measure measure;
  Executable executable;
  std::vector<std::shared_ptr<Recycler>> recyclers; // one for each output
};

/// The compilations of a model with dimensions that cannot stay open. It keeps those that were used last.
class Specialisations {
public:
  using Compile = std::function<std::shared_ptr<const Compiled>(const Sizes &)>;

  Specialisations(std::shared_ptr<const Compiled> first, Compile compile)
      : kept{std::move(first)}, compile(std::move(compile)) {}

  std::shared_ptr<const Compiled> serving(std::span<const int64_t> sizes);

private:
  std::mutex mutex;
  std::list<std::shared_ptr<const Compiled>> kept;
  Compile compile;
};

/// A compilation, and the sizes that calls have.
struct Model::State {
  /// At the sizes that `code` was planned for.
  explicit State(std::shared_ptr<const Compiled> code, std::shared_ptr<Specialisations> others = nullptr);

  /// Throws `Error` if the code cannot take these sizes.
  void resize(std::vector<int64_t> wanted);
  std::optional<Sizing> sizing() const {
    return code->measure ? std::optional(Sizing{sizes.data(), sharedBytes}) : std::nullopt;
  }

  std::shared_ptr<const Compiled> code;
  /// Null where `code` serves every size.
  std::shared_ptr<Specialisations> others;
  std::vector<int64_t> sizes;
  std::vector<Port> inputs, outputs;
  int64_t sharedBytes = 0;
};

} // namespace lamella
