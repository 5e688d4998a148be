// Where the graph meets the caller's buffers.
#include "passes/fuse/Fuse.h"

namespace lamella::passes {

using namespace mlir;

namespace {

Value copyOf(OpBuilder &builder, Value tensor, Type type) {
  return ir::ReorderOp::create(builder, builder.getUnknownLoc(), type, tensor, IntegerAttr());
}

Type plainTypeOf(Value tensor) { return ir::withLayout(tensor.getType(), {}); }

void dropEmptyTensors(func::FuncOp function) {
  for (Operation &op : llvm::make_early_inc_range(function.front().without_terminator())) {
    if (op.getNumResults() == 0 || isa<ir::ConstantOp, ir::KernelOp>(op) || ir::countOf(op.getResult(0)) > 0)
      continue;
    OpBuilder builder(&op);
    for (Value result : op.getResults())
      result.replaceAllUsesWith(
          ir::ConstantOp::create(builder, builder.getUnknownLoc(), result.getType(),
                                 DenseElementsAttr::get(ir::typeOf(result), ArrayRef<Attribute>())));
    op.erase();
  }
}

/// Kernels read a caller's array in whatever layout it has. Only a reshape needs it row-major.
void readInputsInPlace(func::FuncOp function) {
  for (BlockArgument input : function.getArguments()) {
    for (Operation *user : llvm::to_vector(input.getUsers())) {
      if (!isa<ir::ReorderOp>(user) || plainTypeOf(user->getResult(0)) != plainTypeOf(input))
        continue;
      user->getResult(0).replaceUsesWithIf(input, [](OpOperand &use) {
        return !isa<ir::ReshapeOp, func::ReturnOp, ir::KernelOp>(use.getOwner());
      });
    }
  }
}

/// A model that wants its channels last ends in a transpose. Its producer stores them that way instead.
void storeChannelsLast(func::FuncOp function) {
  const DenseSet<Operation *> constants = constantOps(function);
  for (ir::TransposeOp transpose : function.getOps<ir::TransposeOp>()) {
    const ArrayRef<int64_t> perm = transpose.getPerm();
    const Value input = transpose.getInput();
    if (perm.size() < 3 || perm.size() > 5 || perm.back() != 1 || !llvm::is_sorted(perm.drop_back()) ||
        ir::movesNothing(transpose) || constants.contains(transpose) ||
        !ir::storageOf(input).getDefiningOp() || ir::isOpen(input, 1) ||
        transpose.getType() != plainTypeOf(transpose) || ir::dtypeOf(input) != ir::dtypeOf(transpose) ||
        llvm::none_of(transpose->getUsers(), llvm::IsaPred<ir::ReshapeOp, func::ReturnOp>))
      continue;
    OpBuilder builder(transpose);
    const auto layout = ir::LayoutAttr::get(function.getContext(), perm, 0, 1);
    transpose.getInputMutable().assign(copyOf(builder, input, ir::withLayout(input.getType(), layout)));
  }
}

void keepReshapesPlain(func::FuncOp function) {
  for (ir::ReshapeOp reshape : llvm::to_vector(function.getOps<ir::ReshapeOp>())) {
    OpBuilder builder(reshape);
    const Value input = reshape.getInput(), result = reshape.getResult();
    const Type plain = ir::tensorType(ir::extentsOf(input), ir::dtypeOf(result));
    if (!ir::LayoutAttr::of(input.getType()).isPlain() || ir::dtypeOf(input) != ir::dtypeOf(result))
      reshape.getInputMutable().assign(copyOf(builder, input, plain));
    if (ir::LayoutAttr::of(result.getType()).isPlain())
      continue;
    builder.setInsertionPointAfter(reshape);
    const Value copy = copyOf(builder, result, result.getType());
    reshape.getResult().replaceAllUsesExcept(copy, copy.getDefiningOp());
    reshape.getResult().setType(cast<RankedTensorType>(plainTypeOf(result)));
  }
}

/// Each result needs an op of its own, to write it into the caller's buffer.
void giveResultsWriters(func::FuncOp function) {
  const DenseSet<Operation *> constants = constantOps(function);
  Operation *exit = function.front().getTerminator();
  OpBuilder builder(exit);
  DenseSet<Value> written;
  for (OpOperand &result : exit->getOpOperands()) {
    const Value storage = ir::storageOf(result.get());
    Operation *writer = storage.getDefiningOp();
    if (ir::countOf(storage) > 0 &&
        (!writer || constants.contains(writer) || !written.insert(storage).second))
      result.set(copyOf(builder, result.get(), result.get().getType()));
  }
}

/// Whether the kernel reads each element of its input only to compute the same element of its result.
bool readsInPlace(ir::KernelOp kernel, OpOperand &input) {
  SmallVector<Value> reached{kernel.getBody()->getArgument(input.getOperandNumber())};
  for (size_t next = 0; next < reached.size(); ++next) {
    for (Operation *user : reached[next].getUsers()) {
      if (!isa<ir::YieldOp>(user) && !ir::isElementwise(user))
        return false;
      if (ir::isElementwise(user) && !llvm::is_contained(reached, user->getResult(0)))
        reached.push_back(user->getResult(0));
    }
  }
  return input.get().getType() == kernel.getResult(0).getType();
}

bool isReadAfter(Value tensor, ir::KernelOp writer) {
  return llvm::any_of(tensor.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (ir::movesNothing(user))
      return isReadAfter(user->getResult(0), writer);
    return user == writer ? !readsInPlace(writer, use) : writer->isBeforeInBlock(user);
  });
}

} // namespace

void prepareBoundaries(func::FuncOp function) {
  dropEmptyTensors(function);
  readInputsInPlace(function);
  storeChannelsLast(function);
  keepReshapesPlain(function);
  giveResultsWriters(function);
}

void protectOverwrittenInputs(func::FuncOp function) {
  Operation *exit = function.front().getTerminator();
  OpBuilder builder(exit);
  for (OpOperand &result : exit->getOpOperands()) {
    auto input = function.getResultAttrOfType<IntegerAttr>(result.getOperandNumber(), ir::kOverwritesAttr);
    auto writer = ir::storageOf(result.get()).getDefiningOp<ir::KernelOp>();
    if (!input || !writer || !isReadAfter(function.getArgument(input.getInt()), writer))
      continue;
    Operation *copy = copyOf(builder, result.get(), result.get().getType()).getDefiningOp();
    result.set(buildKernel(builder, copy, copy->getResults()).getResult(0));
    copy->erase();
  }
}

} // namespace lamella::passes
