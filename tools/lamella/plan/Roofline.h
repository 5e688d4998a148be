// What the machine can do at best.
#pragma once

#include "lamella/Graph.h"

namespace lamella::cli {

struct Roofline {
  /// Compiles and times two kernels that run near the machine's limits: a large direct conv in f32, and a
  /// ReLU at several sizes.
  static Roofline measure(const CompileOptions &options);

  /// The least time that a kernel's arithmetic or its traffic would take, whichever is more.
  double leastSeconds(const KernelSummary &kernel) const;

  double flopsPerSecond = 0;
  /// By the bytes that are read and written, since those decide which cache holds them.
  std::map<int64_t, double> bytesPerSecond;
};

} // namespace lamella::cli
