#include "dialect/Kernel.h"

#include "dialect/Dot.h"
#include "dialect/Elementwise.h"
#include "dialect/Limits.h"
#include "dialect/Winograd.h"

#include <llvm/ADT/SetVector.h>

namespace lamella::ir {

using namespace mlir;

bool isElementwise(Operation *op) {
  auto reorder = dyn_cast_or_null<ReorderOp>(op);
  return isa_and_nonnull<MapOp, CastOp, SizeOp>(op) || (reorder && !reorder.getLanes());
}

int64_t instructionsOf(Operation *op) {
  constexpr int64_t kCast = 4;
  auto map = dyn_cast<MapOp>(op);
  return map ? int64_t(findElementwise(map.getFunction())->cost) : isa<CastOp>(op) ? kCast : 0;
}

bool isView(Operation *op) { return isa_and_nonnull<SliceOp, TransposeOp, BroadcastOp>(op); }

bool isStage(Operation *op) {
  return isa_and_nonnull<ConvOp, WeightGradientOp, PackFilterOp, TapsOp, ReduceOp, SoftmaxOp, LayerNormOp,
                         ConcatOp, PadOp, ReorderOp>(op) &&
         !isElementwise(op);
}

SmallVector<Value> stagesUnder(Value tensor) {
  SmallVector<Value> stages;
  llvm::SmallSetVector<Value, 16> reached;
  reached.insert(tensor);
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next].getDefiningOp();
    if (isStage(op))
      stages.push_back(reached[next]);
    else if (op)
      reached.insert(op->operand_begin(), op->operand_end());
  }
  return stages;
}

Value outside(Value tensor) {
  auto argument = dyn_cast<BlockArgument>(tensor);
  auto kernel = argument ? dyn_cast<KernelOp>(argument.getOwner()->getParentOp()) : KernelOp();
  return kernel ? kernel.getOperand(argument.getArgNumber()) : tensor;
}

// Types and attributes are uniqued, so their addresses identify them.
std::string structuralKey(KernelOp kernel) {
  std::string key;
  llvm::raw_string_ostream out(key);
  DenseMap<Value, size_t> numbers;
  auto define = [&](ValueRange values) {
    for (Value value : values) {
      numbers.try_emplace(value, numbers.size());
      out << value.getType().getAsOpaquePointer() << ',';
    }
  };
  out << kernel.getTileAttr().getAsOpaquePointer() << kernel.getLanes().value_or(-1) << ';';
  define(kernel.getBody()->getArguments());
  for (Operation &op : *kernel.getBody()) {
    out << op.getName() << op.getAttrDictionary().getAsOpaquePointer();
    for (Value operand : op.getOperands())
      out << '%' << numbers.lookup(operand);
    out << '=';
    define(op.getResults());
  }
  return key;
}

Extents tileGrid(KernelOp kernel) {
  Extents grid;
  for (auto [extent, tile] : llvm::zip_equal(extentsOf(kernel.root()), *kernel.getTile()))
    grid.push_back(ceilDiv(extent, tile));
  return grid;
}

ArrayRef<int64_t> cellOf(KernelOp kernel) {
  auto cell = kernel.moments()->getAttrOfType<DenseI64ArrayAttr>(kCellAttr);
  return cell ? cell.asArrayRef() : kernel.getTile()->drop_front(2);
}

Extents cellGrid(KernelOp kernel) {
  Extents grid;
  for (auto [extent, cell] : llvm::zip_equal(extentsOf(kernel.root()).withoutFirst(2), cellOf(kernel)))
    grid.push_back(ceilDiv(extent, cell));
  return grid;
}

// A count, a mean and a centred sum of squares, for each channel of each sample in each cell.
Extent partialSumBytes(KernelOp kernel) {
  if (!kernel.moments())
    return 0;
  return 3 * extentsOf(kernel.root()).first(2).product() * cellGrid(kernel).product() *
         int64_t(sizeof(float));
}

int64_t contiguousAxis(Type tensor) {
  const LayoutAttr layout = LayoutAttr::of(tensor);
  if (layout.getBlock() > 1)
    return layout.getBlockAxis();
  for (int64_t axis : llvm::reverse(layout.getOrder()))
    if (cast<RankedTensorType>(tensor).getDimSize(axis) > 1 ||
        (isOpen(tensor) && !extentsOf(tensor)[axis].isFixed()))
      return axis;
  return kNoAxis;
}

bool looksAhead(KernelOp kernel, TargetAttr target) {
  int64_t bytes = storedBytes(kernel.getResult(0).getType());
  for (BlockArgument input : kernel.getBody()->getArguments())
    if (llvm::none_of(input.getUses(), [](OpOperand &use) {
          return isa<ConvOp>(use.getOwner()) && use.getOperandNumber() > 0;
        }))
      bytes += storedBytes(input.getType());
  // A lone conv that reads in place touches memory all along, and the hardware keeps up with that.
  auto convs = kernel.getBody()->getOps<ConvOp>();
  auto readsAllAlong = [](ConvOp conv) {
    return ConvGeometry(conv).isDepthwise() ||
           (hasDisjointWindows(conv) && isa<BlockArgument>(conv.getInput()));
  };
  const bool computesApart = llvm::hasNItemsOrMore(convs, 2) || !llvm::all_of(convs, readsAllAlong);
  return computesApart && bytes >= 7 * target.getL2();
}

// An ordinary store first reads its line from memory. Where the result will have left the last cache before
// it is read, and no dense product hides that wait, it is stored past the caches. That is slow unless whole
// lines are written at once.
bool streamsResult(KernelOp kernel, TargetAttr target) {
  constexpr int64_t kBeyondCaches = 24 << 20, kLine = kLineBytes / sizeof(float);
  if (!target.isX64() || !kernel.stored() || kernel.moments() || elementBytes(dtypeOf(kernel.stored())) < 4 ||
      storedBytes(kernel.stored().getType()) < kBeyondCaches)
    return false;
  const Extent run = storedExtentsOf(kernel.stored().getType()).back();
  if (run % (LayoutAttr::of(kernel.stored().getType()).getBlock() > 1 ? target.getLanes() : kLine) != 0)
    return false;
  return llvm::all_of(*kernel.getBody(), [&](Operation &op) {
    auto conv = dyn_cast<ConvOp>(op);
    return conv ? ConvGeometry(conv).isDepthwise()
                : target.getLanes() == kLine || !isa<ReorderOp>(op) || !isStage(&op);
  });
}

bool carriesIntegersAsBits(KernelOp kernel) {
  auto isInteger = [](Value tensor) { return dtypeOf(tensor).isInteger(32); };
  return llvm::all_of(kernel.getBody()->without_terminator(), [&](Operation &op) {
    if (IntegerProduct::of(&op))
      return true;
    auto taps = dyn_cast<TapsOp>(op);
    const bool moves =
        isView(&op) || isa<ConcatOp, ReorderOp>(op) || (taps && taps.tapCount() == 1 && !taps.getWeights());
    auto tensors = llvm::concat<Value>(op.getOperands(), op.getResults());
    return llvm::none_of(tensors, isInteger) || (moves && llvm::all_of(tensors, isInteger));
  });
}

bool movesNothing(Operation *op) {
  auto transpose = dyn_cast_or_null<TransposeOp>(op);
  if (!transpose)
    return isa_and_nonnull<ReshapeOp>(op);
  const LayoutAttr from = LayoutAttr::of(transpose.getInput().getType());
  return dtypeOf(transpose) == dtypeOf(transpose.getInput()) &&
         LayoutAttr::of(transpose.getType()).isPlain() && from.getBlock() == 1 && !from.isPlain() &&
         from.getOrder() == transpose.getPerm();
}

Value storageOf(Value tensor) {
  while (movesNothing(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

bool changesBetweenCalls(Value tensor) {
  Operation *writer = storageOf(tensor).getDefiningOp();
  return !writer || isa<KernelOp>(writer);
}

MomentsOp KernelOp::moments() {
  auto found = getBody()->getOps<MomentsOp>();
  return found.empty() ? MomentsOp() : *found.begin();
}

Value KernelOp::root() {
  MomentsOp statistics = moments();
  return statistics ? statistics.getInput() : getBody()->getTerminator()->getOperand(0);
}

Value KernelOp::stored() { return moments() && getNumResults() == 2 ? Value() : getResult(0); }

namespace {

LogicalResult verifyResults(KernelOp kernel) {
  Block *body = kernel.getBody();
  auto yield = body->empty() ? YieldOp() : dyn_cast<YieldOp>(body->back());
  if (!yield || yield.getOperandTypes() != kernel.getResultTypes())
    return kernel.emitOpError("expected its body to yield the types of its results");
  MomentsOp moments = kernel.moments();
  if (!moments)
    return kernel.getNumResults() == 1 ? success() : kernel.emitOpError("expected one result");
  SmallVector<Value> all{moments.getInput(), moments.getMean(), moments.getVariance()};
  if (!llvm::equal(yield.getValues(), all) && !llvm::equal(yield.getValues(), ArrayRef(all).drop_front()))
    return kernel.emitOpError("expected to yield a mean and a variance, after their input or alone");
  if (!moments.getMean().hasOneUse() || !moments.getVariance().hasOneUse())
    return kernel.emitOpError("expected its moments to be read only by later kernels");
  return success();
}

LogicalResult verifyMember(Operation *op) {
  const bool splat = isa<ConstantOp>(op) && splatValue(op->getResult(0));
  if (!isElementwise(op) && !isView(op) && !isStage(op) && !isa<MomentsOp, YieldOp>(op) && !splat)
    return op->emitOpError("has no generator, so it cannot stand in a kernel");
  if (!isa<YieldOp>(op) && op->use_empty())
    return op->emitOpError("expected a reader in its kernel");
  for (Value operand : op->getOperands()) {
    const bool moved = isView(op) || (isElementwise(op) && isBroadcast(operand, op->getResult(0)));
    if (moved && !stagesUnder(operand).empty())
      return op->emitOpError("cannot view or broadcast what a stage of the same kernel computes");
  }
  if (!extentsToFix(op).isFixed() || (readsOpenRows(op) && !stagesUnder(op->getOperand(0)).empty()))
    return op->emitOpError("expected fixed channels, and no stage before a reduction along an open axis");
  if (auto gradient = dyn_cast<WeightGradientOp>(op); gradient && !gradient.getParts())
    return op->emitOpError("expected to be in parts; run --lamella-expand first");
  if (isa<ConvOp>(op) && !llvm::all_of(op->getOperands().drop_front(), llvm::IsaPred<BlockArgument>))
    return op->emitOpError("expected its weight and bias to be inputs of the kernel");
  if (IntegerProduct::of(op) && op->getNumOperands() > 2 && !op->hasAttr(kScheduleAttr))
    return op->emitOpError("expected an integer conv to have no bias");
  return success();
}

/// For a conv, or for its weight's gradient.
LogicalResult verifySchedule(Operation *op, const ConvGeometry &geometry) {
  constexpr int64_t kMostRegisters = 32;
  auto schedule = op->getAttrOfType<ScheduleAttr>(kScheduleAttr);
  if (!schedule)
    return op->emitOpError("expected a schedule in a planned kernel");
  const ArrayRef<int64_t> registers = schedule.getRegisters(), winograd = schedule.getWinograd();
  const size_t rank = geometry.axes.size() + 2;
  if (registers.size() != rank ||
      llvm::any_of(registers, [](int64_t n) { return n < 1 || n > kMostRegisters; }))
    return op->emitOpError("expected 1 to ") << kMostRegisters << " registers on each of " << rank << " axes";
  if (schedule.getChunk() < 1 || (!winograd.empty() && !canUseWinograd(geometry, winograd)))
    return op->emitOpError("expected a positive chunk, and Winograd tiles that serve this conv");
  return success();
}

LogicalResult verifySchedule(ConvOp conv) {
  if (failed(verifySchedule(conv, ConvGeometry(conv))))
    return failure();
  const auto schedule = conv->getAttrOfType<ScheduleAttr>(kScheduleAttr);
  const ArrayRef<int64_t> registers = schedule.getRegisters(), winograd = schedule.getWinograd();
  const Dot &dot = Dot::of(conv);
  // Packing changes the weight's dtype, so any float conv may round to bf16 here.
  if (TargetAttr::of(conv) && !serves(dot, conv, /*mayRoundToBf16=*/true))
    return conv.emitOpError("expected a dot step that serves this conv on this target, found '")
           << dot.name << "'";
  if (!winograd.empty() && IntegerProduct::of(conv) &&
      (dot.input != Word::s16 || !isExactIn16Bits(conv, winograd)))
    return conv.emitOpError("expected Winograd tiles that keep its sums exact");
  if (dot.isSquare && (!winograd.empty() || registers.back() % 2 != 0))
    return conv.emitOpError("expected a direct conv with an even number of rows for '") << dot.name << "'";
  return success();
}

LogicalResult verifyPlan(KernelOp kernel) {
  const Extents shape = extentsOf(kernel.root());
  if (llvm::is_contained(shape, 0))
    return kernel.emitOpError("expected a result that is not empty");
  if (!kernel.getTile())
    return success();
  if (!kernel.getLanes() || llvm::any_of(llvm::zip(*kernel.getTile(), shape), [](auto pair) {
        return std::get<0>(pair) > std::get<1>(pair).highest();
      }))
    return kernel.emitOpError("expected lanes, and a tile no larger than its result");
  auto isWhole = [](auto axis) {
    auto [cell, tile, extent] = axis;
    return cell >= 1 && (tile % cell == 0 || tile == extent.highest());
  };
  if (kernel.moments() &&
      (cellOf(kernel).size() + 2 != shape.size() ||
       !llvm::all_of(llvm::zip(cellOf(kernel), kernel.getTile()->drop_front(2), shape.withoutFirst(2)),
                     isWhole)))
    return kernel.emitOpError("expected its tile to hold whole cells of its moments");
  for (ReorderOp reorder : kernel.getBody()->getOps<ReorderOp>())
    if (reorder.getLanes() && *kernel.getLanes() < 0)
      return reorder.emitOpError("expected a kernel with an axis in its lanes");
  for (WeightGradientOp gradient : kernel.getBody()->getOps<WeightGradientOp>()) {
    if (!gradient.getBlock())
      return gradient.emitOpError("expected a block in a planned kernel");
    if (failed(verifySchedule(gradient, ConvGeometry(gradient))))
      return failure();
  }
  return success(llvm::all_of(kernel.getBody()->getOps<ConvOp>(),
                              [](ConvOp conv) { return succeeded(verifySchedule(conv)); }));
}

} // namespace

LogicalResult KernelOp::verify() {
  if (getBody()->getArgumentTypes() != getOperandTypes())
    return emitOpError("expected its body to take the types of its inputs");
  for (Type type : getOperandTypes())
    if (failed(checkTensorType(cast<RankedTensorType>(type), "an input", [&] { return emitOpError(); })))
      return failure();
  // MLIR comes to a body only after its op, and all that follows relies on it.
  for (Operation &op : *getBody())
    if (failed(op.getName().verifyInvariants(&op)))
      return failure();
  if (failed(verifyResults(*this)))
    return failure();
  for (Operation &op : *getBody())
    if (failed(verifyMember(&op)))
      return failure();

  const int64_t rank = rankOf(root());
  if (auto tile = getTile();
      tile && (std::ssize(*tile) != rank || llvm::any_of(*tile, [](int64_t n) { return n < 1; })))
    return emitOpError("expected a tile of ") << rank << " positive extents";
  if (auto lanes = getLanes(); lanes && (*lanes < -1 || *lanes >= rank))
    return emitOpError("expected its lanes on one of ") << rank << " axes, but found axis " << *lanes;
  if (getOffsets() && getOffsets()->size() != getNumResults() + 1)
    return emitOpError("expected an offset for each result, and one for its partial sums");
  return verifyPlan(*this);
}

} // namespace lamella::ir
