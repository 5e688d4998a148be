#include "lamella/Model.h"

#include "frontend/ModelState.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/Support/FormatVariadic.h>

#include <numeric>

namespace lamella {
namespace {

/// A call with up to this many buffers allocates nothing.
constexpr unsigned kBuffersOnStack = 256;

template <typename... Args> [[noreturn]] void refuse(const char *format, Args &&...args) {
  throw Error("error: " + llvm::formatv(format, std::forward<Args>(args)...).str());
}

/// One call's buffers, in the order that generated code takes them, checked against the model.
class Buffers {
public:
  Buffers(const Model &model, std::span<const void *const> inputs, std::span<void *const> outputs) {
    if (inputs.size() != model.inputs().size() || outputs.size() != model.outputs().size())
      refuse("expected {0} inputs and {1} outputs, found {2} and {3}", model.inputs().size(),
             model.outputs().size(), inputs.size(), outputs.size());
    for (auto [port, input] : llvm::zip(model.inputs(), inputs))
      add(port, const_cast<void *>(input), /*isOutput=*/false);
    for (auto [port, output] : llvm::zip(model.outputs(), outputs)) {
      if (!port.overwrites) {
        add(port, output, /*isOutput=*/true);
        continue;
      }
      void *shared = pointers[*port.overwrites];
      if (output && output != shared)
        refuse("output '{0}' overwrites input '{1}', so its buffer must be that input's, or null", port.name,
               model.inputs()[*port.overwrites].name);
      pointers.push_back(shared);
      ranges[*port.overwrites].port = &port;
      ranges[*port.overwrites].isOutput = true;
    }
    refuseOverlaps();
  }

  std::span<void *const> all() const { return pointers; }

private:
  struct Range {
    uintptr_t begin, end;
    const Port *port;
    bool isOutput;

    std::string name() const { return llvm::formatv("{0} '{1}'", isOutput ? "output" : "input", port->name); }
  };

  void add(const Port &port, void *pointer, bool isOutput) {
    auto begin = reinterpret_cast<uintptr_t>(pointer);
    pointers.push_back(pointer);
    ranges.push_back({begin, begin + port.bytes, &port, isOutput});
    if (!pointer && port.bytes > 0)
      refuse("the buffer of {0} is null", ranges.back().name());
  }

  /// Inputs may overlap one another. In address order, an output that overlaps nothing before it reaches
  /// furthest, so comparing each range with the one that reaches furthest finds every clash.
  void refuseOverlaps() {
    std::ranges::sort(ranges, {}, &Range::begin);
    const Range *furthest = nullptr;
    for (const Range &range : ranges) {
      if (range.begin == range.end)
        continue;
      if (furthest && range.begin < furthest->end && (range.isOutput || furthest->isOutput))
        refuse("the buffers of {0} and {1} overlap", furthest->name(), range.name());
      if (!furthest || range.end > furthest->end)
        furthest = &range;
    }
  }

  llvm::SmallVector<void *, kBuffersOnStack> pointers;
  llvm::SmallVector<Range, kBuffersOnStack> ranges;
};

} // namespace

std::optional<std::string> mismatch(const Port &port, const Tensor &array) {
  if (array.shape() != port.storedShape)
    return llvm::formatv(
        "expected '{0}' to have shape {1}{2}, found {3}", port.name, formatShape(port.storedShape),
        port.layout.empty() ? "" : " (" + formatShape(port.shape) + " in " + port.layout + ")",
        formatShape(array.shape()));
  if (array.dtype() != port.dtype)
    return llvm::formatv("expected '{0}' to have dtype {1}, found {2}", port.name, dtypeName(port.dtype),
                         dtypeName(array.dtype()));
  return std::nullopt;
}

const std::vector<Port> &Model::inputs() const { return state->inputs; }
const std::vector<Port> &Model::outputs() const { return state->outputs; }
const PlanSummary &Model::plan() const { return state->plan; }
int Model::threads() const { return state->threads; }

void Model::run(std::span<const void *const> inputs, std::span<void *const> outputs) const {
  state->executable.run(Buffers(*this, inputs, outputs).all());
}

TensorMap Model::run(const TensorMap &inputs) const {
  std::vector<const void *> sources;
  for (const Port &port : state->inputs) {
    auto given = inputs.find(port.name);
    if (given == inputs.end())
      refuse("input '{0}' is not given", port.name);
    if (std::optional<std::string> fault = mismatch(port, given->second))
      refuse("{0}", *fault);
    sources.push_back(given->second.data());
  }
  TensorMap results;
  std::vector<void *> destinations;
  for (const Port &port : state->outputs) {
    Tensor result = port.overwrites ? inputs.at(state->inputs[*port.overwrites].name)
                                    : Tensor(port.storedShape, port.dtype);
    destinations.push_back(result.data());
    results.emplace(port.name, std::move(result));
  }
  run(sources, destinations);
  return results;
}

std::vector<double> Model::profile(std::span<const void *const> inputs,
                                   std::span<void *const> outputs) const {
  std::vector<double> steps = state->executable.profile(Buffers(*this, inputs, outputs).all());
  llvm::ArrayRef<double> remaining = steps;
  std::vector<double> seconds;
  for (const KernelSummary &kernel : state->plan.kernels) {
    llvm::ArrayRef<double> own = remaining.take_front(kernel.steps);
    seconds.push_back(std::reduce(own.begin(), own.end()));
    remaining = remaining.drop_front(own.size());
  }
  return seconds;
}

} // namespace lamella
