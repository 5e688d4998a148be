#include "codegen/ConvStage.h"

#include "codegen/Convert.h"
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
      channelLanes(sink.lanes == kChannelAxis), dot(ir::Dot::of(conv)),
      weight(stages.viewOf(conv.getWeight()).inWords(0)), words(ir::ceilDiv(geometry.inputs, dot.depth())),
      positions(positionsOf(geometry, box)), integers(ir::IntegerProduct::of(conv)),
      givesBits(integers && ir::dtypeOf(conv).isInteger(32) &&
                ir::carriesIntegersAsBits(cast<ir::KernelOp>(conv->getParentOp()))) {}

/// How many elements past its window a register tile that hangs over the box may read. In place, one that has
/// room to step back does not hang over.
int64_t ConvStage::overhang(const View &view) const {
  const bool stepsBack = view.base != emitter.scratch;
  int64_t elements = 0;
  for (auto [axis, registers] : llvm::enumerate(schedule.getRegisters().asArrayRef())) {
    const int64_t step = int64_t(axis) == sink.lanes ? registers * emitter.width : registers;
    const Index length = axis < 2 ? box[axis].size : positions[axis - 2].size;
    if (axis != kChannelAxis && !length.isMultipleOf(step) && !(stepsBack && length.lowest() >= step))
      elements += step * std::min<int64_t>(view.strides[axis].highest(), INT32_MAX) *
                  (axis < 2 ? 1 : geometry.axes[axis - 2].stride);
  }
  return elements;
}

// A copy would cost a tenth of a narrow conv's time, and a third of a depthwise one's.
bool ConvStage::canReadInPlace() const {
  ir::ConvOp op = conv;
  if (!channelLanes || !schedule.getWinograd().empty() || !stages.isBound(op.getInput()) ||
      ir::contiguousAxis(op.getInput().getType()) != kChannelAxis || !ir::suitsReadingInPlace(op, dot))
    return false;
  const View view = stages.viewOf(op.getInput());
  if (geometry.isDepthwise())
    return box[1].start.isMultipleOf(emitter.width) && (view.block == 1 || view.block % emitter.width == 0);
  // A square step loads a whole vector of words.
  const int64_t run = dot.depth() * (dot.isSquare ? emitter.width : 1);
  return (view.block == 1 || view.block % run == 0) &&
         (schedule.getChunk() >= words || schedule.getChunk() * dot.depth() % view.block == 0) &&
         overhang(view) * ir::elementBytes(view.dtype) <= (view.hasSlack ? abi::kSlackBytes : 0);
}

bool ConvStage::joinsRows() const {
  return !channelLanes && ir::mayJoinRows(conv, dot) &&
         schedule.getRegisters().asArrayRef().back() >
             ir::ceilDiv(positions.back().capacity(), emitter.width);
}

// The padding holds the zero point, and so do the channels that fill the last word.
View ConvStage::stageOperand(Value input, const Box &box, int64_t lanes, Type dtype) {
  const View view = View::inScratch(emitter, box, lanes, dtype, joinsRows());
  const auto shift = double(ir::inputShift(conv, dot));
  const int64_t firstPadded = geometry.inputs % dot.depth() == 0 ? 2 : kChannelAxis;
  stages.produce(input, partThatIsRead(box),
                 {lanes,
                  [&](const Point &point, Lanes values) {
                    storeOperand(emitter, view, point, shift == 0 ? values : values + shift);
                  }},
                 llvm::to_vector(llvm::seq<int64_t>(firstPadded, std::ssize(box))),
                 integers ? double(integers->zeroPoint) : 0);
  return view;
}

/// With positions in the lanes, a word's channels come from as many vectors.
View ConvStage::joinChannels(const View &staged, Box box, int64_t lanes) {
  const Type dtype = ir::dtypeOf(dot.input, conv.getContext());
  box[1] = {floorDiv(box[1].start, dot.depth()), floorDiv(box[1].size, dot.depth())};
  const View joined = View::inScratch(emitter, box, lanes);
  forEachVector(emitter, box, lanes, [&](const Point &point) {
    Vectors parts;
    for (int64_t part = 0; part < dot.depth(); ++part)
      parts.push_back(
          encodeOperand(load(emitter, staged, point.movedTo(1, point.at[1] * dot.depth() + part)), dtype));
    store(emitter, joined, point, joinWords(parts));
  });
  return joined;
}

void ConvStage::stageWindow() {
  if (canReadInPlace()) {
    window = stages.viewOf(conv.getInput());
    window = geometry.isDepthwise() ? window : window.inWords(kChannelAxis);
    return;
  }
  // A direct product broadcasts its inputs one by one, so it takes them in whichever lanes they come.
  const bool isDirect = schedule.getWinograd().empty();
  Value input = conv.getInput();
  int64_t lanes = sink.lanes;
  if (auto reorder = input.getDefiningOp<ir::ReorderOp>();
      reorder && reorder.getLanes() && channelLanes && !geometry.isDepthwise() && isDirect && !dot.isSquare) {
    input = reorder.getInput();
    lanes = *reorder.getLanes();
  }
  Box staged = windowOf(geometry, box, positions);
  if (geometry.groups == 1)
    staged[1].size = words * dot.depth();
  if (!isDirect)
    window = stageOperand(input, staged, lanes, emitter.f32);
  else if (lanes == kChannelAxis || dot.depth() == 1)
    window =
        stageOperand(input, staged, lanes, ir::dtypeOf(dot.input, conv.getContext())).inWords(kChannelAxis);
  else
    window = joinChannels(stageOperand(input, staged, lanes, emitter.f32), staged, lanes);
  emitter.reserve(overhang(window));
}

void ConvStage::forEachGroup(function_ref<void(const Range &, const Index &)> body) {
  if (geometry.groups == 1 || (channelLanes && geometry.isDepthwise()))
    return body(box[1], 0);
  emitter.inRuns(box[1], geometry.outputs,
                 [&](const Index &group, const Range &outputs) { body(outputs, group * words); });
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

// It costs a little for each register tile, and gains only where the kernel is wide beside the input. Padding
// that holds a zero point is part of the sum.
bool ConvStage::skipsPadding(size_t index) {
  const ir::ConvAxis &axis = geometry.axes[index];
  return !geometry.isDepthwise() && axis.firstOffset() < 0 && !axis.isDense() &&
         4 * (axis.reach() - 1) >= ir::shapeOf(conv.getInput())[index + 2] &&
         !(integers && (ir::shiftedZero(conv, dot) != 0 || !schedule.getWinograd().empty()));
}

std::optional<Range> ConvStage::filledOf(size_t index, ArrayRef<Index> phase) {
  const auto axis = int64_t(index) + 2;
  if (!skipsPadding(index))
    return std::nullopt;
  return Range{-windowOrigin(phase)[axis], emitter.extentOf(conv.getInput(), axis)};
}

// A register tile that reads any of the input reads no padding further from it than its own length.
Box ConvStage::partThatIsRead(Box window) {
  for (auto [index, along] : llvm::enumerate(geometry.axes)) {
    const auto axis = int64_t(index) + 2;
    if (!skipsPadding(index) || !schedule.getWinograd().empty() || axis == schedule.getUnrolled() ||
        axis == sink.lanes)
      continue;
    const int64_t span = (schedule.getRegisters()[axis] - 1) * along.stride;
    window[axis] = window[axis].within(-span, emitter.extentOf(conv.getInput(), axis) + span);
  }
  return window;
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
          .inputs = words,
          .chunk = schedule.getChunk(),
          .lookahead = &stages.lookahead,
          .dot = &dot};
}

Lanes ConvStage::biasOperandAt(const Range &channels, ArrayRef<Index> phase) {

  Point point{{channels.start}, channelLanes ? 0 : kNoAxis, channels.size};
  if (ir::rankOf(conv.getBias()) > 1)
    point.at.append(phase.begin(), phase.end());
  return stages.evaluate(conv.getBias(), point);
}

Lanes ConvStage::biasAt(const Range &channels, ArrayRef<Index> phase) {
  return conv.getBias() && !integers ? biasOperandAt(channels, phase) : Lanes();
}

// Σ (x − z)·w = Σ x·w − z·Σ w, and packing has left each Σ w in the bias operand.
Vectors ConvStage::startingSums(const Range &outputs, ArrayRef<Index> phase) {
  const int64_t zero = ir::shiftedZero(conv, dot), step = channelLanes ? emitter.width : 1;
  Vectors sums;
  for (int64_t skipped = 0; zero != 0 && skipped < channelsPerTile(); skipped += step) {
    const Index channel = outputs.start + min(skipped, floorDiv(outputs.size - 1, step) * step);
    const Lanes weights =
        encodeOperand(biasOperandAt({channel, step}, phase), ir::dtypeOf(ir::Word::s32, conv.getContext()));
    sums.push_back((weights * double(-zero)).bitsAs(emitter.f32));
  }
  return sums;
}

Lanes ConvStage::valueOf(Lanes sum) const {
  const Type s32 = ir::dtypeOf(ir::Word::s32, conv->getContext());
  if (dot.sumsIntegers())
    return givesBits ? sum.bitsAs(emitter.f32) : decode(sum.bitsAs(storageType(s32)), s32);
  return givesBits ? encodeOperand(sum, s32).bitsAs(emitter.f32) : sum;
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
  auto putAll = [&] {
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
        sink.put(point, bias ? valueOf(sum) + bias : valueOf(sum));
      });
    }
  };
  emitter.when(inside, [&] { emitter.interleaved(putAll); });
}

void emitConv(Stages &stages, ir::ConvOp conv, const Box &box, const Sink &sink) {
  ConvStage stage(stages, conv, box, sink);
  stage.schedule.getWinograd().empty() ? emitDirect(stage) : emitWinograd(stage);
}

} // namespace lamella::codegen
