#include "codegen/TapRows.h"

#include "dialect/Window.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

Value loadIndices(Emitter &emitter, Value table, const Index &entry) {
  const Type i32 = emitter.builder().getI32Type();
  return emitter.create<LLVM::LoadOp>(emitter.vectorOf(i32), emitter.address(table, i32, entry),
                                      sizeof(int32_t));
}

class ListedRows : public TapRows {
public:
  ListedRows(Emitter &emitter, ir::TapsOp op) : emitter(emitter), op(op), taps(op.tapCount()), bounds(op) {}

  Index count() override { return taps; }
  Index lowest(const Index &output) override { return emitter.lookUp(bounds.lowest, output); }
  Index highest(const Index &output) override { return emitter.lookUp(bounds.highest, output); }
  int64_t window(int64_t outputs) override { return bounds.window(outputs); }

  Index index(const Index &output, const Index &tap) override {
    return emitter.lookUp(op.getIndices(), output * taps + tap);
  }
  Lanes weight(const Index &output, const Index &tap) override {
    return load(emitter, tableView(*op.getWeights(), emitter.f32), {{output * taps + tap}});
  }
  Value indices(const Index &output, const Index &tap) override {
    const View table = tableView<int32_t>(byTap(op.getIndices()), emitter.builder().getI32Type());
    return loadIndices(emitter, table.base, tap * pitch() + output);
  }
  Lanes weights(const Index &output, const Index &tap) override {
    const View table = tableView<float>(byTap(*op.getWeights()), emitter.f32);
    return load(emitter, table, {{tap * pitch() + output}, 0, emitter.width});
  }

private:
  template <typename T> View tableView(ArrayRef<T> values, Type element) {
    auto type = RankedTensorType::get({std::ssize(values)}, element);
    View view = View::of(emitter, emitter.table(DenseElementsAttr::get(type, values)), type);
    view.isInvariant = true;
    return view;
  }

  /// The table as `[tap][output]`, with room for a vector that starts at the last output.
  template <typename T> SmallVector<T> byTap(ArrayRef<T> rows) {
    SmallVector<T> columns;
    for (int64_t t = 0; t < taps; ++t)
      for (int64_t o = 0; o < pitch(); ++o)
        columns.push_back(rows[std::min(o, op.getSize() - 1) * taps + t]);
    return columns;
  }
  int64_t pitch() { return ir::roundUp(op.getSize(), emitter.width) + emitter.width; }

  Emitter &emitter;
  ir::TapsOp op;
  const int64_t taps;
  const ir::TapBounds bounds;
};

/// The inputs for each output that scratch is reserved for.
ir::Fraction plannedSlope(ir::TapFormulaAttr formula) {
  const int64_t advance = formula.getAdvance().typical(), period = formula.getPeriod().typical();
  return formula.hasFixedSlope() ? ir::Fraction{advance, period}
                                 : ir::Fraction{std::max<int64_t>(ir::ceilDiv(advance, period), 1), 1};
}

class FormulaRows : public TapRows {
public:
  // A task's rows serve all its channels and its other axes, so they go to scratch, unless they are about as
  // quick to compute as to load.
  FormulaRows(Emitter &emitter, ir::TapsOp op, const Range &outputs, bool alongLanes)
      : emitter(emitter), formula(op.getFormulaAttr()),
        last(emitter.extentOf(op.getInput(), op.getAxis()) - 1),
        hasFixedWeight(formula.getNumerator().isFixed() && formula.getDenominator().isFixed()),
        isTabulated(alongLanes || !hasFixedWeight || formula.getIndex().complexity() > 2) {
    if (!isTabulated)
      return;
    const Box table{{0, formula.getCount().highest()}, {outputs.start, outputs.capacity() + emitter.width}};
    indexTable = View::inScratch(emitter, table, kNoAxis);
    if (!hasFixedWeight)
      weightTable = View::inScratch(emitter, table, kNoAxis);
    emitter.loop(outputs.size, [&](const Index &i) {
      emitter.loop(FormulaRows::count(), [&](const Index &tap) { tabulate(outputs.start + i, tap); });
    });
  }

  Index count() override {
    return emitter.indexOf(formula.getCount()).between(1, formula.getCount().highest());
  }
  Index lowest(const Index &output) override {
    const Extent start =
        floorDiv(Extent::counter(ir::kPositionName.str()) * formula.getAdvance() + formula.getOffset(),
                 formula.getPeriod());
    return max(min(at(start, output, 0), last), 0);
  }
  Index highest(const Index &output) override {
    return min(lowest(output) + emitter.indexOf(formula.getReach()) - 1, last);
  }
  int64_t window(int64_t outputs) override {
    const auto [inputs, per] = plannedSlope(formula);
    return std::min(ir::ceilDiv((outputs - 1) * inputs, per) + formula.getReach().highest(),
                    last.highest() + 1);
  }

  Index index(const Index &output, const Index &tap) override {
    if (!isTabulated)
      return at(formula.getIndex(), output, tap);
    const Value entry =
        emitter.create<LLVM::LoadOp>(emitter.builder().getI32Type(), indexAddress(output, tap));
    return emitter.bounded(emitter.create<arith::ExtSIOp>(emitter.builder().getI64Type(), entry), 0,
                           double(last.highest()));
  }
  Lanes weight(const Index &output, const Index &tap) override {
    return hasFixedWeight ? computeWeight(0, 0) : load(emitter, weightTable, {{tap, output}});
  }
  Value indices(const Index &output, const Index &tap) override {
    return loadIndices(emitter, indexTable.base, indexTable.offsetOf({tap, output}));
  }
  Lanes weights(const Index &output, const Index &tap) override {
    return hasFixedWeight ? computeWeight(0, 0)
                          : load(emitter, weightTable, {{tap, output}, 1, emitter.width});
  }

private:
  Index at(const Extent &extent, const Index &output, const Index &tap) {
    return extent.evaluate<Index>([&](const Extent::Factor &name) {
      return name.kind == Extent::Factor::Kind::dimension ? emitter.sizes.lookup(name.name)
             : name.name == ir::kPositionName             ? output
                                                          : tap;
    });
  }

  Value indexAddress(const Index &output, const Index &tap) {
    return emitter.address(indexTable.base, emitter.f32, indexTable.offsetOf({tap, output}));
  }

  Lanes computeWeight(const Index &output, const Index &tap) {
    const Lanes ratio = emitter.asFloats(at(formula.getNumerator(), output, tap)) /
                        emitter.asFloats(at(formula.getDenominator(), output, tap));
    if (!formula.getCubic())
      return ratio;
    const auto [near, far] = ir::cubicPieces(ratio, formula.getCubic().getValueAsDouble());
    return select(ratio > 1, far, near);
  }

  void tabulate(const Index &output, const Index &tap) {
    const Value index = emitter.valueOf(at(formula.getIndex(), output, tap));
    emitter.create<LLVM::StoreOp>(emitter.create<arith::TruncIOp>(emitter.builder().getI32Type(), index),
                                  indexAddress(output, tap));
    if (!hasFixedWeight)
      store(emitter, weightTable, {{tap, output}}, computeWeight(output, tap));
  }

  Emitter &emitter;
  const ir::TapFormulaAttr formula;
  const Index last;
  const bool hasFixedWeight, isTabulated;
  /// `[tap][output]`
  View indexTable, weightTable;
};

} // namespace

std::unique_ptr<TapRows> TapRows::of(Emitter &emitter, ir::TapsOp op, const Range &outputs, bool alongLanes) {
  if (op.getFormula())
    return std::make_unique<FormulaRows>(emitter, op, outputs, alongLanes);
  return std::make_unique<ListedRows>(emitter, op);
}

// With s the planned slope, n outputs span no more than k do at that slope if (n − 1)·advance ≤ (k −
// 1)·s·period. Along the lanes that must hold for each vector, and then holds for any number of them.
void inRunsThatFit(Emitter &emitter, ir::TapsOp op, const Range &outputs, bool alongLanes,
                   function_ref<void(const Range &)> body) {
  const ir::TapFormulaAttr formula = op.getFormulaAttr();
  if (!formula || formula.hasFixedSlope() || outputs.capacity() == 1)
    return body(outputs);
  const int64_t most = outputs.capacity(), planned = alongLanes ? std::min(emitter.width, most) : most;
  const Index fitting =
      emitter.indexOf(floorDiv((planned - 1) * plannedSlope(formula).numerator * formula.getPeriod(),
                               max(formula.getAdvance(), 1))) +
      1;
  const Index length = min(fitting + max(fitting - planned + 1, 0) * most, most).between(1, most);
  emitter.loop(floorDiv(outputs.size + length - 1, length), [&](const Index &i) {
    body({outputs.start + i * length, min(outputs.size - i * length, length).between(1, most)});
  });
}

} // namespace lamella::codegen
