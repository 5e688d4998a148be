// Rewrite rules on the graph, and the driver that applies them.
#pragma once

#include "dialect/Limits.h"
#include "dialect/Requirements.h"

#include <mlir/IR/BuiltinOps.h>

#include <functional>

namespace lamella::passes::rewrite {

using namespace ir;

/// What a rule builds with. New ops stand before the rule's root, and have its location.
///
/// Arithmetic gives f32, and data movement keeps its input's dtype. A helper that would do nothing returns
/// its input.
///
/// A rule that needs a fact about an open extent proves it, `require`s it, or does not fire. One that can do
/// none of those asks for `Extent::fixed`, which throws, and the model is then compiled for each size.
class Rewriter {
public:
  /// Unwinds a rule that has emitted an error.
  struct Refusal {};

  Rewriter(Operation *root, const llvm::DenseSet<Operation *> &constantOps,
           mlir::OpBuilder::Listener *listener)
      : builder(root, listener), location(root->getLoc()), constantOps(constantOps) {}

  /// Whether `value` depends on constants alone. Known for all that stands before the root.
  bool isConstant(Value value) const { return constantOps.contains(value.getDefiningOp()); }

  /// Gives the ops that follow the location of `op`, whose work they take over.
  void actFor(Operation *op) { location = op->getLoc(); }

  [[noreturn]] void refuse(const llvm::Twine &message) const;

  /// Has each call check that `a` is at least `b`. `format` has a `{}` for each of them.
  void require(const Extent &a, const Extent &b, StringRef format);

  template <typename Op, typename... Args> Value create(mlir::Type dtype, Args &&...args) {
    return infer(
        Op::create(builder, location, mlir::RankedTensorType::get({}, dtype), std::forward<Args>(args)...));
  }
  /// A copy of `op` with other operands, which `edit` may change before its shape is inferred.
  Value clone(Operation *op, mlir::ValueRange operands, llvm::function_ref<void(Operation *)> edit = nullptr);

  Value constant(mlir::DenseElementsAttr value);
  Value number(double value);
  Value size(const Extent &extent);
  Value map(StringRef function, ArrayRef<Value> operands);
  /// `x·scale + shift`, where either may be null.
  Value affine(Value x, Value scale, Value shift);
  /// `1 / sqrt(variance + eps)`, times `weight` if there is one.
  Value normScale(Value variance, double eps, Value weight);

  Value reshape(Value x, const Extents &shape);
  /// The same tensor, with extents that the requirements make equal to its own.
  Value restate(Value x, const Extents &shape);
  Value broadcast(Value x, const Extents &shape);
  Value transpose(Value x, ArrayRef<int64_t> perm);
  /// Appends axes of extent 1. A null value stays null.
  Value withRank(Value x, int64_t rank);
  /// One value, or a vector along `axis`, shaped to broadcast against a tensor of this rank.
  Value alongAxis(Value parameter, int64_t axis, int64_t rank);

  mlir::Type f32() { return builder.getF32Type(); }

  /// Whether taps between these two extents should be a formula. A list is a little faster where it has no
  /// short period, but takes time and memory to compile.
  bool prefersFormula(const Extent &extent, const Extent &size) const {
    // A short axis that is stretched has a long period, so its list is kept for longer.
    return !Extents{extent, size}.isFixed() ||
           std::clamp(extent.fixed(), size.fixed() / 16, size.fixed()) > longestListed;
  }
  int64_t longestListed = 1 << 16;

  mlir::OpBuilder builder;
  mlir::Location location;

private:
  Value infer(Operation *op);

  const llvm::DenseSet<Operation *> &constantOps;
};

/// A rule returns the value that replaces its root, or builds nothing and returns null. The driver gives that
/// value the root's dtype and layout.
class Rule {
public:
  /// A rule for the ops of type `Op`, which may be `Operation *`.
  template <typename Op>
  Rule(Value (*rule)(Rewriter &, Op))
      : apply([rule](Rewriter &rewriter, Operation *root) -> Value {
          if constexpr (std::is_pointer_v<Op>)
            return rule(rewriter, root);
          else
            return isa<Op>(root) ? rule(rewriter, cast<Op>(root)) : nullptr;
        }) {}

  std::function<Value(Rewriter &, Operation *)> apply;
};

/// Applies the first rule that matches to each op in order, and then to the ops that the rule built. It also
/// removes dead and repeated ops. Each node that the results depend on stays named in the location of an op
/// that runs in every call.
mlir::LogicalResult applyRules(mlir::ModuleOp module, ArrayRef<Rule> rules);

/// An integer result is rounded where it stands, so algebra holds for floats alone.
inline bool isFloat(Value tensor) { return isa<mlir::FloatType>(dtypeOf(tensor)); }

inline bool keepsDtype(Operation *op) {
  return llvm::all_of(op->getOperands(), [&](Value x) { return dtypeOf(x) == dtypeOf(op->getResult(0)); });
}

/// The op that gives `value`, if it is an `Op` that moves data without converting it.
template <typename Op> Op movedBy(Value value) {
  auto op = value.getDefiningOp<Op>();
  return op && keepsDtype(op) ? op : nullptr;
}

inline bool allEqual(const Extents &values, int64_t to) {
  return llvm::all_of(values, [&](const Extent &value) { return value == to; });
}

/// 0, 1, ..., count - 1
inline Shape iota(int64_t count) { return llvm::to_vector(llvm::seq(count)); }

inline Shape join(ArrayRef<int64_t> front, ArrayRef<int64_t> back) {
  return llvm::to_vector(llvm::concat<const int64_t>(front, back));
}

inline Extent valuesPerResult(ReduceOp reduce) {
  Extent count = 1;
  for (int64_t axis : reduce.getAxes())
    count *= extentsOf(reduce.getInput())[axis];
  return count;
}

inline Rounding roundingOf(ResampleOp op) {
  return op.getRounding().value_or(op.getCoordinates() == Coordinates::asymmetric ? Rounding::floor
                                                                                  : Rounding::half_up);
}

} // namespace lamella::passes::rewrite
