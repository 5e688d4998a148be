#include "codegen/Shuffle.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

int64_t widthOf(Lanes vector) { return cast<VectorType>(vector.value().getType()).getNumElements(); }

Lanes permuteOne(Emitter &emitter, Lanes vector, Lanes positions) {
  if (emitter.target.isX64() && emitter.width > 4) {
    const StringRef name = emitter.width == 16 ? "llvm.x86.avx512.permvar.sf.512" : "llvm.x86.avx2.permps";
    return vector.emit<LLVM::CallIntrinsicOp>(vector.value().getType(), emitter.builder().getStringAttr(name),
                                              ValueRange{vector.value(), positions.value()});
  }
  Value inRange =
      emitter.create<arith::AndIOp>(positions.value(), emitter.ramp(emitter.width - 1, 0).value());
  SmallVector<Value> elements;
  for (int64_t lane = 0; lane < emitter.width; ++lane)
    elements.push_back(emitter.create<LLVM::ExtractElementOp>(
        vector.value(), emitter.create<vector::ExtractOp>(inRange, lane)));
  return vector.emit<vector::FromElementsOp>(vector.value().getType(), elements);
}

} // namespace

Lanes pick(ArrayRef<Lanes> vectors, function_ref<int64_t(int64_t)> source) {
  constexpr int32_t kAny = -1;
  const int64_t width = widthOf(vectors.front());
  Lanes result = vectors.front();
  for (int64_t next = std::min<int64_t>(1, std::ssize(vectors) - 1), round = 0; next < std::ssize(vectors);
       ++next, ++round) {
    SmallVector<int32_t> mask;
    for (int64_t lane = 0; lane < width; ++lane) {
      const int64_t from = source(lane) / width, position = source(lane) % width;
      mask.push_back(int32_t(from > next    ? kAny
                             : from == next ? width + position
                             : round == 0   ? position
                                            : lane));
    }
    result = result.emit<LLVM::ShuffleVectorOp>(result.value(), vectors[next].value(), mask);
  }
  return result;
}

Lanes permute(Emitter &emitter, ArrayRef<Lanes> vectors, Lanes positions) {
  Lanes result = permuteOne(emitter, vectors.front(), positions);
  for (int64_t next = 1; next < std::ssize(vectors); ++next) {
    Lanes earlier = positions.emit<arith::CmpIOp>(arith::CmpIPredicate::slt, positions.value(),
                                                  emitter.ramp(next * emitter.width, 0).value());
    result = select(earlier, result, permuteOne(emitter, vectors[next], positions));
  }
  return result;
}

// Two rounds of zips transpose each 4×4 square in place. Each later round swaps one higher bit of the row's
// number with the same bit of the lane's. Every step is one instruction on every target.
Vectors transpose(Vectors rows) {
  const int64_t width = std::ssize(rows);
  for (int round = 0; round < 2; ++round) {
    const Vectors before = rows;
    for (int64_t row = 0; row < width; ++row) {
      const int64_t first = row / 4 * 4 + row % 4 / 2;
      rows[row] = pick({before[first], before[first + 2]}, [&](int64_t lane) {
        return lane % 2 * width + lane / 4 * 4 + row % 2 * 2 + lane % 4 / 2;
      });
    }
  }
  for (int64_t bit = 4; bit < width; bit *= 2) {
    const Vectors before = rows;
    for (int64_t row = 0; row < width; ++row)
      rows[row] = pick({before[row & ~bit], before[row | bit]}, [&](int64_t lane) {
        return ((lane & bit) != 0 ? width : 0) + (lane & ~bit) + (row & bit);
      });
  }
  return rows;
}

Lanes acrossLanes(Lanes vector, function_ref<Lanes(Lanes, Lanes)> combine) {
  for (int64_t bit = widthOf(vector) / 2; bit > 0; bit /= 2)
    vector = combine(vector, pick(vector, [&](int64_t lane) { return lane ^ bit; }));
  return vector;
}

} // namespace lamella::codegen
