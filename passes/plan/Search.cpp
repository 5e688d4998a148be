// The search changes one thing at a time, a tile's extent or a conv's algorithm, until nothing helps.
#include "passes/plan/Search.h"

namespace lamella::passes {

using namespace mlir;
using ir::ceilDiv;
using ir::roundUp;

namespace {

/// Algorithms and layouts are chosen for this many threads.
constexpr int64_t kNominalThreads = 2;

bool isFaster(const Choice &a, const Choice &b) {
  return std::tie(a.cycles, a.lanes, a.algorithms) < std::tie(b.cycles, b.lanes, b.algorithms);
}

/// The extents worth trying along an axis: a few granules, and the axis in even parts.
SmallVector<int64_t, 32> extentsFor(int64_t extent, int64_t granule) {
  SmallVector<int64_t, 32> extents;
  auto offer = [&](int64_t size) { extents.push_back(std::min(roundUp(size, granule), extent)); };
  for (int64_t granules : {1, 2, 3, 4, 6, 7, 8, 12, 16, 24, 32})
    offer(granules * granule);
  for (int64_t parts = 1; parts * granule <= extent;
       parts += std::max<int64_t>(1, int64_t(llvm::bit_floor(uint64_t(parts)) / 2)))
    offer(ceilDiv(extent, parts));
  offer(extent);
  llvm::sort(extents);
  extents.erase(llvm::unique(extents), extents.end());
  return extents;
}

class Descent {
public:
  Descent(const KernelCost &model, int64_t threads, bool keepBits)
      : model(model), threads(threads), keepBits(keepBits) {}

  /// Starts from all channels by a few hundred positions, as nearly square as the axes allow.
  Choice from(Choice choice) const {
    choice.tile = model.shape;
    int64_t positions = 384;
    for (int64_t axis = std::ssize(model.shape) - 1; axis >= 0; --axis) {
      if (axis == 1 && model.shape.size() > 2) {
        choice.tile[axis] = model.longestTile(choice, axis);
        continue;
      }
      const auto share = int64_t(std::pow(double(positions), 1.0 / double(std::max<int64_t>(axis - 1, 1))));
      choice.tile[axis] = fitted(choice, axis, std::max<int64_t>(share, 1));
      positions = std::max<int64_t>(positions / choice.tile[axis], 1);
    }
    choice = improveTile(choice);
    if (choice.lanes <= 1 || model.convs.empty())
      return choice;
    // Positions in the lanes run fastest from L1, and no single step may lead to a tile that small.
    Choice small = choice;
    for (int64_t axis = 2; axis < std::ssize(model.shape); ++axis)
      small.tile[axis] = fitted(small, axis, axis == choice.lanes ? 4 * model.granule(small, axis) : 1);
    keepBetter(choice, improveTile(small));
    return choice;
  }

  Choice improveTile(Choice best) const {
    best.cycles = model.cycles(best, threads);
    for (double before = INFINITY; best.cycles < before * 0.999;) {
      before = best.cycles;
      for (int64_t axis = std::ssize(model.shape) - 1; axis >= 0; --axis)
        if (isFree(best, axis))
          improveAxis(best, axis);
      for (int64_t axis = 0; axis < std::ssize(model.shape); ++axis)
        for (int64_t other = 0; other < std::ssize(model.shape); ++other)
          if (other != axis && isFree(best, axis) && isFree(best, other))
            trade(best, axis, other);
    }
    return best;
  }

  /// Tries each algorithm of one conv on the tile as it is, and then searches tiles for the most promising.
  Choice improveAlgorithm(Choice best, size_t conv) const {
    constexpr size_t kPromising = 4;
    SmallVector<Choice, 0> trials;
    for (size_t algorithm : model.convs[conv].choices(best.lanes)) {
      if (algorithm == best.algorithms[conv])
        continue;
      Choice &trial = trials.emplace_back(best);
      trial.algorithms[conv] = algorithm;
      for (auto [axis, extent] : llvm::enumerate(trial.tile))
        extent = fitted(trial, int64_t(axis), extent);
      trial.cycles = model.cycles(trial, threads);
    }
    llvm::sort(trials, isFaster);
    for (const Choice &trial : ArrayRef(trials).take_front(kPromising))
      keepBetter(best, improveTile(trial));
    return best;
  }

private:
  bool isFree(const Choice &choice, int64_t axis) const {
    return model.shape[axis] > 1 && !(keepBits && model.tileAffectsBits(choice, axis));
  }

  int64_t fitted(const Choice &choice, int64_t axis, int64_t extent) const {
    return std::min(roundUp(extent, model.granule(choice, axis)), model.longestTile(choice, axis));
  }

  static void keepBetter(Choice &best, const Choice &trial) {
    if (trial.cycles < best.cycles)
      best = trial;
  }

  void consider(Choice &best, Choice &trial) const {
    trial.cycles = model.cycles(trial, threads);
    keepBetter(best, trial);
  }

  void improveAxis(Choice &best, int64_t axis) const {
    Choice trial = best;
    for (int64_t extent : extentsFor(model.longestTile(best, axis), model.granule(best, axis))) {
      trial.tile[axis] = extent;
      consider(best, trial);
    }
  }

  /// Where cache or the number of tasks binds, one axis can grow only if another shrinks.
  void trade(Choice &best, int64_t grown, int64_t shrunk) const {
    Choice trial = best;
    trial.tile[grown] = fitted(trial, grown, 2 * trial.tile[grown]);
    trial.tile[shrunk] = fitted(trial, shrunk, ceilDiv(trial.tile[shrunk], 2));
    if (trial.tile[grown] != best.tile[grown])
      consider(best, trial);
  }

  const KernelCost &model;
  const int64_t threads;
  const bool keepBits;
};

/// Null where some conv cannot run with these lanes.
std::optional<Choice> bestFor(const KernelCost &model, int64_t lanes) {
  Choice choice{lanes};
  for (const ConvCost &conv : model.convs) {
    const SmallVector<size_t> algorithms = conv.choices(lanes);
    if (algorithms.empty())
      return std::nullopt;
    choice.algorithms.push_back(algorithms.front());
  }
  const Descent descent(model, kNominalThreads, /*keepBits=*/false);
  choice = descent.from(choice);
  for (size_t conv = 0; conv < model.convs.size(); ++conv)
    choice = descent.improveAlgorithm(descent.improveAlgorithm(choice, conv), conv);
  return choice;
}

/// The tile itself, or where that leaves too few tasks for many threads, a part of it that is still large
/// beside the cost of a fold.
Shape cellFor(const KernelCost &model, const Choice &choice) {
  constexpr int64_t kEnoughCells = 256, kFewestPositions = 96;
  Shape cell(ArrayRef(choice.tile).drop_front(2));
  // Only a conv pays for being divided by its channels, since each part stages the same window.
  int64_t cells =
      model.shape[0] * (model.convs.empty() ? ceilDiv(model.shape[1], model.granule(choice, 1)) : 1);
  for (auto [extent, size] : llvm::zip_equal(ArrayRef(model.shape).drop_front(2), cell))
    cells *= ceilDiv(extent, size);
  for (auto [index, size] : llvm::enumerate(cell)) {
    const int64_t granule = model.granule(choice, int64_t(index) + 2);
    for (int64_t parts = 2; parts <= size / granule && cells < kEnoughCells;) {
      if (size % (parts * granule) != 0 || ir::product(cell) / parts < kFewestPositions) {
        ++parts;
        continue;
      }
      size /= parts;
      cells *= parts;
    }
  }
  return cell;
}

} // namespace

KnownLayouts Search::knownLayouts(ir::KernelOp kernel) const {
  auto layoutOf = [&](Value tensor) {
    return tensor && isDecided(tensor) ? ir::LayoutAttr::of(tensor.getType()) : ir::LayoutAttr();
  };
  KnownLayouts layouts = llvm::map_to_vector(kernel.getInputs(), layoutOf);
  layouts.push_back(layoutOf(kernel.stored()));
  return layouts;
}

KernelCost Search::modelOf(ir::KernelOp kernel) const {
  return {kernel, machine, algorithm, knownLayouts(kernel)};
}

ArrayRef<Choice> Search::choices(ir::KernelOp kernel) {
  std::string key = ir::structuralKey(kernel);
  for (ir::LayoutAttr layout : knownLayouts(kernel))
    key += layout ? 'k' : '?';
  for (Value input : kernel.getInputs())
    key += ir::changesBetweenCalls(input) ? 'v' : 'c';
  auto [entry, isNew] = found.try_emplace(key);
  if (isNew) {
    const KernelCost model = modelOf(kernel);
    for (int64_t lanes : model.laneChoices())
      if (std::optional<Choice> best = bestFor(model, lanes))
        entry->second.push_back(*best);
    llvm::sort(entry->second, isFaster);
  }
  return entry->second;
}

double Search::fastest(ir::KernelOp kernel) {
  const ArrayRef<Choice> all = choices(kernel);
  return all.empty() ? INFINITY : all.front().cycles;
}

Choice Search::forThreads(const KernelCost &model, Choice choice, int64_t threads) const {
  if (ir::KernelOp(model.kernel).moments())
    choice.cell = cellFor(model, choice);
  return threads == kNominalThreads
             ? choice
             : Descent(model, threads, /*keepBits=*/true).improveTile(std::move(choice));
}

} // namespace lamella::passes
