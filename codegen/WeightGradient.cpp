// The gradient of a conv's weight is the conv's own product with the roles changed: the gradient's channels
// lie in the lanes, the input's channels and the taps are the register tile's rows, and the positions are
// summed.
//
//   for each block of positions in the part:
//     stage the block of the gradient and the window of the input that it saw, or find them in memory
//     totals[output][input channel][taps] += their product
//   totals ──▶ sink
//
// Groups narrower than a vector share one. Each lane then multiplies its own group's input, as in a depthwise
// conv, once for each input channel of a group.
//
// Winograd's algorithm transforms both operands tile by tile, sums over the tiles at each point, and
// transforms those sums into taps. It does that last step for one vector of input channels at a time, so the
// sums at the points, which are several times the size of the taps, never leave the cache.
#include "codegen/Product.h"
#include "codegen/Shuffle.h"
#include "codegen/Stages.h"
#include "codegen/Transform.h"

namespace lamella::codegen {

using namespace mlir;

namespace {

/// A view of scratch whose first axis is contiguous and holds the lanes, and whose later axes run outwards.
/// Each stride past the first is an odd number of cache lines, so that a step along it changes the cache's
/// set.
View makeSlab(Emitter &emitter, int64_t lanes, ArrayRef<int64_t> extents) {
  constexpr int64_t kLine = 16;
  View view{
      .base = emitter.scratch, .dtype = emitter.f32, .strides = {1}, .hasSlack = true, .isPadded = true};
  int64_t stride = lanes;
  for (int64_t extent : extents) {
    view.strides.push_back(stride);
    stride = (ir::ceilDiv(stride * extent, kLine) | 1) * kLine;
  }
  view.offset = emitter.reserve(stride);
  return view;
}

View rearranged(View view, const Index &offset, SmallVector<Index, 5> strides) {
  view.offset = offset;
  view.strides = std::move(strides);
  return view;
}

class WeightGradient {
public:
  WeightGradient(Stages &stages, ir::WeightGradientOp op, const Box &box, const Sink &sink)
      : stages(stages), emitter(stages.emitter), op(op), box(box), sink(sink), geometry(op),
        schedule(op->getAttrOfType<ir::ScheduleAttr>(ir::kScheduleAttr)), registers(schedule.getRegisters()),
        taps(ir::product(op.getKernel())), inputs{floorDiv(box[2].start, taps), floorDiv(box[2].size, taps)},
        tileChannels(registers[1] * emitter.width), groups{0, 1} {
    if (!schedule.getWinograd().empty())
      algorithms = ir::weightGradientAxes(geometry, schedule.getWinograd());
    if (geometry.groups > 1 && !geometry.isDepthwise())
      groups = {floorDiv(box[1].start, geometry.outputs), box[1].runsTouched(geometry.outputs)};
  }

  void emit() {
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

private:
  /// One group's share of the box.
  struct Group {
    Index number; // among the box's
    Range outputs;
    Index firstInput;
  };

  /// Whether each lane has an input of its own.
  bool isLanewise() const {
    return geometry.isDepthwise() || (algorithms.empty() && geometry.packsGroupsIn(emitter.width));
  }
  /// Whether the groups take turns.
  bool isGrouped() const { return geometry.groups > 1 && !isLanewise(); }

  void forEachGroup(function_ref<void(const Group &)> body) {
    if (!isGrouped())
      return body({0, box[1], inputs.start});
    emitter.loop(groups.size, [&](const Index &i) {
      const Index group = groups.start + i;
      body({i, box[1].within(group * geometry.outputs, (group + 1) * geometry.outputs),
            group * geometry.inputs + inputs.start});
    });
  }

  /// The totals are `[group][register tile of outputs][input channel][taps...][outputs]`, with room for whole
  /// register tiles.
  void clearTotals() {
    const int64_t outputs = isGrouped() ? std::min(geometry.outputs, box[1].capacity()) : box[1].capacity();
    SmallVector<int64_t> extents{isGrouped() ? groups.capacity() : 1, ir::ceilDiv(outputs, tileChannels),
                                 ir::roundUp(inputs.capacity(), registers[0])};
    for (auto [axis, count] : llvm::zip_equal(geometry.axes, registers.drop_front(2)))
      extents.push_back(ir::roundUp(axis.taps, count));
    extents.push_back(tileChannels);
    totals = View::of(emitter, emitter.scratch, RankedTensorType::get(extents, emitter.f32));
    totals.offset = emitter.reserve(ir::product(extents));
    const View flat = rearranged(totals, totals.offset, {1});
    forEachVector(emitter, {{0, ir::product(extents)}}, 0,
                  [&](const Point &point) { store(emitter, flat, point, emitter.splat(0)); });
  }

  /// `tile` numbers the register tiles of the outputs, and `input` is counted from the box's first.
  Point totalAt(const Group &group, const Index &tile, const Index &lane, const Index &input,
                ArrayRef<Index> tap) {
    Point point{{group.number, tile, input}, std::ssize(tap) + 3, emitter.width};
    point.at.append(tap.begin(), tap.end());
    point.at.push_back(lane);
    return point;
  }

  void addTo(const Point &total, Lanes values) {
    store(emitter, totals, total, load(emitter, totals, total) + values);
  }

  /// Visits each register tile of a group's outputs, with its number.
  void forEachOutputTile(const Group &group, function_ref<void(const Index &, const Range &)> body) {
    emitter.inSteps({0, group.outputs.size}, tileChannels, [&](const Range &run) {
      body(floorDiv(run.start, tileChannels), {group.outputs.start + run.start, run.size});
    });
  }

  void putTotals(const Index &part, const Group &group) {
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

  int64_t blockSize(size_t axis) { return (*op.getBlock())[axis == 0 ? 0 : axis - 1]; }

  /// A box of the gradient. Under Winograd it holds whole tiles, and so may reach past the end.
  Box blockAt(Index number) {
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

  Box windowFor(const Box &block) const {
    Box read{block[0], box[1]};
    if (!geometry.isDepthwise())
      read[1] = {groups.start * geometry.inputs + inputs.start,
                 (groups.size - 1) * geometry.inputs + inputs.size};
    for (auto [axis, range] : llvm::zip_equal(geometry.axes, ArrayRef(block).drop_front(2)))
      read.push_back(
          {range.start * axis.stride + axis.firstOffset(), (range.size - 1) * axis.stride + axis.reach()});
    return read;
  }

  void forEachBlock(const Index &part, function_ref<void(const Box &)> body) {
    Extent count = 1;
    for (auto [axis, extent] : llvm::enumerate(ir::extentsOf(op.getGradient())))
      count *= axis == kChannelAxis ? 1 : ceilDiv(extent, blockSize(axis));
    const Index blocks = emitter.countOf(count);
    const int64_t parts = *op.getParts();
    const Index first = floorDiv(part * blocks, parts), end = floorDiv((part + 1) * blocks, parts);
    emitter.loop(min(end - first, ceilDiv(blocks, parts)), [&](const Index &i) { body(blockAt(first + i)); });
  }

  int64_t positionsPerTile(size_t axis) const {
    return algorithms.empty() ? 1 : schedule.getWinograd()[axis];
  }
  /// Under a dilation `d`, a run of positions holds `d` tiles that interleave.
  int64_t interleaved(size_t axis) const {
    return positionsPerTile(axis) == 1 ? 1 : geometry.axes[axis].dilation;
  }
  int64_t periodOf(size_t axis) const { return positionsPerTile(axis) * interleaved(axis); }

  /// An operand that lies in memory just as a direct product wants it: f32, in whole vectors of channels.
  std::optional<View> inMemory(Value tensor) const {
    if (!algorithms.empty() || isGrouped() || !stages.isBound(tensor) ||
        !box[1].start.isMultipleOf(emitter.width) || ir::contiguousAxis(tensor.getType()) != kChannelAxis)
      return std::nullopt;
    const View view = stages.viewOf(tensor);
    const bool hasWholeVectors = view.block == 1
                                     ? emitter.extentOf(tensor, kChannelAxis).isMultipleOf(emitter.width)
                                     : view.block % emitter.width == 0;
    return view.dtype.isF32() && hasWholeVectors ? std::optional(view) : std::nullopt;
  }

  /// Along a spatial axis, the positions at which no register tile reads outside the input.
  Range interior(size_t index) {
    const ir::ConvAxis &axis = geometry.axes[index];
    const int64_t lastOffset =
        axis.firstOffset() + (ir::roundUp(axis.taps, registers[index + 2]) - 1) * axis.dilation;
    const Index positions = emitter.extentOf(op.getGradient(), int64_t(index) + 2);
    auto reaching = [&](const Index &input) { return min(max(ceilDiv(input, axis.stride), 0), positions); };
    const Index first = reaching(-axis.firstOffset());
    return {first,
            max(reaching(emitter.extentOf(op.getInput(), int64_t(index) + 2) - lastOffset) - first, 0)};
  }

  // At the border every load is checked, which takes as long as its multiplication, where a copy would take
  // as long as a few of them at every position. Only a depthwise product has a border: the others' register
  // tiles, and with them the order of the sums, would follow the kernel's tile and so the number of threads.
  bool readsInputInPlace(const View &view) {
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

  void stageOperands(const Box &block) {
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

  /// Replaces the window by `[sample, output, positions..., i]`, which holds input `i` of each output's
  /// group.
  void spreadOverLanes() {
    const int64_t width = emitter.width, span = (width / geometry.outputs - 1) * geometry.inputs + 1;
    emitter.reserve(ir::roundUp(span, width));
    Box spread = needed;
    spread[kChannelAxis] = box[1];
    spread.push_back({0, inputs.size});
    const View source = std::exchange(window, View::inScratch(emitter, spread, kChannelAxis));
    forEachVector(emitter, spread, kChannelAxis, [&](const Point &point) {
      const Index first = floorDiv(point.at[kChannelAxis], geometry.outputs) * geometry.inputs +
                          inputs.start + point.at.back();
      Point from{point.at, kChannelAxis, width};
      from.at.pop_back();
      Vectors parts;
      for (int64_t skipped = 0; skipped < span; skipped += width)
        parts.push_back(load(emitter, source, from.movedTo(kChannelAxis, first + skipped)));
      store(emitter, window, point,
            pick(parts, [&](int64_t lane) { return lane / geometry.outputs * geometry.inputs; }));
    });
  }

  /// From one of a group's inputs to the next, in the window.
  Index inputStride() const { return isLanewise() ? window.strides.back() : window.strides[kChannelAxis]; }

  static SmallVector<Index> cornerOf(const Box &staged, const Index &channel) {
    SmallVector<Index> corner = llvm::map_to_vector(staged, [](const Range &range) { return range.start; });
    corner[kChannelAxis] = channel;
    return corner;
  }

  /// A product over one register tile of outputs, whose every sum runs over its axes' taps alone.
  Product productOf(View rows, View lanes) const {
    return {.input = std::move(rows),
            .weight = std::move(lanes),
            .depthwise = isLanewise(),
            .outputs = {0, tileChannels},
            .outputRegisters = registers[1]};
  }

  /// A window that is read in place has no padding, so the border is cut off the block, axis by axis.
  void addBlock(const Box &block, const Group &group) {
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
  void addDirect(const Box &block, const Group &group, bool checksBounds) {
    const Box read = windowFor(block);
    SmallVector<Index> corner = cornerOf(read, isLanewise() ? 0 : group.firstInput);
    corner.resize(window.strides.size());
    View rows =
        rearranged(window, window.offsetOf(corner),
                   {isLanewise() ? window.strides[kChannelAxis] : 1, inputStride(), window.strides[0]});
    View lanes = rearranged(gradient, gradient.offsetOf(cornerOf(block, 0)),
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
          product.axes.back().exists = {-read[index + 2].start,
                                        emitter.extentOf(op.getInput(), int64_t(index) + 2)};
      }
      product.finish = [&](ArrayRef<Index> row, ArrayRef<Lanes> sums) {
        for (auto [index, sum] : llvm::enumerate(sums))
          addTo(totalAt(group, tile, int64_t(index) * emitter.width, row[0], row.drop_front(2)), sum);
      };
      product.emit(emitter);
    });
  }

  SmallVector<const ir::Matrix *> matrices(ir::Matrix ir::WinogradAxis::*which) const {
    return llvm::map_to_vector(algorithms, [&](const ir::WinogradAxis &axis) { return &(axis.*which); });
  }

  Index pointNumber(ArrayRef<Index> point) const {
    Index number = 0;
    for (auto [coordinate, algorithm] : llvm::zip_equal(point, algorithms))
      number = number * algorithm.points() + coordinate;
    return number;
  }

  /// The tiles of a block along the samples, and along each spatial axis.
  SmallVector<Index> tileCounts(const Box &block) const {
    SmallVector<Index> counts{block[0].size};
    for (size_t axis = 0; axis < algorithms.size(); ++axis)
      counts.push_back(floorDiv(block[axis + 2].size, positionsPerTile(axis)));
    return counts;
  }

  /// Transforms one vector of channels of every tile, from the window or from the gradient.
  void transformTiles(const Box &block, bool ofInput, const Index &channel,
                      function_ref<void(const Index &tile, const Index &point, Lanes)> write) {
    const SmallVector<Index> counts = tileCounts(block), corner = cornerOf(ofInput ? needed : block, channel);
    emitter.loops(counts, [&](ArrayRef<Index> tile) {
      Index number = 0;
      for (auto [coordinate, count] : llvm::zip_equal(tile, counts))
        number = number * count + coordinate;
      auto read = [&](ArrayRef<Index> element) {
        Point point{{corner[0] + tile[0], channel}, kChannelAxis, emitter.width};
        for (auto [index, axis] : llvm::enumerate(geometry.axes)) {
          const Index position = floorDiv(tile[index + 1], interleaved(index)) * periodOf(index) +
                                 tile[index + 1] % interleaved(index);
          point.at.push_back(corner[index + 2] + position * (ofInput ? axis.stride : 1) +
                             element[index] * axis.dilation);
        }
        return load(emitter, ofInput ? window : gradient, point);
      };
      emitTransform(emitter, matrices(ofInput ? &ir::WinogradAxis::input : &ir::WinogradAxis::filter), read,
                    [&](ArrayRef<Index> point, Lanes values) { write(number, pointNumber(point), values); });
    });
  }

  void addWinograd(const Box &block, const Group &group) {
    const int64_t width = emitter.width;
    Index tiles = 1;
    int64_t points = 1;
    for (const Index &count : tileCounts(block))
      tiles = tiles * count;
    for (const ir::WinogradAxis &algorithm : algorithms)
      points *= algorithm.points();
    const View rows =
        makeSlab(emitter, width, {tiles.highest(), points, ir::ceilDiv(inputs.capacity(), width)});
    const View lanes = makeSlab(emitter, tileChannels, {tiles.highest(), points});
    const View sums = makeSlab(emitter, tileChannels, {width, points});

    emitter.loop(ceilDiv(inputs.size, width), [&](const Index &vector) {
      transformTiles(block, /*ofInput=*/true, group.firstInput + vector * width,
                     [&](const Index &tile, const Index &point, Lanes values) {
                       store(emitter, rows, {{0, tile, point, vector}, 0, width}, values);
                     });
    });
    forEachOutputTile(group, [&](const Index &outputTile, const Range &outputs) {
      emitter.loop(registers[1], [&](const Index &vector) {
        transformTiles(block, /*ofInput=*/false, outputs.start + vector * width,
                       [&](const Index &tile, const Index &point, Lanes values) {
                         store(emitter, lanes, {{vector * width, tile, point}, 0, width}, values);
                       });
      });
      emitter.inSteps({0, inputs.size}, width, [&](const Range &channels) {
        emitter.loop(points, [&](const Index &point) {
          Product product =
              productOf(rearranged(rows, rows.offsetOf({0, 0, point, floorDiv(channels.start, width)}),
                                   {0, 1, rows.strides[1]}),
                        rearranged(lanes, lanes.offsetOf({0, 0, point}), {1, 0, 0, lanes.strides[1]}));
          product.axes = {{channels.size, registers[0]}, {.positions = 1, .taps = tiles}};
          product.sums = rearranged(sums, sums.offsetOf({0, 0, point}), {1, sums.strides[1], 0});
          product.emit(emitter);
        });
        emitter.loops({channels.size, registers[1]}, [&](ArrayRef<Index> at) {
          auto read = [&](ArrayRef<Index> point) {
            return load(emitter, sums, {{at[1] * width, at[0], pointNumber(point)}, 0, width});
          };
          emitTransform(
              emitter, matrices(&ir::WinogradAxis::output), read, [&](ArrayRef<Index> tap, Lanes values) {
                addTo(totalAt(group, outputTile, at[1] * width, channels.start + at[0], tap), values);
              });
        });
      });
    });
  }

  Stages &stages;
  Emitter &emitter;
  ir::WeightGradientOp op;
  const Box &box;
  const Sink &sink;
  const ir::ConvGeometry geometry;
  const ir::ScheduleAttr schedule;
  const ArrayRef<int64_t> registers;
  const int64_t taps;
  /// The box's input channels within each group.
  const Range inputs;
  const int64_t tileChannels;
  Range groups;
  /// Empty for the direct algorithm.
  SmallVector<ir::WinogradAxis> algorithms;
  View totals;
  // Of the block that is being emitted.
  Box needed;
  View window, gradient;
};

} // namespace

void emitWeightGradient(Stages &stages, ir::WeightGradientOp op, const Box &box, const Sink &sink) {
  WeightGradient(stages, op, box, sink).emit();
}

} // namespace lamella::codegen
