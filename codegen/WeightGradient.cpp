#include "codegen/WeightGradient.h"

#include "codegen/Shuffle.h"

namespace lamella::codegen {

using namespace mlir;

WeightGradient::WeightGradient(Stages &stages, ir::WeightGradientOp op, const Box &box, const Sink &sink)
    : stages(stages), emitter(stages.emitter), op(op), box(box), sink(sink), geometry(op),
      schedule(op->getAttrOfType<ir::ScheduleAttr>(ir::kScheduleAttr)), registers(schedule.getRegisters()),
      taps(ir::product(op.getKernel())), inputs{floorDiv(box[2].start, taps), floorDiv(box[2].size, taps)},
      tileChannels(registers[1] * emitter.width), groups{0, 1} {
  if (!schedule.getWinograd().empty())
    algorithms = ir::weightGradientAxes(geometry, schedule.getWinograd());
  if (geometry.groups > 1 && !geometry.isDepthwise())
    groups = {floorDiv(box[1].start, geometry.outputs), box[1].runsTouched(geometry.outputs)};
}

void WeightGradient::emit() {
  emitter.loop(box[0].size, [&](const Index &i) {
    const Index part = box[0].start + i;
    clearTotals();
    forEachBlock(part, [&](const Box &block) {
      stageOperands(block);
      forEachGroup([&](const Group &group) {
        algorithms.empty() ? addBlock(block, group) : addWinograd(block, group);
      });
    });
    forEachGroup([&](const Group &group) { putTotals(part, group); });
  });
}

void WeightGradient::forEachGroup(function_ref<void(const Group &)> body) {
  if (!isGrouped())
    return body({0, box[1], inputs.start});
  emitter.loop(groups.size, [&](const Index &i) {
    const Index group = groups.start + i;
    body({i, box[1].within(group * geometry.outputs, (group + 1) * geometry.outputs),
          group * geometry.inputs + inputs.start});
  });
}

void WeightGradient::clearTotals() {
  const int64_t outputs = isGrouped() ? std::min(geometry.outputs, box[1].capacity()) : box[1].capacity();
  SmallVector<int64_t> extents{isGrouped() ? groups.capacity() : 1, ir::ceilDiv(outputs, tileChannels),
                               ir::roundUp(inputs.capacity(), registers[0])};
  for (auto [axis, count] : llvm::zip_equal(geometry.axes, registers.drop_front(2)))
    extents.push_back(ir::roundUp(axis.taps, count));
  extents.push_back(tileChannels);
  totals = View::of(emitter, emitter.scratch, RankedTensorType::get(extents, emitter.f32));
  totals.offset = emitter.reserve(ir::product(extents));
  const View flat = totals.rearranged(totals.offset, {1});
  forEachVector(emitter, {{0, ir::product(extents)}}, 0,
                [&](const Point &point) { store(emitter, flat, point, emitter.splat(0)); });
}

Point WeightGradient::totalAt(const Group &group, const Index &tile, const Index &lane, const Index &input,
                              ArrayRef<Index> tap) {
  Point point{{group.number, tile, input}, std::ssize(tap) + 3, emitter.width};
  point.at.append(tap.begin(), tap.end());
  point.at.push_back(lane);
  return point;
}

void WeightGradient::addTo(const Point &total, Lanes values) {
  store(emitter, totals, total, load(emitter, totals, total) + values);
}

void WeightGradient::forEachOutputTile(const Group &group,
                                       function_ref<void(const Index &, const Range &)> body) {
  emitter.inSteps({0, group.outputs.size}, tileChannels, [&](const Range &run) {
    body(floorDiv(run.start, tileChannels), {group.outputs.start + run.start, run.size});
  });
}

void WeightGradient::putTotals(const Index &part, const Group &group) {
  SmallVector<Index> counts{inputs.size};
  llvm::append_range(counts, op.getKernel());
  forEachOutputTile(group, [&](const Index &tile, const Range &outputs) {
    emitter.inSteps({0, outputs.size}, emitter.width, [&](const Range &run) {
      emitter.loops(counts, [&](ArrayRef<Index> at) {
        Index column = inputs.start + at[0];
        for (auto [extent, tap] : llvm::zip_equal(op.getKernel(), at.drop_front()))
          column = column * extent + tap;
        sink.put({{part, outputs.start + run.start, column}, kChannelAxis, run.size},
                 load(emitter, totals, totalAt(group, tile, run.start, at[0], at.drop_front())));
      });
    });
  });
}

Box WeightGradient::blockAt(Index number) {
  Box block(ir::rankOf(op.getGradient()), box[kChannelAxis]);
  for (int64_t axis = std::ssize(block) - 1; axis >= 0; --axis) {
    if (axis == kChannelAxis)
      continue;
    const int64_t period = axis < 2 ? 1 : periodOf(axis - 2);
    block[axis] = emitter.takeTile(number, emitter.extentOf(op.getGradient(), axis), blockSize(axis));
    block[axis].size = ceilDiv(block[axis].size, period) * period;
  }
  return block;
}

Box WeightGradient::windowFor(const Box &block) const {
  Box read{block[0], box[1]};
  if (!geometry.isDepthwise())
    read[1] = {groups.start * geometry.inputs + inputs.start,
               (groups.size - 1) * geometry.inputs + inputs.size};
  for (auto [axis, range] : llvm::zip_equal(geometry.axes, ArrayRef(block).drop_front(2)))
    read.push_back(
        {range.start * axis.stride + axis.firstOffset(), (range.size - 1) * axis.stride + axis.reach()});
  return read;
}

void WeightGradient::forEachBlock(const Index &part, function_ref<void(const Box &)> body) {
  Extent count = 1;
  for (auto [axis, extent] : llvm::enumerate(ir::extentsOf(op.getGradient())))
    count *= axis == kChannelAxis ? 1 : ceilDiv(extent, blockSize(axis));
  const Index blocks = emitter.countOf(count);
  const int64_t parts = *op.getParts();
  const Index first = floorDiv(part * blocks, parts), end = floorDiv((part + 1) * blocks, parts);
  emitter.loop(min(end - first, ceilDiv(blocks, parts)), [&](const Index &i) { body(blockAt(first + i)); });
}

std::optional<View> WeightGradient::inMemory(Value tensor) const {
  if (!algorithms.empty() || isGrouped() || !stages.isBound(tensor) ||
      !box[1].start.isMultipleOf(emitter.width) || ir::contiguousAxis(tensor.getType()) != kChannelAxis)
    return std::nullopt;
  const View view = stages.viewOf(tensor);
  const bool hasWholeVectors = view.block == 1
                                   ? emitter.extentOf(tensor, kChannelAxis).isMultipleOf(emitter.width)
                                   : view.block % emitter.width == 0;
  return view.dtype.isF32() && hasWholeVectors ? std::optional(view) : std::nullopt;
}

Range WeightGradient::interior(size_t index) {
  const ir::ConvAxis &axis = geometry.axes[index];
  const int64_t lastOffset =
      axis.firstOffset() + (ir::roundUp(axis.taps, registers[index + 2]) - 1) * axis.dilation;
  const Index positions = emitter.extentOf(op.getGradient(), int64_t(index) + 2);
  auto reaching = [&](const Index &input) { return min(max(ceilDiv(input, axis.stride), 0), positions); };
  const Index first = reaching(-axis.firstOffset());
  return {first, max(reaching(emitter.extentOf(op.getInput(), int64_t(index) + 2) - lastOffset) - first, 0)};
}

// At the border every load is checked, which takes as long as its multiplication, where a copy would take
// as long as a few of them at every position. Only a depthwise product has a border: the others' register
// tiles, and with them the order of the sums, would follow the kernel's tile and so the number of threads.
bool WeightGradient::readsInputInPlace(const View &view) {
  constexpr double kMultiplicationsPerCopy = 4;
  double inside = 1;
  bool hasBorder = false;
  for (size_t index = 0; index < geometry.axes.size(); ++index) {
    const Index all = emitter.extentOf(op.getGradient(), int64_t(index) + 2), some = interior(index).size;
    const auto typical = double(ir::shapeOf(op.getGradient())[index + 2]);
    const double border =
        all.isConstant() ? typical - double(some.highest())
                         : double(geometry.axes[index].reach() - 1) / double(geometry.axes[index].stride);
    inside *= std::max(typical - border, 0.0) / typical;
    hasBorder |= !(all - some).is(0);
  }
  if (geometry.isDepthwise())
    return inside > 0 && (1 - inside) * double(taps) <= kMultiplicationsPerCopy;
  return !isLanewise() && !hasBorder && inputs.start.isMultipleOf(view.block) &&
         (inputs.size.isMultipleOf(registers[0]) || inputs.size.lowest() >= registers[0]);
}

void WeightGradient::stageOperands(const Box &block) {
  const SmallVector<int64_t> spatial = llvm::to_vector(llvm::seq<int64_t>(2, std::ssize(block)));
  if (auto view = inMemory(op.getGradient());
      view && (registers[1] == 1 || box[1].size.isMultipleOf(tileChannels))) {
    gradient = *view;
  } else {
    gradient = stages.stage(op.getGradient(), block, kChannelAxis, spatial);
    emitter.reserve(tileChannels);
  }

  needed = windowFor(block);
  if (auto view = inMemory(op.getInput()); view && readsInputInPlace(*view)) {
    window = *view;
    return;
  }
  // A product that broadcasts its inputs one by one takes them in whichever lanes they come.
  auto reorder = op.getInput().getDefiningOp<ir::ReorderOp>();
  window = reorder && reorder.getLanes() && !isLanewise() && algorithms.empty()
               ? stages.stage(reorder.getInput(), needed, *reorder.getLanes(), spatial)
               : stages.stage(op.getInput(), needed, kChannelAxis, spatial);
  if (isLanewise() && !geometry.isDepthwise())
    spreadOverLanes();

  // A register tile that hangs over the box reads on past the window.
  emitter.reserve(emitter.width + (registers[0] - 1) * inputStride().highest());
  for (auto [index, axis] : llvm::enumerate(geometry.axes))
    emitter.reserve((registers[index + 2] - 1) * axis.dilation * window.strides[index + 2].highest());
}

void WeightGradient::spreadOverLanes() {
  const int64_t width = emitter.width, span = (width / geometry.outputs - 1) * geometry.inputs + 1;
  emitter.reserve(ir::roundUp(span, width));
  Box spread = needed;
  spread[kChannelAxis] = box[1];
  spread.push_back({0, inputs.size});
  const View source = std::exchange(window, View::inScratch(emitter, spread, kChannelAxis));
  forEachVector(emitter, spread, kChannelAxis, [&](const Point &point) {
    const Index first =
        floorDiv(point.at[kChannelAxis], geometry.outputs) * geometry.inputs + inputs.start + point.at.back();
    Point from{point.at, kChannelAxis, width};
    from.at.pop_back();
    Vectors parts;
    for (int64_t skipped = 0; skipped < span; skipped += width)
      parts.push_back(load(emitter, source, from.movedTo(kChannelAxis, first + skipped)));
    store(emitter, window, point,
          pick(parts, [&](int64_t lane) { return lane / geometry.outputs * geometry.inputs; }));
  });
}

SmallVector<Index> WeightGradient::cornerOf(const Box &staged, const Index &channel) {
  SmallVector<Index> corner = llvm::map_to_vector(staged, [](const Range &range) { return range.start; });
  corner[kChannelAxis] = channel;
  return corner;
}

Product WeightGradient::productOf(View rows, View lanes) const {
  return {.input = std::move(rows),
          .weight = std::move(lanes),
          .depthwise = isLanewise(),
          .outputs = {0, tileChannels},
          .outputRegisters = registers[1]};
}

void WeightGradient::addBlock(const Box &block, const Group &group) {
  if (window.base == emitter.scratch || !geometry.isDepthwise())
    return addDirect(block, group, /*checksBounds=*/false);
  Box inner = block;
  std::vector<Box> borders;
  for (size_t index = 0; index < geometry.axes.size(); ++index) {
    const Range &all = block[index + 2], inside = interior(index);
    for (const Range &side :
         {all.within(0, inside.start),
          all.within(inside.end(), emitter.extentOf(op.getGradient(), int64_t(index) + 2))})
      borders.emplace_back(inner)[index + 2] = side;
    inner[index + 2] = all.within(inside.start, inside.end());
  }
  auto add = [&](const Box &part, bool checksBounds) {
    emitter.when(llvm::map_to_vector(part, [](const Range &range) { return 1 <= range.size; }),
                 [&] { addDirect(part, group, checksBounds); });
  };
  add(inner, /*checksBounds=*/false);
  for (const Box &border : borders)
    add(border, /*checksBounds=*/true);
}

// The product's axes are the input channels, the samples, and each spatial axis. On the last, the conv's
// taps are the product's positions and its positions the taps, so the stride and the dilation change places
// too.
void WeightGradient::addDirect(const Box &block, const Group &group, bool checksBounds) {
  const Box read = windowFor(block);
  SmallVector<Index> corner = cornerOf(read, isLanewise() ? 0 : group.firstInput);
  corner.resize(window.strides.size());
  View rows = window.rearranged(window.offsetOf(corner), {isLanewise() ? window.strides[kChannelAxis] : 1,
                                                          inputStride(), window.strides[0]});
  View lanes = gradient.rearranged(gradient.offsetOf(cornerOf(block, 0)),
                                   {gradient.strides[kChannelAxis], 0, 0, gradient.strides[0]});
  rows.blockAxis = rows.block == 1 ? kNoAxis : isLanewise() ? 0 : 1;
  lanes.blockAxis = lanes.block == 1 ? kNoAxis : 0;

  forEachOutputTile(group, [&](const Index &tile, const Range &outputs) {
    Product product = productOf(rows, lanes);
    product.outputs.start = outputs.start;
    product.stepsBack = window.base != emitter.scratch && !isLanewise();
    product.axes = {{inputs.size, registers[0]}, {.positions = 1, .taps = block[0].size}};
    for (auto [index, axis] : llvm::enumerate(geometry.axes)) {
      product.input.strides.push_back(window.strides[index + 2]);
      product.weight.strides.push_back(gradient.strides[index + 2]);
      product.axes.push_back(
          {axis.taps, registers[index + 2], axis.dilation, axis.stride, block[index + 2].size});
      if (checksBounds)
        product.axes.back().filled = {-read[index + 2].start,
                                      emitter.extentOf(op.getInput(), int64_t(index) + 2)};
    }
    product.finish = [&](ArrayRef<Index> row, ArrayRef<Lanes> sums) {
      for (auto [index, sum] : llvm::enumerate(sums))
        addTo(totalAt(group, tile, int64_t(index) * emitter.width, row[0], row.drop_front(2)), sum);
    };
    product.emit(emitter);
  });
}

void emitWeightGradient(Stages &stages, ir::WeightGradientOp op, const Box &box, const Sink &sink) {
  WeightGradient(stages, op, box, sink).emit();
}

} // namespace lamella::codegen
