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
  int64_t rank() const { return expected.rank(); }
};

/// How the caller's array is stored. A blocked layout's number is its block.
enum class Layout : uint8_t { plain, channelsLast, blocked4 = 4, blocked8 = 8, blocked16 = 16 };

constexpr double kOpTolerance = 2e-5, kNetworkTolerance = 1e-4;

class Trial {
public:
  /// The running test's name seeds the trial. Set `LAMELLA_SEED` to a number to draw other cases.
  Trial();

  int64_t between(int64_t low, int64_t high);
  bool chance(double probability);
  template <typename T> T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  Index permutation(int64_t count);
  /// Normal values that f32 holds exactly, or small integers after `useWholeNumbers`.
  Array data(const Index &shape, double deviation = 1, double mean = 0);
  /// Sums and products are then exact, so no error is allowed.
  void useWholeNumbers();

  /// The values are rounded to `dtype`.
  Term input(const Array &values, Layout layout = Layout::plain, DType dtype = DType::f32);
  /// With the graph's dimensions in `shape`, whose typical sizes are those of the values.
  Term input(const Array &values, const Extents &shape, Layout layout = Layout::plain,
             DType dtype = DType::f32);
  Term constant(const Array &values, DType dtype = DType::f32);
  void output(const Term &term, Layout layout = Layout::plain, const Value &overwrites = {});

  /// Runs on 1, 2 and 7 threads, with the buffers placed differently each time, and expects the same bits.
  /// The CPU is the host or `haswell`, by the seed.
  void check(Algorithm algorithm = Algorithm::automatic);
  void checkOn(const std::string &cpu, Algorithm algorithm = Algorithm::automatic);
  /// Runs a model that another trial has compiled from the same graph, with the buffers placed both ways.
  void checkWith(const Model &model) const;
  /// Compiles a library in the current folder, and has the command `runner` run it.
  void checkLibrary(const std::string &cpu, const std::string &runner, Algorithm algorithm);

  /// The error allowed, as a share of the largest finite value of the result, or of each of its rows.
  double tolerance = kOpTolerance;
  bool judgesRowByRow = false;
  /// Of the convs that follow. Bytes are drawn up to `largestWeight` in magnitude, and dequantized.
  DType weightDtype = DType::f32;
  int64_t largestWeight = 128;
  Precision precision = Precision::f32;
  Graph graph;

private:
  void compare(const Tensor &found, const Array &expected, const std::string &name) const;

  std::mt19937_64 random;
  bool wholeNumbers = false;
  /// As the caller stores them.
  std::vector<Array> inputs, outputs;
};

/// The host, and the AVX2 baseline if the host can run it.
std::vector<std::string> testedCpus();

} // namespace lamella::test
