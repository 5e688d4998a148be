// The whole pipeline on random graphs: any layout, dtype, direction, algorithm, CPU, thread count and size.
#include "tests/support/GuardedLibrary.h"
#include "tests/support/RandomGraphs.h"

#include <oneapi/tbb/global_control.h>

namespace lamella::test {
namespace {

using Generator = void (*)(Trial &, bool);

Sizes randomSizes(Trial &trial, Sizes sizes, bool mayShrink) {
  for (auto &[name, size] : sizes)
    size = trial.between(mayShrink ? 1 : size, size + size / 2 + 2);
  return sizes;
}

/// Whether the model takes these sizes, and no axis is empty at them.
bool accepts(const Model &model, const Sizes &sizes) {
  try {
    return std::ranges::none_of(model.at(sizes).outputs(), [](const Port &port) { return port.bytes == 0; });
  } catch (const Error &) {
    return false;
  }
}

void checkGraph(Trial &trial, Generator generate, bool isOpen, std::initializer_list<Algorithm> algorithms) {
  generate(trial, isOpen);
  const std::vector<std::string> cpus = runnableCpus();
  CompileOptions options{cpus[trial.between(0, std::ssize(cpus) - 1)], trial.pick({1, 2, 3, 8}),
                         trial.pick(algorithms)};
  const std::string description = "cpu '" + options.cpu + "', " + std::to_string(options.threads) +
                                  " threads, algorithm " + std::to_string(int(options.algorithm)) + "\n" +
                                  outline(trial.graph);
  SCOPED_TRACE(description);
  // A stray access crashes, and that prints no trace.
  if (testing::UnitTest::GetInstance()->test_to_run_count() == 1)
    std::cout << description << '\n' << std::flush;
  // Without this there would be no more threads than cores.
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, options.threads);
  const Model model = trial.graph.compile(options);

  options.threads = options.threads == 1 ? 5 : trial.pick({1, 32});
  std::optional<GuardedLibrary> library;
  if (std::ranges::all_of(model.plan().dimensions, &Dimension::isOpen))
    library.emplace(trial.graph, options);
  trial.checkWith(model, library ? &*library : nullptr);

  // Every layer that fits the typical sizes fits larger ones, but a window may not fit smaller ones.
  for (int round = 0; isOpen && round < 4; ++round) {
    const bool mayShrink = round > 0;
    const Sizes sizes = randomSizes(trial, model.sizes(), mayShrink);
    if (mayShrink && !accepts(model, sizes))
      continue;
    SCOPED_TRACE(testing::PrintToString(sizes));
    Trial resized(sizes);
    generate(resized, isOpen);
    resized.checkWith(model.at(sizes), library ? &*library : nullptr);
  }
}

constexpr auto kAnyAlgorithm = {Algorithm::automatic, Algorithm::automatic, Algorithm::direct,
                                Algorithm::winograd};

RANDOM_TEST(RandomGraph, 12) { checkGraph(trial, randomFloatGraph, /*isOpen=*/false, kAnyAlgorithm); }
RANDOM_TEST(RandomGraphAtAnySize, 10) { checkGraph(trial, randomFloatGraph, /*isOpen=*/true, kAnyAlgorithm); }
RANDOM_TEST(RandomGraphGradients, 6) {
  checkGraph(trial, randomGradientGraph, /*isOpen=*/false, kAnyAlgorithm);
}
RANDOM_TEST(RandomGraphGradientsAtAnySize, 4) {
  checkGraph(trial, randomGradientGraph, /*isOpen=*/true, kAnyAlgorithm);
}
RANDOM_TEST(RandomGraphOfDtypes, 8) {
  checkGraph(trial, randomExactGraph, /*isOpen=*/false, {Algorithm::direct});
}
RANDOM_TEST(RandomGraphOfDtypesAtAnySize, 6) {
  checkGraph(trial, randomExactGraph, /*isOpen=*/true, {Algorithm::direct});
}

} // namespace
} // namespace lamella::test
