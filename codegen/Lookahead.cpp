#include "codegen/Lookahead.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

constexpr int64_t kFloatsPerSlot = 2;
enum Slot : uint8_t { kNext, kCount, kFirstLine };

} // namespace

Value Lookahead::slot(const Index &position) {
  return emitter.address(emitter.scratch, emitter.builder().getI64Type(), position + start / kFloatsPerSlot);
}

Index Lookahead::loadCounter(int64_t which) {
  return emitter.bounded(emitter.create<LLVM::LoadOp>(emitter.builder().getI64Type(), slot(which)), 0,
                         double(capacity));
}

// The lists of all views follow each other in scratch, since nothing else is reserved between them.
void Lookahead::add(const View &view, const Box &box) {
  SmallVector<Index> counts, steps;
  Index lines = 1;
  for (auto [axis, range, stride] : llvm::enumerate(box, view.strides)) {
    const int64_t bytes = std::max<int64_t>(stride.highest(), 1) * ir::elementBytes(view.dtype);
    const int64_t step =
        int64_t(axis) == view.blockAxis ? view.block : std::max<int64_t>(ir::kLineBytes / bytes, 1);
    steps.push_back(step);
    counts.push_back(max(ceilDiv(range.size + (range.start.isMultipleOf(step) ? 0 : step - 1), step), 0));
    lines = lines * counts.back();
  }
  if ((capacity + lines.highest()) * ir::kLineBytes > ir::lookaheadBytes(emitter.target))
    return;
  if (start < 0) {
    start = emitter.reserve(kFirstLine * kFloatsPerSlot);
    for (int64_t counter : {kNext, kCount})
      emitter.create<LLVM::StoreOp>(emitter.valueOf(0), slot(counter));
  }
  const Index first = loadCounter(kCount);
  capacity += lines.highest();
  emitter.reserve(lines.highest() * kFloatsPerSlot);

  emitter.loops(counts, [&](ArrayRef<Index> position) {
    SmallVector<Index> at;
    Index number = 0;
    for (auto [range, step, count, i] : llvm::zip_equal(box, steps, counts, position)) {
      at.push_back(range.start + i * step);
      number = number * count + i;
    }
    emitter.create<LLVM::StoreOp>(emitter.address(view.base, view.dtype, view.offsetOf(at)),
                                  slot(first + number + int64_t(kFirstLine)));
  });
  emitter.create<LLVM::StoreOp>(emitter.valueOf(first + lines), slot(int64_t(kCount)));
}

void Lookahead::fetch(int64_t lines) {
  if (start < 0)
    return;
  const Index next = loadCounter(kNext), count = min(loadCounter(kCount) - next, lines);
  emitter.create<LLVM::StoreOp>(emitter.valueOf(next + count), slot(int64_t(kNext)));
  emitter.loop(count, [&](const Index &i) {
    const Value line = emitter.create<LLVM::LoadOp>(emitter.pointer, slot(next + i + int64_t(kFirstLine)));
    prefetch(emitter, {line, emitter.f32}, 0, /*intoL1=*/false);
  });
}

} // namespace lamella::codegen
