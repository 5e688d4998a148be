#include "passes/plan/KernelCost.h"

#include "passes/plan/TaskCost.h"

namespace lamella::passes {

using namespace mlir;
using ir::ceilDiv;

namespace {

/// Finding a task's box, and waking the other threads for a step and waiting for them.
constexpr double kTaskOverhead = 200, kStepOverhead = 2500;

/// The time of two activities that overlap well, but never perfectly.
double overlapped(double a, double b) { return std::cbrt(a * a * a + b * b * b); }

bool roundsByTile(const ConvCost::Algorithm &algorithm) {
  return !algorithm.isDirect() && !algorithm.dot->sumsIntegers();
}

bool packsFilter(ir::KernelOp kernel) { return !kernel.getBody()->getOps<ir::PackFilterOp>().empty(); }

Shape identityAxes(int64_t rank) { return llvm::to_vector(llvm::seq<int64_t>(rank)); }

} // namespace

bool reducesInPlace(Operation *op) {
  return (isa<ir::ReduceOp>(op) || ir::readsOpenRows(op)) && ir::stagesUnder(op->getOperand(0)).empty();
}

KernelCost::KernelCost(ir::KernelOp kernel, const Machine &machine, ir::Algorithm algorithm,
                       KnownLayouts layouts)
    : kernel(kernel), shape(ir::shapeOf(kernel.root())), machine(machine), layouts(std::move(layouts)),
      looksAhead(ir::looksAhead(kernel, machine.target)), root(new Expression{shape}) {
  for (ir::ConvOp conv : kernel.getBody()->getOps<ir::ConvOp>()) {
    auto input = dyn_cast<BlockArgument>(conv.getInput());
    ConvCost &cost = convs.emplace_back(
        conv, machine, conv.getAlgorithm() == ir::Algorithm::automatic ? algorithm : conv.getAlgorithm(),
        input && (!this->layouts[input.getArgNumber()] || ir::contiguousAxis(input.getType()) == 1));
    cost.repacks = ir::changesBetweenCalls(ir::outside(conv.getWeight()));
  }
  for (auto op : kernel.getBody()->getOps<ir::WeightGradientOp>())
    weightGradient.emplace(op, machine, algorithm);
  for (int64_t axis : llvm::seq(std::ssize(shape)))
    highest.push_back(ir::extentsOf(kernel.root())[axis].highest());
  expressions.push_back(root.get());
  collect(kernel.root(), *root, identityAxes(std::ssize(shape)), Reading::turned);
}

KernelCost::~KernelCost() = default;

void KernelCost::collect(Value tensor, Expression &into, const Shape &axes, Reading reading) {
  if (!into.seen.insert(tensor).second)
    return;
  Operation *op = tensor.getDefiningOp();
  if (!op) {
    const Operand &operand = into.operands.emplace_back(cast<BlockArgument>(tensor).getArgNumber(),
                                                        tensor.getType(), axes, reading);
    into.contiguous.push_back(layouts[operand.index] ? operand.contiguous(layouts[operand.index]) : kNoAxis);
    return;
  }
  if (ir::isStage(op)) {
    Stage &stage = into.stages.emplace_back();
    stage.op = op;
    stages.push_back(&stage);
    if (auto taps = dyn_cast<ir::TapsOp>(op)) {
      stage.bounds.emplace(taps);
      stage.repeats = taps.getFormula() && ir::unrolledPeriod(taps, machine.width);
    }
    reading = reducesInPlace(op) ? Reading::gathered : Reading::turned;
    if (isa<ir::ConvOp>(op)) {
      stage.conv =
          llvm::find_if(convs, [&](const ConvCost &conv) { return conv.conv == op; }) - convs.begin();
      if (!convs[stage.conv].hasWinograd() && !convs[stage.conv].geometry.isDepthwise())
        reading = Reading::broadcast;
    }
    for (Value input : op->getOperands().take_front(isa<ir::ConvOp>(op) ? 1 : op->getNumOperands())) {
      expressions.push_back(&stage.inputs.emplace_back(Shape(ir::shapeOf(input))));
      collect(input, stage.inputs.back(), identityAxes(ir::rankOf(input)), reading);
    }
    return;
  }
  into.instructions += double(ir::instructionsOf(op));
  for (Value input : op->getOperands()) {
    Shape inner(ArrayRef<int64_t>(axes).take_back(ir::rankOf(input)));
    if (auto transpose = dyn_cast<ir::TransposeOp>(op))
      for (auto [axis, from] : llvm::enumerate(transpose.getPerm()))
        inner[from] = axes[axis];
    for (auto [axis, extent] : llvm::zip_equal(inner, ir::shapeOf(input)))
      axis = extent == 1 ? kNoAxis : axis;
    collect(input, into, inner, reading);
  }
}

double KernelCost::cycles(const Choice &choice, int64_t threads) const {
  Task task{*this, choice};
  task.add(*root, choice.tile);
  ir::KernelOp op = kernel;
  if (op.stored()) {
    const Operand result{layouts.size() - 1, op.stored().getType(), identityAxes(std::ssize(shape)),
                         Reading::turned};
    const int64_t contiguous = layouts.back() ? result.contiguous(layouts.back()) : kNoAxis;
    task.access(result, contiguous, choice.tile);
    if (contiguous != kNoAxis && contiguous != choice.lanes)
      task.passThroughScratch(choice.tile);
  }
  if (op.moments()) {
    const double folds =
        double(choice.tile[0] * ceilDiv(choice.tile[1], choice.lanes == 1 ? machine.width : 1));
    task.other += 2.5 * task.vectors(choice.tile) + folds * (choice.lanes == 1 ? 300 : 80);
  }

  // The last tile along an axis may be short.
  double tasks = 1, filled = 1;
  for (auto [axis, extent, tile] : llvm::enumerate(shape, choice.tile)) {
    tasks *= double(ceilDiv(extent, tile));
    const int64_t covered = ceilDiv(extent, tile) * tile;
    filled *= 0.25 + 0.75 * double(std::min(ir::roundUp(extent, granule(choice, int64_t(axis))), covered)) /
                         double(covered);
  }

  // Weights that do not stay in L2 stream in again for every task, and a thread's first use finds them cold.
  const double misses = missRate(task.scratch + task.weights + task.traffic, machine.l2);
  const double warm = overlapped(task.product, misses * task.weights / Machine::kFromL3);
  const double cold = std::max(warm, overlapped(task.product, task.weights / Machine::kFromMemory));
  // Each task but a thread's first finds fetched what fits in the lookahead, if the product was long enough.
  const double workers = std::min(double(threads), tasks);
  const double fetched =
      !looksAhead || tasks <= 2
          ? 0
          : (1 - workers / tasks) * (task.traffic <= double(ir::lookaheadBytes(machine.target)) ? 0.6 : 0);
  const double waiting = task.memory - std::min(fetched * task.memory, task.product / 2);
  const double each = warm + waiting + task.other + kTaskOverhead +
                      missRate(task.scratch, machine.l2) * 2 * task.scratch / Machine::kFromL3;

  const double coldTasks = convs.empty() ? 0 : std::max(double(ceilDiv(shape[1], choice.tile[1])), workers);
  // Threads never run at quite the same speed, so on average a part of a task is left to wait for.
  const double rounds = std::ceil(tasks / workers) * filled + (workers > 1 ? 0.1 : 0);
  double held = 0;
  for (auto [conv, algorithm] : llvm::zip_equal(convs, choice.algorithms))
    held += conv.algorithms[algorithm].addedBytes;
  const double packing = task.repacked / Machine::kFromMemory / double(threads);
  return packing + held * machine.cyclesPerHeldByte + rounds * each + coldTasks / workers * (cold - warm) +
         (workers > 1 ? kStepOverhead : 0);
}

SmallVector<int64_t> KernelCost::laneChoices() const {
  const int64_t rank = std::ssize(shape);
  if (weightGradient)
    return {1};
  if (packsFilter(kernel))
    return {0};
  if (!convs.empty())
    return rank > 2 ? SmallVector<int64_t>{1, rank - 1} : SmallVector<int64_t>{1};
  SmallVector<int64_t> axes;
  auto offer = [&](int64_t axis) {
    if (axis != kNoAxis && !llvm::is_contained(axes, axis))
      axes.push_back(axis);
  };
  offer(rank >= 2 ? 1 : rank - 1);
  for (const Expression *expression : expressions) {
    offer(
        ir::contiguousAxis(RankedTensorType::get(expression->shape, Float32Type::get(kernel->getContext()))));
    llvm::for_each(expression->contiguous, offer);
  }
  if (layouts.back())
    offer(ir::contiguousAxis(kernel->getResult(0).getType()));
  return axes.empty() ? SmallVector<int64_t>{kNoAxis} : axes;
}

int64_t KernelCost::granule(const Choice &choice, int64_t axis) const {
  if (axis >= 2 && !choice.cell.empty())
    return choice.cell[axis - 2];
  int64_t multiple = axis == choice.lanes ? machine.width : 1;
  // The store's vectors may lie along another axis, and must not straddle two tasks either.
  if (layouts.back() && ir::contiguousAxis(kernel->getResult(0).getType()) == axis)
    multiple = machine.width;
  if (packsFilter(kernel) && axis != 1)
    return axis == 0 ? std::max(layouts.back() ? layouts.back().getBlock() : 1, machine.width) : shape[axis];
  if (weightGradient && axis == 2)
    return weightGradient->granule();
  for (const Stage &stage : root->stages) {
    if (!isa<ir::ConvOp>(stage.op))
      continue;
    const ConvCost &conv = convs[stage.conv];
    const int64_t own = conv.granule(conv.algorithms[choice.algorithms[stage.conv]], axis);
    multiple = axis == choice.lanes ? multiple * own : std::lcm(multiple, own);
  }
  // Parts that start off a vector's edge are loaded in runs only if the tile's start is known.
  for (const Stage *stage : stages)
    if (auto concat = dyn_cast<ir::ConcatOp>(stage->op);
        concat && axis == 1 && concat.getAxis() == 1 && choice.lanes == 1 && convs.empty() &&
        llvm::any_of(stage->inputs,
                     [&](const Expression &part) { return part.shape[1] % machine.width != 0; }))
      return shape[axis];
  return multiple;
}

int64_t KernelCost::longestTile(const Choice &choice, int64_t axis) const {
  return std::min(ir::roundUp(shape[axis], granule(choice, axis)), std::max(highest[axis], shape[axis]));
}

bool KernelCost::tileAffectsBits(const Choice &choice, int64_t axis) const {
  if (axis < 2)
    return false;
  return llvm::any_of(stages, [&](const Stage *stage) {
    return isa<ir::ConvOp>(stage->op) &&
           roundsByTile(convs[stage->conv].algorithms[choice.algorithms[stage->conv]]) &&
           llvm::none_of(root->stages, [&](const Stage &last) { return &last == stage; });
  });
}

double KernelCost::reorderCycles(const Choice &choice, size_t index, ir::LayoutAttr layout) const {
  const Task task{*this, choice};
  if (index + 1 == layouts.size()) {
    const Operand result{index, kernel->getResult(0).getType(), identityAxes(std::ssize(shape)),
                         Reading::turned};
    return task.turning(result, result.contiguous(layout), shape);
  }
  double total = 0;
  for (const Expression *expression : expressions)
    for (const Operand &operand : expression->operands)
      if (operand.index == index)
        total += task.turning(operand, operand.contiguous(layout), expression->shape);
  return total;
}

SmallVector<ir::ScheduleAttr> KernelCost::schedules(const Choice &choice) const {
  Task task{*this, choice};
  task.add(*root, choice.tile);
  SmallVector<ir::ScheduleAttr> all;
  for (auto [conv, algorithm, box] : llvm::zip_equal(convs, choice.algorithms, task.convBoxes))
    all.push_back(conv.schedule(conv.algorithms[algorithm], box, choice.lanes));
  return all;
}

} // namespace lamella::passes
