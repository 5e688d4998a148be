// The plan as a graph for Graphviz: a box for each kernel, which lists the nodes that it computes.
#include "lamella/Tensor.h"
#include "tools/lamella/plan/Markup.h"
#include "tools/lamella/plan/Reports.h"

#include <array>

namespace lamella::cli {
namespace {

/// Graphviz refuses a label of more than 16 KiB.
constexpr size_t kMostNodes = 12, kLongestName = 64;

constexpr const char *kRowMajor = "row-major";

/// Tags spell the axes from the outermost, as `nchw` or as `abcd`.
std::string kindOf(const std::string &layout) {
  const bool isPlain = layout == "ncw" || layout == "nchw" || layout == "ncdhw" ||
                       std::string_view("abcdefgh").starts_with(layout);
  return isPlain ? kRowMajor : layout;
}

/// For a quoted label, where Graphviz gives backslashes and HTML entities a meaning. A long name keeps its
/// end, since exporters put what names share at the start.
std::string escapedForDot(const std::string &name) {
  size_t start = name.size() - std::min(name.size(), kLongestName);
  while (start > 0 && start < name.size() && (name[start] & 0xC0) == 0x80) // inside a character
    ++start;
  std::string escaped = start > 0 ? "…" : "";
  for (char c : legible(name.substr(start))) {
    if (c == '"' || c == '\\')
      escaped += '\\';
    escaped += c == '&' ? "&amp;" : std::string(1, c);
  }
  return escaped;
}

std::string labelOf(size_t number, const KernelSummary &kernel) {
  std::string label = filled("{0}: {1}\\l", number, kernel.algorithm);
  for (const std::string &node : llvm::ArrayRef(kernel.nodes).take_front(kMostNodes))
    label += "    " + escapedForDot(node) + "\\l";
  if (kernel.nodes.size() > kMostNodes)
    label += filled("    and {0} more\\l", kernel.nodes.size() - kMostNodes);
  return label + filled("{0} {1} {2}\\l", kernel.dtype, formatShape(kernel.shape), kernel.layout);
}

} // namespace

Palette::Palette(const PlanSummary &plan) {
  // Pale enough for black text, and told apart without red against green.
  static constexpr std::array kColours{"#a9d3f2", "#a8e0c8", "#e3bcd8", "#f5ee9e", "#c9c4f0", "#d9d9d9"};
  size_t used = 0;
  for (const KernelSummary &kernel : plan.kernels)
    if (const std::string kind = kindOf(kernel.layout); !colours.contains(kind))
      colours[kind] = kind == kRowMajor ? "#f8d49a" : kColours[used++ % kColours.size()];
}

const std::string &Palette::colourOf(const KernelSummary &kernel) const {
  return colours.at(kindOf(kernel.layout));
}

std::string dotGraph(const PlanSummary &plan) {
  const Palette palette(plan);
  std::string dot = R"(digraph plan {
  graph [ranksep=0.25, nodesep=0.2, bgcolor=transparent];
  node [shape=box, style="rounded,filled", fontname=Helvetica, fontsize=10, margin="0.18,0.06", color="#555555"];
  edge [color="#555555", arrowsize=0.6];
)";
  std::map<std::pair<std::string, std::string>, size_t> ports;
  auto port = [&](const std::string &role, const std::string &name) {
    const auto [entry, isNew] = ports.try_emplace({role, name}, ports.size());
    if (isNew)
      dot += filled("  p{0} [label=\"{1}\", tooltip={2}, shape=ellipse, fillcolor=white];\n", entry->second,
                    escapedForDot(name), role);
    return entry->second;
  };
  for (auto [k, kernel] : llvm::enumerate(plan.kernels)) {
    dot += filled(
        "  k{0} [label=\"{1}\", fillcolor=\"{2}\", penwidth={3}, href=\"#k{0}\", tooltip=\"kernel {0}\"];\n",
        k, labelOf(k, kernel), palette.colourOf(kernel), kernel.reorders.empty() ? 1 : 3);
    for (const std::string &name : kernel.inputs)
      dot += filled("  p{0} -> k{1};\n", port("input", name), k);
    for (int64_t producer : kernel.producers)
      dot += filled("  k{0} -> k{1};\n", producer, k);
    for (const std::string &name : kernel.outputs)
      dot += filled("  k{0} -> p{1};\n", k, port("output", name));
  }
  return dot + "}\n";
}

} // namespace lamella::cli
