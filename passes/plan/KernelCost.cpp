#include "passes/plan/KernelCost.h"

#include <list>

namespace lamella::passes {

using namespace mlir;
using ir::ceilDiv;

namespace {

constexpr int64_t kNone = -1;
/// Finding a task's box, and waking the other threads for a step and waiting for them.
constexpr double kTaskOverhead = 200, kStepOverhead = 2500;
/// The prefetchers need about this many bytes of a run to catch up with it.
constexpr double kRunOverhead = 192;

/// The time of two activities that overlap well, but never perfectly.
double overlapped(double a, double b) { return std::cbrt(a * a * a + b * b * b); }

double volume(ArrayRef<int64_t> extents) { return double(ir::product(extents)); }

bool roundsByTile(const ConvCost::Algorithm &algorithm) {
  return !algorithm.isDirect() && !algorithm.dot->sumsIntegers();
}

bool packsFilter(ir::KernelOp kernel) { return !kernel.getBody()->getOps<ir::PackFilterOp>().empty(); }

Extents identityAxes(int64_t rank) { return llvm::to_vector<8>(llvm::seq<int64_t>(rank)); }

} // namespace

/// A tensor in memory, as the loops over some box see it.
struct KernelCost::Operand {
  size_t index;
  Type type;
  /// For each of its axes, the box's axis that moves along it.
  Extents axes;
  Reading reading;

  /// The box's axis along which it is contiguous in `layout`.
  int64_t contiguous(ir::LayoutAttr layout) const {
    const int64_t axis = ir::contiguousAxis(ir::withLayout(type, layout));
    return axis == kNone ? kNone : axes[axis];
  }
};

/// Elementwise ops over one box.
struct KernelCost::Expression {
  Extents shape;
  double instructions = 0;
  std::vector<Operand> operands;
  SmallVector<int64_t> contiguous; // of each operand whose layout is known
  std::list<Stage> stages;
  DenseSet<Value> seen;
};

struct KernelCost::Stage {
  Operation *op;
  size_t conv = 0;
  std::optional<ir::TapBounds> bounds;
  mutable DenseMap<int64_t, int64_t> windows; // of `bounds`, by the number of outputs
  std::list<Expression> inputs;
};

/// Adds up what one task does.
struct KernelCost::Task {
  const KernelCost &model;
  const Choice &choice;
  const Machine &machine = model.machine;
  int64_t lanes = choice.lanes;
  double product = 0, memory = 0, other = 0, scratch = 0, weights = 0, traffic = 0;
  /// The bytes of weights that each call packs for the whole kernel.
  double repacked = 0;
  SmallVector<Extents, 4> convBoxes{model.convs.size()};

  double vectors(const Extents &box) const {
    return lanes == kNone ? 1 : volume(box) / double(box[lanes]) * double(ceilDiv(box[lanes], machine.width));
  }

  /// Turning a box's vectors from one axis to another: by squares where the source's axis is long enough to
  /// be worth it, and otherwise lane by lane.
  double turning(const Operand &operand, int64_t from, const Extents &box) const {
    const int64_t to = lanes;
    if (from == to || to == kNone || box[to] == 1 || !llvm::is_contained(operand.axes, to))
      return 0;
    if (from == kNone || box[from] < 4 || operand.reading == Reading::gathered)
      return vectors(box) * 2 * double(machine.width);
    if (operand.reading == Reading::broadcast && to == 1)
      return 0;
    const double squares = vectors(box) / double(box[from]) * double(ceilDiv(box[from], machine.width));
    return squares * double(machine.width) * (0.6 * std::log2(double(machine.width)) + 1.5);
  }

  void access(const Operand &operand, int64_t contiguous, const Extents &box) {
    const auto type = cast<RankedTensorType>(operand.type);
    const ir::LayoutAttr layout = model.layouts[operand.index];
    const bool blocked = layout ? layout.getBlock() > 1 : lanes == 1;
    const double element = double(ir::elementBytes(type.getElementType()));
    double bytes = element, run = element * double(blocked ? machine.width : 1);
    bool isWhole = true;
    for (int64_t axis = type.getRank() - 1; axis >= 0; --axis) {
      const int64_t extent =
          operand.axes[axis] == kNone ? 1 : std::min(box[operand.axes[axis]], type.getDimSize(axis));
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

  void add(const Expression &expression, const Extents &box) {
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
    scratch += expression.stages.size() > 1
                   ? double(expression.stages.size() - 1) * count * machine.vectorBytes()
                   : 0;
  }

  void passThroughScratch(const Extents &box, int64_t perWord = 1) {
    const double bytes = vectors(box) * machine.vectorBytes() / double(perWord);
    scratch += bytes;
    other += bytes / Machine::kFromL2 * (bytes > machine.l1 / 2 ? 1 : 0.25);
  }

  /// Computes an input's window into scratch. Only what lies inside the tensor is computed.
  void addStaged(const Expression &input, Extents window, int64_t perWord = 1) {
    if (perWord > 1 && lanes != 1) {
      passThroughScratch(window);
      other += vectors(window) * machine.cyclesFor(4);
    }
    passThroughScratch(window, perWord);
    for (auto [extent, whole] : llvm::zip_equal(window, input.shape))
      extent = std::min(extent, whole);
    add(input, window);
  }

  /// A product that broadcasts its inputs stages them in whichever lanes they come.
  void addWindow(const Expression &input, const Extents &window, bool broadcasts, int64_t perWord) {
    const int64_t own = lanes;
    if (broadcasts && lanes == 1 && input.stages.empty() && !input.contiguous.empty() &&
        input.contiguous.front() > 1)
      lanes = input.contiguous.front();
    addStaged(input, window, perWord);
    lanes = own;
  }

  void addWeightGradient(const Stage &stage, const Extents &box) {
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

  void add(const Stage &stage, const Extents &box) {
    const Expression &input = stage.inputs.front();
    Extents window = box;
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
      other += vectors(box) * (1 + double(taps.tapCount() * (spanned > 4 ? 2 * machine.width : 1 + spanned)));
      (input.stages.empty() && input.instructions == 0) || ir::filteredOnDemand(taps)
          ? add(input, window)
          : addStaged(input, window);
    } else if (const ArrayRef<int64_t> axes = ir::reducedAxes(stage.op);
               !isa<ir::ConcatOp, ir::PadOp, ir::ReorderOp>(stage.op)) {
      Extents folded;
      for (int64_t axis : axes)
        folded.push_back(window[axis] = input.shape[axis]);
      if (auto softmax = dyn_cast<ir::SoftmaxOp>(stage.op); softmax && softmax.getGroups() > 1)
        window[1] = ir::roundUp(box[1], input.shape[1] / softmax.getGroups());
      const bool reduces = isa<ir::ReduceOp>(stage.op);
      other += vectors(window) * machine.cyclesFor(reduces ? 1 : isa<ir::SoftmaxOp>(stage.op) ? 22 : 8);
      if (llvm::is_contained(axes, lanes))
        other += 4 * volume(window) / double(window[lanes]) + 20 * volume(window) / volume(folded);
      reduces &&input.stages.empty() ? add(input, window) : addStaged(input, window);
    } else {
      // Each part is in this share of the boxes.
      for (const Expression &part : stage.inputs) {
        for (auto [axis, extent, whole] : llvm::enumerate(window, ir::shapeOf(stage.op->getResult(0))))
          extent = int64_t(std::ceil(double(box[axis]) * double(part.shape[axis]) / double(whole)));
        add(part, window);
      }
    }
  }
};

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

bool reducesInPlace(Operation *op) {
  return (isa<ir::ReduceOp>(op) || ir::readsOpenRows(op)) && ir::stagesUnder(op->getOperand(0)).empty();
}

KernelCost::~KernelCost() = default;

void KernelCost::collect(Value tensor, Expression &into, const Extents &axes, Reading reading) {
  if (!into.seen.insert(tensor).second)
    return;
  Operation *op = tensor.getDefiningOp();
  if (!op) {
    const Operand &operand = into.operands.emplace_back(cast<BlockArgument>(tensor).getArgNumber(),
                                                        tensor.getType(), axes, reading);
    into.contiguous.push_back(layouts[operand.index] ? operand.contiguous(layouts[operand.index]) : kNone);
    return;
  }
  if (ir::isStage(op)) {
    Stage &stage = into.stages.emplace_back();
    stage.op = op;
    stages.push_back(&stage);
    if (auto taps = dyn_cast<ir::TapsOp>(op))
      stage.bounds.emplace(taps);
    reading = reducesInPlace(op) ? Reading::gathered : Reading::turned;
    if (isa<ir::ConvOp>(op)) {
      stage.conv =
          llvm::find_if(convs, [&](const ConvCost &conv) { return conv.conv == op; }) - convs.begin();
      if (!convs[stage.conv].hasWinograd() && !convs[stage.conv].geometry.isDepthwise())
        reading = Reading::broadcast;
    }
    for (Value input : op->getOperands().take_front(isa<ir::ConvOp>(op) ? 1 : op->getNumOperands())) {
      expressions.push_back(&stage.inputs.emplace_back(Extents(ir::shapeOf(input))));
      collect(input, stage.inputs.back(), identityAxes(ir::rankOf(input)), reading);
    }
    return;
  }
  into.instructions += double(ir::instructionsOf(op));
  for (Value input : op->getOperands()) {
    Extents inner(ArrayRef<int64_t>(axes).take_back(ir::rankOf(input)));
    if (auto transpose = dyn_cast<ir::TransposeOp>(op))
      for (auto [axis, from] : llvm::enumerate(transpose.getPerm()))
        inner[from] = axes[axis];
    for (auto [axis, extent] : llvm::zip_equal(inner, ir::shapeOf(input)))
      axis = extent == 1 ? kNone : axis;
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
    const int64_t contiguous = layouts.back() ? result.contiguous(layouts.back()) : kNone;
    task.access(result, contiguous, choice.tile);
    if (contiguous != kNone && contiguous != choice.lanes)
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
    if (axis != kNone && !llvm::is_contained(axes, axis))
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
  return axes.empty() ? SmallVector<int64_t>{kNone} : axes;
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
