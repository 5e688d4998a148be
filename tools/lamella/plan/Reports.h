// The forms in which `lamella explain` shows a plan.
#pragma once

#include "lamella/Plan.h"
#include "tools/lamella/plan/Roofline.h"

#include <map>
#include <optional>

namespace lamella::cli {

struct Profile {
  /// The median of a whole call, and of each kernel.
  double callSeconds = 0;
  std::vector<double> kernelSeconds;
  Roofline roofline;
};

struct Explanation {
  /// The name of the model's file.
  std::string title;
  PlanSummary plan;
  int threads = 1;
  std::optional<Profile> profile;
};

void printText(const Explanation &explanation);
void printJson(const Explanation &explanation);
std::string dotGraph(const PlanSummary &plan);
/// One page, which loads nothing and runs nothing. Throws `Error` if Graphviz is missing.
std::string htmlPage(const Explanation &explanation);

// Sentences that the text and the page share.

/// "14 nodes in 5 kernels, for znver4 and 2 threads"
std::string overview(const Explanation &explanation);
/// "turns its result into nchw as it stores it"
std::string describe(const ReorderSummary &reorder);
std::string describe(const Dimension &dimension);
std::vector<std::string> memoryLines(const Explanation &explanation);

/// A colour for each kind of layout in a plan. Row-major layouts of every rank are one kind.
class Palette {
public:
  explicit Palette(const PlanSummary &plan);

  const std::string &colourOf(const KernelSummary &kernel) const;
  const std::map<std::string, std::string> &legend() const { return colours; }

private:
  std::map<std::string, std::string> colours;
};

} // namespace lamella::cli
