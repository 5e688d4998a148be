// One sweep over a function, in time linear in its size. Operands come first, so a rule sees what the rules
// made of them. MLIR's greedy driver would do, but for two needs: to know in constant time what depends on
// constants alone, and to hand on the names of the ops that go.
#include "passes/rewrite/Rewriter.h"

#include <llvm/ADT/StringSet.h>

#include <list>

namespace lamella::passes::rewrite {
namespace {

/// Compares ops by what they compute.
struct SameComputation : llvm::DenseMapInfo<Operation *> {
  using Equivalence = mlir::OperationEquivalence;
  static unsigned getHashValue(const Operation *op) {
    return Equivalence::computeHash(const_cast<Operation *>(op), Equivalence::directHashValue,
                                    Equivalence::ignoreHashValue, Equivalence::IgnoreLocations);
  }
  static bool isEqual(const Operation *a, const Operation *b) {
    auto isOp = [](const Operation *op) { return op != getEmptyKey() && op != getTombstoneKey(); };
    return a == b || (isOp(a) && isOp(b) &&
                      Equivalence::isEquivalentTo(const_cast<Operation *>(a), const_cast<Operation *>(b),
                                                  Equivalence::IgnoreLocations));
  }
};

bool isGraphOp(Operation *op) { return isa<ShapeInference, ConstantOp>(op); }

Operation *firstReader(Value value) {
  auto users = value.getUsers();
  auto found = llvm::find_if(users, [](Operation *user) { return isGraphOp(user); });
  return found == users.end() ? nullptr : *found;
}

class Sweep : mlir::OpBuilder::Listener {
public:
  Sweep(mlir::Block &block, ArrayRef<Rule> rules) : block(block), rules(rules) {}

  void run() {
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (isGraphOp(&op) && op.use_empty())
        op.erase();
    for (Operation *op = &block.front(); op;) {
      Operation *next = op->getNextNode();
      built.clear();
      try {
        if (isGraphOp(op))
          visit(op);
      } catch (const OpenExtentError &fault) {
        reportOpenExtent(op, fault);
        throw Rewriter::Refusal();
      }
      op = built.empty() ? next : built.front();
    }
    writeInheritedNames();
    nameConstantNodes();
  }

private:
  void notifyOperationInserted(Operation *op, mlir::OpBuilder::InsertPoint) override {
    built.insert(op);
    classify(op);
  }

  void classify(Operation *op) {
    if (llvm::all_of(op->getOperands(), [&](Value x) { return constantOps.contains(x.getDefiningOp()); }) &&
        !dependsOnSizes(op))
      constantOps.insert(op);
    else
      constantOps.erase(op);
  }

  bool runsEveryCall(Operation *op) const { return isGraphOp(op) && !constantOps.contains(op); }

  void visit(Operation *root) {
    extentsToFix(root).fixed();
    classify(root);
    if (auto twin = settled.find(root); twin != settled.end())
      return replace(root, (*twin)->getResults());
    Rewriter rewriter(root, constantOps, this);
    for (const Rule &rule : rules) {
      Value value = rule.apply(rewriter, root);
      if (!value)
        continue;
      rewriter.actFor(root);
      SmallVector<Value> values;
      for (Value result : root->getResults())
        values.push_back(conform(rewriter, value, result));
      // An input that goes straight to an output is copied, and that copy is all that can bear the name.
      if (isa<mlir::BlockArgument>(values[0]) && !firstReader(root->getResult(0))) {
        if (auto map = dyn_cast<MapOp>(root); map && map.getFunction() == "identity")
          break;
        values[0] = MapOp::create(rewriter.builder, root->getLoc(), value.getType(), "identity", value);
      }
      return replace(root, values);
    }
    settled.insert(root);
  }

  /// Gives `value` the type of `old`. An op that the rule has just built can round to the dtype by itself.
  Value conform(Rewriter &rewriter, Value value, Value old) {
    if (dtypeOf(value) != dtypeOf(old)) {
      Operation *op = value.getDefiningOp();
      if (built.contains(op) && !isa<ConstantOp, CastOp, ReshapeOp>(op) && isFloat(value) && isFloat(old) &&
          old.getDefiningOp()->getNumResults() == 1)
        value.setType(typeOf(value).clone(dtypeOf(old)));
      else
        value = rewriter.create<CastOp>(dtypeOf(old), value);
    }
    if (value.getType() != old.getType())
      value = ReorderOp::create(rewriter.builder, rewriter.location, old.getType(), value, nullptr);
    return value;
  }

  void replace(Operation *root, mlir::ValueRange values) {
    Operation *heir = values[0].getDefiningOp();
    if (Operation *reader = firstReader(root->getResult(0)); reader && (!heir || isa<ConstantOp>(heir)))
      heir = reader;
    root->replaceAllUsesWith(values);

    llvm::SetVector<Operation *> candidates = built;
    candidates.insert(root);
    while (!candidates.empty()) {
      Operation *op = candidates.pop_back_val();
      if (!isGraphOp(op) || !op->use_empty())
        continue;
      for (Value operand : op->getOperands())
        if (Operation *producer = operand.getDefiningOp())
          candidates.insert(producer);
      bequeath(op, heir);
      erase(op);
    }
  }

  /// The names go to the new op that acts for `op`, if there is one. Lists are joined in constant time, where
  /// fusing locations at each step would be quadratic in the length of a chain.
  void bequeath(Operation *op, Operation *heir) {
    if (isa<ConstantOp>(op) || !heir)
      return;
    for (Operation *successor : built)
      if (successor != op && successor->getLoc() == op->getLoc() && runsEveryCall(successor))
        heir = successor;
    std::list<mlir::Location> names = std::move(inherited[op]);
    names.push_front(op->getLoc());
    std::list<mlir::Location> &estate = inherited[heir];
    // Ops go from last to first, and a new op lists them in the model's order.
    estate.splice(built.contains(heir) ? estate.begin() : estate.end(), names);
  }

  void erase(Operation *op) {
    if (auto twin = settled.find(op); twin != settled.end() && *twin == op)
      settled.erase(twin);
    built.remove(op);
    constantOps.erase(op);
    inherited.erase(op);
    op->erase();
  }

  static void addNames(Operation *op, SmallVector<mlir::Location> names) {
    names.insert(names.begin(), op->getLoc());
    op->setLoc(mlir::FusedLoc::get(op->getContext(), names));
  }

  /// A node that still has an op of its own is not named on another.
  void writeInheritedNames() {
    llvm::DenseSet<mlir::Location> represented;
    for (Operation &op : block)
      if (runsEveryCall(&op))
        represented.insert(op.getLoc());
    for (auto &[op, names] : inherited)
      addNames(op, llvm::filter_to_vector(names,
                                          [&](mlir::Location name) { return !represented.contains(name); }));
  }

  /// A node that depends on constants alone is folded into the first op that reads it in every call.
  void nameConstantNodes() {
    llvm::StringSet<> named;
    for (Operation &op : block)
      if (runsEveryCall(&op))
        named.insert_range(nodeNames(op.getLoc()));
    for (Operation &reader : block) {
      if (!runsEveryCall(&reader))
        continue;
      SmallVector<mlir::Location> names;
      for (SmallVector<Value> pending = reader.getOperands(); !pending.empty();) {
        Operation *op = pending.pop_back_val().getDefiningOp();
        if (!constantOps.contains(op) || isa<ConstantOp>(op) || !folded.insert(op).second)
          continue;
        if (!llvm::all_of(nodeNames(op->getLoc()), [&](StringRef name) { return named.contains(name); }))
          names.push_back(op->getLoc());
        llvm::append_range(pending, op->getOperands());
      }
      addNames(&reader, names);
    }
  }

  mlir::Block &block;
  ArrayRef<Rule> rules;
  /// The ops that the current rule has built, in order.
  llvm::SetVector<Operation *> built;
  /// The ops that the sweep has passed.
  llvm::DenseSet<Operation *, SameComputation> settled;
  llvm::DenseSet<Operation *> constantOps, folded;
  llvm::DenseMap<Operation *, std::list<mlir::Location>> inherited;
};

} // namespace

mlir::LogicalResult applyRules(mlir::ModuleOp module, ArrayRef<Rule> rules) {
  try {
    for (auto function : module.getOps<mlir::func::FuncOp>())
      if (function.getBody().hasOneBlock())
        Sweep(function.front(), rules).run();
  } catch (const Rewriter::Refusal &) {
    return mlir::failure();
  }
  return mlir::success();
}

} // namespace lamella::passes::rewrite
