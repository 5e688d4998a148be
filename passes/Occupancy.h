#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace lamella::passes {

/// Which bytes of the workspace are taken, at each of some turns. A training step keeps thousands of buffers
/// alive at once, so neither question visits them one by one.
class Occupancy {
public:
  explicit Occupancy(int64_t turns);

  /// The lowest offset from `floor` up at which `bytes` are free from turn `first` to turn `last`.
  int64_t firstFit(int64_t first, int64_t last, int64_t bytes, int64_t floor) const;
  void take(int64_t first, int64_t last, int64_t offset, int64_t bytes);

private:
  /// The end of each run of bytes, by its start. Runs that touch are one.
  using Runs = std::map<int64_t, int64_t>;
  /// A node of a segment tree over the turns, with the buffers that were filed at it, and at or below it.
  struct Node {
    Runs own, all;
  };

  /// Visits the fewest nodes that make up these turns, and the nodes above those.
  template <typename Visit> void forEachNode(int64_t first, int64_t last, Visit visit) const;

  std::vector<Node> nodes;
};

} // namespace lamella::passes
