// The largest buffers are placed first, each at the lowest offset that is free for its whole lifetime.
#include "passes/Place.h"

#include "passes/Passes.h"

namespace lamella::passes {

#define GEN_PASS_DEF_PLACE
#include "passes/Passes.h.inc"

using namespace mlir;

namespace {

constexpr int64_t kCacheLine = 64, kInCallersBuffer = -1;

struct Buffer {
  ir::KernelOp kernel;
  size_t slot; // in the kernel's offsets
  int64_t bytes;
  int64_t first, last; // kernels' numbers
  int64_t offset = 0;
};

std::vector<Buffer> listBuffers(func::FuncOp function) {
  DenseSet<Value> callers;
  for (Value result : function.front().getTerminator()->getOperands())
    callers.insert(ir::storageOf(result));

  std::vector<Buffer> buffers;
  DenseMap<Value, size_t> numbers;
  int64_t time = 0;
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>()) {
    auto add = [&](size_t slot, int64_t bytes) {
      buffers.push_back({kernel, slot, ir::roundUp(bytes, kCacheLine), time, time});
    };
    for (Value input : kernel.getInputs())
      if (auto found = numbers.find(ir::storageOf(input)); found != numbers.end())
        buffers[found->second].last = time;
    for (OpResult result : kernel.getResults()) {
      if (callers.contains(result))
        continue;
      numbers[result] = buffers.size();
      add(result.getResultNumber(), ir::storedBytes(result.getType()));
    }
    if (kernel.moments())
      add(kernel.getNumResults(), ir::partialSumBytes(kernel));
    ++time;
  }
  return buffers;
}

void assignOffsets(std::vector<Buffer> &buffers) {
  llvm::sort(buffers, [](const Buffer &a, const Buffer &b) {
    return std::tie(b.bytes, a.first, a.slot) < std::tie(a.bytes, b.first, b.slot);
  });
  std::vector<std::vector<const Buffer *>> liveAt;
  for (Buffer &buffer : buffers) {
    liveAt.resize(std::max<size_t>(liveAt.size(), buffer.last + 1));
    std::vector<const Buffer *> rivals = liveAt[buffer.first];
    for (int64_t time = buffer.first + 1; time <= buffer.last; ++time)
      llvm::copy_if(liveAt[time], std::back_inserter(rivals),
                    [&](const Buffer *other) { return other->first == time; });
    llvm::sort(rivals, [](const Buffer *a, const Buffer *b) { return a->offset < b->offset; });
    for (const Buffer *rival : rivals)
      if (buffer.offset + buffer.bytes > rival->offset)
        buffer.offset = std::max(buffer.offset, rival->offset + rival->bytes);
    for (int64_t time = buffer.first; time <= buffer.last; ++time)
      liveAt[time].push_back(&buffer);
  }
}

LogicalResult place(func::FuncOp function) {
  DenseMap<Operation *, SmallVector<int64_t>> offsets;
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>()) {
    if (!kernel.getTile())
      return kernel.emitOpError("has no plan; run --lamella-plan first");
    offsets[kernel].assign(kernel.getNumResults(), kInCallersBuffer);
    offsets[kernel].push_back(0);
  }
  std::vector<Buffer> buffers = listBuffers(function);
  assignOffsets(buffers);
  for (const Buffer &buffer : buffers)
    offsets[buffer.kernel][buffer.slot] = buffer.offset;
  for (ir::KernelOp kernel : function.getOps<ir::KernelOp>())
    kernel.setOffsets(offsets[kernel]);
  return success();
}

struct PlacePass : impl::PlaceBase<PlacePass> {
  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && failed(place(function)))
        return signalPassFailure();
  }
};

} // namespace

int64_t liveBytes(func::FuncOp function) {
  std::map<int64_t, int64_t> changes;
  for (const Buffer &buffer : listBuffers(function)) {
    changes[buffer.first] += buffer.bytes;
    changes[buffer.last + 1] -= buffer.bytes;
  }
  int64_t live = 0, most = 0;
  for (auto [time, change] : changes)
    most = std::max(most, live += change);
  return most;
}

} // namespace lamella::passes
