#include "tools/common/Text.h"
#include "tools/lamella/Commands.h"
#include "tools/lamella/Json.h"

namespace lamella::cli {
namespace {

void printJson(const PlanSummary &plan, int threads) {
  Json kernels = Json::array();
  for (const KernelSummary &kernel : plan.kernels)
    kernels.push_back({{"nodes", kernel.nodes},
                       {"layout", kernel.layout},
                       {"dtype", kernel.dtype},
                       {"algorithm", kernel.algorithm},
                       {"reason", kernel.reason},
                       {"shape", kernel.shape},
                       {"tile", kernel.tile},
                       {"tasks", kernel.tasks},
                       {"reorders", kernel.reorders},
                       {"flops", kernel.flops},
                       {"bytes", kernel.bytes},
                       {"producers", kernel.producers}});
  print({{"cpu", plan.cpu},
         {"threads", threads},
         {"workspace_bytes", plan.workspaceBytes},
         {"shared_bytes", plan.sharedBytes},
         {"scratch_bytes", plan.scratchBytes},
         {"live_bytes", plan.liveBytes},
         {"constant_bytes", plan.constantBytes},
         {"kernels", std::move(kernels)}});
}

/// For a quoted label, where Graphviz gives backslashes and HTML entities a meaning.
std::string escapedForDot(const std::string &text) {
  std::string escaped;
  for (char c : text) {
    if (c == '"' || c == '\\')
      escaped += {'\\', c};
    else if (c == '&')
      escaped += "&amp;";
    else
      escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return escaped;
}

void printDot(const PlanSummary &plan) {
  std::cout << "digraph plan {\n  node [shape=box, style=rounded];\n";
  for (size_t k = 0; k < plan.kernels.size(); ++k) {
    const KernelSummary &kernel = plan.kernels[k];
    std::cout << "  k" << k << " [label=\"" << escapedForDot(joined(kernel.nodes)) << "\\n"
              << kernel.algorithm << "\\n"
              << kernel.dtype << ' ' << formatShape(kernel.shape) << ' ' << kernel.layout << "\"];\n";
    for (int64_t producer : kernel.producers)
      std::cout << "  k" << producer << " -> k" << k << ";\n";
  }
  std::cout << "}\n";
}

void printText(const PlanSummary &plan, int threads) {
  std::cout << counted(std::ssize(plan.kernels), "kernel") << " for " << plan.cpu << ", "
            << counted(threads, "thread") << "\n\n";
  Table table("rllllrl", {"#", "shape", "dtype", "layout", "algorithm", "tasks", "nodes"});
  for (size_t k = 0; k < plan.kernels.size(); ++k) {
    const KernelSummary &kernel = plan.kernels[k];
    table.addRow({std::to_string(k), formatShape(kernel.shape), kernel.dtype, kernel.layout, kernel.algorithm,
                  std::to_string(kernel.tasks), joined(kernel.nodes)});
    std::string note = kernel.reason;
    if (kernel.reorders > 0)
      note += (note.empty() ? "" : "; ") + counted(kernel.reorders, "reorder") + " in its loads and stores";
    table.addNote(note);
  }
  table.print(std::cout);
  std::cout << "\nworkspace " << byteCount(plan.workspaceBytes) << " (" << byteCount(plan.liveBytes)
            << " live at once): " << byteCount(plan.sharedBytes) << " shared, and up to "
            << byteCount(plan.scratchBytes) << " a thread\nconstants " << byteCount(plan.constantBytes)
            << '\n';
}

} // namespace

void explain(const Request &request) {
  PlanSummary plan = LoadedModel(request).graph().plan(request.compile);
  if (request.json)
    printJson(plan, request.compile.threads);
  else if (request.dot)
    printDot(plan);
  else
    printText(plan, request.compile.threads);
}

} // namespace lamella::cli
