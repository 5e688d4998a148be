#include "codegen/ConvStage.h"

#include "runtime/Abi.h"

namespace lamella::codegen {

using namespace mlir;

namespace {

Box positionsOf(const ir::ConvGeometry &geometry, const Box &box) {
  Box positions;
  for (auto [axis, range] : llvm::zip_equal(geometry.axes, ArrayRef(box).drop_front(2))) {
    const int64_t phases = axis.phases();
    positions.push_back({floorDiv(range.start, phases), range.runsTouched(phases)});
  }
  return positions;
}

Box windowOf(const ir::ConvGeometry &geometry, const Box &box, const Box &positions) {
  Box window{box[0], box[1]};
  if (geometry.groups == 1)
    window[1] = {0, geometry.inputs};
  else if (!geometry.isDepthwise())
    window[1] = {floorDiv(box[1].start, geometry.outputs) * geometry.inputs,
                 box[1].runsTouched(geometry.outputs) * geometry.inputs};
  for (auto [axis, range] : llvm::zip_equal(geometry.axes, positions))
    window.push_back(
        {range.start * axis.stride + axis.firstOffset(), (range.size - 1) * axis.stride + axis.reach()});
  return window;
}

} // namespace

Box windowOf(ir::ConvOp conv, const Box &box) {
  const ir::ConvGeometry geometry(conv);
  return windowOf(geometry, box, positionsOf(geometry, box));
}

ConvStage::ConvStage(Stages &stages, ir::ConvOp conv, const Box &box, const Sink &sink)
    : stages(stages), emitter(stages.emitter), conv(conv), box(box), sink(sink), geometry(conv),
      schedule(conv->getAttrOfType<ir::ScheduleAttr>(ir::kScheduleAttr)),
      channelLanes(sink.lanes == kChannelAxis), weight(stages.viewOf(conv.getWeight())),
      positions(positionsOf(geometry, box)) {}

/// How many elements past its window a register tile that hangs over the box may read. In place, one that has
/// room to step back does not hang over.
int64_t ConvStage::overhang(const View &view) const {
  const bool stepsBack = view.base != emitter.scratch;
  int64_t elements = 0;
  for (auto [axis, registers] : llvm::enumerate(schedule.getRegisters().asArrayRef())) {
    const int64_t step = int64_t(axis) == sink.lanes ? registers * emitter.width : registers;
    const Index length = axis < 2 ? box[axis].size : positions[axis - 2].size;
    if (axis != kChannelAxis && !length.isMultipleOf(step) && !(stepsBack && length.lowest() >= step))
      elements += step * view.strides[axis].highest() * (axis < 2 ? 1 : geometry.axes[axis - 2].stride);
  }
  return elements;
}

// A copy would cost a tenth of a narrow conv's time, and a third of a depthwise one's.
bool ConvStage::canReadInPlace() const {
  ir::ConvOp op = conv;
  if (!channelLanes || !stages.isBound(op.getInput()) ||
      ir::contiguousAxis(op.getInput().getType()) != kChannelAxis)
    return false;
  const View view = stages.viewOf(op.getInput());
  if (geometry.isDepthwise())
    return view.dtype.isF32() && box[1].start.isMultipleOf(emitter.width) &&
           (view.block == 1 || view.block % emitter.width == 0);
  if (geometry.groups > 1 || !schedule.getWinograd().empty() || !ir::hasDisjointWindows(op))
    return false;
  return view.dtype.isF32() &&
         (schedule.getChunk() >= geometry.inputs || schedule.getChunk() % view.block == 0) &&
         overhang(view) * int64_t(sizeof(float)) <= (view.hasSlack ? abi::kSlackBytes : 0);
}

void ConvStage::stageWindow() {
  if (canReadInPlace()) {
    window = stages.viewOf(conv.getInput());
    return;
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
  window = stages.stage(input, windowOf(geometry, box, positions), lanes,
                        llvm::to_vector(llvm::seq<int64_t>(2, std::ssize(box))));
  emitter.reserve(overhang(window));
}

void ConvStage::forEachGroup(function_ref<void(const Range &, const Index &)> body) {
  if (geometry.groups == 1 || (channelLanes && geometry.isDepthwise()))
    return body(box[1], 0);
  emitter.inRuns(box[1], geometry.outputs,
                 [&](const Index &group, const Range &outputs) { body(outputs, group * geometry.inputs); });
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
          .chunk = schedule.getChunk(),
          .lookahead = &stages.lookahead};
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
