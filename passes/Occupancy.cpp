#include "passes/Occupancy.h"

#include <algorithm>
#include <bit>

namespace lamella::passes {

namespace {

void addRun(std::map<int64_t, int64_t> &runs, int64_t start, int64_t end) {
  auto run = runs.upper_bound(start);
  if (run != runs.begin() && std::prev(run)->second >= start)
    --run;
  for (; run != runs.end() && run->first <= end; run = runs.erase(run)) {
    start = std::min(start, run->first);
    end = std::max(end, run->second);
  }
  runs[start] = end;
}

} // namespace

Occupancy::Occupancy(int64_t turns) : nodes(2 * std::bit_ceil(uint64_t(turns))) {}

// Node 1 has all the turns, and nodes 2n and 2n + 1 the halves of node n's.
template <typename Visit> void Occupancy::forEachNode(int64_t first, int64_t last, Visit visit) const {
  auto descend = [&](auto &self, size_t node, int64_t start, int64_t count) {
    if (start > last || start + count <= first)
      return;
    const bool isInside = start >= first && start + count - 1 <= last;
    visit(node, isInside);
    if (isInside)
      return;
    self(self, 2 * node, start, count / 2);
    self(self, 2 * node + 1, start + count / 2, count / 2);
  };
  descend(descend, 1, 0, std::ssize(nodes) / 2);
}

int64_t Occupancy::firstFit(int64_t first, int64_t last, int64_t bytes, int64_t floor) const {
  std::vector<const Runs *> rivals;
  forEachNode(first, last, [&](size_t node, bool isInside) {
    rivals.push_back(isInside ? &nodes[node].all : &nodes[node].own);
  });
  int64_t offset = floor;
  for (int64_t tried = -1; tried != offset;) {
    tried = offset;
    for (const Runs *runs : rivals)
      if (const auto above = runs->lower_bound(offset + bytes); above != runs->begin())
        offset = std::max(offset, std::prev(above)->second);
  }
  return offset;
}

void Occupancy::take(int64_t first, int64_t last, int64_t offset, int64_t bytes) {
  forEachNode(first, last, [&](size_t node, bool isInside) {
    addRun(nodes[node].all, offset, offset + bytes);
    if (isInside)
      addRun(nodes[node].own, offset, offset + bytes);
  });
}

} // namespace lamella::passes
