// Tensors of a graph with operators, so that a derivative reads as arithmetic.
#pragma once

#include "dialect/Ops.h"

namespace lamella::ir {

/// A tensor or a number. Each operator appends an f32 `lamella.map`, so one of its operands must have a
/// graph.
class Traced {
public:
  class Graph {
  public:
    virtual ~Graph() = default;
    virtual Value map(StringRef function, ArrayRef<Traced> operands) = 0;
  };

  Traced(double number) : number(number) {} // NOLINT(google-explicit-constructor)
  Traced(Graph &graph, Value tensor, std::optional<double> number = {})
      : graph(&graph), tensor(tensor), number(number) {}

  Graph *graph = nullptr;
  Value tensor;
  /// Also set for a tensor that is known to be this one value.
  std::optional<double> number;
};

inline Traced call(StringRef function, ArrayRef<Traced> operands) {
  Traced::Graph &graph = *llvm::find_if(operands, [](const Traced &x) { return x.graph; })->graph;
  return {graph, graph.map(function, operands)};
}

inline Traced operator+(const Traced &a, const Traced &b) { return call("add", {a, b}); }
inline Traced operator-(const Traced &a, const Traced &b) { return call("sub", {a, b}); }
inline Traced operator*(const Traced &a, const Traced &b) { return call("mul", {a, b}); }
inline Traced operator/(const Traced &a, const Traced &b) { return call("div", {a, b}); }
inline Traced operator-(const Traced &a) { return call("neg", a); }
inline Traced operator<(const Traced &a, const Traced &b) { return call("less", {a, b}); }
inline Traced operator<=(const Traced &a, const Traced &b) { return call("less_equal", {a, b}); }
inline Traced where(const Traced &test, const Traced &a, const Traced &b) {
  return call("where", {test, a, b});
}

} // namespace lamella::ir
