#include "codegen/ConvStage.h"

namespace lamella::codegen {

using namespace mlir;

ConvStage::ConvStage(Stages &stages, ir::ConvOp conv, const Box &box, const Sink &sink)
    : stages(stages), emitter(stages.emitter), conv(conv), box(box), sink(sink), geometry(conv),
      schedule(conv->getAttrOfType<ir::ScheduleAttr>(ir::kScheduleAttr)),
      channelLanes(sink.lanes == kChannelAxis), weight(stages.viewOf(conv.getWeight())) {
  for (auto [axis, range] : llvm::zip_equal(geometry.axes, ArrayRef(box).drop_front(2))) {
    const int64_t phases = axis.phases();
    const Index first = floorDiv(range.start, phases), skipped = min(range.start % phases, phases - 1);
    positions.push_back({first, ceilDiv(skipped + range.size, phases)});
  }
}

void ConvStage::stageWindow() {
  Box needed{box[0], box[1]};
  if (!geometry.isDepthwise()) {
    const Index first = floorDiv(box[1].start, geometry.outputs);
    const Index count =
        ceilDiv(min(box[1].start % geometry.outputs, geometry.outputs - 1) + box[1].size, geometry.outputs);
    needed[1] = geometry.groups == 1 ? Range{0, geometry.inputs}
                                     : Range{first * geometry.inputs, count * geometry.inputs};
  }
  SmallVector<int64_t> spatial;
  for (auto [axis, range] : llvm::zip_equal(geometry.axes, positions)) {
    spatial.push_back(std::ssize(needed));
    needed.push_back(
        {range.start * axis.stride + axis.firstOffset(), (range.size - 1) * axis.stride + axis.reach()});
  }

  // A direct product broadcasts its inputs one by one, so it takes them in whichever lanes they come.
  Value input = conv.getInput();
  int64_t lanes = sink.lanes;
  if (auto reorder = input.getDefiningOp<ir::ReorderOp>(); reorder && reorder.getLanes() && channelLanes &&
                                                           !geometry.isDepthwise() &&
                                                           schedule.getWinograd().empty()) {
    input = reorder.getInput();
    lanes = *reorder.getLanes();
  }
  window = stages.stage(input, needed, lanes, spatial);

  // A register tile that hangs over the box reads on past the window.
  for (auto [axis, registers] : llvm::enumerate(schedule.getRegisters().asArrayRef())) {
    const int64_t overhang = int64_t(axis) == sink.lanes ? registers * emitter.width : registers - 1;
    emitter.reserve(overhang * window.strides[axis].highest() *
                    (axis < 2 ? 1 : geometry.axes[axis - 2].stride));
  }
}

void ConvStage::forEachGroup(function_ref<void(const Range &, const Index &)> body) {
  if (geometry.groups == 1 || (channelLanes && geometry.isDepthwise()))
    return body(box[1], 0);
  const int64_t size = geometry.outputs;
  const bool whole = box[1].start.isMultipleOf(size) && box[1].size.isMultipleOf(size);
  emitter.loop(ceilDiv(min(box[1].start % size, size - 1) + box[1].size, size), [&](const Index &i) {
    const Index group = floorDiv(box[1].start, size) + i;
    body(whole ? Range{group * size, size} : box[1].within(group * size, (group + 1) * size),
         group * geometry.inputs);
  });
}

SmallVector<Index> ConvStage::phaseCounts() const {
  return llvm::map_to_vector(geometry.axes, [](const ir::ConvAxis &axis) { return Index(axis.phases()); });
}

SmallVector<Index> ConvStage::windowOrigin(ArrayRef<Index> phase) {
  SmallVector<Index> origin{box[0].start, 0};
  for (auto [axis, range, number] : llvm::zip_equal(geometry.axes, positions, phase))
    origin.push_back(range.start * axis.stride + emitter.lookUp(axis.offsets, number));
  return origin;
}

int64_t ConvStage::channelsPerTile() const {
  return schedule.getRegisters()[kChannelAxis] * (channelLanes ? emitter.width : 1);
}

Product ConvStage::productFor(const Range &outputs, const Index &firstInput) const {
  return {.input = window,
          .weight = weight,
          .channelLanes = channelLanes,
          .depthwise = channelLanes && geometry.isDepthwise(),
          .outputs = outputs,
          .outputRegisters = schedule.getRegisters()[kChannelAxis],
          .firstInput = firstInput,
          .inputs = geometry.inputs,
          .chunk = schedule.getChunk()};
}

Lanes ConvStage::biasAt(const Range &channels, ArrayRef<Index> phase) {
  if (!conv.getBias())
    return {};
  Point point{{channels.start}, channelLanes ? 0 : kNoAxis, channels.size};
  if (ir::rankOf(conv.getBias()) > 1)
    point.at.append(phase.begin(), phase.end());
  return stages.evaluate(conv.getBias(), point);
}

void ConvStage::put(const Range &outputs, ArrayRef<Index> phase, ArrayRef<Index> position,
                    ArrayRef<Lanes> sums) {
  Point point{{box[0].start + position[0], 0}, sink.lanes};
  SmallVector<Condition> inside{position[0] < box[0].size};
  for (auto [index, axis] : llvm::enumerate(geometry.axes)) {
    const Range &range = box[index + 2];
    const Index output = (positions[index].start + position[index + 1]) * axis.phases() + phase[index];
    point.at.push_back(output);
    inside.append({range.start <= output, output < range.end()});
  }
  emitter.when(inside, [&] {
    const int64_t step = channelLanes ? emitter.width : 1;
    auto filled = [&](const Index &left, const Index &total) {
      return total.isMultipleOf(emitter.width) ? emitter.width : min(left, emitter.width);
    };
    for (auto [index, sum] : llvm::enumerate(sums)) {
      const Index skipped = int64_t(index) * step;
      emitter.when(index == 0 ? Condition{0} : skipped < outputs.size, [&] {
        point.at[1] = outputs.start + skipped;
        point.count = channelLanes
                          ? filled(outputs.size - skipped, outputs.size)
                          : filled(box.back().end() - point.at.back(), box.back().end() - point.at.back());
        const Lanes bias = biasAt({point.at[1], point.count}, phase);
        sink.put(point, bias ? sum + bias : sum);
      });
    }
  });
}

void emitConv(Stages &stages, ir::ConvOp conv, const Box &box, const Sink &sink) {
  ConvStage stage(stages, conv, box, sink);
  stage.schedule.getWinograd().empty() ? emitDirect(stage) : emitWinograd(stage);
}

} // namespace lamella::codegen
