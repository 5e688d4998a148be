// A heavy op (a conv, a filter or a reduction) takes the elementwise ops after it as its epilogue, as far as
// they lead to a single tensor. The light ops that remain (maps, views, concats and pads) are copied into
// each kernel that reads them, unless storing their result is cheaper.
#include "passes/fuse/Fuse.h"

#include "dialect/Elementwise.h"
#include "dialect/Window.h"
#include "passes/Passes.h"

#include <llvm/ADT/SetVector.h>

#include <deque>

namespace lamella::passes {

#define GEN_PASS_DEF_FUSE
#include "passes/Passes.h.inc"

using namespace mlir;

namespace {

/// Bounds the time that one kernel takes to compile, and the depth to which its generator recurses.
constexpr size_t kMostOps = 96;
/// A map is cheap beside a trip through memory, but not when this many kernels each repeat it.
constexpr size_t kMostRepeats = 3;
/// One of a few instructions is cheap even then. A norm's centring is read by this many in a training step.
constexpr size_t kMostCheapRepeats = 8;

/// A light op's code is emitted once for each way in which it is read, and the ways multiply along a chain.
constexpr size_t kMostCopies = 12;

bool isHeavy(Operation *op) {
  return isa<ir::ConvOp, ir::WeightGradientOp, ir::PackFilterOp, ir::TapsOp, ir::ReduceOp, ir::SoftmaxOp,
             ir::LayerNormOp>(op);
}
bool isLight(Operation *op) {
  return ir::isElementwise(op) || ir::isView(op) || isa<ir::ConcatOp, ir::PadOp>(op);
}

/// Each part of a concat is as much code as an op.
size_t sizeOf(Operation *op) { return isa<ir::ConcatOp>(op) ? op->getNumOperands() : 1; }

int64_t largeInputsOf(Operation *op) {
  return llvm::count_if(op->getOperands(),
                        [&](Value input) { return ir::countOf(input) == ir::countOf(op->getResult(0)); });
}

bool isCheap(Operation *op) {
  auto map = dyn_cast<ir::MapOp>(op);
  return map && ir::findElementwise(map.getFunction())->cost <= 2;
}

bool hasOneExit(ArrayRef<Operation *> run) {
  return llvm::all_of(run.drop_back(), [&](Operation *op) {
    return llvm::all_of(op->getUsers(), [&](Operation *user) { return llvm::is_contained(run, user); });
  });
}

/// Where an epilogue ends by widening its result again, as a `dequantize` does, its readers take that part
/// over.
ArrayRef<Operation *> upToNarrowest(ArrayRef<Operation *> run) {
  auto bytesOf = [](Operation *op) { return ir::elementBytes(ir::dtypeOf(op->getResult(0))); };
  auto onlyScales = [](Operation *op) {
    return (isCheap(op) || isa<ir::CastOp>(op)) && largeInputsOf(op) == 1;
  };
  if (!llvm::all_of(run.back()->getUsers(), [](Operation *user) {
        return isHeavy(user) || isLight(user) || isa<ir::MomentsOp>(user);
      }))
    return run;
  for (ArrayRef<Operation *> part = run; part.size() > 1 && onlyScales(part.back());) {
    part = part.drop_back();
    if (bytesOf(part.back()) < bytesOf(run.back()) && hasOneExit(part))
      return part;
  }
  return run;
}

class Fuser {
public:
  explicit Fuser(func::FuncOp function) {
    const DenseSet<Operation *> constants = constantOps(function);
    for (Operation &op : function.front().without_terminator())
      if (!constants.contains(&op) && !ir::movesNothing(&op) && !isa<ir::KernelOp>(op))
        pending.push_back(&op);
  }

  LogicalResult run() {
    for (Operation *op : pending)
      if (!isHeavy(op) && !isLight(op) && !isa<ir::MomentsOp>(op))
        return op->emitOpError("has no generator; run --lamella-deconv-to-conv and --lamella-expand first");
    // From the back, so that a sum of two convs goes to the later one, which finds the other ready.
    for (Operation *op : llvm::reverse(pending))
      if (isHeavy(op))
        groupHeavy(op);
    for (Operation *op : llvm::reverse(pending))
      if (!homes.contains(op))
        isLight(op) ? groupLight(op) : startGroup({op});
    for (Operation *op : pending)
      if (auto moments = dyn_cast<ir::MomentsOp>(op))
        moveIntoProducer(moments);
    emitKernels();
    return success();
  }

private:
  struct Group {
    SmallVector<Operation *> ops;
    /// The op whose result is stored, or else the moments.
    Operation *root;
    ir::MomentsOp moments;
    size_t size = 0;
  };

  void join(Operation *op, Group *group) {
    group->ops.push_back(op);
    group->size += sizeOf(op);
    homes[op].insert(group);
  }

  void startGroup(ArrayRef<Operation *> ops) {
    Group &group = groups.emplace_back(Group{{}, ops.back(), {}});
    for (Operation *op : ops)
      join(op, &group);
  }

  void groupHeavy(Operation *heavy) {
    // The filters of one resample or pool, an axis each, always run together.
    if (isa<ir::TapsOp>(heavy) && heavy->hasOneUse() && isa<ir::TapsOp>(*heavy->user_begin()))
      if (Group *next = homes[*heavy->user_begin()].front(); llvm::count_if(next->ops, isHeavy) < 6)
        return join(heavy, next);

    SmallVector<Operation *> reached{heavy};
    for (size_t next = 0; next < reached.size() && reached.size() < kMostOps / 2; ++next)
      for (Operation *user : reached[next]->getUsers())
        if (ir::isElementwise(user) && !homes.contains(user) && !llvm::is_contained(reached, user) &&
            !ir::isBroadcast(heavy->getResult(0), user->getResult(0)))
          reached.push_back(user);
    llvm::sort(reached, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });

    // The longest run of them that only its last op leaves.
    ArrayRef<Operation *> run = reached;
    while (!hasOneExit(run))
      run = run.drop_back();
    startGroup(upToNarrowest(run));
  }

  /// Whether `use` reads other positions than its own, or some more than once.
  static bool moves(OpOperand &use) {
    Operation *user = use.getOwner();
    return ir::isView(user) || (ir::isElementwise(user) && ir::isBroadcast(use.get(), user->getResult(0)));
  }

  /// The uses at which an op's value ends up, each with the number of times that its code is emitted.
  using Readings = llvm::SmallDenseMap<OpOperand *, size_t>;

  static size_t copiesOf(const Readings &readings) {
    return std::max<size_t>(llvm::sum_of(llvm::make_second_range(readings), size_t(0)), 1);
  }

  void groupLight(Operation *op) {
    const Value result = op->getResult(0);
    llvm::SmallSetVector<Group *, 4> readers;
    Readings readings;
    bool mustStore = false, isMoved = false, isRepeated = false;
    for (OpOperand &use : result.getUses()) {
      Operation *user = use.getOwner();
      if (!homes.contains(user) || (isa<ir::ConvOp>(user) && use.getOperandNumber() > 0)) {
        mustStore = true;
        continue;
      }
      readers.insert_range(homes[user]);
      if (ir::isElementwise(user) && !moves(use) && readingsOf.contains(user))
        readings.insert_range(readingsOf[user]);
      else
        readings[&use] = copiesOf(readingsOf.lookup(user));
      isMoved |= moves(use) || moved.contains(user) || ir::readsOpenRows(user);
      isRepeated |=
          repeated.contains(user) || (moves(use) && ir::countOf(user->getResult(0)) > ir::countOf(result));
    }

    const size_t mostReaders = !ir::isElementwise(op)  ? SIZE_MAX
                               : largeInputsOf(op) > 1 ? 1
                               : isCheap(op)           ? kMostCheapRepeats
                                                       : kMostRepeats;
    if (mustStore || copiesOf(readings) > kMostCopies || readers.size() > mostReaders ||
        (isRepeated && !ir::isView(op)) || (isMoved && ir::isStage(op)) ||
        llvm::any_of(readers, [&](Group *group) { return group->size + sizeOf(op) > kMostOps; }))
      return startGroup({op});

    for (Group *group : readers)
      join(op, group);
    readingsOf[op] = std::move(readings);
    if (isMoved)
      moved.insert(op);
    if (isRepeated)
      repeated.insert(op);
  }

  /// The kernel that stores a tensor takes its moments too, tile by tile.
  void moveIntoProducer(ir::MomentsOp moments) {
    Group *own = homes[moments].front();
    Operation *producer = moments.getInput().getDefiningOp();
    if (!homes.contains(producer))
      return;
    Group *group = homes[producer].front();
    if (group->root != producer || group->moments || isa<ir::MomentsOp>(producer))
      return;
    group->moments = moments;
    group->ops.push_back(moments);
    own->ops.clear();
  }

  void emitKernels() {
    SmallVector<std::pair<Value, Value>> replacements;
    for (Group &group : groups)
      llvm::sort(group.ops, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    for (Group &group : groups) {
      if (group.ops.empty())
        continue;
      SmallVector<Value> results(group.root->getResults());
      if (group.moments)
        llvm::append_range(results, group.moments->getResults());
      OpBuilder builder(group.root);
      for (auto [before, after] :
           llvm::zip_equal(results, buildKernel(builder, group.ops, results).getResults()))
        replacements.emplace_back(before, after);
    }
    for (auto [before, after] : replacements)
      before.replaceAllUsesWith(after);
    for (Operation *op : llvm::reverse(pending))
      op->erase();
  }

  SmallVector<Operation *> pending;
  std::deque<Group> groups;
  DenseMap<Operation *, llvm::SmallSetVector<Group *, 2>> homes;
  /// Light ops that are read through a view, and those that are read through a broadcast.
  DenseSet<Operation *> moved, repeated;
  DenseMap<Operation *, Readings> readingsOf;
};

void eraseUnused(func::FuncOp function) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (isOpTriviallyDead(&op))
      op.erase();
}

struct FusePass : impl::FuseBase<FusePass> {
  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if (failed(fuse(function)))
        return signalPassFailure();
  }
};

} // namespace

DenseSet<Operation *> constantOps(func::FuncOp function) {
  DenseSet<Operation *> constants;
  const bool runsOnce = function.getName() == ir::kPrepareName;
  for (Operation &op : function.front().without_terminator()) {
    const bool computes = op.getNumOperands() > 0 && !ir::movesNothing(&op);
    const bool isResult =
        isa<ir::ReorderOp>(op) && llvm::any_of(op.getUsers(), llvm::IsaPred<func::ReturnOp>);
    if (!isa<ir::KernelOp>(op) && !(runsOnce && computes) && !isResult && !ir::dependsOnSizes(&op) &&
        llvm::all_of(op.getOperands(),
                     [&](Value input) { return constants.contains(input.getDefiningOp()); }))
      constants.insert(&op);
  }
  return constants;
}

LogicalResult fuse(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitOpError("expected a body of one block");
  if (!llvm::all_of(function.getArgumentTypes(), llvm::IsaPred<RankedTensorType>))
    return function.emitOpError("expected tensors as its arguments");
  for (unsigned result = 0; result < function.getNumResults(); ++result)
    if (auto input = function.getResultAttrOfType<IntegerAttr>(result, ir::kOverwritesAttr);
        input && input.getValue().uge(function.getNumArguments()))
      return function.emitOpError("expected result ") << result << " to overwrite one of its arguments";
  for (ir::ConvOp conv : function.getOps<ir::ConvOp>())
    trimConv(conv);
  for (ir::ConcatOp concat : function.getOps<ir::ConcatOp>())
    splitWideConcat(concat);
  prepareBoundaries(function);
  eraseUnused(function);
  if (failed(Fuser(function).run()))
    return failure();
  eraseUnused(function);
  protectOverwrittenInputs(function);
  return success();
}

} // namespace lamella::passes
