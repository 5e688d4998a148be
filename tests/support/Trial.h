// A trial builds a graph and its reference answer side by side, then compiles the graph and compares.
#pragma once

#include "tests/support/Reference.h"

#include <lamella/Lamella.h>

#include <algorithm>
#include <random>

namespace lamella::test {

using reference::Array;
using reference::Index;
using reference::Window;
using reference::Windows;

/// A tensor of the graph, and the values that it should have.
struct Term {
  Value value;
  Array expected;

  const Index &shape() const { return expected.shape; }
  /// What random choices go by, so that a trial builds the same graph at any sizes.
  Index typicalShape() const { return value.shape(); }
  int64_t rank() const { return expected.rank(); }
};

/// How the caller's array is stored. A blocked layout's number is its block.
enum class Layout : uint8_t { plain, channelsLast, blocked4 = 4, blocked8 = 8, blocked16 = 16 };

constexpr double kOpTolerance = 2e-5, kNetworkTolerance = 1e-4;

/// How many times more work than usual the random tests and the load tests do: `LAMELLA_EFFORT`, or 1.
int effort();

class GuardedLibrary;

class Trial {
public:
  /// The running test's name seeds the trial. Set `LAMELLA_SEED` to a number to draw other cases.
  /// The reference is computed at `sizes`. Any dimension that they leave out has its typical size.
  explicit Trial(Sizes sizes = {});

  int64_t between(int64_t low, int64_t high);
  bool chance(double probability);
  template <typename T> T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  Index permutation(int64_t count);
  Index shapeOf(const Extents &extents) const;
  /// Normal values that f32 holds exactly, or small integers after `useWholeNumbers`. What is drawn after
  /// them does not depend on their shape.
  Array data(const Index &shape, double deviation = 1, double mean = 0);
  /// Sums and products are then exact, so no error is allowed.
  void useWholeNumbers();

  /// The values are rounded to `dtype`.
  Term input(const Array &values, Layout layout = Layout::plain, DType dtype = DType::f32);
  /// With the graph's dimensions in `shape`.
  Term input(const Array &values, const Extents &shape, Layout layout = Layout::plain,
             DType dtype = DType::f32);
  Term constant(const Array &values, DType dtype = DType::f32);
  void output(const Term &term, Layout layout = Layout::plain, const Value &overwrites = {});

  /// Calls `build`, and then adds an input for the gradient of each output, and an output for that of each
  /// input. Each is judged along one random direction, by a difference of two runs of the reference.
  void differentiate(const std::function<void(Trial &)> &build);

  /// Runs on 1, 2 and 7 threads, with the buffers placed differently each time, and expects the same bits.
  /// The CPU is the host or `haswell`, by the seed.
  void check(Algorithm algorithm = Algorithm::automatic);
  void checkOn(const std::string &cpu, Algorithm algorithm = Algorithm::automatic);
  /// Runs a model that another trial has compiled from the same graph, with the buffers placed in each way.
  /// A `library` of that graph must give the same bits.
  void checkWith(const Model &model, const GuardedLibrary *library = nullptr) const;
  /// Compiles a library in the current folder, and has the command `runner` run it.
  void checkLibrary(const std::string &cpu, const std::string &runner, Algorithm algorithm);

  /// The error allowed, as a share of the largest finite value of the result, or of each of its rows.
  double tolerance = kOpTolerance;
  bool judgesRowByRow = false;
  /// Of the convs that follow. Bytes are drawn up to `largestWeight` in magnitude, and dequantized.
  DType weightDtype = DType::f32;
  int64_t largestWeight = 128;
  std::optional<DType> convDtype;
  /// Whether random layers must have a derivative everywhere, and how often their weights are inputs.
  bool avoidsKinks = false;
  double inputWeightChance = 0.15;
  Precision precision = Precision::f32;
  Graph graph;

private:
  /// What a gradient's dot product with `direction` must be, and how much more than its share it may be off.
  struct Slope {
    Array direction;
    double expected, noise;
  };

  void compare(const Tensor &found, size_t output) const;
  void compare(const Tensor &found, const Array &expected, const std::string &name) const;
  void compare(const Tensor &found, const Slope &slope, const std::string &name) const;

  Sizes sizes;
  std::mt19937_64 random;
  bool wholeNumbers = false;
  std::vector<Term> inputTerms, outputTerms;
  /// As the caller stores them. The gradients are the outputs after these.
  std::vector<Array> inputs, outputs;
  std::vector<Slope> slopes;
  /// Added to the reference's inputs, by their numbers.
  std::map<size_t, Array> nudges;
};

Array rounded(Array array, DType dtype);

/// The graph's text without its weights.
std::string outline(const Graph &graph);

/// The host, and the AVX2 baseline if the host can run it.
std::vector<std::string> testedCpus();
/// Those, and one for each other vector width and dot instruction that the host can run. The narrowest is
/// last.
std::vector<std::string> runnableCpus();

} // namespace lamella::test
