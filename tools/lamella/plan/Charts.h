// The page's charts, as SVG. Each mark links to its kernel's row.
#pragma once

#include "tools/lamella/plan/Reports.h"

namespace lamella::cli {

/// A bar for each kernel: the tensors that are live while it runs, and the threads' scratch above them.
std::string workspaceChart(const Explanation &explanation);

/// Each kernel that multiplies, by its speed and its operations a byte, under the machine's limits.
std::string rooflineChart(const PlanSummary &plan, const Profile &profile);

} // namespace lamella::cli
