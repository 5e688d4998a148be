// The plan in a terminal, and as JSON.
#include "tools/common/Text.h"

#include "lamella/Tensor.h"
#include "tools/lamella/Json.h"
#include "tools/lamella/plan/Reports.h"

#include <set>
#include <unistd.h>

namespace lamella::cli {
namespace {

void printKernels(const PlanSummary &plan, const Terminal &terminal) {
  Table table("rlllrl", {"#", "result", "dtype", "layout", "tasks", "algorithm"});
  for (size_t k = 0; k < plan.kernels.size(); ++k) {
    const KernelSummary &kernel = plan.kernels[k];
    table.addRow({std::to_string(k), formatShape(kernel.shape), kernel.dtype, kernel.layout,
                  std::to_string(kernel.tasks), kernel.algorithm});
  }
  const std::vector<std::string> lines = table.lines();
  const size_t indent = lines.front().find("result") + 2;
  std::cout << lines.front() << '\n';
  for (size_t k = 0; k < plan.kernels.size(); ++k) {
    const KernelSummary &kernel = plan.kernels[k];
    std::cout << terminal.bold(lines[k + 1]) << '\n';
    if (!kernel.nodes.empty())
      std::cout << terminal.wrapped("computes " + printable(joined(kernel.nodes)), indent) << '\n';
    if (!kernel.reason.empty())
      std::cout << terminal.dim(terminal.wrapped("why: " + printable(kernel.reason), indent)) << '\n';
  }
}

void printReorders(const PlanSummary &plan, const Terminal &terminal) {
  std::string lines;
  for (size_t k = 0; k < plan.kernels.size(); ++k)
    for (const ReorderSummary &reorder : plan.kernels[k].reorders)
      lines += terminal.wrapped("kernel " + std::to_string(k) + " " + printable(describe(reorder)), 2) + '\n';
  std::cout << '\n' << terminal.bold("Reorders") << '\n' << (lines.empty() ? "  none\n" : lines);
}

Json toJson(const KernelSummary &kernel) {
  Json reorders = Json::array();
  for (const ReorderSummary &reorder : kernel.reorders)
    reorders.push_back({{"in", reorder.inStore ? "store" : "load"},
                        {"tensor", reorder.tensor},
                        {"shape", reorder.shape},
                        {"layout", reorder.layout}});
  return {{"nodes", kernel.nodes},
          {"layout", kernel.layout},
          {"dtype", kernel.dtype},
          {"algorithm", kernel.algorithm},
          {"reason", kernel.reason},
          {"shape", kernel.shape},
          {"tile", kernel.tile},
          {"tasks", kernel.tasks},
          {"reorders", std::move(reorders)},
          {"flops", kernel.flops},
          {"bytes", kernel.bytes},
          {"live_bytes", kernel.liveBytes},
          {"scratch_bytes", kernel.scratchBytes},
          {"producers", kernel.producers},
          {"inputs", kernel.inputs},
          {"outputs", kernel.outputs}};
}

} // namespace

std::string overview(const Explanation &explanation) {
  const PlanSummary &plan = explanation.plan;
  std::set<std::string_view> nodes;
  for (const KernelSummary &kernel : plan.kernels)
    nodes.insert(kernel.nodes.begin(), kernel.nodes.end());
  return counted(std::ssize(nodes), "node") + " in " + counted(std::ssize(plan.kernels), "kernel") +
         ", for " + plan.cpu + " and " + counted(explanation.threads, "thread");
}

std::string describe(const ReorderSummary &reorder) {
  return "turns " + reorder.tensor + " " + formatShape(reorder.shape) +
         (reorder.inStore ? " into " : " out of ") + reorder.layout +
         (reorder.inStore ? " as it stores it" : " as it loads it");
}

std::string describe(const Dimension &dimension) {
  const std::string size = std::to_string(dimension.typical);
  return dimension.isOpen()
             ? dimension.name + " stays open, and the plan is for " + size
             : dimension.name + " is compiled for each size, here " + size + ": " + dimension.whySpecialised;
}

std::vector<std::string> memoryLines(const Explanation &explanation) {
  const PlanSummary &plan = explanation.plan;
  return {byteCount(plan.workspaceBytes) + " of workspace, of which at most " + byteCount(plan.liveBytes) +
              " is in use at once",
          byteCount(plan.constantBytes) + " of packed weights"};
}

void printText(const Explanation &explanation) {
  const Terminal terminal(STDOUT_FILENO);
  std::cout << overview(explanation) << '\n';
  for (const Dimension &dimension : explanation.plan.dimensions)
    std::cout << terminal.wrapped(printable(describe(dimension)), 0) << '\n';
  std::cout << '\n';
  printKernels(explanation.plan, terminal);
  printReorders(explanation.plan, terminal);
  std::cout << '\n' << terminal.bold("Memory") << '\n';
  for (const std::string &line : memoryLines(explanation))
    std::cout << terminal.wrapped(line, 2) << '\n';
}

void printJson(const Explanation &explanation) {
  const PlanSummary &plan = explanation.plan;
  Json kernels = Json::array();
  for (const KernelSummary &kernel : plan.kernels)
    kernels.push_back(toJson(kernel));
  Json dimensions = Json::array();
  for (const Dimension &dimension : plan.dimensions)
    dimensions.push_back({{"name", dimension.name},
                          {"typical", dimension.typical},
                          {"open", dimension.isOpen()},
                          {"reason", dimension.whySpecialised}});
  print({{"cpu", plan.cpu},
         {"threads", explanation.threads},
         {"workspace_bytes", plan.workspaceBytes},
         {"shared_bytes", plan.sharedBytes},
         {"scratch_bytes", plan.scratchBytes},
         {"live_bytes", plan.liveBytes},
         {"constant_bytes", plan.constantBytes},
         {"dimensions", std::move(dimensions)},
         {"kernels", std::move(kernels)}});
}

} // namespace lamella::cli
