#include "passes/plan/ConvCost.h"

#include <numeric>
#include <set>

namespace lamella::passes {

using namespace mlir;
using ir::ceilDiv;
using ir::roundUp;

namespace {

/// More rows than this in a register tile gain nothing, and only lengthen the code.
constexpr int64_t kMostRows = 14;

/// The most rows of `outputs` accumulators that fit. The weights are held while one register streams the
/// inputs, except in a product by element, where each row holds its inputs and four registers stream the
/// weights.
int64_t mostRows(const Machine &machine, const ir::Dot &dot, int64_t outputs, int64_t weights,
                 bool broadcastsInputs) {
  const bool byElement = broadcastsInputs && !machine.target.isX64();
  const int64_t registers = machine.registers - dot.temporaries;
  // Each pair of rows holds its two inputs, and the vector that joins their halves.
  if (dot.isSquare)
    return (registers - 2) / (2 * outputs + 3) * 2;
  return std::min(kMostRows,
                  byElement ? (registers - 4) / (outputs + 1) : (registers - weights - 1) / outputs);
}

/// The loads for each input that is broadcast. A product by element gets a vector's worth of channels from
/// one.
double loadsPerBroadcast(const Machine &machine) {
  return machine.target.isX64() ? 1 : 1 / double(machine.width);
}

} // namespace

ConvCost::ConvCost(ir::ConvOp conv, const Machine &machine, ir::Algorithm allowed, bool isAtHand)
    : conv(conv), geometry(conv), machine(machine), allowed(allowed),
      inputShape(ir::shapeOf(conv.getInput())) {
  // A square step suits only some lanes and tiles, and a step in f32 may need no conversion.
  for (const ir::Dot *dot : {fastestDot([](const ir::Dot &dot) { return !dot.isSquare; }),
                             fastestDot([](const ir::Dot &dot) { return dot.isSquare; }),
                             fastestDot([](const ir::Dot &dot) { return dot.input == ir::Word::f32; })})
    if (dot && (algorithms.empty() || dot != algorithms.front().dot))
      algorithms.push_back({.dot = dot,
                            .mayReadInPlace = isAtHand && ir::suitsReadingInPlace(conv, *dot),
                            .mayJoinRows = ir::mayJoinRows(conv, *dot)});
  Shape outputs;
  if (allowed != ir::Algorithm::direct && geometry.groupsFill(machine.width) && !geometry.isDepthwise() &&
      geometry.axes.size() <= 3)
    listWinograd(outputs);
}

const ir::Dot *ConvCost::fastestDot(function_ref<bool(const ir::Dot &)> wanted) const {
  auto slots = [&](const ir::Dot &dot) {
    return double(ceilDiv(geometry.inputs, dot.depth())) * dot.slots(machine.target);
  };
  const ir::Dot *fastest = nullptr;
  for (const ir::Dot &dot : ir::Dot::all())
    if (wanted(dot) && ir::serves(dot, conv, machine.mayRoundToBf16) &&
        (!fastest || std::pair(slots(dot), -dot.depth()) < std::pair(slots(*fastest), -fastest->depth())))
      fastest = &dot;
  return fastest;
}

void ConvCost::listWinograd(Shape &outputs) {
  if (outputs.size() < geometry.axes.size()) {
    for (int64_t count : {1, 2, 3, 4, 5, 6}) {
      outputs.push_back(count);
      listWinograd(outputs);
      outputs.pop_back();
    }
    return;
  }
  // Tiles of 3 and 5 pay only where they fit a short axis better.
  for (auto [index, count] : llvm::enumerate(outputs)) {
    const int64_t positions = ceilDiv(ir::shapeOf(conv)[index + 2], geometry.axes[index].phases());
    const bool fitsBetter =
        roundUp(positions, count) * 10 <= roundUp(positions, count + 1) * 9 || positions < 16;
    if (count > std::max<int64_t>(positions, 2) || (outputs.size() > 1 && count == 3 && !fitsBetter))
      return;
  }
  if (!ir::canUseWinograd(geometry, outputs))
    return;

  Algorithm algorithm{.winograd = outputs};
  double growth = 1;
  // The taps of a direct axis lengthen each sum.
  for (auto [axis, count] : llvm::zip_equal(geometry.axes, outputs))
    growth *= count == 1 ? std::sqrt(double(axis.taps)) : 1;
  const SmallVector<ir::WinogradAxis> axes = ir::winogradAxes(geometry, outputs);
  for (const ir::WinogradAxis &axis : llvm::reverse(axes)) {
    growth *= axis.errorGrowth();
    const auto points = double(axis.points()), window = double(axis.window());
    algorithm.inputInstructions = algorithm.inputInstructions * window +
                                  algorithm.points * double(ir::Combination(axis.input).instructions());
    algorithm.outputInstructions = algorithm.outputInstructions * points +
                                   algorithm.outputs * double(ir::Combination(axis.output).instructions());
    algorithm.points *= points;
    algorithm.window *= window;
    algorithm.outputs *= double(axis.outputs());
  }
  double expansion = algorithm.points;
  for (auto [axis, count] : llvm::zip_equal(geometry.axes, outputs))
    expansion /= count == 1 ? 1 : double(axis.taps);
  // Transformed operands rounded to bf16 would put a deep network 3e-2 off, for a tenth more speed than f32's
  // larger tiles give.
  const bool isInteger = ir::IntegerProduct::of(conv).has_value();
  algorithm.dot = fastestDot(
      [&](const ir::Dot &dot) { return dot.input == (isInteger ? ir::Word::s16 : ir::Word::f32); });
  if (!algorithm.dot || growth > ir::kMostErrorGrowth || algorithm.points > ir::kMostPoints ||
      (isInteger && !ir::isExactIn16Bits(conv, outputs)))
    return;
  algorithm.addedBytes =
      (expansion / double(algorithm.dot->depth()) - 1 / double(algorithms.front().dot->depth())) *
      double(ir::countOf(conv.getWeight())) * sizeof(float);
  algorithms.push_back(algorithm);
}

SmallVector<size_t> ConvCost::choices(int64_t lanes) const {
  SmallVector<size_t> found;
  const bool wantsWinograd = allowed == ir::Algorithm::winograd && hasWinograd();
  for (auto [index, algorithm] : llvm::enumerate(algorithms)) {
    const bool isPlain = algorithm.isDirect() && !algorithm.dot->isSquare;
    const bool fitsLanes = lanes == 1 ? geometry.groupsFill(machine.width) || (isPlain && !repacks) : isPlain;
    if (fitsLanes && !(wantsWinograd && algorithm.isDirect()))
      found.push_back(index);
  }
  return found;
}

int64_t ConvCost::granule(const Algorithm &algorithm, int64_t axis) const {
  if (axis < 2)
    return 1;
  const ir::ConvAxis &along = geometry.axes[axis - 2];
  const int64_t outputs = algorithm.winograd.empty() ? 1 : algorithm.winograd[axis - 2];
  return along.phases() * (outputs == 1 ? 1 : outputs * along.dilation);
}

int64_t ConvCost::chunk(const Algorithm &algorithm, int64_t lanes) const {
  int64_t taps = 1;
  for (const ir::ConvAxis &axis : geometry.axes)
    taps *= axis.taps;
  // Winograd's terms are larger than their sum, so they restart early for accuracy. With positions in the
  // lanes, a chunk's inputs must stay in L1 from one tap to the next. Otherwise its weights must stay in
  // cache.
  const int64_t most = !algorithm.winograd.empty() ? 64
                       : taps == 1                 ? 128
                       : lanes != 1                ? 16
                                                   : std::max<int64_t>(16, 1152 / taps);
  // Whole sums need no restarts for accuracy.
  const int64_t even =
      evenly(words(algorithm), algorithm.dot->sumsIntegers() && !algorithm.isDirect() ? 2 * most : most);
  return even == words(algorithm) ? even
                                  : roundUp(even, taps == 1 && lanes == 1   ? 16
                                                  : algorithm.dot->isSquare ? machine.width
                                                                            : 2);
}

int64_t ConvCost::unrolledAxis(const Algorithm &algorithm, int64_t lanes) const {
  const int64_t index = std::ssize(geometry.axes) - (lanes == 1 ? 1 : 2);
  if (!algorithm.winograd.empty() || index < 0 || (lanes == 1 && !geometry.isDepthwise()))
    return 0;
  const ir::ConvAxis &axis = geometry.axes[index];
  const bool fits = geometry.outputs * axis.counts.front() <= machine.registers / 2 + 1;
  return fits && axis.counts.front() > 1 && llvm::all_equal(axis.counts) ? index + 2 : 0;
}

SmallVector<int64_t> ConvCost::outputRegisterChoices(int64_t channels, int64_t lanes) const {
  if (geometry.isDepthwise())
    return {1};
  const int64_t perRegister = lanes == 1 ? machine.width : 1, all = geometry.groups * geometry.outputs;
  SmallVector<int64_t> counts;
  for (int64_t count = 1;
       count <= std::min<int64_t>(ceilDiv(std::min(channels, geometry.outputs), perRegister), 6); ++count) {
    // A block of packed weights may straddle neither two tasks nor two groups.
    const int64_t block = count * perRegister;
    if (lanes != 1 || !geometry.groupsFill(machine.width) ||
        ((channels >= all || channels % block == 0) &&
         (geometry.groups == 1 || geometry.outputs % block == 0)))
      counts.push_back(count);
  }

  return counts.empty() ? SmallVector<int64_t>{1} : counts;
}

void ConvCost::estimateDirect(const Algorithm &algorithm, const Shape &positions, int64_t lanes,
                              bool joinsRows, Estimate &estimate) const {
  const size_t rank = positions.size(), last = rank > 2 ? rank - 1 : 0;
  const int64_t unrolled = unrolledAxis(algorithm, lanes), chunkSize = chunk(algorithm, lanes);
  const ir::Dot &dot = *algorithm.dot;
  const double slots = dot.slots(machine.target);
  const int64_t unrolledTaps = unrolled == 0 ? 1 : geometry.axes[unrolled - 2].counts.front();
  double taps = 1; // over all phases
  for (const ir::ConvAxis &axis : geometry.axes)
    taps *= double(std::reduce(axis.counts.begin(), axis.counts.end()));
  const auto phases = double(geometry.phases());

  // In vectors, with dense axes merged into the last as the generator merges them.
  Shape rows = positions;
  rows[1] = 1;
  if (lanes != 1)
    rows[last] = ceilDiv(rows[last], machine.width);
  const Shape apart = rows;
  if (joinsRows)
    rows[last] = ceilDiv(positions[last] * std::exchange(rows[last - 1], 1), machine.width);
  for (size_t axis = last; lanes == 1 && axis >= 2 && geometry.axes[axis - 2].isDense(); --axis) {
    const bool follows = !readsInPlace(algorithm, lanes) || (axis > 2 && positions[axis] == inputShape[axis]);
    if (!follows || (axis > 2 && !geometry.axes[axis - 3].isDense()))
      break;
    rows[last] *= std::exchange(rows[axis == 2 ? 0 : axis - 1], 1);
  }

  const bool inputsStream =
      double(chunkSize) * volume(estimate.window) / double(estimate.window[1]) * sizeof(float) >
      0.5 * machine.l1;
  const bool depthwise = lanes == 1 && geometry.isDepthwise();
  const int64_t perGroup = depthwise ? positions[1] : std::min(positions[1], geometry.outputs);
  estimate.productCycles = INFINITY;
  for (int64_t outputs : outputRegisterChoices(positions[1], lanes)) {
    const int64_t most = mostRows(machine, dot, outputs, outputs * unrolledTaps, lanes == 1 && !depthwise);
    Shape tile(rank, 1);
    const size_t first = unrolled != 0 ? unrolled : last,
                 second = first == last ? (rank > 3 ? rank - 2 : 0) : last;
    tile[first] = roundUp(evenly(rows[first], most), dot.isSquare ? 2 : 1);
    if (joinsRows && tile[last] <= apart[last])
      continue;
    if (second != first && !joinsRows)
      tile[second] = evenly(rows[second], most / tile[first]);

    const double count = volume(tile), weights = double(outputs * unrolledTaps);
    double inputs = count;
    if (unrolled != 0) {
      const ir::ConvAxis &axis = geometry.axes[unrolled - 2];
      inputs *= double(std::min(axis.window(tile[first]), tile[first] * unrolledTaps)) / double(tile[first]);
    }
    // A vector of positions straddles two cache lines, and under a stride takes several loads and shuffles.
    const double perInput =
        lanes != 1 ? double(geometry.axes.back().stride) * (geometry.axes.back().isDense() ? 1 : 2)
        : depthwise || geometry.inputs < machine.width ? 1
                                                       : loadsPerBroadcast(machine);
    const bool streams =
        double(chunkSize) * taps / phases * double(outputs) * machine.vectorBytes() > 0.75 * machine.l1;
    const double step = machine.stepCycles(count * weights * slots, inputs * perInput + weights,
                                           lanes != 1 ? (inputsStream ? inputs : 0)
                                           : streams  ? weights
                                                      : 0);
    double tiles = double(ceilDiv(positions[1], perGroup) *
                          ceilDiv(perGroup, outputs * (lanes == 1 ? machine.width : 1)));
    for (auto [length, size] : llvm::zip_equal(rows, tile))
      tiles *= double(ceilDiv(length, size));
    const double restarts = phases * double(ceilDiv(words(algorithm), chunkSize));
    const double cycles = tiles * (taps / double(unrolledTaps) * double(words(algorithm)) * step +
                                   restarts * (kTileOverhead + count * double(outputs)));
    if (cycles < estimate.productCycles) {
      estimate.productCycles = cycles;
      estimate.registers = tile;
      estimate.registers[1] = outputs;
    }
  }
  estimate.weightBytes = double(positions[1] * words(algorithm)) * taps * sizeof(float);
  if (lanes != 1 && (geometry.axes.back().phases() > 1 || joinsRows))
    estimate.otherCycles = volume(apart) * double(positions[1]) * phases *
                           double(std::min<int64_t>(geometry.axes.back().phases(), 24));
  // A vector that starts inside a block is stored lane by lane.
  constexpr double kScatterCyclesPerLane = 4;
  if (lanes == 1 && !geometry.groupsFill(machine.width))
    estimate.otherCycles = kScatterCyclesPerLane * volume(apart) * phases *
                           double(ceilDiv(positions[1], perGroup) * roundUp(perGroup, machine.width));
}

void ConvCost::estimateWinograd(const Algorithm &algorithm, const Shape &positions,
                                Estimate &estimate) const {
  // The product runs over `rows` separate rows of `length` tiles each.
  auto rows = double(positions[0]), inputRows = rows, taps = 1.0, windows = 1.0;
  int64_t length = 1;
  bool isFlat = true;
  for (auto [index, axis, outputs] : llvm::enumerate(geometry.axes, algorithm.winograd)) {
    const int64_t count = positions[index + 2];
    if (outputs == 1 && !axis.isDense()) {
      rows *= double(length * count);
      inputRows *= double(std::exchange(length, 1) * axis.window(count));
      taps *= double(axis.taps);
      isFlat = false;
    } else {
      length *= count / outputs;
    }
    windows *= double(index + 1 < geometry.axes.size()
                          ? axis.phases()
                          : std::ssize(std::set(axis.offsets.begin(), axis.offsets.end())));
  }
  if (isFlat) {
    length *= positions[0];
    rows = inputRows = 1;
  }

  const auto phases = double(geometry.phases()),
             restarts = double(ceilDiv(words(algorithm), chunk(algorithm, 1)));
  const double slots = algorithm.dot->slots(machine.target), narrowing = 1 / double(algorithm.dot->depth());
  const int64_t vectors = ceilDiv(positions[1], machine.width);
  estimate.productCycles = INFINITY;
  for (int64_t outputs : outputRegisterChoices(positions[1], 1)) {
    const int64_t count =
        evenly(length, mostRows(machine, *algorithm.dot, outputs, outputs, /*broadcastsInputs=*/true));
    const auto accumulators = double(count * outputs);
    const double step =
        machine.stepCycles(accumulators * slots, double(count) * loadsPerBroadcast(machine) + double(outputs),
                           length > count ? 0 : double(outputs));
    const double cycles =
        phases * algorithm.points * rows * double(ceilDiv(length, count) * ceilDiv(vectors, outputs)) *
        (taps * double(words(algorithm)) * step + restarts * (kTileOverhead + accumulators));
    if (cycles < estimate.productCycles) {
      estimate.productCycles = cycles;
      estimate.registers.assign(positions.size(), 1);
      estimate.registers[1] = outputs;
      estimate.registers.back() = count;
    }
  }

  const auto inputVectors = double(ceilDiv(geometry.inputs, machine.width));
  const auto groups = double(ceilDiv(positions[1], geometry.outputs));
  const double perVector = machine.vectorBytes() / Machine::kFromL2;
  estimate.otherCycles =
      groups * windows * inputRows * double(length) * inputVectors *
          (machine.cyclesFor(algorithm.inputInstructions + (narrowing < 1 ? 2 * algorithm.points : 0)) +
           0.5 * algorithm.window + 1.5 * perVector * narrowing * algorithm.points) +
      phases * rows * double(length * vectors) *
          (machine.cyclesFor(algorithm.outputInstructions) + perVector * algorithm.points +
           algorithm.outputs);
  estimate.scratchBytes = algorithm.points * double(length) * machine.vectorBytes() *
                          (inputRows * inputVectors * narrowing + rows * double(estimate.registers[1]));
  estimate.weightBytes =
      phases * algorithm.points * taps * double(vectors * words(algorithm)) * machine.vectorBytes();
}

ConvCost::Estimate ConvCost::estimate(const Algorithm &algorithm, const Shape &box, int64_t lanes) const {
  Estimate estimate;
  Shape positions = box;
  estimate.window = box;
  if (!geometry.isDepthwise())
    estimate.window[1] = ceilDiv(box[1], geometry.outputs) * geometry.inputs;
  for (auto [index, axis] : llvm::enumerate(geometry.axes)) {
    positions[index + 2] = roundUp(box[index + 2], granule(algorithm, int64_t(index) + 2)) / axis.phases();
    estimate.window[index + 2] = axis.window(positions[index + 2]);
  }
  if (!algorithm.isDirect()) {
    estimateWinograd(algorithm, positions, estimate);
    return estimate;
  }
  Estimate joined = estimate;
  estimateDirect(algorithm, positions, lanes, /*joinsRows=*/false, estimate);
  if (lanes == 1 || !algorithm.mayJoinRows || positions.back() % machine.width == 0)
    return estimate;
  estimateDirect(algorithm, positions, lanes, /*joinsRows=*/true, joined);
  return joined.productCycles + joined.otherCycles < estimate.productCycles + estimate.otherCycles ? joined
                                                                                                   : estimate;
}

ir::ScheduleAttr ConvCost::schedule(const Algorithm &algorithm, const Shape &box, int64_t lanes) const {
  const Estimate chosen = estimate(algorithm, box, lanes);
  MLIRContext *context = conv->getContext();
  const bool prefetch = lanes == 1 && !algorithm.dot->isSquare && geometry.groupsFill(machine.width) &&
                        (geometry.isDepthwise() ? volume(inputShape) * sizeof(float) > Machine::kL3 / 2
                                                : chosen.weightBytes > 2 * machine.l1);
  return ir::ScheduleAttr::get(context, DenseI64ArrayAttr::get(context, chosen.registers),
                               chunk(algorithm, lanes), unrolledAxis(algorithm, lanes),
                               DenseI64ArrayAttr::get(context, algorithm.winograd), prefetch);
}

} // namespace lamella::passes
