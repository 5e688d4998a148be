// The largest buffers are placed first, each at the lowest offset that is free for its whole lifetime.
#include "passes/Place.h"

#include "passes/Occupancy.h"
#include "passes/Passes.h"

#include <numeric>

namespace lamella::passes {

#define GEN_PASS_DEF_PLACE
#include "passes/Passes.h.inc"

using namespace mlir;

namespace {

constexpr int64_t kInCallersBuffer = -1;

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
      buffers.push_back({kernel, slot, ir::roundUp(bytes, ir::kLineBytes), time, time});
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
      add(kernel.getNumResults(), ir::partialSumBytes(kernel).typical());
    ++time;
  }
  return buffers;
}

/// Returns where they end.
int64_t assignOffsets(MutableArrayRef<Buffer> buffers, int64_t floor) {
  llvm::sort(buffers, [](const Buffer &a, const Buffer &b) {
    // Among equals the long-lived go lowest, which leaves the free room in one piece, at the top.
    return std::tuple(b.bytes, b.last - b.first, a.first, a.slot) <
           std::tuple(a.bytes, a.last - a.first, b.first, b.slot);
  });
  int64_t end = floor, turns = 0;
  for (const Buffer &buffer : buffers)
    turns = std::max(turns, buffer.last + 1);
  Occupancy occupancy(turns);
  for (Buffer &buffer : buffers) {
    buffer.offset = occupancy.firstFit(buffer.first, buffer.last, buffer.bytes, floor);
    occupancy.take(buffer.first, buffer.last, buffer.offset, buffer.bytes);
    end = std::max(end, buffer.offset + buffer.bytes);
  }
  return end;
}

// A norm's statistics may live long. Placed last, they would lie at the very top, and cut off the room that
// scratch could use. So the smallest buffers get a floor of their own.
void assignOffsets(MutableArrayRef<Buffer> buffers) {
  constexpr int64_t kSmallestShare = 256;
  int64_t largest = 0;
  for (const Buffer &buffer : buffers)
    largest = std::max(largest, buffer.bytes);
  const size_t small =
      llvm::partition(buffers,
                      [&](const Buffer &buffer) { return buffer.bytes < largest / kSmallestShare; }) -
      buffers.begin();
  assignOffsets(buffers.drop_front(small), assignOffsets(buffers.take_front(small), 0));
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

std::vector<int64_t> liveBytes(func::FuncOp function) {
  std::vector<int64_t> live(llvm::range_size(function.getOps<ir::KernelOp>()) + 1);
  for (const Buffer &buffer : listBuffers(function)) {
    live[buffer.first] += buffer.bytes;
    live[buffer.last + 1] -= buffer.bytes;
  }
  live.pop_back();
  std::inclusive_scan(live.begin(), live.end(), live.begin());
  return live;
}

} // namespace lamella::passes
