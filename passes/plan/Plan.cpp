#include "passes/plan/Plan.h"

#include <llvm/Support/FormatVariadic.h>

namespace lamella::passes {

#define GEN_PASS_DEF_PLAN
#include "passes/Passes.h.inc"

using namespace mlir;

namespace {

LogicalResult checkAlgorithms(ir::KernelOp kernel, const Machine &machine) {
  for (ir::ConvOp conv : kernel.getBody()->getOps<ir::ConvOp>()) {
    if (conv.getAlgorithm() != ir::Algorithm::winograd)
      continue;
    const ConvCost cost(conv, machine, ir::Algorithm::winograd);
    if (cost.hasWinograd())
      continue;
    return emitError(conv.getLoc(), "algorithm 'winograd' cannot serve ")
           << (cost.geometry.isDepthwise() ? "a depthwise conv"
               : !cost.geometry.groupsFill(machine.width)
                   ? "groups whose outputs do not fill whole vectors"
                   : "this conv: it needs an axis with more taps than its stride, at most "
                     "32 of them, and not both a stride and a dilation");
  }
  return success();
}

// A megabyte more of weights must save a five-thousandth of what the model would take without Winograd. The
// cap lets a very long call spend memory on gains that are small beside it, but large in themselves. A tensor
// shares its room with others, so it pays half.
Machine machineFor(func::FuncOp function, ir::TargetAttr target) {
  constexpr double kSharePerByte = 2e-4 / (1 << 20), kHighestPrice = 0.06, kMultiplicationsPerCycle = 64;
  double multiplications = 0;
  function.walk([&](ir::ConvOp conv) { multiplications += ir::multiplicationsOf(conv); });
  Machine machine(target);
  const double price = kSharePerByte * multiplications / kMultiplicationsPerCycle;
  machine.cyclesPerHeldByte = std::min(price, kHighestPrice);
  machine.cyclesPerWorkspaceByte = price / 2;
  return machine;
}

std::string describeLanes(const KernelCost &model, int64_t lanes) {
  if (lanes == kNoAxis)
    return "a single value";
  return lanes == 1 && model.shape.size() > 2 ? "channels in the lanes"
                                              : llvm::formatv("axis {0} in the lanes", lanes).str();
}

void planKernel(ir::KernelOp kernel, Search &search, int64_t threads) {
  const ArrayRef<Choice> choices = search.choices(kernel);
  const KernelCost model = search.modelOf(kernel);
  Choice choice = search.forThreads(model, choices.front(), threads);
  for (auto [conv, schedule] : llvm::zip_equal(model.convs, model.schedules(choice)))
    conv.conv->setAttr(ir::kScheduleAttr, schedule);
  for (auto [conv, algorithm] : llvm::zip_equal(model.convs, choice.algorithms))
    if (const ir::Dot *dot = conv.algorithms[algorithm].dot; dot->input != ir::Word::f32)
      conv.conv->setAttr(ir::kDotAttr, StringAttr::get(kernel.getContext(), dot->name));
  if (model.weightGradient)
    model.weightGradient->writeSchedule(choice.tile);
  kernel.setReason(describeChoice(model, choices.front(), choices.drop_front()));
  kernel.setTile(choice.tile);
  if (ir::MomentsOp moments = kernel.moments())
    moments->setAttr(ir::kCellAttr, DenseI64ArrayAttr::get(kernel.getContext(), choice.cell));
  insertReorders(kernel, choice.lanes);
}

struct PlanPass : impl::PlanBase<PlanPass> {
  using PlanBase::PlanBase;

  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && failed(plan(function, {cpu, threads, algorithm, bf16})))
        return signalPassFailure();
  }
};

} // namespace

std::string describeChoice(const KernelCost &model, const Choice &choice, ArrayRef<Choice> alternatives) {
  std::string reason = llvm::formatv("an estimated {0:N0} cycles with {1}", int64_t(choice.cycles),
                                     describeLanes(model, choice.lanes));
  for (const Choice &other : alternatives)
    reason += llvm::formatv("; {0:F1} times that with {1}", other.cycles / choice.cycles,
                            describeLanes(model, other.lanes));
  Choice direct = choice;
  for (auto [conv, algorithm] : llvm::zip_equal(model.convs, direct.algorithms))
    algorithm = conv.algorithms[algorithm].isDirect() ? algorithm : 0;
  if (direct.algorithms != choice.algorithms)
    reason += llvm::formatv("; {0:F1} times that without Winograd", model.cycles(direct, 2) / choice.cycles);
  return reason;
}

LogicalResult plan(func::FuncOp function, const PlanOptions &options) {
  ir::TargetAttr target = ir::TargetAttr::of(function);
  if (!target) {
    target = ir::TargetAttr::forCpu(function.getContext(), options.cpu);
    if (!target)
      return emitError(function.getLoc(),
                       "expected the name of an x64 CPU with SSE4.1 or of an AArch64 CPU, but found '")
             << options.cpu << "'";
    function->getParentOp()->setAttr(ir::kTargetAttr, target);
  }
  const std::optional<ir::Algorithm> algorithm =
      options.algorithm == "auto" ? ir::Algorithm::automatic : ir::symbolizeAlgorithm(options.algorithm);
  if (!algorithm || options.threads < 1)
    return emitError(function.getLoc(),
                     "expected an algorithm of auto, direct or winograd, and at least one thread");

  Machine machine = machineFor(function, target);
  machine.mayRoundToBf16 = options.bf16;
  Search search(machine, *algorithm);
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>())
    if (failed(checkAlgorithms(kernel, search.machine)))
      return failure();
  search.isDecided = [](Value tensor) { return !hasOpenLayout(tensor); };
  joinKernels(function, search);
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>())
    if (!kernel.getTile() && search.choices(kernel).empty())
      return kernel.emitOpError("holds convs that cannot share their lanes");
  chooseLayouts(function, search);
  search.isDecided = [](Value) { return true; };
  mergeShortAxes(function, search);
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>())
    if (!kernel.getTile())
      planKernel(kernel, search, options.threads);
  return success();
}

} // namespace lamella::passes
