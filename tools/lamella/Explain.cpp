#include "lamella/TensorFiles.h"
#include "tools/common/Timing.h"
#include "tools/lamella/Commands.h"
#include "tools/lamella/plan/Reports.h"

#include <iostream>

namespace lamella::cli {
namespace {

/// Compiles the model and times it.
void addProfile(Explanation &explanation, const LoadedModel &loaded, const CompileOptions &options) {
  const Model model = loaded.sized(loaded.graph().compile(options));
  const TensorMap inputs = loaded.inputs(model.inputs(), /*random=*/true);
  const Call call(model, inputs);
  explanation.plan = model.plan();
  explanation.profile = {median(timeCalls(model, call, kMeasurement)), timeKernels(model, call, kMeasurement),
                         Roofline::measure(options)};
}

} // namespace

void explain(const Request &request) {
  const LoadedModel loaded(request);
  Explanation explanation{.title = request.model.filename(), .threads = request.compile.threads};
  if (request.profile)
    addProfile(explanation, loaded, request.compile);
  else
    explanation.plan = loaded.graph().plan(request.compile);

  if (!request.output.empty())
    writeFile(request.output, htmlPage(explanation));
  else if (request.json)
    printJson(explanation);
  else if (request.dot)
    std::cout << dotGraph(explanation.plan);
  else
    printText(explanation);
}

} // namespace lamella::cli
