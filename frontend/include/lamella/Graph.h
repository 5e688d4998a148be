// The graph builder. The operations themselves are in <lamella/Operations.h>.
//
//   Graph graph;
//   Value x = graph.input("x", {1, 64, 32, 32});
//   Value up = deconv(x, graph.constant(weight), {.stride = 2, .padding = 1});
//   graph.output("y", silu(groupNorm(up, {.groups = 8})));
//   Model model = graph.compile();
//   model.run({in}, {out});
//
// A mistake throws `Error`, which names the node, and leaves the graph as it was. One thread at a time may
// use a graph and its values.
#pragma once

#include "lamella/Model.h"

#include <source_location>

namespace lamella {

namespace detail {
class GraphState;
} // namespace detail

/// A tensor in a graph. It keeps that graph alive.
class Value {
public:
  /// No tensor: an optional operand that is left out.
  Value() = default;
  explicit operator bool() const { return handle != nullptr; }
  bool operator==(const Value &) const = default;

  /// Logical and channels-first, whatever the layout. Open dimensions have their typical sizes.
  std::vector<int64_t> shape() const;
  /// The same as formulas, which hold at every size.
  Extents extents() const;
  int64_t rank() const;
  /// A negative axis counts from the end.
  int64_t extent(int64_t axis) const;
  DType dtype() const;

private:
  friend class detail::GraphState;
  std::shared_ptr<detail::GraphState> graph;
  void *handle = nullptr;
};

/// A place in a model file. Lines and columns count from 1, and are 0 in a file that has none.
struct SourcePosition {
  std::string file;
  unsigned line = 0, column = 0;
};

enum class Algorithm : uint8_t { automatic, direct, winograd };

/// With `bf16`, a float conv may round its operands to bf16 where that is faster. Results are then within
/// about 3e-2 of the largest.
enum class Precision : uint8_t { f32, bf16 };

struct InputOptions {
  DType dtype = DType::f32;
  /// How the caller's array is stored: "nhwc", "nChw16c", ... Row-major by default.
  std::string layout;
};

struct OutputOptions {
  std::string layout;
  /// An input of the same shape, dtype and layout, whose buffer the output is written into.
  Value overwrites;
};

/// Whether LLVM knows a CPU of this name, on an architecture that Lamella generates code for.
bool isKnownCpu(const std::string &name);

/// Hears that `done` parts of a step's `total` are done. It is called on the compiling thread, and must not
/// throw.
using Progress = std::function<void(std::string_view step, int64_t done, int64_t total)>;

struct CompileOptions {
  /// An LLVM CPU name. The host by default.
  std::string cpu;
  /// By default, every core that the process may use. It never changes a result.
  int threads = 0;
  /// For every conv and deconv that names none.
  Algorithm algorithm = Algorithm::automatic;
  Precision precision = Precision::f32;
  Progress progress;
};

/// A model under construction. Copies refer to the same graph.
class Graph {
public:
  Graph();

  /// A dimension that takes its size at each call, for the shapes of inputs. The model is planned for
  /// `typical`.
  Extent dimension(const std::string &name, int64_t typical);

  Value input(const std::string &name, const Extents &shape, const InputOptions &options = {});

  /// A stored weight. The graph shares the tensor's storage, so leave its values alone until `compile` has
  /// returned. The name is for error messages.
  Value constant(const Tensor &tensor, const std::string &name = {});
  /// An f32 constant of rank 0.
  Value constant(double number);
  /// An f32 tensor of rank 0 that holds an extent.
  Value size(const Extent &extent);
  /// Has each call check that `extent`, which `what` names in the error, is at least `least`.
  void require(const Extent &extent, const Extent &least, const std::string &what);

  void output(const std::string &name, const Value &value, const OutputOptions &options = {});

  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;

  /// Compiles the graph as it stands. The graph is unchanged, and may be compiled again.
  Model compile(const CompileOptions &options = {}) const &;
  /// Leaves this graph empty. If no copy or `Value` refers to it any more, each weight is freed as soon as it
  /// is packed, which lowers the peak of memory.
  Model compile(const CompileOptions &options = {}) &&;
  /// The plan that `compile` would follow. It generates no code, so the host need not be able to run it.
  PlanSummary plan(const CompileOptions &options = {}) const;
  /// The graph in the `lamella` dialect, with its weights.
  std::string toMlir() const;

  /// While a scope lives, whatever is added to the graph belongs to the node `name`, and errors point at
  /// `position`. Importers open one for each node of a file. Scopes nest, and the innermost counts.
  class Scope {
  public:
    Scope(const Graph &graph, std::string name, SourcePosition position = {});
    ~Scope();
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

  private:
    std::shared_ptr<detail::GraphState> state;
  };

  /// Throws an `Error` that carries the innermost scope's position and node, as the builder's own do.
  [[noreturn]] void fail(const std::string &message) const;

private:
  friend class detail::GraphState;
  Model compile(const CompileOptions &options, bool freeWeights) const;

  std::shared_ptr<detail::GraphState> state;
};

/// The last argument of every operation: `relu(x, {"act1"})`, `relu(x, {.dtype = DType::bf16})`.
struct Node {
  /// For errors and for the plan. By default, the scope's name, or one such as "conv3".
  std::string name;
  /// The result's. By default, that of the first operand that is a tensor.
  std::optional<DType> dtype;
  /// Where errors point when no scope has a position.
  std::source_location caller = std::source_location::current();
};

} // namespace lamella
