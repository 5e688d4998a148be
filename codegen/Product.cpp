#include "codegen/Product.h"

#include "codegen/Shuffle.h"

#include <map>
#include <set>

namespace lamella::codegen {

using namespace mlir;

namespace {

using Offsets = SmallVector<int64_t>;

class TileLoops {
public:
  TileLoops(Emitter &emitter, const Product &product)
      : emitter(emitter), product(product), axes(product.axes) {
    rows.emplace_back();
    for (auto [index, axis] : llvm::enumerate(axes)) {
      SmallVector<Offsets> longer;
      for (const Offsets &row : rows)
        for (int64_t step = 0; step < axis.registers; ++step)
          longer.emplace_back(row).push_back(step * positionsPerRegister(index));
      rows = std::move(longer);
    }
    listMultiplications();
  }

  // A chunk's weights stay in L1 while every register tile passes over them.
  void emit() {
    const int64_t chunks = ir::ceilDiv(product.inputs, product.chunk);
    const View sums = product.sums ? *product.sums : chunks > 1 ? product.makeSums(emitter) : View();
    SmallVector<Index> tiles;
    for (auto [index, axis] : llvm::enumerate(axes))
      tiles.push_back(ceilDiv(axis.positions, axis.registers * positionsPerRegister(index)));

    emitter.inSteps({0, product.inputs}, product.chunk, [&](const Range &chunk) {
      const Condition isLast = product.inputs <= chunk.start + product.chunk;
      Vectors zeros(product.outputRegisters, emitter.splat(0));
      const Vectors start =
          product.start.empty()
              ? zeros
              : emitter.choose(1 <= chunk.start, [&] { return zeros; }, [&] { return product.start; });
      emitter.loops(tiles, [&](ArrayRef<Index> tile) {
        origin.clear();
        for (auto [index, axis] : llvm::enumerate(axes))
          origin.push_back(tile[index] * (axis.registers * positionsPerRegister(index)));
        planPrefetches(chunk, tile, tiles);
        if (product.lookahead)
          product.lookahead->fetch(linesPerTile());
        if (product.prefetchesRows)
          prefetchNextRow();

        Vectors fresh;
        for (size_t row = 0; row < rows.size(); ++row)
          fresh.append(start);
        fresh = squared(overTaps(chunk, {}, squared(fresh)));
        const Vectors total =
            emitter.choose(1 <= chunk.start, [&] { return plusEarlier(sums, fresh); }, [&] { return fresh; });
        emitter.when(
            product.sums ? Condition{-1} : isLast, [&] { finish(total); },
            [&] {
              for (auto [index, sum] : llvm::enumerate(total))
                store(emitter, sums, sumPoint(index), sum);
            });
      });
    });
  }

private:
  /// One multiply-add of a loop body. Equal keys share a load.
  struct Multiplication {
    size_t accumulator;
    Offsets input;  // channel, then each axis
    Offsets weight; // output, then each axis
  };

  int64_t positionsPerRegister(size_t axis) const {
    return !product.channelLanes && axis + 1 == axes.size() ? emitter.width : 1;
  }
  int64_t channelsPerRegister() const { return product.channelLanes ? emitter.width : 1; }
  /// The lanes' axis in a view whose first axis is channels.
  int64_t lanesAxis() const { return product.channelLanes ? 0 : std::ssize(axes); }

  /// NEON multiplies by one lane of a register, so one load brings the inputs for a vector's worth of
  /// channels.
  bool multipliesByElement() const {
    const View &input = product.input;
    return emitter.target.has("neon") && product.channelLanes && !product.depthwise &&
           (input.blockAxis == 0 ? input.block % emitter.width == 0 : input.strides[0].is(1));
  }

  // One operand streams through a single register while the other is held, so the side with fewer distinct
  // values is the one to hold. Either order leaves each accumulator's taps ascending.
  void listMultiplications() {
    const auto *unrolled = llvm::find_if(axes, [](const Product::Axis &axis) { return axis.unrolled; });
    const size_t tapAxis = unrolled - axes.begin();
    std::set<Offsets> inputs, weights;
    for (int64_t tap = 0; tap < (unrolled == axes.end() ? 1 : unrolled->taps.constantPart()); ++tap) {
      size_t accumulator = 0;
      for (const Offsets &row : rows) {
        for (int64_t output = 0; output < product.outputRegisters; ++output) {
          Multiplication &next =
              body.emplace_back(accumulator++, Offsets{product.depthwise ? output * emitter.width : 0},
                                Offsets{output * channelsPerRegister()});
          for (auto [index, axis] : llvm::enumerate(axes)) {
            next.weight.push_back(index == tapAxis ? tap : 0);
            next.input.push_back(row[index] * axis.stride + next.weight.back() * axis.dilation);
          }
          inputs.insert(next.input);
          weights.insert(next.weight);
        }
      }
    }
    const bool holdWeights = weights.size() <= inputs.size() && !multipliesByElement();
    llvm::sort(body, [&](const Multiplication &a, const Multiplication &b) {
      return holdWeights ? std::tie(a.input, a.accumulator) < std::tie(b.input, b.accumulator)
                         : std::tie(a.weight, a.accumulator) < std::tie(b.weight, b.accumulator);
    });
  }

  /// As many cache lines as memory delivers while one register tile is computed, and as the core can wait
  /// for.
  int64_t linesPerTile() const {
    constexpr int64_t kMultiplicationsPerLine = 12, kMostOutstanding = 32;
    int64_t multiplications = std::ssize(body) * product.chunk;
    for (const Product::Axis &axis : axes)
      multiplications *= axis.unrolled ? 1 : axis.taps.highest();
    return std::clamp<int64_t>(multiplications / kMultiplicationsPerLine, 1, kMostOutstanding);
  }

  // The register tiles share the work: for each channel and tap, each asks for a few of the next weights'
  // lines.
  void planPrefetches(const Range &chunk, ArrayRef<Index> tile, ArrayRef<Index> tiles) {
    prefetches.clear();
    if (!product.nextWeights)
      return;

    const Index perChannel = product.weight.strides[1];
    const Index wraps = product.inputs > product.chunk ? floorDiv(chunk.end(), product.inputs) : 1;
    const Index ahead = perChannel * product.chunk +
                        wraps * (*product.nextWeights - perChannel * (chunk.start + product.chunk));
    Index number = 0;
    int64_t total = 1;
    for (auto [position, count] : llvm::zip_equal(tile, tiles)) {
      number = number * count.highest() + position;
      total *= count.highest();
    }
    const int64_t lines = ir::ceilDiv(product.outputRegisters * emitter.width, kLine),
                  each = ir::ceilDiv(lines, total);
    for (int64_t line = 0; line < each; ++line)
      prefetches.push_back(ahead + (number % ir::ceilDiv(lines, each) * each + line) * kLine);
  }

  /// Whether each load along this axis is checked, since a tap may be in the padding for only a part of the
  /// register tile.
  bool checksLoads(const Product::Axis &axis) const {
    return product.depthwise && axis.filled && (axis.registers > 1 || axis.unrolled);
  }

  /// All but those for which the whole register tile would read padding.
  Range tapsToRead(size_t index) const {
    const Product::Axis &axis = axes[index];
    if (!axis.filled || axis.unrolled)
      return {0, axis.unrolled ? 1 : axis.taps};
    const Index first = origin[index] * axis.stride;
    const int64_t span = (axis.registers * positionsPerRegister(index) - 1) * axis.stride;
    const Index from = max(ceilDiv(axis.filled->start - first - span, axis.dilation), 0);
    return {from, min(ceilDiv(axis.filled->end() - first, axis.dilation), axis.taps) - from};
  }

  Vectors overTaps(const Range &chunk, ArrayRef<Index> taps, const Vectors &sums) {
    if (taps.size() == axes.size())
      return overBlocks(chunk, taps, sums);
    const Range range = tapsToRead(taps.size());
    return emitter.loop(range.size, sums, [&](const Index &i, const Vectors &before) {
      SmallVector<Index> longer(taps);
      longer.push_back(range.start + i);
      return overTaps(chunk, longer, before);
    });
  }

  // Each register tile reads its new row in one burst, and the hardware's prefetcher falls behind in between.
  void prefetchNextRow() {
    const Product::Axis &down = axes[axes.size() - 2], &along = axes.back();
    Offsets below(axes.size() + 1);
    below[axes.size() - 1] = (down.taps.highest() - 1) * down.dilation + down.registers * down.stride;
    const Index first = product.input.offsetOf(inputPoint(0, SmallVector<Index>(axes.size()), below).at);
    for (int64_t pixel = 0; pixel < along.registers * along.stride; ++pixel)
      prefetch(emitter, product.input, first + product.input.strides.back() * pixel, /*intoL1=*/true);
  }

  // A blocked input is as many streams as it has blocks, which is more than the hardware follows.
  void prefetchNextTile(const Index &channel, ArrayRef<Index> taps) {
    const Index first = product.input.offsetOf(inputPoint(channel, taps, Offsets(axes.size() + 1)).at);
    const int64_t length = axes.back().registers * product.input.block;
    for (int64_t element = 0; element < length; element += kLine)
      prefetch(emitter, product.input, first + length + element, /*intoL1=*/true);
  }

  Vectors overBlocks(const Range &chunk, ArrayRef<Index> taps, const Vectors &sums) {
    const int64_t block = product.input.block;
    if (block == 1 || product.depthwise)
      return overChannels(chunk, taps, sums);
    const Index whole = floorDiv(chunk.size, block);
    const Vectors next = emitter.loop(whole, sums, [&](const Index &i, const Vectors &before) {
      prefetchNextTile(chunk.start + i * block, taps);
      return overChannels({chunk.start + i * block, block}, taps, before);
    });
    return product.inputs % block == 0
               ? next
               : overChannels({chunk.start + whole * block, min(chunk.size % block, block - 1)}, taps, next);
  }

  Vectors overChannels(const Range &chunk, ArrayRef<Index> taps, const Vectors &sums) {
    const int64_t width = emitter.width;
    if (product.dot->isSquare)
      return overSquares(chunk, taps, sums);
    if (!multipliesByElement() ||
        (product.input.blockAxis == 0 && !(product.firstInput + chunk.start).isMultipleOf(width)))
      return overSingleChannels(chunk, taps, sums);
    const Index whole = floorDiv(chunk.size, width);
    const Vectors most = emitter.loop(whole, sums, [&](const Index &i, Vectors next) {
      const Index first = chunk.start + i * width;
      std::map<Offsets, Lanes> channels;
      for (const Multiplication &step : body)
        if (Lanes &vector = channels[step.input]; !vector)
          vector = loadInput({inputPoint(first, taps, step.input).at, 0, width});
      for (int64_t lane = 0; lane < width; ++lane) {
        std::map<Offsets, Lanes> inputs;
        for (const auto &[offsets, vector] : channels)
          inputs[offsets] = pick(vector, [&](int64_t) { return lane; });
        multiply(first + lane, taps, next, std::move(inputs));
      }
      return next;
    });
    return chunk.size.isMultipleOf(width)
               ? most
               : overSingleChannels({chunk.start + whole * width, min(chunk.size % width, width - 1)}, taps,
                                    most);
  }

  /// The first halves of two vectors, or their second halves.
  Lanes halves(Lanes a, Lanes b, int64_t which) const {
    const int64_t half = emitter.width / 2;
    return pick({a, b},
                [&](int64_t lane) { return lane / half * emitter.width + which * half + lane % half; });
  }

  // A square step keeps two outputs of two rows in each accumulator. This goes to that form, and back again.
  Vectors squared(Vectors sums) const {
    const size_t next = product.outputRegisters;
    for (size_t index = 0; product.dot->isSquare && index < sums.size(); ++index)
      if (index / next % 2 == 0)
        std::tie(sums[index], sums[index + next]) =
            std::pair(halves(sums[index], sums[index + next], 0), halves(sums[index], sums[index + next], 1));
    return sums;
  }

  // Its weights are packed two words deep, so that a vector of outputs takes two vectors for each pair of
  // words.
  Vectors overSquares(const Range &chunk, ArrayRef<Index> taps, const Vectors &sums) {
    const int64_t width = emitter.width;
    return emitter.loop(floorDiv(chunk.size, width), sums, [&](const Index &i, Vectors next) {
      const Index first = chunk.start + i * width;
      Vectors channels;
      for (const Offsets &row : rows) {
        Offsets input{0};
        for (auto [offset, axis] : llvm::zip_equal(row, axes))
          input.push_back(offset * axis.stride);
        channels.push_back(loadInput({inputPoint(first, taps, input).at, 0, width}));
      }
      for (int64_t pair = 0; pair < 2; ++pair) {
        Vectors inputs;
        for (size_t row = 0; row < rows.size(); row += 2)
          inputs.push_back(halves(channels[row], channels[row + 1], pair));
        for (int64_t vector = 0; vector < 2 * product.outputRegisters; ++vector) {
          Point point = weightPoint(floorDiv(first, 2) + pair, taps, Offsets(axes.size() + 1));
          const Lanes weight =
              load(emitter, product.weight, point.movedTo(0, point.at[0] * 2 + vector * width));
          for (auto [index, input] : llvm::enumerate(inputs)) {
            Lanes &sum = next[(2 * index + vector % 2) * product.outputRegisters + vector / 2];
            sum = product.dot->step(input, weight, sum);
          }
        }
      }
      return next;
    });
  }

  // A short body repeats, so that the loop's own instructions do not crowd out the multiplications.
  Vectors overSingleChannels(const Range &chunk, ArrayRef<Index> taps, const Vectors &sums) {
    constexpr int64_t kFewChannels = 4, kShortBody = 16;
    const int64_t repeats =
        product.channelLanes && chunk.size.isConstant() && chunk.capacity() <= kFewChannels ? chunk.capacity()
        : std::ssize(body) <= kShortBody && chunk.size.isMultipleOf(2)                      ? 2
                                                                                            : 1;
    return emitter.loop(floorDiv(chunk.size, repeats), sums, [&](const Index &i, Vectors next) {
      for (int64_t repeat = 0; repeat < repeats; ++repeat)
        multiply(chunk.start + i * repeats + repeat, taps, next);
      return next;
    });
  }

  /// The first position that the register tile really computes. Its sums still lie at `origin`.
  Index firstRead(size_t index) const {
    const Product::Axis &axis = axes[index];
    return product.stepsBack && !axis.positions.isMultipleOf(axis.registers) &&
                   axis.positions.lowest() >= axis.registers
               ? min(origin[index], axis.positions - axis.registers)
               : origin[index];
  }

  Point inputPoint(const Index &channel, ArrayRef<Index> taps, const Offsets &offsets) const {
    Point point{{(product.depthwise ? product.outputs.start : product.firstInput + channel) + offsets[0]}};
    for (auto [index, axis] : llvm::enumerate(axes))
      point.at.push_back(firstRead(index) * axis.stride + taps[index] * axis.dilation + offsets[index + 1]);
    if (!product.channelLanes || product.depthwise)
      point = {point.at, lanesAxis(), emitter.width, product.channelLanes ? 1 : axes.back().stride};
    return point;
  }

  // Packed weights can be read in whole register tiles. Scalar ones are not, so a tail repeats the last
  // output.
  Point weightPoint(const Index &channel, ArrayRef<Index> taps, const Offsets &offsets) const {
    const Index output = product.channelLanes ? offsets[0] : min(offsets[0], product.outputs.size - 1);
    Point point{{product.outputs.start + output, channel}, product.channelLanes ? 0 : kNoAxis, emitter.width};
    for (auto [tap, offset] : llvm::zip_equal(taps, ArrayRef(offsets).drop_front()))
      point.at.push_back(tap + offset);
    return point;
  }

  Lanes loadInput(Point point) {
    Condition inside{0};
    for (auto [index, axis] : llvm::enumerate(axes))
      if (checksLoads(axis))
        inside = inside & axis.filled->contains(point.at[index + 1]);
    if (product.depthwise)
      point.count = product.outputs.size;
    return loadOrZero(emitter, product.input, point, inside);
  }

  /// It loads the `inputs` that it is not given.
  void multiply(const Index &channel, ArrayRef<Index> taps, Vectors &sums,
                std::map<Offsets, Lanes> inputs = {}) {
    std::map<Offsets, Lanes> weights;
    for (const Multiplication &step : body) {
      Lanes &weight = weights[step.weight], &input = inputs[step.input];
      if (!weight)
        weight = load(emitter, product.weight, weightPoint(channel, taps, step.weight));
      if (!input)
        input = loadInput(inputPoint(channel, taps, step.input));
      sums[step.accumulator] = product.dot->step(input, weight, sums[step.accumulator]);
    }
    const bool fitsL1 = llvm::all_of(axes, [](const Product::Axis &axis) { return axis.taps.is(1); });
    for (const Index &ahead : prefetches)
      prefetch(emitter, product.weight,
               product.weight.offsetOf(weightPoint(channel, taps, Offsets(axes.size() + 1)).at) + ahead,
               fitsL1);
  }

  SmallVector<Index> positionOf(const Offsets &row) const {
    SmallVector<Index> position;
    for (auto [start, offset] : llvm::zip_equal(origin, row))
      position.push_back(start + offset);
    return position;
  }

  Point sumPoint(size_t accumulator) const {
    const int64_t output = int64_t(accumulator) % product.outputRegisters;
    Point point{{product.outputs.start + output * channelsPerRegister()}, lanesAxis(), emitter.width};
    point.at.append(positionOf(rows[accumulator / product.outputRegisters]));
    return point;
  }

  Vectors plusEarlier(const View &sums, Vectors fresh) {
    const Type element = product.dot->sumsIntegers() ? emitter.builder().getI32Type() : emitter.f32;
    for (auto [index, sum] : llvm::enumerate(fresh))
      sum = (sum.bitsAs(element) + load(emitter, sums, sumPoint(index)).bitsAs(element)).bitsAs(emitter.f32);
    return fresh;
  }

  void finish(ArrayRef<Lanes> total) {
    constexpr int64_t kVectorsAtOnce = 4;
    const size_t together = std::max<int64_t>(kVectorsAtOnce / product.outputRegisters, 1);
    for (size_t first = 0; first < rows.size(); first += together)
      emitter.interleaved([&] { finish(total, first, std::min(first + together, rows.size())); });
  }

  void finish(ArrayRef<Lanes> total, size_t firstRow, size_t lastRow) {
    for (size_t index = firstRow; index < lastRow; ++index) {
      SmallVector<Index> position;
      SmallVector<Condition> isNew;
      for (auto [axis, offset] : llvm::enumerate(rows[index])) {
        position.push_back(firstRead(axis) + offset);
        isNew.push_back(origin[axis] <= position.back());
      }
      const ArrayRef<Lanes> sums = total.slice(index * product.outputRegisters, product.outputRegisters);
      emitter.when(isNew, [&] { product.finish(position, sums); });
    }
  }

  Emitter &emitter;
  const Product &product;
  ArrayRef<Product::Axis> axes;
  /// The register tile's positions. Accumulators are numbered by row, then by output register.
  SmallVector<Offsets> rows;
  std::vector<Multiplication> body;
  // Of the register tile that is being emitted.
  SmallVector<Index> origin, prefetches;
};

} // namespace

View Product::makeSums(Emitter &emitter) const {
  Box box{{outputs.start, outputRegisters * (channelLanes ? emitter.width : 1)}};
  for (const Axis &axis : axes) {
    const int64_t perRegister = !channelLanes && &axis == &axes.back() ? emitter.width : 1;
    box.push_back({0, ir::roundUp(axis.positions.highest(), axis.registers * perRegister)});
  }
  return View::inScratch(emitter, box, channelLanes ? 0 : std::ssize(axes));
}

void Product::emit(Emitter &emitter) const { TileLoops(emitter, *this).emit(); }

} // namespace lamella::codegen
