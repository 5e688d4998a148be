// Reverse-mode differentiation. A tensor is active if it depends on one whose gradient is asked for. From the
// last op to the first, each result's gradient is handed on to the active operands, and summed where a tensor
// has several readers.
//
// Few ops have a rule of their own. Any other is spelled out in a copy, through which the gradient flows. The
// forward op stays as it is for the later passes, which drop what the backward graph does not read of the
// copy, and merge the rest with the forward op's own expansion.
#include "passes/Passes.h"
#include "passes/differentiate/Rules.h"

#include <mlir/Dialect/Utils/IndexingUtils.h>

namespace lamella::passes {

#define GEN_PASS_DEF_DIFFERENTIATE
#include "passes/Passes.h.inc"

namespace differentiate {
namespace {

/// The backward ops of node `x` belong to the node `grad.x`.
mlir::Location backwardLocation(mlir::Location forward) {
  if (auto fused = dyn_cast<mlir::FusedLoc>(forward))
    return mlir::FusedLoc::get(forward.getContext(),
                               llvm::map_to_vector(fused.getLocations(), backwardLocation));
  auto named = dyn_cast<mlir::NameLoc>(forward);
  if (!named)
    return forward;
  return mlir::NameLoc::get(mlir::StringAttr::get(forward.getContext(), "grad." + named.getName().getValue()),
                            named.getChildLoc());
}

Value operandGradient(Operation *op, const Request &request) {
  Rewriter &rewriter = request.rewriter;
  const Extents shape = extentsOf(op->getOperand(request.operand));
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<ConvOp, DeconvOp, WeightGradientOp, MapOp, ReduceOp, SoftmaxOp, MomentsOp, TapsOp, SliceOp,
            ConcatOp, PadOp>([&](auto known) { return gradientOf(known, request); })
      // A gradient passes straight through the rounding to a narrower float.
      .Case<CastOp, ReorderOp>([&](auto) { return request.dy(); })
      .Case([&](ReshapeOp) { return rewriter.reshape(request.dy(), shape); })
      .Case([&](BroadcastOp) { return sumTo(rewriter, request.dy(), shape); })
      .Case([&](TransposeOp transpose) {
        return rewriter.transpose(request.dy(), mlir::invertPermutationVector(transpose.getPerm()));
      })
      .Default([&](Operation *) -> Value {
        rewriter.refuse("expected an op that has a derivative, found " + op->getName().getStringRef());
      });
}

class Backward {
public:
  explicit Backward(GradientOp request) : request(request), rewriter(request, noConstants, nullptr) {
    rewriter.longestListed = INT64_MAX; // any list can be transposed, but not every formula
  }

  void build() {
    const SmallVector<Operation *> forward = opsAfter(nullptr);
    for (auto [input, result] : llvm::zip_equal(request.getInputs(), request.getResults()))
      if (!result.use_empty())
        active.insert(input);
    markActive(forward);
    for (auto [output, seed] : llvm::zip_equal(request.getOutputs(), request.getSeeds()))
      accumulate(output, seed);
    sweep(forward);

    rewriter.actFor(request);
    for (auto [input, result] : llvm::zip_equal(request.getInputs(), request.getResults())) {
      Value gradient = gradients.lookup(input);
      gradient = gradient ? gradient : rewriter.broadcast(rewriter.number(0), extentsOf(input));
      if (gradient.getType() != result.getType())
        gradient = rewriter.create<CastOp>(dtypeOf(result), gradient);
      result.replaceAllUsesWith(gradient);
    }
    request.erase();
  }

private:
  /// The ops between `last`, or the block's start, and the request.
  SmallVector<Operation *> opsAfter(Operation *last) {
    auto first = last ? std::next(last->getIterator()) : request->getBlock()->begin();
    return llvm::to_vector(llvm::make_pointer_range(llvm::make_range(first, request->getIterator())));
  }

  bool readsActive(Operation *op) const {
    return llvm::any_of(op->getOperands(), [&](Value x) { return active.contains(x); });
  }

  void markActive(ArrayRef<Operation *> ops) {
    for (Operation *op : ops)
      if (readsActive(op))
        active.insert_range(llvm::make_filter_range(op->getResults(), isFloat));
  }

  bool wants(Value tensor) const { return active.contains(tensor) && countOf(tensor) > 0; }

  void accumulate(Value tensor, Value share) {
    if (!share || !wants(tensor))
      return;
    share = rewriter.restate(share, extentsOf(tensor));
    Value &total = gradients[tensor];
    total = total ? rewriter.map("add", {total, share}) : share;
  }

  void sweep(ArrayRef<Operation *> ops) {
    for (Operation *op : llvm::reverse(ops)) {
      const SmallVector<Value> given =
          llvm::map_to_vector(op->getResults(), [&](Value result) { return gradients.lookup(result); });
      if (!readsActive(op) || llvm::all_of(given, std::logical_not()))
        continue;
      try {
        handOn(op, given);
      } catch (const OpenExtentError &fault) {
        reportOpenExtent(op, fault);
        throw Rewriter::Refusal();
      }
    }
  }

  void handOn(Operation *op, ArrayRef<Value> given) {
    extentsToFix(op).fixed();
    rewriter.actFor(op);
    if (sweepCopy(op, given.front()))
      return;
    rewriter.location = backwardLocation(op->getLoc());
    auto isActive = [&](Value x) { return active.contains(x); };
    for (mlir::OpOperand &use : op->getOpOperands())
      if (wants(use.get()))
        accumulate(use.get(), operandGradient(op, {rewriter, given, use.getOperandNumber(), isActive}));
  }

  /// Returns false if the op has a rule of its own.
  bool sweepCopy(Operation *op, Value dy) {
    Operation *last = request->getPrevNode();
    const Value copy = spellOut(rewriter, op);
    if (!copy)
      return false;
    const SmallVector<Operation *> ops = opsAfter(last);
    markActive(ops);
    accumulate(copy, dy);
    sweep(ops);
    // The copy of such a norm takes the moments afresh, for their derivative alone.
    if (auto norm = dyn_cast<GroupNormOp>(op); norm && norm.getSavedStatistics())
      ops.front()->replaceAllUsesWith(mlir::ValueRange{norm.getMean(), norm.getVariance()});
    return true;
  }

  GradientOp request;
  const llvm::DenseSet<Operation *> noConstants;
  Rewriter rewriter;
  llvm::DenseSet<Value> active;
  llvm::DenseMap<Value, Value> gradients;
};

struct DifferentiatePass : impl::DifferentiateBase<DifferentiatePass> {
  /// A norm that an exporter has spelled out is much cheaper to differentiate once it is whole again.
  /// Meanwhile each tensor whose gradient is wanted stands behind an op that no rule knows, so that it is
  /// neither joined into its readers nor merged with an equal tensor.
  mlir::LogicalResult recogniseForwardOps(ArrayRef<GradientOp> requests) {
    using Screen = mlir::UnrealizedConversionCastOp;
    SmallVector<Screen> screens;
    for (GradientOp request : requests) {
      for (Value input : request.getInputs()) {
        if (input.getDefiningOp<Screen>())
          continue;
        mlir::OpBuilder builder(&getContext());
        builder.setInsertionPointAfterValue(input);
        screens.push_back(Screen::create(builder, builder.getUnknownLoc(), input.getType(), input));
        input.replaceAllUsesExcept(screens.back().getResult(0), screens.back());
      }
    }
    mlir::OpPassManager recognise(mlir::ModuleOp::getOperationName());
    recognise.addPass(createRecognise());
    if (failed(runPipeline(recognise, getOperation())))
      return mlir::failure();
    for (Screen screen : screens) {
      mlir::OpBuilder builder(screen);
      screen->replaceAllUsesWith(
          MapOp::create(builder, screen.getLoc(), screen.getType(0), "identity", screen.getInputs()));
      screen.erase();
    }
    return mlir::success();
  }

  // In order, so that a later request differentiates an earlier one's backward graph.
  void runOnOperation() override {
    SmallVector<GradientOp> requests;
    for (auto function : getOperation().getOps<mlir::func::FuncOp>())
      llvm::append_range(requests, function.getOps<GradientOp>());
    if (!requests.empty() && failed(recogniseForwardOps(requests)))
      return signalPassFailure();
    try {
      for (GradientOp request : requests)
        Backward(request).build();
    } catch (const Rewriter::Refusal &) {
      signalPassFailure();
    }
  }
};

} // namespace
} // namespace differentiate
} // namespace lamella::passes
