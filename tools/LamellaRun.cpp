// Runs a compiled library. It links the runtime alone.
#include "tools/common/CommandLine.h"
#include "tools/common/Text.h"
#include "tools/common/Timing.h"

namespace lamella::cli {
namespace {

void run(const RunRequest &request, int threads) {
  const Model loaded = Model::load(request.model, threads);
  checkOutputFile(request.output, loaded.outputs());
  TensorMap given = readArrays(request);
  fitArrays(request, loaded.inputs(), given);
  const Model model = sizedFor(request.model, loaded, given);
  const TensorMap inputs =
      completed(request.model, model.inputs(), given, request.randomInputs || request.iterations > 0);
  if (request.iterations == 0)
    return writeResults(request.output, model.outputs(), model.run(inputs));
  const double seconds = median(timeCalls(model, Call(model, inputs), {request.iterations, 0}));
  std::cout << "median " << milliseconds(seconds) << " ms on " << counted(model.threads(), "thread") << '\n';
}

} // namespace
} // namespace lamella::cli

int main(int argc, char **argv) {
  using namespace lamella::cli;
  CLI::App app("Runs a shared library that `lamella compile` made.", "lamella-run");
  RunRequest request;
  int threads = 0;
  addModelAndInputs(app, request);
  addRunOptions(app, request);
  addThreads(app, threads);
  addIterations(app, request, "Time this many calls, on random inputs where none are given")
      ->excludes("--output");
  return parseAndRun(app, argc, argv, [&] {
    run(request, threads);
    return 0;
  });
}
