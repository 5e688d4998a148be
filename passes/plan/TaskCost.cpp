#include "passes/plan/TaskCost.h"

namespace lamella::passes {

using namespace mlir;
using ir::ceilDiv;

namespace {

/// The prefetchers need about this many bytes of a run to catch up with it.
constexpr double kRunOverhead = 192;
/// Working out one tap from its formula.
constexpr double kCyclesPerEntry = 8;

} // namespace

double KernelCost::Task::vectors(const Shape &box) const {
  return lanes == kNoAxis ? 1 : volume(box) / double(box[lanes]) * double(ceilDiv(box[lanes], machine.width));
}

double KernelCost::Task::turning(const Operand &operand, int64_t from, const Shape &box) const {
  const int64_t to = lanes;
  if (from == to || to == kNoAxis || box[to] == 1 || !llvm::is_contained(operand.axes, to))
    return 0;
  if (from == kNoAxis || box[from] < 4 || operand.reading == Reading::gathered)
    return vectors(box) * 2 * double(machine.width);
  if (operand.reading == Reading::broadcast && to == 1)
    return 0;
  const double squares = vectors(box) / double(box[from]) * double(ceilDiv(box[from], machine.width));
  return squares * double(machine.width) * (0.6 * std::log2(double(machine.width)) + 1.5);
}

void KernelCost::Task::access(const Operand &operand, int64_t contiguous, const Shape &box) {
  const auto type = cast<RankedTensorType>(operand.type);
  const ir::LayoutAttr layout = model.layouts[operand.index];
  const bool blocked = layout ? layout.getBlock() > 1 : lanes == 1;
  const double element = double(ir::elementBytes(type.getElementType()));
  double bytes = element, run = element * double(blocked ? machine.width : 1);
  bool isWhole = true;
  for (int64_t axis = type.getRank() - 1; axis >= 0; --axis) {
    const int64_t extent =
        operand.axes[axis] == kNoAxis ? 1 : std::min(box[operand.axes[axis]], type.getDimSize(axis));
    bytes *= double(extent);
    run *= isWhole ? double(blocked && axis == 1 ? ceilDiv(extent, machine.width) : extent) : 1;
    isWhole &= extent == type.getDimSize(axis);
  }
  const double total = element * double(type.getNumElements());
  const double rate = total < machine.l1     ? Machine::kFromL2
                      : total < Machine::kL3 ? Machine::kFromL3
                                             : Machine::kFromMemory;
  // A task's runs go on where the task before it left off, so half of the catching up is done already.
  memory += bytes * (1 + kRunOverhead / (blocked ? run : 2 * run)) / rate;
  other += bytes / Machine::kFromL2 + (layout ? turning(operand, contiguous, box) : 0);
  traffic += bytes;
}

void KernelCost::Task::add(const Expression &expression, const Shape &box) {
  const double count = vectors(box);
  other += count * machine.cyclesFor(expression.instructions);
  if (expression.stages.empty())
    other +=
        count +
        (box.empty()
             ? 0
             : 4 * count / double(ceilDiv(box.back(), lanes + 1 == std::ssize(box) ? machine.width : 1)));
  for (auto [operand, contiguous] : llvm::zip_equal(expression.operands, expression.contiguous))
    access(operand, contiguous, box);
  for (const Stage &stage : expression.stages)
    add(stage, box);
  scratch +=
      expression.stages.size() > 1 ? double(expression.stages.size() - 1) * count * machine.vectorBytes() : 0;
}

void KernelCost::Task::passThroughScratch(const Shape &box, int64_t perWord) {
  const double bytes = vectors(box) * machine.vectorBytes() / double(perWord);
  scratch += bytes;
  other += bytes / Machine::kFromL2 * (bytes > machine.l1 / 2 ? 1 : 0.25);
}

void KernelCost::Task::addStaged(const Expression &input, Shape window, int64_t perWord) {
  if (perWord > 1 && lanes != 1) {
    passThroughScratch(window);
    other += vectors(window) * machine.cyclesFor(4);
  }
  passThroughScratch(window, perWord);
  for (auto [extent, whole] : llvm::zip_equal(window, input.shape))
    extent = std::min(extent, whole);
  add(input, window);
}

void KernelCost::Task::addWindow(const Expression &input, const Shape &window, bool broadcasts,
                                 int64_t perWord) {
  const int64_t own = lanes;
  if (broadcasts && lanes == 1 && input.stages.empty() && !input.contiguous.empty() &&
      input.contiguous.front() > 1)
    lanes = input.contiguous.front();
  addStaged(input, window, perWord);
  lanes = own;
}

void KernelCost::Task::addWeightGradient(const Stage &stage, const Shape &box) {
  const WeightGradientCost::Estimate estimate = model.weightGradient->estimate(box);
  Task block{model, choice};
  block.addStaged(stage.inputs.front(), estimate.inputWindow);
  block.addStaged(stage.inputs.back(), estimate.gradientWindow);
  product += estimate.productCycles;
  other += estimate.otherCycles + estimate.blocks * block.other;
  // Every block passes over all of the scratch.
  const double bytes = estimate.scratchBytes + block.scratch;
  memory += estimate.blocks * (block.memory + missRate(bytes, machine.l2) * 2 * bytes / Machine::kFromL3);
  scratch += bytes;
}

void KernelCost::Task::add(const Stage &stage, const Shape &box) {
  const Expression &input = stage.inputs.front();
  Shape window = box;
  if (isa<ir::ConvOp>(stage.op)) {
    const ConvCost &conv = model.convs[stage.conv];
    const ConvCost::Algorithm &algorithm = conv.algorithms[choice.algorithms[stage.conv]];
    const ConvCost::Estimate estimate = conv.estimate(algorithm, box, lanes);
    // Weights in words take two more passes to pack.
    const double passes = !conv.repacks ? 0 : algorithm.dot->depth() > 1 ? 6 : 1;
    product += estimate.productCycles;
    other += estimate.otherCycles;
    scratch += estimate.scratchBytes;
    weights += estimate.weightBytes;
    repacked +=
        passes * estimate.weightBytes * double(ir::shapeOf(stage.op->getResult(0))[1]) / double(box[1]);
    convBoxes[stage.conv] = box;
    if (ConvCost::readsInPlace(algorithm, lanes))
      access(input.operands.front(), input.contiguous.front(), estimate.window);
    else
      addWindow(input, estimate.window,
                algorithm.isDirect() && !conv.geometry.isDepthwise() && !algorithm.dot->isSquare,
                algorithm.isDirect() ? algorithm.dot->depth() : 1);
  } else if (isa<ir::WeightGradientOp>(stage.op)) {
    addWeightGradient(stage, box);
  } else if (isa<ir::PackFilterOp>(stage.op)) {
    other += vectors(box) * machine.cyclesFor(8);
    add(input, {box[0], box[1], input.shape[2]});
  } else if (auto taps = dyn_cast<ir::TapsOp>(stage.op)) {
    auto windowFor = [&](int64_t outputs) {
      int64_t &known = stage.windows[outputs];
      return known = known != 0 ? known : stage.bounds->window(outputs);
    };
    const int64_t axis = taps.getAxis();
    window[axis] = windowFor(box[axis]);
    const int64_t spanned = axis == lanes ? ceilDiv(windowFor(machine.width), machine.width) : 0;
    other += vectors(box) *
             (1 + double(taps.tapCount() * (spanned > ir::kMostPermuted ? 2 * machine.width : 1 + spanned)));
    if (taps.getFormula() && !stage.repeats)
      other += kCyclesPerEntry * double(box[axis] * taps.tapCount());
    const bool permutesChannels = axis == lanes && axis == ir::kChannelAxis;
    !permutesChannels && ((input.stages.empty() && input.instructions == 0) || ir::filteredOnDemand(taps))
        ? add(input, window)
        : addStaged(input, window);
  } else if (const ArrayRef<int64_t> axes = ir::reducedAxes(stage.op);
             !isa<ir::ConcatOp, ir::PadOp, ir::ReorderOp>(stage.op)) {
    Shape folded;
    for (int64_t axis : axes)
      folded.push_back(window[axis] = input.shape[axis]);
    if (auto softmax = dyn_cast<ir::SoftmaxOp>(stage.op); softmax && softmax.getGroups() > 1)
      window[1] = ir::roundUp(box[1], input.shape[1] / softmax.getGroups());
    const bool reduces = isa<ir::ReduceOp>(stage.op);
    other += vectors(window) * machine.cyclesFor(reduces ? 1 : isa<ir::SoftmaxOp>(stage.op) ? 22 : 8);
    if (llvm::is_contained(axes, lanes))
      other += 4 * volume(window) / double(window[lanes]) + 20 * volume(window) / volume(folded);
    if (reduces && input.stages.empty())
      add(input, window);
    else
      addStaged(input, window);
  } else {
    // Each part is in this share of the boxes.
    for (const Expression &part : stage.inputs) {
      for (auto [axis, extent, whole] : llvm::enumerate(window, ir::shapeOf(stage.op->getResult(0))))
        extent = int64_t(std::ceil(double(box[axis]) * double(part.shape[axis]) / double(whole)));
      add(part, window);
    }
  }
}

} // namespace lamella::passes
