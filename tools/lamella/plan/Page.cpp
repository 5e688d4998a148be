// The plan as one page of HTML.
#include "lamella/TensorFiles.h"
#include "runtime/TemporaryFolder.h"
#include "tools/common/Progress.h"
#include "tools/lamella/plan/Charts.h"
#include "tools/lamella/plan/Markup.h"

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Program.h>

namespace lamella::cli {
namespace {

/// Graphviz's time grows faster than the graph, and nobody can read a larger one.
constexpr size_t kMostKernelsDrawn = 1000;

constexpr const char *kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 14px/1.45 system-ui, sans-serif; color: #1d2127; background: white; margin: 24px auto; padding: 0 24px;
       max-width: 1500px; }
h1 { font-size: 24px; margin: 0; overflow-wrap: anywhere; }
h2 { font-size: 17px; margin: 20px 0 4px; }
p { margin: 4px 0; }
.note { color: #59616c; }
.row { display: flex; flex-wrap: wrap; gap: 0 32px; align-items: flex-start; }
.row > section { flex: 2 1 380px; min-width: 0; }
.row > .wide { flex: 3 1 560px; }
.row > .pinned { background: white; }
@media (min-width: 1040px) { .row > .pinned { position: sticky; top: 0; } }
.graph { max-height: 88vh; overflow: auto; border: 1px solid #d8dce1; border-radius: 6px; padding: 8px; }
.graph svg { display: block; margin: auto; max-width: 100%; height: auto; }
.tag { border-radius: 4px; padding: 1px 6px; white-space: nowrap; }
.chart { width: 100%; max-width: 760px; font-size: 12px; fill: #59616c; }
.chart .grid { stroke: #e4e7eb; }
.chart .limit { stroke: #1d2127; stroke-dasharray: 5 4; }
.chart .roof { stroke: #1d2127; stroke-width: 1.5; }
.chart circle { stroke: #1d2127; stroke-width: 0.7; fill-opacity: 0.8; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: 6px 8px; border-bottom: 1px solid #e4e7eb; }
td.what { overflow-wrap: anywhere; }
td.figures { white-space: nowrap; font-variant-numeric: tabular-nums; }
tr:target { background: #fff7d6; }
.track { position: relative; width: 140px; height: 12px; margin: 3px 0; }
.track div { position: absolute; height: 12px; box-sizing: border-box; }
.track .taken { background: #7aa7d9; }
.track .least { border-right: 2px solid #1d2127; }
</style>
)";

[[noreturn]] void failToDraw(const std::string &reason) {
  throw Error("error: cannot draw the graph: " + reason);
}

std::string drawn(const std::string &graph) {
  const llvm::ErrorOr<std::string> dot = llvm::sys::findProgramByName("dot");
  if (!dot)
    failToDraw("Graphviz's `dot` is not on the PATH; install the package graphviz");
  const TemporaryFolder folder;
  const std::string source = folder.file("plan.dot"), picture = folder.file("plan.svg");
  writeFile(source, graph);
  // The limits shorten the search for the best places, which is slow where there are many long edges.
  const int status = llvm::sys::ExecuteAndWait(
      *dot, {"dot", "-Tsvg", "-Gnslimit=4", "-Gmclimit=0.5", "-o", picture, source});
  const auto svg = llvm::MemoryBuffer::getFile(picture);
  if (status != 0 || !svg)
    failToDraw("`dot` failed with status " + std::to_string(status));
  // The picture shrinks to fit its pane, but only so far that it stays legible.
  const llvm::StringRef rest = (*svg)->getBuffer().split("<svg width=\"").second;
  return filled(R"svg(<svg style="min-width: calc(0.65 * {0})" width="{1})svg", rest.split('"').first, rest);
}

std::string tag(const std::string &colour, const std::string &text) {
  return filled(R"(<span class="tag" style="background: {0}">{1}</span>)", colour, text);
}

std::string section(const char *style, const char *title, const std::string &note, const std::string &body) {
  return filled("<section class=\"{0}\"><h2>{1}</h2><p class=\"note\">{2}</p>\n{3}</section>\n", style, title,
                note, body);
}

std::string graphSection(const PlanSummary &plan, const Palette &palette) {
  if (plan.kernels.size() > kMostKernelsDrawn)
    return section("", "Graph",
                   filled("More than {0} kernels are not drawn. <code>--dot</code> prints the graph.",
                          kMostKernelsDrawn),
                   "");
  std::string note = "Each box is a kernel, in the layout of its result:";
  for (const auto &[layout, colour] : palette.legend())
    note += " " + tag(colour, layout);
  showProgress("drawing the graph", 0, 1);
  const std::string svg = drawn(dotGraph(plan));
  eraseProgress();
  return section("pinned", "Graph", note + ". A thick border marks a reorder.",
                 "<div class=\"graph\">" + svg + "</div>");
}

std::string rooflineSection(const PlanSummary &plan, const Profile &profile) {
  std::string limits = filled("{0:F0} GFLOP/s", profile.roofline.flopsPerSecond / 1e9);
  for (auto [bytes, rate] : profile.roofline.bytesPerSecond)
    limits += filled(", {0:F0} GB/s over {1}", rate / 1e9, byteCount(bytes));
  return section(
      "", "Roofline",
      "Each kernel that multiplies, with its time as its area. Operations are the direct algorithm's in f32, "
      "so Winograd can pass the roof.",
      rooflineChart(plan, profile) + "<p class=\"note\">Measured: " + limits + ".</p>");
}

std::string duration(double seconds) {
  return seconds < 1e-3 ? fixed(1e6 * seconds, 1) + " µs" : fixed(1e3 * seconds, 2) + " ms";
}

/// `longest` fills the cell.
std::string timeCell(const KernelSummary &kernel, double seconds, const Roofline &roofline, double longest) {
  const double least = roofline.leastSeconds(kernel);
  return filled(
      R"(<td class="figures">{0}<div class="track"><div class="taken" style="width: {1:P}"></div>)"
      R"(<div class="least" style="width: {2:P}"></div></div><span class="note">roofline {3}</span></td>)",
      duration(seconds), seconds / longest, least / longest, duration(least));
}

std::string kernelSection(const Explanation &explanation, const Palette &palette) {
  const std::optional<Profile> &profile = explanation.profile;
  double longest = 1e-9;
  if (profile)
    for (auto [kernel, seconds] : llvm::zip_equal(explanation.plan.kernels, profile->kernelSeconds))
      longest = std::max({longest, seconds, profile->roofline.leastSeconds(kernel)});

  std::string rows = filled("<tr><th>#</th><th>Algorithm, nodes and reason</th><th>Result</th>{0}</tr>\n",
                            profile ? "<th>Time</th>" : "");
  for (auto [k, kernel] : llvm::enumerate(explanation.plan.kernels)) {
    std::string what = filled("<b>{0}</b><br>{1}", kernel.algorithm, escapedForHtml(joined(kernel.nodes)));
    for (const ReorderSummary &reorder : kernel.reorders)
      what += "<br><b>Reorder:</b> " + escapedForHtml(describe(reorder));
    rows += filled(R"(<tr id="k{0}"><td>{0}</td><td class="what">{1}<br><span class="note">{2}</span></td>)"
                   R"(<td class="figures">{3}<br>{4} {5}<br><span class="note">{6}</span></td>)",
                   k, what, escapedForHtml(kernel.reason), formatShape(kernel.shape), kernel.dtype,
                   tag(palette.colourOf(kernel), kernel.layout), counted(kernel.tasks, "task"));
    if (profile)
      rows += timeCell(kernel, profile->kernelSeconds[k], profile->roofline, longest);
    rows += "</tr>\n";
  }
  return section("wide", "Kernels", "In the order in which they run.", "<table>" + rows + "</table>");
}

} // namespace

std::string htmlPage(const Explanation &explanation) {
  const PlanSummary &plan = explanation.plan;
  const Palette palette(plan);
  std::string page = kHead + filled("<title>{0}: Lamella's plan</title>\n<h1>{0}</h1>\n<p>{1}.</p>\n",
                                    escapedForHtml(explanation.title), overview(explanation));
  for (const Dimension &dimension : plan.dimensions)
    page += "<p>" + escapedForHtml(describe(dimension)) + ".</p>\n";
  page += "<p>" + llvm::join(memoryLines(explanation), "; ") + ".</p>\n";
  if (explanation.profile)
    page += "<p>A call takes " + duration(explanation.profile->callSeconds) + ".</p>\n";

  page += "<div class=\"row\">";
  page +=
      section("", "Workspace over time",
              "The tensors that are live while each kernel runs, in blue, and the threads' scratch, in grey.",
              workspaceChart(explanation));
  if (explanation.profile)
    page += rooflineSection(plan, *explanation.profile);
  return page + "</div>\n<div class=\"row\">" + graphSection(plan, palette) +
         kernelSection(explanation, palette) + "</div>\n</html>\n";
}

} // namespace lamella::cli
