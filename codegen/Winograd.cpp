// Winograd's algorithm: the same product, between an input and an output transform.
//
//   window ──input transform──▶ points[point][tile][input channel]
//   for each register tile of output channels:
//     for each point:  sums[point][tile][output] = points[point] · weights[point]
//     sums ──output transform──▶ sink
//
// The axes that are not transformed keep their taps, which the product then loops over as in a direct conv.
#include "codegen/ConvStage.h"
#include "codegen/Transform.h"

namespace lamella::codegen {

using namespace mlir;

namespace {

class Winograd {
public:
  explicit Winograd(ConvStage &stage)
      : stage(stage), emitter(stage.emitter), axes(stage.geometry.axes),
        algorithms(ir::winogradAxes(stage.geometry, stage.schedule.getWinograd())) {
    for (auto [index, axis, algorithm] : llvm::enumerate(axes, algorithms)) {
      pointCount *= algorithm.points();
      if (algorithm.outputs() == 1 && !axis.isDense())
        directAxes = index + 1;
    }
    // The transforms mix a whole tile, so the window must hold real values, or zeros, up to the tile's end.
    for (size_t index = directAxes; index < axes.size(); ++index) {
      const int64_t period = algorithms[index].outputs() * axes[index].dilation;
      stage.positions[index].size = ceilDiv(stage.positions[index].size, period) * period;
    }
  }

  void emit() {
    stage.stageWindow();
    stage.forEachGroup([&](const Range &channels, const Index &firstInput) {
      emitter.loops(stage.phaseCounts(), [&](ArrayRef<Index> phase) {
        const Slabs points = makeSlabs({0, stage.words * stage.dot.depth()}, /*ofInputs=*/true);
        emitter.when(hasOwnWindow(phase),
                     [&] { transformInput(points, firstInput * stage.dot.depth(), phase); });
        emitter.inSteps(channels, stage.channelsPerTile(), [&](const Range &outputs) {
          const Slabs sums = makeSlabs({outputs.start, stage.channelsPerTile()}, /*ofInputs=*/false);
          emitter.loop(pointCount,
                       [&](const Index &point) { multiply(points, sums, outputs, phase, point); });
          transformOutput(sums, outputs, phase);
        });
      });
    });
  }

private:
  /// One `[channel, rows...]` view for each point.
  struct Slabs {
    View first;
    int64_t pitch;

    View of(const Index &point) const {
      View view = first;
      view.offset = first.offset + point * pitch;
      return view;
    }
  };

  /// The tiles along the sample axis and then each spatial one. A direct axis counts its inputs or its
  /// outputs.
  SmallVector<Index> tileCounts(bool ofInputs) const {
    SmallVector<Index> counts{stage.box[0].size};
    for (auto [index, axis, range] : llvm::enumerate(axes, stage.positions)) {
      if (index >= directAxes)
        counts.push_back(floorDiv(range.size, algorithms[index].outputs()));
      else
        counts.push_back(ofInputs ? (range.size - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1
                                  : range.size);
    }
    // A count is never negative, but its lower bound may be, and two such would multiply into a vast
    // capacity.
    for (Index &count : counts)
      count = max(count, 0);
    return counts;
  }

  /// The leading axes that the product keeps apart. The tiles of all the others make one long row.
  size_t separateAxes() const { return directAxes == 0 ? 0 : directAxes + 1; }

  SmallVector<Index> rowCounts(bool ofInputs) const {
    const SmallVector<Index> counts = tileCounts(ofInputs);
    SmallVector<Index> rows(ArrayRef<Index>(counts).take_front(separateAxes()));
    rows.push_back(
        std::accumulate(counts.begin() + separateAxes(), counts.end(), Index(1), std::multiplies()));
    return rows;
  }

  int64_t rowRegisters() const { return stage.schedule.getRegisters().asArrayRef().back(); }

  Slabs makeSlabs(const Range &channels, bool ofInputs) {
    Box box{channels};
    for (const Index &count : rowCounts(ofInputs))
      box.push_back({0, count});
    box.back().size = ir::roundUp(box.back().capacity(), rowRegisters());
    const int64_t before = emitter.reserve(0);
    const View first = View::inScratch(
        emitter, box, 0, ofInputs ? ir::dtypeOf(stage.dot.input, stage.conv.getContext()) : emitter.f32);
    // An odd number of cache lines apart, the points of one tile fall in different sets.
    const int64_t size = emitter.reserve(0) - before, pitch = size / kLine % 2 == 0 ? size + kLine : size;
    emitter.reserve(pitch * pointCount - size);
    return {first, pitch * (ofInputs ? stage.dot.depth() : 1)};
  }

  /// Visits each tile with its first position, and its row in the slabs. Under a dilation `d`, a run of
  /// positions holds `d` tiles that interleave.
  void forEachTile(bool ofInputs, function_ref<void(ArrayRef<Index> position, Point row)> body) {
    const SmallVector<Index> counts = tileCounts(ofInputs);
    emitter.loops(counts, [&](ArrayRef<Index> tile) {
      SmallVector<Index> position(tile);
      for (size_t index = directAxes; index < axes.size(); ++index) {
        const int64_t dilation = axes[index].dilation;
        position[index + 1] = floorDiv(tile[index + 1], dilation) * (dilation * algorithms[index].outputs()) +
                              tile[index + 1] % dilation;
      }
      Point row{{0}, 0, emitter.width};
      row.at.append(tile.begin(), tile.begin() + separateAxes());
      row.at.push_back(0);
      for (size_t index = separateAxes(); index < tile.size(); ++index)
        row.at.back() = row.at.back() * counts[index] + tile[index];
      body(position, row);
    });
  }

  /// A phase that reads the same inputs as the one before it finds them transformed already.
  Condition hasOwnWindow(ArrayRef<Index> phase) {
    const ArrayRef<int64_t> offsets = axes.back().offsets;
    SmallVector<int64_t> differs;
    for (auto [index, offset] : llvm::enumerate(offsets))
      differs.push_back(index == 0 || offset != offsets[index - 1] ? 1 : 0);
    return 1 <= emitter.lookUp(differs, phase.back());
  }

  /// Without padding, only outputs that are dropped read past the input's end. Zeros there would be a step in
  /// an offset that otherwise cancels, so the last input stands in for them.
  Index heldBack(size_t index, const Index &input) {
    const int64_t axis = int64_t(index) + 2, period = algorithms[index].outputs() * axes[index].dilation;
    if (!algorithms[index].cancelsOffsets() || stage.conv.getPhases() || stage.conv.getAfter()[index] != 0 ||
        stage.box[axis].size.isMultipleOf(period))
      return input;
    return min(input, emitter.extentOf(stage.conv.getInput(), axis) - 1);
  }

  void transformInput(const Slabs &points, const Index &firstInput, ArrayRef<Index> phase) {
    const SmallVector<Index> origin = stage.windowOrigin(phase);
    forEachTile(/*ofInputs=*/true, [&](ArrayRef<Index> position, Point row) {
      emitter.inSteps({0, stage.geometry.inputs}, emitter.width, [&](const Range &channels) {
        auto read = [&](ArrayRef<Index> element) {
          Point point{{origin[0] + position[0], firstInput + channels.start}, kChannelAxis, emitter.width};
          for (auto [index, axis] : llvm::enumerate(axes))
            point.at.push_back(heldBack(
                index, origin[index + 2] + position[index + 1] * (index < directAxes ? 1 : axis.stride) +
                           element[index] * axis.dilation));
          return load(emitter, stage.window, point);
        };
        row.at[0] = channels.start;
        emitTransform(emitter, matricesOf(algorithms, &ir::WinogradAxis::input), read,
                      [&](ArrayRef<Index> point, Lanes values) {
                        storeOperand(emitter, points.of(pointNumber(algorithms, point)), row, values);
                      });
      });
    });
  }

  /// Where the weights of a phase's point start. The number after the last is the next outputs' first point.
  Index weightOffset(ArrayRef<Index> phase, Index number) const {
    Index offset = 0;
    for (size_t index = axes.size(); index-- > 0;) {
      const int64_t points = algorithms[index].points();
      const int64_t slots = algorithms[index].outputs() == 1 ? axes[index].taps : points;
      offset = offset + (phase[index] * slots + number % points) * stage.weight.strides[index + 2];
      number = floorDiv(number, points);
    }
    return offset + number * stage.weight.strides[0];
  }

  void multiply(const Slabs &points, const Slabs &sums, const Range &outputs, ArrayRef<Index> phase,
                const Index &point) {
    Product product = stage.productFor(outputs, 0);
    product.input = points.of(point).inWords(0);
    product.sums = sums.of(point);
    product.weight.offset = stage.weight.offset + weightOffset(phase, point);
    product.weight.strides.resize(2);
    for (auto [row, count] : llvm::enumerate(rowCounts(/*ofInputs=*/false))) {
      const bool hasTaps = row >= 1 && row <= directAxes;
      product.weight.strides.push_back(hasTaps ? stage.weight.strides[row + 1] : 0);
      product.axes.push_back({count});
      if (hasTaps)
        product.axes.back() = {.positions = count,
                               .stride = axes[row - 1].stride,
                               .dilation = axes[row - 1].dilation,
                               .taps = emitter.lookUp(axes[row - 1].counts, phase[row - 1]),
                               .filled = stage.filledOf(row - 1, phase)};
    }
    product.axes.back().registers = rowRegisters();
    if (stage.schedule.getPrefetch())
      product.nextWeights = weightOffset(phase, point + 1) - weightOffset(phase, point);
    product.emit(emitter);
  }

  void transformOutput(const Slabs &sums, const Range &outputs, ArrayRef<Index> phase) {
    const bool isWhole = stage.dot.sumsIntegers();
    const Type element = isWhole ? emitter.builder().getI32Type() : emitter.f32;
    unsigned scaleBits = 0;
    for (const ir::WinogradAxis &axis : algorithms)
      scaleBits += isWhole ? llvm::Log2_64(axis.wholeScale()) : 0;
    emitter.inSteps(outputs, emitter.width, [&](const Range &channels) {
      forEachTile(/*ofInputs=*/false, [&](ArrayRef<Index> first, Point row) {
        row.at[0] = channels.start;
        auto read = [&](ArrayRef<Index> point) {
          return load(emitter, sums.of(pointNumber(algorithms, point)), row).bitsAs(element);
        };
        emitTransform(emitter, matricesOf(algorithms, &ir::WinogradAxis::output), read,
                      [&](ArrayRef<Index> output, Lanes values) {
                        SmallVector<Index> position(first);
                        for (auto [index, axis] : llvm::enumerate(axes))
                          position[index + 1] = first[index + 1] + output[index] * axis.dilation;
                        if (scaleBits > 0)
                          values =
                              values.emit<arith::ShRSIOp>(values.value(), values.like(scaleBits).value());
                        stage.put(channels, phase, position, values);
                      });
      });
    });
  }

  ConvStage &stage;
  Emitter &emitter;
  ArrayRef<ir::ConvAxis> axes;
  const SmallVector<ir::WinogradAxis> algorithms;
  int64_t pointCount = 1;
  /// The leading spatial axes, which the product filters itself.
  size_t directAxes = 0;
};

} // namespace

void emitWinograd(ConvStage &stage) { Winograd(stage).emit(); }

} // namespace lamella::codegen
