// A compiled model.
#pragma once

#include "lamella/Extent.h"
#include "lamella/Plan.h"
#include "lamella/Tensor.h"

#include <filesystem>
#include <initializer_list>

namespace lamella {

/// One input or output of a model.
struct Port {
  std::string name;
  /// Logical and channels-first.
  std::vector<int64_t> shape;
  DType dtype = DType::f32;
  /// A tag such as "nhwc" or "nChw16c". Empty for row-major.
  std::string layout;
  /// The shape and the size of the caller's array, which follow from the layout.
  std::vector<int64_t> storedShape;
  int64_t bytes = 0;
  /// For an output: the position of the input whose buffer it is written into.
  std::optional<size_t> overwrites;
  /// `shape` and `storedShape` as formulas, such as {"N", "3", "2 * H"}. Empty if they are the same at all
  /// sizes.
  std::vector<std::string> extents, storedExtents;
};

/// What is wrong with `array` as the caller's array for `port`. Empty if nothing is.
std::optional<std::string> mismatch(const Port &port, const Tensor &array);

constexpr int kMaxThreads = 4096;
/// How many compilations a model keeps, where a dimension cannot stay open.
constexpr size_t kMostSpecialisations = 8;

/// The shapes of callers' arrays, by input name.
using ArrayShapes = std::map<std::string, std::vector<int64_t>>;

/// Made by `Graph::compile`, and independent of that graph, or loaded from a library. Copies share the code,
/// and calls may overlap.
///
/// A model has a size for each of its open dimensions (`plan().dimensions`), at first the typical one. Its
/// ports and its calls on buffers have those sizes, and `at` gives the same code at others:
///
///   Model sized = model.at({{"H", 480}, {"W", 640}});
///   std::vector<std::byte> out(sized.outputs()[0].bytes);
///   sized.run({in}, {out.data()});
class Model {
public:
  /// Loads a shared library that `lamella compile` made. It is code, so load only what you would run.
  /// `threads` is by default every core that the process may use. The plan holds only the CPU and the memory.
  ///
  /// Throws `Error` if the file is no such library, or if this CPU cannot run it.
  static Model load(const std::filesystem::path &path, int threads = 0);

  const std::vector<Port> &inputs() const;
  const std::vector<Port> &outputs() const;
  const PlanSummary &plan() const;
  int threads() const;

  Sizes sizes() const;
  /// This model with other sizes for some of its dimensions. It takes microseconds, unless one of them cannot
  /// stay open. Throws `Error`, which names the node, if the model cannot take the sizes.
  Model at(const Sizes &sizes) const;
  /// The sizes that these inputs' shapes imply. The first input to have a dimension decides.
  Sizes sizesFor(const ArrayShapes &arrays) const;
  /// The model `at` the sizes that these inputs imply.
  Model fittedTo(const TensorMap &arrays) const;

  /// Runs on the caller's buffers, given in the order of `inputs()` and `outputs()`. They need no alignment.
  /// For an output that overwrites an input, pass that input's pointer, or null.
  ///
  /// Throws `Error` if a buffer is missing, or if an output overlaps another buffer.
  void run(std::span<const void *const> inputs, std::span<void *const> outputs) const;
  void run(std::initializer_list<const void *> inputs, std::initializer_list<void *> outputs) const {
    run(std::span(inputs), std::span(outputs));
  }

  /// Runs on tensors by name, at the sizes that they imply, and returns new tensors.
  /// An output that overwrites an input shares that input's storage.
  TensorMap run(const TensorMap &inputs) const;

  /// An array for one of `outputs()`, with any values in it. It has the memory of that output's last array,
  /// if that has been let go.
  Tensor newOutput(size_t index) const;

  /// As `run`, and returns the seconds that each kernel of `plan()` took.
  std::vector<double> profile(std::span<const void *const> inputs, std::span<void *const> outputs) const;

private:
  friend class Graph;
  struct State;
  explicit Model(std::shared_ptr<const State> state) : state(std::move(state)) {}
  std::shared_ptr<const State> state;
};

} // namespace lamella
