// The direct algorithm: one product for each register tile of output channels, and each phase.
#include "codegen/ConvStage.h"
#include "codegen/Shuffle.h"

namespace lamella::codegen {

using namespace mlir;

namespace {

class Direct {
public:
  explicit Direct(ConvStage &stage) : stage(stage), emitter(stage.emitter), axes(stage.geometry.axes) {}

  void emit() {
    stage.stageWindow();
    stage.forEachGroup([&](const Range &channels, const Index &firstInput) {
      emitter.inSteps(channels, stage.channelsPerTile(), [&](const Range &outputs) {
        if (!stage.channelLanes && (axes.back().phases() > 1 || stage.joinsRows()))
          return emitInterleaved(outputs, firstInput);
        emitter.loops(stage.phaseCounts(),
                      [&](ArrayRef<Index> phase) { emitPhase(outputs, firstInput, phase); });
      });
    });
  }

private:
  /// The product over the sample axis and every spatial one.
  Product productFor(const Range &outputs, const Index &firstInput, ArrayRef<Index> phase) {
    const View &window = stage.window, &weight = stage.weight;
    const ArrayRef<int64_t> registers = stage.schedule.getRegisters();
    Product product = stage.productFor(outputs, firstInput);
    product.start = stage.startingSums(outputs, phase);
    const SmallVector<Index> origin = stage.windowOrigin(phase);
    product.input.offset = window.offsetOf(origin);
    // LLVM's x86 back end moves up to four neighbouring loads together, where a tile has one register for
    // them.
    product.input.isOrdered =
        emitter.target.isX64() && !stage.channelLanes && axes.back().isDense() && product.outputRegisters > 1;
    std::swap(product.input.strides[0], product.input.strides[1]);
    product.input.blockAxis = window.blockAxis == kChannelAxis ? 0 : kNoAxis;
    product.weight.strides.insert(product.weight.strides.begin() + 2, 0);
    product.axes.push_back({stage.box[0].size, registers[0]});
    for (auto [index, axis] : llvm::enumerate(axes)) {
      product.weight.offset = product.weight.offset + phase[index] * axis.taps * weight.strides[index + 2];
      product.axes.push_back({stage.positions[index].size, registers[index + 2], axis.stride, axis.dilation,
                              emitter.lookUp(axis.counts, phase[index]),
                              stage.schedule.getUnrolled() == int64_t(index) + 2});
      product.axes.back().filled = stage.filledOf(index, phase);
    }
    if (product.depthwise && window.base != emitter.scratch) {
      for (auto [index, axis] : llvm::enumerate(product.axes)) {
        const auto own = int64_t(index == 0 ? 0 : index + 1);
        axis.filled = {-origin[own], emitter.extentOf(stage.conv.getInput(), own)};
      }
    }
    if (product.depthwise)
      product.prefetchesRows = stage.schedule.getPrefetch() && axes.size() > 1 && product.axes.back().filled;
    else if (stage.schedule.getPrefetch())
      product.nextWeights =
          stage.geometry.phases() > 1 ? weight.strides.back() * axes.back().taps : weight.strides[0];
    return product;
  }

  /// For rows that follow each other in the window.
  static void joinLastAxes(Product &product) {
    const Product::Axis inner = product.axes.pop_back_val();
    Product::Axis &outer = product.axes.back();
    outer = {(outer.positions - 1) * inner.positions.highest() + inner.positions, inner.registers};
    product.input.strides.erase(product.input.strides.end() - 2);
    product.weight.strides.pop_back();
  }

  /// Where rows do not fill whole register tiles and follow each other in the window, one long row stands for
  /// them all. Returns the extents that were merged into it, innermost first.
  SmallVector<int64_t> flatten(Product &product) {
    SmallVector<int64_t> merged;
    for (size_t last = axes.size(); stage.channelLanes && !product.axes.back().filled && last > 0; --last) {
      const Product::Axis &inner = product.axes[last], &outer = product.axes[last - 1];
      const SmallVector<Index, 5> &strides = product.input.strides;
      const int64_t length = inner.positions.highest();
      if (length % inner.registers == 0 || !axes[last - 1].isDense() ||
          (last > 1 && !axes[last - 2].isDense()) || outer.registers > 1 ||
          !(strides[last] - strides[last + 1] * length).is(0))
        break;
      joinLastAxes(product);
      merged.push_back(length);
    }
    return merged;
  }

  void emitPhase(const Range &outputs, const Index &firstInput, ArrayRef<Index> phase) {
    Product product = productFor(outputs, firstInput, phase);
    const SmallVector<int64_t> merged = flatten(product);
    product.stepsBack = !product.depthwise && stage.window.base != emitter.scratch;
    product.finish = [&](ArrayRef<Index> flat, ArrayRef<Lanes> sums) {
      SmallVector<Index> position(flat);
      for (int64_t length : llvm::reverse(merged)) {
        const Index both = position.pop_back_val();
        position.append({floorDiv(both, length), both % length});
      }
      stage.put(outputs, phase, position, sums);
    };
    product.emit(emitter);
  }

  // With positions in the lanes, the phases of the last axis belong to neighbouring lanes. So each phase goes
  // to scratch, and the result's vectors are picked from there. Joined rows are parted there too.
  void emitInterleaved(const Range &outputs, const Index &firstInput) {
    const int64_t phases = axes.back().phases();
    emitter.loops(ArrayRef(stage.phaseCounts()).drop_back(), [&](ArrayRef<Index> outerPhase) {
      View sums;
      int64_t pitch = 0;
      emitter.loop(phases, [&](const Index &number) {
        SmallVector<Index> phase(outerPhase);
        phase.push_back(number);
        Product product = productFor(outputs, firstInput, phase);
        if (stage.joinsRows())
          joinLastAxes(product);
        const int64_t before = emitter.reserve(0);
        sums = product.makeSums(emitter);
        pitch = emitter.reserve(0) - before;
        emitter.reserve(pitch * (phases - 1));
        product.sums = sums;
        product.sums->offset = sums.offset + number * pitch;
        product.emit(emitter);
      });

      if (stage.joinsRows())
        sums.strides.insert(sums.strides.end() - 1, stage.positions.back().capacity());
      SmallVector<Index> counts{outputs.size, stage.box[0].size};
      for (const Range &range : ArrayRef(stage.positions).drop_back())
        counts.push_back(range.size);
      emitter.loops(counts, [&](ArrayRef<Index> row) {
        Point source{SmallVector<Index, 5>(row), std::ssize(row), emitter.width};
        source.at[0] = outputs.start + row[0];
        source.at.push_back(0);
        Point target{{stage.box[0].start + row[1], source.at[0]}, stage.sink.lanes};
        SmallVector<Condition> inside;
        for (auto [index, number] : llvm::enumerate(outerPhase)) {
          target.at.push_back((stage.positions[index].start + row[index + 2]) * axes[index].phases() +
                              number);
          inside.append({stage.box[index + 2].start <= target.at.back(),
                         target.at.back() < stage.box[index + 2].end()});
        }
        target.at.push_back(0);
        emitter.when(inside, [&] { interleaveRow(sums, pitch, source, target, outerPhase); });
      });
    });
  }

  void interleaveRow(const View &sums, int64_t pitch, const Point &source, Point target,
                     ArrayRef<Index> outerPhase) {
    const int64_t phases = axes.back().phases(), width = emitter.width;
    const Range &range = stage.box.back();
    const bool hasPhasedBias =
        stage.conv.getBias() && !stage.dot.sumsIntegers() && ir::rankOf(stage.conv.getBias()) > 1;
    const Lanes bias = hasPhasedBias ? Lanes() : stage.biasAt({target.at[1], 1}, {});
    auto put = [&](const Range &run, Lanes values) {
      target.at.back() = run.start;
      target.count = run.size;
      stage.sink.put(target, bias ? stage.valueOf(values) + bias : stage.valueOf(values));
    };
    auto ofPhase = [&](const Index &number, const Index &position) {
      View view = sums;
      view.offset = sums.offset + number * pitch;
      return std::pair{view, source.movedTo(source.lanes, position)};
    };

    if (hasPhasedBias)
      emitter.loops({phases, ceilDiv(stage.positions.back().size, width)}, [&](ArrayRef<Index> i) {
        SmallVector<Index> phase(outerPhase);
        phase.push_back(i[0]);
        auto [view, point] = ofPhase(i[0], i[1] * width);
        store(emitter, view, point, load(emitter, view, point) + stage.biasAt({target.at[1], 1}, phase));
      });

    // Picking takes a shuffle per phase for each vector, so with many phases a gather is no slower.
    constexpr int64_t kMostPicked = 8;
    if (phases > kMostPicked || !range.start.isMultipleOf(phases))
      return emitter.inSteps(range, width, [&](const Range &run) {
        const Lanes output = emitter.ramp(run.start - stage.positions.back().start * phases);
        const Value divisor = emitter.ramp(phases, 0).value();
        const Lanes slab = output.emit<arith::MulIOp>(
            output.emit<arith::RemUIOp>(output.value(), divisor).value(), emitter.ramp(pitch, 0).value());
        const Lanes position = output.emit<arith::DivUIOp>(output.value(), divisor);
        put(run, gather(emitter, sums, {source.at, source.lanes, run.size},
                        slab.emit<arith::AddIOp>(slab.value(), position.value())));
      });

    emitter.inSteps(range, phases * width, [&](const Range &run) {
      Vectors parts;
      for (int64_t number = 0; number < phases; ++number) {
        auto [view, point] = ofPhase(number, floorDiv(run.start - range.start, phases));
        parts.push_back(load(emitter, view, point));
      }
      for (int64_t first = 0; first < phases * width; first += width)
        emitter.when(first < run.size, [&] {
          put({run.start + first, run.size.isMultipleOf(width) ? width : min(run.size - first, width)},
              pick(parts,
                   [&](int64_t lane) { return (first + lane) % phases * width + (first + lane) / phases; }));
        });
    });
  }

  ConvStage &stage;
  Emitter &emitter;
  ArrayRef<ir::ConvAxis> axes;
};

} // namespace

void emitDirect(ConvStage &stage) { Direct(stage).emit(); }

} // namespace lamella::codegen
