// What the compiler decided for a model.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lamella {

/// A change of the axis that lies along the vectors. It rides in a kernel's loads or stores.
struct ReorderSummary {
  /// "input 'x'", "the result of kernel 3", "its result", ...
  std::string tensor;
  std::vector<int64_t> shape;
  /// The tensor's layout in memory.
  std::string layout;
  bool inStore = false;
};

/// What the plan says of one kernel.
struct KernelSummary {
  std::vector<std::string> nodes;
  std::string layout, dtype;
  std::string algorithm; // "direct", "winograd F(4x4, 3x3)", "stencil", "reduction", ...
  std::string reason;
  std::vector<int64_t> shape, tile;
  int64_t tasks = 0;
  int64_t steps = 0; // calls to `parallelFor`
  double flops = 0;  // of the direct algorithm
  double bytes = 0;  // read and written, each once
  /// The earlier kernels whose results it reads.
  std::vector<int64_t> producers;
  /// The model's inputs that it reads, and the outputs that it writes.
  std::vector<std::string> inputs, outputs;
  std::vector<ReorderSummary> reorders;
  /// The workspace's tensors that are live while it runs, and each thread's scratch.
  int64_t liveBytes = 0, scratchBytes = 0;
};

/// A named dimension that takes its size at each call.
struct Dimension {
  std::string name;
  /// The size that the plan is for.
  int64_t typical = 1;
  /// Why the model is compiled again for each size of it. Empty where one compilation serves them all.
  std::string whySpecialised;

  bool isOpen() const { return whySpecialised.empty(); }
};

/// Shapes, task counts and bytes are those at the dimensions' typical sizes.
struct PlanSummary {
  std::string cpu;
  std::vector<KernelSummary> kernels;
  /// What the tensors take of the workspace, and the most scratch that a thread needs for any kernel.
  int64_t sharedBytes = 0, scratchBytes = 0;
  int64_t constantBytes = 0;
  /// The whole workspace, and a lower bound on it: the most that tensors and scratch ever need at once.
  int64_t workspaceBytes = 0, liveBytes = 0;
  std::vector<Dimension> dimensions;
};

} // namespace lamella
