#pragma once

#include "codegen/Index.h"
#include "dialect/Lanes.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/IR/BuiltinOps.h>

namespace lamella::codegen {

using ir::Lanes;
using Vectors = SmallVector<Lanes>;

/// The f32 values in a cache line.
constexpr int64_t kLine = ir::kLineBytes / sizeof(float);
constexpr int64_t kPage = 4096;
/// The upper bound of an offset or a count that nothing more is known of.
constexpr double kAnyNumber = 0x1p48;

/// Emits one function's control flow, integers and tables, so that a generator reads like its loop nest.
class Emitter {
public:
  Emitter(mlir::ModuleOp module, mlir::Block *body, ir::TargetAttr target);

  const ir::TargetAttr target;
  /// The f32 values in a vector.
  const int64_t width;
  const mlir::Type f32, pointer;

  template <typename Op, typename... Args> Op create(Args &&...args) {
    return Op::create(context.builder, context.location, std::forward<Args>(args)...);
  }
  mlir::OpBuilder &builder() { return context.builder; }
  mlir::VectorType vectorOf(mlir::Type element) const { return mlir::VectorType::get({width}, element); }
  Lanes wrap(Value vector) { return {context, vector}; }
  Lanes splat(double number);
  /// A vector of i32 that holds `first + lane·step`.
  Lanes ramp(const Index &first, int64_t step = 1);
  /// True in lanes [first, last).
  Lanes mask(int64_t first, const Index &last);

  /// `number` in each lane, as f32.
  Lanes asFloats(const Index &number);

  /// The size of each open dimension.
  llvm::StringMap<Index> sizes;
  Index indexOf(const Extent &formula);
  /// The same for a count of elements, which the checks of a call have found to be in range.
  Index countOf(const Extent &formula);
  /// The extent of one axis of a tensor. Generators learn extents only through this.
  Index extentOf(Value tensor, int64_t axis) { return countOf(ir::extentsOf(tensor)[axis]); }
  /// The tile that the last digit of `number` picks, of those that cut `extent`. It leaves the other digits.
  Range takeTile(Index &number, const Index &extent, int64_t tile);

  /// `index` as an i64.
  Value valueOf(const Index &index);
  /// A run-time i64 whose bounds the caller vouches for.
  Index bounded(Value value, double lowest, double highest);
  template <typename Op> Index compute(const Index &a, const Index &b, double lowest, double highest) {
    return bounded(shared<Op>(valueOf(a), valueOf(b)), lowest, highest);
  }
  /// `base + offset`, in elements of `dtype`.
  Value address(Value base, mlir::Type dtype, const Index &offset);

  void loop(const Index &count, function_ref<void(const Index &)> body);
  Vectors loop(const Index &count, const Vectors &carried,
               function_ref<Vectors(const Index &, const Vectors &)> body);
  /// One loop in the next, the first outermost.
  void loops(ArrayRef<Index> counts, function_ref<void(ArrayRef<Index>)> body);
  /// Steps through `range` in runs of `step`, of which the last may be shorter.
  void inSteps(const Range &range, int64_t step, function_ref<void(const Range &)> body);

  /// Cuts `range` at the multiples of `length`, and visits each part with the number of the run that it lies
  /// in.
  void inRuns(const Range &range, int64_t length, function_ref<void(const Index &, const Range &)> body);

  /// Emits `body`, which works on several independent vectors in turn, and then shuffles their ops together.
  /// None of its loads may read what it stores.
  void interleaved(function_ref<void()> body);

  /// As an i1.
  Value holds(const Condition &condition);
  Condition asCondition(Value test);
  void when(ArrayRef<Condition> all, function_ref<void()> body, function_ref<void()> otherwise = {});
  Vectors choose(const Condition &condition, function_ref<Vectors()> body, function_ref<Vectors()> otherwise);

  /// The address of a constant array of i32 or f32.
  Value table(mlir::DenseElementsAttr values);
  Index lookUp(ArrayRef<int32_t> values, const Index &position);
  Index lookUp(ArrayRef<int64_t> values, const Index &position);
  /// The address of an array on the stack that holds `values`, which are i64 or pointers, and has `room` for
  /// more.
  Value onStack(ArrayRef<Value> values, int64_t room = 0);
  /// An element of an array of i64 that are not negative.
  Index numberAt(Value array, const Index &position);
  void setNumberAt(Value array, const Index &position, const Index &number);

  /// Room for this many f32 values in the task's scratch, as an offset in f32 values.
  int64_t reserve(int64_t count);
  int64_t scratchBytes() const { return reserved * int64_t(sizeof(float)); }
  Value scratch;

private:
  using Key = std::tuple<const void *, const void *, const void *>;

  /// Emits an op only if an enclosing block does not hold its twin.
  Value remembered(Key key, function_ref<Value()> emit);
  template <typename Op> Value shared(Value a, Value b) {
    return remembered(
        {mlir::TypeID::get<Op>().getAsOpaquePointer(), a.getAsOpaquePointer(), b.getAsOpaquePointer()},
        [&]() -> Value { return create<Op>(a, b); });
  }
  Value constant(mlir::TypedAttr value);

  /// Emits `body` into `block`, and yields what it returns.
  void fill(mlir::Block *block, function_ref<Vectors()> body);
  Vectors wrapAll(mlir::ValueRange values);

  mlir::ModuleOp module;
  ir::FormulaContext context;
  llvm::DenseMap<Key, Value> known;
  SmallVector<Key> knownInOrder;
  llvm::DenseMap<Value, int64_t> orders;
  llvm::DenseMap<mlir::Attribute, mlir::StringAttr> tables;
  int64_t reserved = 0;
};

} // namespace lamella::codegen
