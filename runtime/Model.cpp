#include "lamella/Model.h"

#include "runtime/ModelState.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <numeric>

namespace lamella {
namespace {

/// A call with up to this many buffers allocates nothing.
constexpr unsigned kBuffersOnStack = 256;

[[noreturn]] void refuse(const std::string &message) { throw Error("error: " + message); }

/// One call's buffers, in the order that generated code takes them, checked against the model.
class Buffers {
public:
  Buffers(const Model &model, std::span<const void *const> inputs, std::span<void *const> outputs) {
    if (inputs.size() != model.inputs().size() || outputs.size() != model.outputs().size())
      refuse("expected " + std::to_string(model.inputs().size()) + " inputs and " +
             std::to_string(model.outputs().size()) + " outputs, found " + std::to_string(inputs.size()) +
             " and " + std::to_string(outputs.size()));
    pointers.reserve(inputs.size() + outputs.size());
    ranges.reserve(inputs.size() + outputs.size());
    for (size_t index = 0; index < inputs.size(); ++index)
      add(model.inputs()[index], const_cast<void *>(inputs[index]), /*isOutput=*/false);
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Port &port = model.outputs()[index];
      void *output = outputs[index];
      if (!port.overwrites) {
        add(port, output, /*isOutput=*/true);
        continue;
      }
      void *shared = pointers[*port.overwrites];
      if (output && output != shared)
        refuse("output '" + port.name + "' overwrites input '" + model.inputs()[*port.overwrites].name +
               "', so its buffer must be that input's, or null");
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

    std::string name() const { return (isOutput ? "output '" : "input '") + port->name + "'"; }
  };

  void add(const Port &port, void *pointer, bool isOutput) {
    auto begin = reinterpret_cast<uintptr_t>(pointer);
    pointers.push_back(pointer);
    ranges.push_back({begin, begin + port.bytes, &port, isOutput});
    if (!pointer && port.bytes > 0)
      refuse("the buffer of " + ranges.back().name() + " is null");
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
        refuse("the buffers of " + furthest->name() + " and " + range.name() + " overlap");
      if (!furthest || range.end > furthest->end)
        furthest = &range;
    }
  }

  alignas(Range) std::array<std::byte, kBuffersOnStack * (sizeof(void *) + sizeof(Range))> room;
  std::pmr::monotonic_buffer_resource memory{room.data(), room.size()};
  std::pmr::vector<void *> pointers = std::pmr::vector<void *>(&memory);
  std::pmr::vector<Range> ranges = std::pmr::vector<Range>(&memory);
};

} // namespace

std::optional<std::string> mismatch(const Port &port, const Tensor &array) {
  if (array.shape() != port.storedShape)
    return "expected '" + port.name + "' to have shape " + formatShape(port.storedShape) +
           (port.layout.empty() ? "" : " (" + formatShape(port.shape) + " in " + port.layout + ")") +
           ", found " + formatShape(array.shape());
  if (array.dtype() != port.dtype)
    return "expected '" + port.name + "' to have dtype " + std::string(dtypeName(port.dtype)) + ", found " +
           std::string(dtypeName(array.dtype()));
  return std::nullopt;
}

const std::vector<Port> &Model::inputs() const { return state->inputs; }
const std::vector<Port> &Model::outputs() const { return state->outputs; }
const PlanSummary &Model::plan() const { return state->code->plan; }
int Model::threads() const { return state->code->threads; }

void Model::run(std::span<const void *const> inputs, std::span<void *const> outputs) const {
  state->code->executable.run(Buffers(*this, inputs, outputs).all(), state->sizing());
}

Tensor Model::newOutput(size_t index) const {
  if (index >= outputs().size())
    refuse("expected one of " + std::to_string(outputs().size()) + " outputs, found number " +
           std::to_string(index));
  const Port &port = outputs()[index];
  const std::shared_ptr<std::byte> memory = state->code->recyclers[index]->allocate(port.bytes);
  return Tensor::borrow(port.storedShape, port.dtype, memory.get(), memory);
}

TensorMap Model::run(const TensorMap &inputs) const {
  const Model sized = fittedTo(inputs);
  std::vector<const void *> sources;
  for (const Port &port : sized.inputs()) {
    auto given = inputs.find(port.name);
    if (given == inputs.end())
      refuse("input '" + port.name + "' is not given");
    if (std::optional<std::string> fault = mismatch(port, given->second))
      refuse(*fault);
    sources.push_back(given->second.data());
  }
  TensorMap results;
  std::vector<void *> destinations;
  for (const Port &port : sized.outputs()) {
    Tensor result = port.overwrites ? inputs.at(state->inputs[*port.overwrites].name)
                                    : sized.newOutput(destinations.size());
    destinations.push_back(result.data());
    results.emplace(port.name, std::move(result));
  }
  sized.run(sources, destinations);
  return results;
}

std::vector<double> Model::profile(std::span<const void *const> inputs,
                                   std::span<void *const> outputs) const {
  std::vector<double> steps =
      state->code->executable.profile(Buffers(*this, inputs, outputs).all(), state->sizing());
  std::span<const double> remaining = steps;
  std::vector<double> seconds;
  for (const KernelSummary &kernel : plan().kernels) {
    std::span<const double> own = remaining.first(std::min<size_t>(kernel.steps, remaining.size()));
    seconds.push_back(std::reduce(own.begin(), own.end()));
    remaining = remaining.subspan(own.size());
  }
  return seconds;
}

} // namespace lamella
