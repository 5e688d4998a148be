#include "passes/plan/WeightGradientCost.h"

namespace lamella::passes {

using namespace mlir;
using ir::ceilDiv;

namespace {

/// Multiplying one vector of each element of a small tensor by a matrix along each axis.
double transformCycles(const Machine &machine, ArrayRef<ir::WinogradAxis> axes,
                       ir::Matrix ir::WinogradAxis::*which) {
  double read = 1, written = 1, instructions = 0;
  for (const ir::WinogradAxis &axis : llvm::reverse(axes)) {
    const ir::Matrix &matrix = axis.*which;
    instructions = instructions * double(matrix.front().size()) +
                   written * double(ir::Combination(matrix).instructions());
    read *= double(matrix.front().size());
    written *= double(matrix.size());
  }
  return machine.cyclesFor(instructions) +
         (0.5 * read + 1.5 * written) * machine.vectorBytes() / Machine::kFromL2;
}

} // namespace

WeightGradientCost::WeightGradientCost(ir::WeightGradientOp op, const Machine &machine, ir::Algorithm allowed)
    : op(op), machine(machine), geometry(op), taps(ir::product(op.getKernel())), parts(*op.getParts()),
      positions(ir::shapeOf(op.getGradient())) {
  positions.erase(positions.begin() + 1);
  allowed = op.getAlgorithm() == ir::Algorithm::automatic ? allowed : op.getAlgorithm();
  std::vector<Method> methods;
  if (Shape outputs; allowed != ir::Algorithm::direct && !geometry.isDepthwise())
    listWinograd(outputs, methods);
  if (allowed != ir::Algorithm::winograd || methods.empty())
    methods.emplace_back();

  double least = INFINITY;
  for (Method &method : methods) {
    for (int64_t tiles : method.winograd.empty() ? Shape{64, 128, 256, 512, 1024} : Shape{16, 24, 32, 48}) {
      for (int64_t widest : {tiles, tiles / 4}) {
        method.block = blockOf(method, tiles, widest);
        if (const double cycles = totalCycles(method); cycles < least) {
          least = cycles;
          chosen = method;
        }
      }
    }
  }
}

void WeightGradientCost::listWinograd(Shape &outputs, std::vector<Method> &methods) const {
  if (outputs.size() < geometry.axes.size()) {
    for (int64_t count : {1, 2, 4, 6}) {
      outputs.push_back(count);
      if (count <= std::max<int64_t>(positions[outputs.size()] + 1, 2))
        listWinograd(outputs, methods);
      outputs.pop_back();
    }
    return;
  }
  // The last transform writes every tap in straight-line code.
  constexpr int64_t kMostTaps = 64;
  if (taps > kMostTaps || !ir::canUseWinograd(geometry, outputs))
    return;
  const SmallVector<ir::WinogradAxis> axes = ir::weightGradientAxes(geometry, outputs);
  Method method{outputs};
  double growth = 1;
  for (const ir::WinogradAxis &axis : axes) {
    growth *= axis.errorGrowth();
    method.points *= double(axis.points());
  }
  if (growth > ir::kMostErrorGrowth || method.points > ir::kMostPoints)
    return;
  method.inputCycles = transformCycles(machine, axes, &ir::WinogradAxis::input);
  method.gradientCycles = transformCycles(machine, axes, &ir::WinogradAxis::filter);
  method.finalCycles = transformCycles(machine, axes, &ir::WinogradAxis::output);
  methods.push_back(method);
}

// About this many tiles, from the last axis outwards. A direct product's tile is one position.
Shape WeightGradientCost::blockOf(const Method &method, int64_t tiles, int64_t widest) const {
  Shape block(positions.size());
  for (size_t axis = positions.size(); axis-- > 0;) {
    const int64_t outputs = axis == 0 || method.winograd.empty() ? 1 : method.winograd[axis - 1];
    const int64_t interleaved = outputs == 1 ? 1 : geometry.axes[axis - 1].dilation;
    const int64_t most = axis > 1 ? std::min(tiles, widest) : tiles;
    const int64_t runs = evenly(ceilDiv(positions[axis], outputs * interleaved), most / interleaved);
    block[axis] = runs * outputs * interleaved;
    tiles = std::max<int64_t>(tiles / (runs * interleaved), 1);
  }
  return block;
}

// The whole op, in the best of a few tiles. Staging is priced as for tensors that come from the last cache,
// through a cheap activation, and in rows that each take a while to start.
double WeightGradientCost::totalCycles(const Method &method) const {
  constexpr double kStagingCycles = 8, kRowCycles = 24;
  const int64_t allOutputs = geometry.groups * geometry.outputs;
  double least = INFINITY;
  for (int64_t mostOutputs : {32, 64, 128}) {
    for (int64_t mostInputs : {32, 64, 128}) {
      const int64_t outputs = std::min(allOutputs, mostOutputs),
                    inputs = std::min(geometry.inputs, mostInputs);
      const Estimate task = estimate(method, {1, outputs, inputs * taps});
      double cycles = task.productCycles + task.otherCycles, bytes = task.scratchBytes;
      for (const Shape &window : {task.inputWindow, task.gradientWindow}) {
        const double vectors =
            double(ir::product(window)) / double(window[1]) * double(ceilDiv(window[1], machine.width));
        cycles += task.blocks * vectors * (kStagingCycles + kRowCycles / double(window.back()));
        bytes += vectors * machine.vectorBytes();
      }
      cycles += task.blocks * missRate(bytes, machine.l2) * 2 * bytes / Machine::kFromL3;
      least =
          std::min(least, cycles * double(ceilDiv(allOutputs, outputs) * ceilDiv(geometry.inputs, inputs)));
    }
  }
  return least;
}

bool WeightGradientCost::isLanewise(const Method &method) const {
  return geometry.isDepthwise() || (method.winograd.empty() && geometry.packsGroupsIn(machine.width));
}

void WeightGradientCost::estimateDirect(double count, int64_t inputs, int64_t vectors,
                                        Estimate &estimate) const {
  const bool lanewise = isLanewise(Method());
  // A pointwise product on a gradient in memory reads a few contiguous runs, which the hardware prefetches.
  const bool isPrefetched =
      taps == 1 && geometry.groups == 1 && isa<BlockArgument>(ir::WeightGradientOp(op).getGradient());
  Shape rows{inputs, 1};
  for (const ir::ConvAxis &axis : geometry.axes)
    rows.push_back(axis.taps);
  for (int64_t outputs = 1; outputs <= (lanewise ? 1 : std::min<int64_t>(vectors, 4)); ++outputs) {
    // The register tile grows along the input channels, or else along the taps, from the last axis.
    for (bool channelsFirst : {true, false}) {
      int64_t room = (machine.registers - outputs - 1) / outputs;
      Shape tile(rows.size(), 1);
      auto grow = [&](size_t axis) { room /= tile[axis] = evenly(rows[axis], std::min<int64_t>(room, 16)); };
      if (channelsFirst)
        grow(0);
      for (size_t axis = rows.size() - 1; axis >= 2; --axis)
        grow(axis);
      if (!channelsFirst)
        grow(0);

      auto tiles = double(ceilDiv(vectors, outputs));
      for (auto [length, size] : llvm::zip_equal(rows, tile))
        tiles *= double(ceilDiv(length, size));
      const auto loads = double(ir::product(tile)), accumulators = loads * double(outputs);
      // Where the gradient's vectors do not stay in L1, they come a pixel apart, at well under L2's full
      // rate.
      const bool streams = !isPrefetched && count * double(outputs) * machine.vectorBytes() > machine.l1 / 2;
      const double step =
          machine.stepCycles(accumulators, loads + double(outputs), streams ? 2.5 * double(outputs) : 0);
      const double cycles = tiles * (count * step + kTileOverhead + 2 * accumulators);
      if (cycles < estimate.productCycles) {
        estimate.productCycles = cycles;
        estimate.registers = tile;
        estimate.registers[1] = outputs;
      }
    }
  }
}

void WeightGradientCost::estimateWinograd(const Method &method, double tiles, int64_t inputs, int64_t vectors,
                                          Estimate &estimate) const {
  for (int64_t rows = 1; rows <= machine.width; rows *= 2) {
    for (int64_t outputs = 1;
         outputs <= std::min<int64_t>(vectors, 4) && (rows + 1) * outputs < machine.registers; ++outputs) {
      const auto accumulators = double(rows * outputs);
      const double step = machine.stepCycles(accumulators, double(rows + outputs), 0);
      const double cycles = method.points * double(ceilDiv(inputs, rows) * ceilDiv(vectors, outputs)) *
                            (tiles * step + kTileOverhead + accumulators);
      if (cycles < estimate.productCycles) {
        estimate.productCycles = cycles;
        estimate.registers = {rows, outputs};
      }
    }
  }
  estimate.registers.resize(geometry.axes.size() + 2, 1);
  const auto inputVectors = double(ceilDiv(inputs, machine.width)), outputs = double(estimate.registers[1]);
  estimate.otherCycles =
      tiles * (inputVectors * method.inputCycles + double(vectors) * method.gradientCycles) +
      double(inputs * vectors) * method.finalCycles;
  estimate.scratchBytes = method.points *
                          (tiles * (inputVectors + outputs) + double(machine.width) * outputs) *
                          machine.vectorBytes();
}

WeightGradientCost::Estimate WeightGradientCost::estimate(const Method &method, const Shape &box) const {
  const bool lanewise = isLanewise(method);
  const int64_t inputs = ceilDiv(box[2], taps), touched = ceilDiv(box[1], geometry.outputs);
  const int64_t groups = lanewise ? 1 : touched;
  const int64_t vectors = ceilDiv(lanewise ? box[1] : std::min(box[1], geometry.outputs), machine.width);

  Estimate estimate;
  estimate.gradientWindow = method.block;
  estimate.gradientWindow.insert(estimate.gradientWindow.begin() + 1, box[1]);
  estimate.inputWindow = {method.block[0], (touched - 1) * geometry.inputs + inputs};
  for (auto [axis, count] : llvm::zip_equal(geometry.axes, ArrayRef(method.block).drop_front()))
    estimate.inputWindow.push_back(axis.window(count));
  int64_t blocks = 1;
  for (auto [extent, size] : llvm::zip_equal(positions, method.block))
    blocks *= ceilDiv(extent, size);
  estimate.blocks = double(box[0] * ceilDiv(blocks, parts));

  const double tiles = double(ir::product(method.block)) / double(ir::product(method.winograd));
  method.winograd.empty() ? estimateDirect(tiles, inputs, vectors, estimate)
                          : estimateWinograd(method, tiles, inputs, vectors, estimate);
  if (lanewise && !geometry.isDepthwise()) {
    // Each of a group's inputs is spread over its lanes, by a shuffle and a store.
    const int64_t pixels = ir::product(estimate.inputWindow) / estimate.inputWindow[1];
    const auto spread = double(pixels * vectors * inputs);
    estimate.scratchBytes = spread * machine.vectorBytes();
    estimate.otherCycles = spread * (2 + 3 * missRate(estimate.scratchBytes, machine.l1));
  }
  const auto totals = double(groups * vectors * inputs * taps);
  estimate.productCycles *= estimate.blocks * double(groups);
  estimate.otherCycles =
      estimate.otherCycles * estimate.blocks * double(groups) + 4 * double(box[0]) * totals;
  // A lone part is the result itself, and is staged once more to be turned row-major.
  const double totalsBytes = (parts == 1 ? 2 : 1) * totals * machine.vectorBytes();
  estimate.scratchBytes += totalsBytes;
  // Clearing the totals fetches them and writes them back, and handing them on fetches them again.
  estimate.otherCycles +=
      double(box[0]) * missRate(estimate.scratchBytes, machine.l2) * 3 * totalsBytes / Machine::kFromL3;
  return estimate;
}

void WeightGradientCost::writeSchedule(const Shape &box) const {
  Builder builder(op);
  ir::WeightGradientOp(op).setBlock(ArrayRef(chosen.block));
  op->setAttr(ir::kScheduleAttr,
              ir::ScheduleAttr::get(op->getContext(), builder.getDenseI64ArrayAttr(estimate(box).registers),
                                    /*chunk=*/1, /*unrolled=*/0,
                                    builder.getDenseI64ArrayAttr(chosen.winograd),
                                    /*prefetch=*/false));
}

} // namespace lamella::passes
