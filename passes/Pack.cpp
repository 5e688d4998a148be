// Weights are transformed and packed by ordinary ops. Whatever depends on constants alone then moves to
// `@prepare`, which the same passes and generators compile, so that no arithmetic on weights is written
// twice.
#include "dialect/Dot.h"
#include "dialect/Features.h"
#include "dialect/Winograd.h"
#include "passes/PackInOnePass.h"
#include "passes/Passes.h"
#include "passes/fuse/Fuse.h"
#include "passes/plan/Plan.h"

#include <mlir/IR/IRMapping.h>

namespace lamella::passes {

#define GEN_PASS_DEF_PACK
#include "passes/Passes.h.inc"

using namespace mlir;

namespace {

/// Replaces the taps of each phase along one axis by Winograd's points.
Value transformAxis(OpBuilder &builder, Value weight, int64_t axis, const ir::ConvAxis &geometry,
                    const ir::Matrix &filter, double scale) {
  SmallVector<int32_t> indices;
  SmallVector<float> factors;
  for (int64_t phase = 0; phase < geometry.phases(); ++phase) {
    for (const std::vector<double> &row : filter) {
      for (auto [tap, factor] : llvm::enumerate(row)) {
        indices.push_back(int32_t(phase * geometry.taps + int64_t(tap)));
        factors.push_back(float(factor * scale));
      }
    }
  }
  return ir::build<ir::TapsOp>(builder, builder.getUnknownLoc(), builder.getF32Type(), weight,
                               ir::Combiner::sum, axis, geometry.phases() * std::ssize(filter), indices,
                               builder.getDenseF32ArrayAttr(factors));
}

/// With channels in the lanes, a register tile of outputs reads its weights as one stream:
/// `[output block][taps...][input word][outputs]`. Where a group may start at any lane, all outputs
/// are in one row. With positions in the lanes, words are broadcast from where they are.
Attribute layoutFor(ir::ConvOp conv, ir::ScheduleAttr schedule, int64_t depth) {
  const int64_t rank = ir::rankOf(conv.getWeight());
  if (lanesOf(conv) != 1)
    return depth == 1 ? Attribute()
                      : ir::LayoutAttr::get(conv.getContext(), llvm::to_vector(llvm::seq(rank)), 0, depth);
  const int64_t width = ir::TargetAttr::of(conv).getLanes();
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq<int64_t>(2, rank));
  order.push_back(1);
  const bool isBlocked = ir::ConvGeometry(conv).groupsFill(width);
  order.insert(isBlocked ? order.begin() : order.end(), 0);
  return ir::LayoutAttr::get(conv.getContext(), order, 0,
                             isBlocked ? schedule.getRegisters()[1] * width * depth : 1);
}

Value reshaped(OpBuilder &builder, Value tensor, ArrayRef<int64_t> shape) {
  return ir::build<ir::ReshapeOp>(builder, builder.getUnknownLoc(), ir::dtypeOf(tensor), tensor, shape);
}

// A word's channels move next to the output, so that one block on that axis holds both:
//   [O, I, taps]  →  [O, I/depth, depth, taps]  →  [O, depth, I/depth, taps]  →  [O·depth, I/depth, taps]
Value inWords(OpBuilder &builder, Value weight, int64_t depth) {
  const Location location = builder.getUnknownLoc();
  ir::Shape shape(ir::shapeOf(weight)), before(shape.size()), after(shape.size());
  const int64_t words = ir::ceilDiv(shape[1], depth);
  after[1] = words * depth - shape[1];
  if (after[1] > 0)
    weight = ir::build<ir::PadOp>(builder, location, ir::dtypeOf(weight), weight, ir::PadMode::constant,
                                  before, after, 0.0);
  weight = reshaped(builder, weight, {shape[0], words, depth, ir::product(ArrayRef(shape).drop_front(2))});
  weight = ir::build<ir::TransposeOp>(builder, location, ir::dtypeOf(weight), weight, ir::Shape{0, 2, 1, 3});
  shape[0] *= depth;
  shape[1] = words;
  return reshaped(builder, weight, shape);
}

/// The sum of each output's weights in each phase, shaped as a bias is. They are too small to round in f32.
Value weightSums(OpBuilder &builder, ir::ConvOp conv) {
  const ir::ConvGeometry geometry(conv);
  const Value weight = ir::outside(conv.getWeight());
  ir::Shape split{ir::shapeOf(weight)[0], geometry.terms()}, axes{1}, shape{split[0]};
  if (conv.getPhases()) {
    split[1] = geometry.inputs;
    for (const ir::ConvAxis &axis : geometry.axes) {
      split.append({axis.phases(), axis.taps});
      axes.push_back(std::ssize(split) - 1);
      shape.push_back(axis.phases());
    }
  }
  return reshaped(builder,
                  ir::build<ir::ReduceOp>(builder, builder.getUnknownLoc(), builder.getF32Type(),
                                          reshaped(builder, weight, split), ir::Combiner::sum, axes),
                  shape);
}

class Packer {
public:
  void pack(ir::KernelOp kernel) {
    auto passIn = [&](Value tensor) {
      kernel.getInputsMutable().append(tensor);
      return kernel.getBody()->addArgument(tensor.getType(), UnknownLoc::get(kernel.getContext()));
    };
    for (ir::ConvOp conv : kernel.getBody()->getOps<ir::ConvOp>()) {
      if (conv->hasAttr(ir::kDepthAttr))
        continue;
      OpBuilder builder(kernel);
      const ir::Dot &dot = ir::Dot::of(conv);
      if (ir::shiftedZero(conv, dot) != 0)
        conv.getBiasMutable().assign(passIn(weightSums(builder, conv)));
      const auto old = cast<BlockArgument>(conv.getWeight());
      conv.getWeightMutable().assign(passIn(packedWeight(builder, conv, dot)));
      if (dot.weightDepth() > 1)
        conv->setAttr(ir::kDepthAttr, builder.getI64IntegerAttr(dot.weightDepth()));
      if (old.use_empty()) {
        kernel.getInputsMutable().erase(old.getArgNumber());
        kernel.getBody()->eraseArgument(old.getArgNumber());
      }
    }
  }

private:
  Value packedWeight(OpBuilder &builder, ir::ConvOp conv, const ir::Dot &dot) {
    const auto schedule = conv->getAttrOfType<ir::ScheduleAttr>(ir::kScheduleAttr);
    const Attribute layout = layoutFor(conv, schedule, dot.weightDepth());
    const bool transforms = !schedule.getWinograd().empty() && !conv->hasAttr(ir::kKernelAttr);
    if (transforms)
      conv->setAttr(ir::kKernelAttr, builder.getDenseI64ArrayAttr(conv.kernelShape()));

    Value weight = ir::outside(conv.getWeight());
    const Attribute how =
        builder.getArrayAttr({schedule.getWinograd(), conv.getStrideAttr(),
                              conv.getPhasesAttr() ? conv.getPhasesAttr() : builder.getArrayAttr({})});
    Value &packed = done[{weight, layout, transforms ? how : Attribute(), &dot}];
    if (packed)
      return packed;
    if (transforms) {
      const ir::ConvGeometry geometry(conv);
      for (auto [index, axis] : llvm::enumerate(ir::winogradAxes(geometry, schedule.getWinograd())))
        if (axis.outputs() > 1)
          weight = transformAxis(builder, weight, int64_t(index) + 2, geometry.axes[index], axis.filter,
                                 dot.sumsIntegers() ? double(axis.wholeScale()) : 1);
    }
    if (dot.weightDepth() > 1)
      weight = inWords(builder, weight, dot.weightDepth());
    else if (layout && cast<ir::LayoutAttr>(layout).getBlock() > 1 && dot.weight == ir::Word::f32 &&
             ir::changesBetweenCalls(ir::outside(conv.getWeight())))
      packed = packInOnePass(builder, weight, layout);
    if (packed)
      return packed;
    const auto type =
        RankedTensorType::get(ir::shapeOf(weight), ir::dtypeOf(dot.weight, conv.getContext()), layout);
    return packed = type == weight.getType() ? weight
                                             : ir::ReorderOp::create(builder, builder.getUnknownLoc(), type,
                                                                     weight, IntegerAttr());
  }

  /// Convs that share a weight share its packed form.
  DenseMap<std::tuple<Value, Attribute, Attribute, const ir::Dot *>, Value> done;
};

/// Moves what `main` computes from constants alone into a new function, or returns null if there is nothing.
func::FuncOp splitOffConstants(func::FuncOp main) {
  const DenseSet<Operation *> constants = constantOps(main);
  auto block = std::make_unique<Block>();
  OpBuilder inPrepare(main.getContext());
  inPrepare.setInsertionPointToEnd(block.get());
  IRMapping copies;
  SmallVector<Value> results;
  for (Operation &op : llvm::make_early_inc_range(main.front())) {
    if (!constants.contains(&op))
      continue;
    inPrepare.clone(op, copies);
    for (Value result : op.getResults()) {
      auto isLive = [&](OpOperand &use) { return !constants.contains(use.getOwner()); };
      if (llvm::none_of(result.getUses(), isLive) ||
          ir::storageOf(result).getDefiningOp()->getNumOperands() == 0)
        continue;
      OpBuilder inMain(&op);
      result.replaceUsesWithIf(
          ir::PreparedOp::create(inMain, inMain.getUnknownLoc(), result.getType(), std::ssize(results)),
          isLive);
      results.push_back(copies.lookup(result));
    }
  }
  if (results.empty())
    return {};
  func::ReturnOp::create(inPrepare, main.getLoc(), results);
  OpBuilder builder(main);
  auto prepare = func::FuncOp::create(builder, main.getLoc(), ir::kPrepareName,
                                      builder.getFunctionType({}, ValueRange(results).getTypes()));
  prepare.getBody().push_back(block.release());
  // It runs in the compiler. The packed layouts are in its results' types, so any CPU can produce them.
  if (const ir::TargetAttr target = ir::TargetAttr::of(main); target && ir::hostObstacle(target))
    prepare->setAttr(ir::kTargetAttr, ir::TargetAttr::forCpu(main.getContext(), ""));
  return prepare;
}

void packWeights(func::FuncOp function) {
  Packer packer;
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>())
    packer.pack(kernel);
}

/// A plan may have been edited by hand, and each generator has its own choice of lanes.
LogicalResult checkLanes(Operation *op) {
  if (!isa<ir::ConvOp, ir::WeightGradientOp, ir::PackFilterOp>(op))
    return success();
  const int64_t lanes = lanesOf(op), last = ir::rankOf(op->getResult(0)) - 1;
  if (lanes == (isa<ir::PackFilterOp>(op) ? 0 : 1) || (isa<ir::ConvOp>(op) && lanes == last))
    return success();
  return op->emitOpError("cannot have its lanes on axis ") << lanes;
}

LogicalResult checkPackedWeight(ir::ConvOp conv) {
  const auto schedule = conv->getAttrOfType<ir::ScheduleAttr>(ir::kScheduleAttr);
  const Type found = conv.getWeight().getType();
  const Type packed = ir::withLayout(found, layoutFor(conv, schedule, ir::Dot::of(conv).weightDepth()));
  if (found != packed)
    return conv.emitOpError("expected its schedule's packed weight, ") << packed << ", found " << found;
  return success();
}

LogicalResult checkPlans(func::FuncOp function, bool isPacked) {
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>()) {
    if (!kernel.getTile() || !ir::TargetAttr::of(kernel))
      return kernel.emitOpError("has no plan; run --lamella-plan first");
    for (Operation &op : *kernel.getBody())
      if (failed(checkLanes(&op)) ||
          (isPacked && isa<ir::ConvOp>(op) && failed(checkPackedWeight(cast<ir::ConvOp>(op)))))
        return failure();
  }
  return success();
}

struct PackPass : impl::PackBase<PackPass> {
  /// The new ops need kernels and plans too.
  static LogicalResult settle(func::FuncOp function) {
    return success(succeeded(fuse(function)) && succeeded(plan(function, {.algorithm = "direct"})));
  }

  void runOnOperation() override {
    auto main = getOperation().lookupSymbol<func::FuncOp>(ir::kMainName);
    if (!main || main.isExternal())
      return;
    // A module that is packed already stays as it is.
    auto existing = getOperation().lookupSymbol<func::FuncOp>(ir::kPrepareName);
    for (ir::PreparedOp prepared : main.getOps<ir::PreparedOp>()) {
      const ArrayRef<Type> types = existing ? existing.getResultTypes() : ArrayRef<Type>();
      if (size_t(prepared.getIndex()) >= types.size() || types[prepared.getIndex()] != prepared.getType()) {
        prepared.emitOpError("expected @prepare to have such a result");
        return signalPassFailure();
      }
    }
    if (failed(checkPlans(main, /*isPacked=*/bool(existing))) ||
        (existing && failed(checkPlans(existing, /*isPacked=*/true))))
      return signalPassFailure();
    if (existing)
      return;
    packWeights(main);
    func::FuncOp prepare = splitOffConstants(main);
    if (failed(settle(main)) || (prepare && failed(settle(prepare))))
      return signalPassFailure();
    if (!prepare)
      return;
    packWeights(prepare);
    if (failed(settle(prepare)))
      signalPassFailure();
  }
};

} // namespace

} // namespace lamella::passes
