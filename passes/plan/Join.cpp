#include "passes/fuse/Fuse.h"
#include "passes/plan/Plan.h"

namespace lamella::passes {

using namespace mlir;

namespace {

constexpr int64_t kMostStages = 5, kMostOps = 128;
/// The estimates are rough, so a join must promise more than this share of the time.
constexpr double kLeastGain = 0.03;

bool computes(Operation &op) { return ir::isStage(&op) && !isa<ir::ConcatOp, ir::PadOp>(op); }

/// These lay out their own windows and results, so they take no stage before them and serve none after.
bool standsAlone(Operation &op) { return isa<ir::WeightGradientOp, ir::PackFilterOp>(op); }

/// Whether a stage could hand its vectors to what reads `argument`: one stage, or the kernel's result,
/// reached through elementwise ops alone.
bool canTakeStage(Value argument) {
  SmallVector<Value> reached{argument};
  SmallVector<OpOperand *> ends;
  for (size_t next = 0; next < reached.size(); ++next) {
    for (OpOperand &use : reached[next].getUses()) {
      Operation *user = use.getOwner();
      if (!ir::isElementwise(user))
        ends.push_back(&use);
      else if (ir::isBroadcast(argument, user->getResult(0)))
        return false;
      else if (!llvm::is_contained(reached, user->getResult(0)))
        reached.push_back(user->getResult(0));
    }
  }
  llvm::erase_if(ends, [](OpOperand *use) { return isa<ir::MomentsOp>(use->getOwner()); });
  if (ends.size() != 1)
    return false;

  Operation *reader = ends.front()->getOwner();
  if (auto conv = dyn_cast<ir::ConvOp>(reader))
    return ends.front()->getOperandNumber() == 0;
  if (auto taps = dyn_cast<ir::TapsOp>(reader))
    return taps.getAxis() != 1;
  return isa<ir::YieldOp>(reader) ||
         (computes(*reader) && !standsAlone(*reader) && !ir::readsOpenRows(reader));
}

bool hasSoftmax(ir::KernelOp kernel) { return !kernel.getBody()->getOps<ir::SoftmaxOp>().empty(); }

/// A grouped conv's windows start at any channel, where a producer's register tiles could not follow.
/// Attention's products have the same groups.
bool groupsAgree(ir::KernelOp producer, ir::KernelOp reader) {
  return hasSoftmax(producer) || llvm::all_of(reader.getBody()->getOps<ir::ConvOp>(), [](ir::ConvOp conv) {
           return conv.getGroups() == 1 || ir::ConvGeometry(conv).isDepthwise();
         });
}

/// The kernel whose result is this input, if it could run inside its reader.
ir::KernelOp joinableProducer(ir::KernelOp reader, OpOperand &input) {
  auto producer = input.get().getDefiningOp<ir::KernelOp>();
  // A joined kernel skips the rounding of the store, which only a reorder's result relies on.

  if (!producer || producer.getTile() || producer.moments() || !input.get().hasOneUse() ||
      (producer.root().getDefiningOp<ir::ReorderOp>() && !ir::dtypeOf(input.get()).isF32()) ||
      ir::dtypeOf(input.get()).isInteger(32) || !groupsAgree(producer, reader) ||
      llvm::any_of(*producer.getBody(), standsAlone) ||
      !canTakeStage(reader.getBody()->getArgument(input.getOperandNumber())))
    return {};
  const auto ops =
      std::ssize(producer.getBody()->getOperations()) + std::ssize(reader.getBody()->getOperations());
  const auto stages =
      llvm::count_if(*producer.getBody(), computes) + llvm::count_if(*reader.getBody(), computes);
  // Joining moves the producer's reads later, perhaps past a result that overwrites what it reads.
  auto function = reader->getParentOfType<func::FuncOp>();
  const bool overwrites = llvm::any_of(llvm::seq(function.getNumResults()), [&](unsigned result) {
    return bool(function.getResultAttr(result, ir::kOverwritesAttr));
  });
  const bool readsInput = llvm::any_of(
      producer.getInputs(), [](Value tensor) { return isa<BlockArgument>(ir::storageOf(tensor)); });
  return ops <= kMostOps && stages <= kMostStages && !(overwrites && readsInput) ? producer : ir::KernelOp();
}

/// Returns the joined kernel, or null if the two are better apart. Storing what lies between them costs
/// `rent`.
ir::KernelOp tryJoin(ir::KernelOp producer, ir::KernelOp reader, double rent, Search &search) {
  // Attention's scores grow with the square of the image, so once they are large they are never stored.
  const bool isScores = (hasSoftmax(producer) || hasSoftmax(reader)) &&
                        !producer.getBody()->getOps<ir::ConvOp>().empty() &&
                        double(ir::storedBytes(producer.getResult(0).getType())) > search.machine.l2;
  const double apart = isScores ? INFINITY : search.fastest(producer) + search.fastest(reader);
  OpBuilder builder(reader);
  ir::KernelOp joined = buildKernel(builder, {producer, reader}, reader.getResults());
  reader->replaceAllUsesWith(joined);
  if (search.fastest(joined) < apart * (1 - kLeastGain) + rent) {
    reader.erase();
    producer.erase();
    return joined;
  }
  joined->replaceAllUsesWith(reader);
  joined.erase();
  return {};
}

} // namespace

// The largest tensors are tried first. They gain most, and a join makes its neighbours' halos dearer.
void joinKernels(func::FuncOp function, Search &search) {
  struct Link {
    int64_t bytes;
    size_t position;
    Value tensor;
  };
  std::vector<Link> links;
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>())
    links.push_back({ir::storedBytes(kernel.getResult(0).getType()), links.size(), kernel.getResult(0)});
  llvm::sort(links, [](const Link &a, const Link &b) {
    return std::tie(b.bytes, a.position) < std::tie(a.bytes, b.position);
  });
  DenseMap<Value, Link *> linkOf;
  for (Link &link : links)
    linkOf[link.tensor] = &link;

  for (Link &link : links) {
    auto reader =
        link.tensor.hasOneUse() ? dyn_cast<ir::KernelOp>(*link.tensor.user_begin()) : ir::KernelOp();
    ir::KernelOp producer =
        reader && !reader.getTile() ? joinableProducer(reader, *link.tensor.use_begin()) : ir::KernelOp();
    if (!producer)
      continue;
    Link *next = linkOf.lookup(reader.getResult(0));
    const bool setsPeak = link.bytes == links.front().bytes && double(link.bytes) > Machine::kL3;
    const double rent = setsPeak ? double(link.bytes) * search.machine.cyclesPerWorkspaceByte : 0;
    if (ir::KernelOp joined = tryJoin(producer, reader, rent, search)) {
      next->tensor = joined.getResult(0);
      linkOf[next->tensor] = next;
    }
  }
}

} // namespace lamella::passes
