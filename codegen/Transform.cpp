#include "codegen/Transform.h"

namespace lamella::codegen {

namespace {

using Matrices = ArrayRef<const ir::Matrix *>;

int64_t columnsOf(const ir::Matrix *matrix) { return std::ssize(matrix->front()); }

Vectors multiply(const ir::Matrix &matrix, Vectors operands) {
  const ir::Combination combination(matrix);
  for (ArrayRef<ir::Combination::Term> terms : combination.sums) {
    Lanes sum;
    for (auto [index, factor] : terms) {
      const Lanes operand = operands[index];
      if (!sum)
        sum = factor == 1 ? operand : operand * factor;
      else
        sum = factor == 1    ? sum + operand
              : factor == -1 ? sum - operand
                             : fma(operand, operand.like(factor), sum);
    }
    operands.push_back(sum ? sum : operands.front().like(0));
  }
  Vectors rows;
  for (size_t index : combination.rows)
    rows.push_back(operands[index]);
  return rows;
}

SmallVector<Index> joined(const Index &first, ArrayRef<Index> rest) {
  SmallVector<Index> all{first};
  all.append(rest.begin(), rest.end());
  return all;
}

// Each slice along the first axis is transformed on its own, and then the slices are combined, element by
// element. So a result is written as soon as it is complete.
void unrolled(Matrices matrices, function_ref<Lanes(ArrayRef<Index>)> read,
              function_ref<void(ArrayRef<Index>, Lanes)> write) {
  if (matrices.empty())
    return write({}, read({}));
  SmallVector<SmallVector<Index>> places;
  SmallVector<Vectors> columns;
  for (int64_t slice = 0; slice < columnsOf(matrices.front()); ++slice) {
    size_t next = 0;
    unrolled(
        matrices.drop_front(), [&](ArrayRef<Index> rest) { return read(joined(slice, rest)); },
        [&](ArrayRef<Index> rest, Lanes value) {
          if (slice == 0) {
            places.emplace_back(rest);
            columns.emplace_back();
          }
          columns[next++].push_back(value);
        });
  }
  for (auto [place, column] : llvm::zip_equal(places, columns))
    for (auto [row, value] : llvm::enumerate(multiply(*matrices.front(), column)))
      write(joined(int64_t(row), place), value);
}

} // namespace

SmallVector<const ir::Matrix *> matricesOf(ArrayRef<ir::WinogradAxis> axes,
                                           ir::Matrix ir::WinogradAxis::*which) {
  return llvm::map_to_vector(axes, [&](const ir::WinogradAxis &axis) { return &(axis.*which); });
}

Index pointNumber(ArrayRef<ir::WinogradAxis> axes, ArrayRef<Index> point) {
  Index number = 0;
  for (auto [coordinate, axis] : llvm::zip_equal(point, axes))
    number = number * axis.points() + coordinate;
  return number;
}

void emitTransform(Emitter &emitter, Matrices matrices, function_ref<Lanes(ArrayRef<Index>)> read,
                   function_ref<void(ArrayRef<Index>, Lanes)> write) {
  // Past this many values, straight-line code only spills, so the first axis gets loops of its own.
  constexpr int64_t kMostUnrolled = 49;
  int64_t values = 1;
  for (const ir::Matrix *matrix : matrices)
    values *= std::max(std::ssize(*matrix), columnsOf(matrix));
  if (values <= kMostUnrolled || matrices.size() == 1)
    return unrolled(matrices, read, write);

  const SmallVector<Index> inner = llvm::map_to_vector(
      matrices.drop_front(), [](const ir::Matrix *matrix) { return Index(columnsOf(matrix)); });
  Box box{{0, emitter.width}, {0, std::ssize(*matrices.front())}};
  for (const Index &count : inner)
    box.push_back({0, count});
  const View between = View::inScratch(emitter, box, 0);
  auto point = [&](const Index &row, ArrayRef<Index> rest) {
    return Point{SmallVector<Index, 5>(ArrayRef(joined(0, joined(row, rest)))), 0, emitter.width};
  };
  mlir::Type element;
  emitter.loops(inner, [&](ArrayRef<Index> rest) {
    unrolled(
        matrices.front(), [&](ArrayRef<Index> column) { return read(joined(column[0], rest)); },
        [&](ArrayRef<Index> row, Lanes value) {
          element = value.element();
          store(emitter, between, point(row[0], rest), value.bitsAs(emitter.f32));
        });
  });
  emitter.loop(std::ssize(*matrices.front()), [&](const Index &row) {
    emitTransform(
        emitter, matrices.drop_front(),
        [&](ArrayRef<Index> rest) { return load(emitter, between, point(row, rest)).bitsAs(element); },
        [&](ArrayRef<Index> rest, Lanes value) { write(joined(row, rest), value); });
  });
}

} // namespace lamella::codegen
