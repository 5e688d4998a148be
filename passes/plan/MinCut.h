#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace lamella::passes {

/// Gives each of a set of things one of two labels, at the least total cost. Costs stand on single things and
/// on pairs; the answer is exact where no pair would rather disagree than agree.
class MinCut {
public:
  MinCut() : edges(2) {}

  /// Adds a thing, and returns its number.
  size_t add();
  void addCost(size_t thing, double ifFalse, double ifTrue);
  /// `costs[a][b]` is for the labels of `first` and `second`.
  void addCost(size_t first, size_t second, std::array<std::array<double, 2>, 2> costs);

  /// The label of each thing, by its number.
  std::vector<bool> solve();

private:
  struct Edge {
    size_t to, reverse;
    double capacity;
  };
  void connect(size_t from, size_t to, double capacity);
  bool findLevels();
  void saturatePaths();

  std::vector<std::vector<Edge>> edges;
  std::vector<int> levels;
};

} // namespace lamella::passes
