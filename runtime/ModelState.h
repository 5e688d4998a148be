#pragma once

#include "lamella/Model.h"
#include "runtime/Executable.h"

namespace lamella {

struct Model::State {
  State(std::vector<Port> inputs, std::vector<Port> outputs, PlanSummary plan, Program program, int threads)
      : inputs(std::move(inputs)), outputs(std::move(outputs)), plan(std::move(plan)), threads(threads),
        executable(std::move(program), threads) {}

  std::vector<Port> inputs, outputs;
  PlanSummary plan;
  int threads;
  Executable executable;
};

} // namespace lamella
