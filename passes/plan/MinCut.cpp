// A labelling is a cut between a source (false) and a sink (true), and the cheapest cut is the largest flow,
// which Dinic's algorithm finds.
#include "passes/plan/MinCut.h"

#include <algorithm>
#include <limits>

namespace lamella::passes {

namespace {

constexpr size_t kSource = 0, kSink = 1;
/// Costs are cycles, so less than this is rounding.
constexpr double kNothing = 1e-3;

} // namespace

size_t MinCut::add() {
  edges.emplace_back();
  return edges.size() - 1;
}

void MinCut::connect(size_t from, size_t to, double capacity) {
  if (capacity <= kNothing)
    return;
  edges[from].push_back({to, edges[to].size(), capacity});
  edges[to].push_back({from, edges[from].size() - 1, 0});
}

void MinCut::addCost(size_t thing, double ifFalse, double ifTrue) {
  connect(kSource, thing, ifTrue - ifFalse);
  connect(thing, kSink, ifFalse - ifTrue);
}

// cost(a, b) = c00 + (c10 − c00)·a + (c11 − c10)·b + (c01 + c10 − c00 − c11)·(1 − a)·b
void MinCut::addCost(size_t first, size_t second, std::array<std::array<double, 2>, 2> costs) {
  addCost(first, costs[0][0], costs[1][0]);
  addCost(second, costs[1][0], costs[1][1]);
  connect(first, second, costs[0][1] + costs[1][0] - costs[0][0] - costs[1][1]);
}

bool MinCut::findLevels() {
  levels.assign(edges.size(), -1);
  levels[kSource] = 0;
  std::vector<size_t> queue{kSource};
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const Edge &edge : edges[queue[next]]) {
      if (edge.capacity > kNothing && levels[edge.to] < 0) {
        levels[edge.to] = levels[queue[next]] + 1;
        queue.push_back(edge.to);
      }
    }
  }
  return levels[kSink] >= 0;
}

void MinCut::saturatePaths() {
  std::vector<size_t> tried(edges.size()), path{kSource};
  while (!path.empty()) {
    const size_t node = path.back();
    if (node == kSink) {
      path.pop_back();
      double flow = std::numeric_limits<double>::infinity();
      for (size_t from : path)
        flow = std::min(flow, edges[from][tried[from]].capacity);
      for (size_t from : path) {
        Edge &edge = edges[from][tried[from]];
        edge.capacity -= flow;
        edges[edge.to][edge.reverse].capacity += flow;
      }
      path.resize(1);
    } else if (tried[node] == edges[node].size()) {
      levels[node] = -1;
      path.pop_back();
    } else if (const Edge &edge = edges[node][tried[node]];
               edge.capacity > kNothing && levels[edge.to] == levels[node] + 1) {
      path.push_back(edge.to);
    } else {
      ++tried[node];
    }
  }
}

std::vector<bool> MinCut::solve() {
  while (findLevels())
    saturatePaths();
  std::vector<bool> labels;
  labels.reserve(levels.size());
  for (int level : levels)
    labels.push_back(level < 0);
  return labels;
}

} // namespace lamella::passes
