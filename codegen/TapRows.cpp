#include "codegen/TapRows.h"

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
  Index end(const Index &output) override {
    return output.isConstant()
               ? highest(std::min(output.constantPart() + emitter.width, op.getSize()) - 1) + 1
               : emitter.extentOf(op.getInput(), op.getAxis());
  }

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

/// The same instructions for constants as for any other row, so that no bit depends on which a row is.
Lanes weightOf(ir::TapFormulaAttr formula, Lanes numerator, Lanes denominator) {
  const Lanes ratio = numerator / denominator;
  if (!formula.getCubic())
    return ratio;
  const auto [near, far] = ir::cubicPieces(ratio, formula.getCubic().getValueAsDouble());
  return select(ratio > 1, far, near);
}

class PeriodRows : public TapRows {
public:
  PeriodRows(Emitter &emitter, ir::TapFormulaAttr formula, const ir::TapPeriod &period)
      : emitter(emitter), formula(formula), period(period),
        positions(ir::TapPeriod::atLargeSizes(formula.getIndex())),
        numerator(ir::TapPeriod::atLargeSizes(formula.getNumerator())),
        denominator(ir::TapPeriod::atLargeSizes(formula.getDenominator())) {}

  Index count() override { return formula.getCount().fixed(); }
  Index lowest(const Index &output) override { return std::ranges::min(row(output)); }
  Index highest(const Index &output) override { return std::ranges::max(row(output)); }
  Index end(const Index &output) override { return highest(output + emitter.width - 1) + 1; }
  int64_t window(int64_t outputs) override {
    int64_t widest = 1;
    for (int64_t skipped = 0; skipped < period.outputs; skipped += outputs) {
      const int64_t first = period.first * period.outputs + skipped;
      widest = std::max(widest, (highest(first + outputs - 1) + 1 - lowest(first)).constantPart());
    }
    return widest;
  }

  Index index(const Index &output, const Index &tap) override { return at(positions, output, tap); }
  Lanes weight(const Index &output, const Index &tap) override { return weights(output, tap, 0); }
  Value indices(const Index &output, const Index &tap) override {
    return lanesOf<int32_t>(positions, output, tap, 1, emitter.builder().getI32Type());
  }
  Lanes weights(const Index &output, const Index &tap) override { return weights(output, tap, 1); }

private:
  static int64_t at(const Extent &extent, const Index &output, const Index &tap) {
    return extent
        .withCounters(
            {{ir::kPositionName.str(), output.constantPart()}, {ir::kTapName.str(), tap.constantPart()}})
        .fixed();
  }

  SmallVector<int64_t> row(const Index &output) {
    return llvm::map_to_vector(llvm::seq(count().constantPart()),
                               [&](int64_t tap) { return at(positions, output, tap); });
  }

  /// Each lane is `step` outputs on from the one before.
  template <typename T>
  Value lanesOf(const Extent &extent, const Index &output, const Index &tap, int64_t step, Type element) {
    const SmallVector<T> values = llvm::map_to_vector(
        llvm::seq(emitter.width), [&](int64_t lane) { return T(at(extent, output + lane * step, tap)); });
    return emitter.create<arith::ConstantOp>(
        DenseElementsAttr::get(emitter.vectorOf(element), ArrayRef(values)));
  }

  Lanes weights(const Index &output, const Index &tap, int64_t step) {
    return weightOf(formula, emitter.wrap(lanesOf<float>(numerator, output, tap, step, emitter.f32)),
                    emitter.wrap(lanesOf<float>(denominator, output, tap, step, emitter.f32)));
  }

  Emitter &emitter;
  const ir::TapFormulaAttr formula;
  const ir::TapPeriod period;
  const Extent positions, numerator, denominator;
};

class FormulaRows : public TapRows {
public:
  // A task's rows serve all its channels and its other axes, so they go to scratch, unless they are about as
  // quick to compute as to load.
  FormulaRows(Emitter &emitter, ir::TapsOp op, const Range &outputs, bool alongLanes)
      : emitter(emitter), formula(op.getFormulaAttr()), outputs(outputs),
        last(emitter.extentOf(op.getInput(), op.getAxis()) - 1),
        hasFixedWeight(formula.getNumerator().isFixed() && formula.getDenominator().isFixed()),
        isTabulated(alongLanes || !hasFixedWeight || formula.getIndex().complexity() > 2) {
    if (!isTabulated)
      return;
    const Box table{{0, formula.getCount().highest()}, {outputs.start, outputs.capacity() + emitter.width}};
    indexTable = View::inScratch(emitter, table, kNoAxis);
    if (!hasFixedWeight)
      weightTable = View::inScratch(emitter, table, kNoAxis);
  }

  void workOut(const Range &unread) override {
    emitter.loop(isTabulated ? outputs.size - unread.size : 0, [&](const Index &i) {
      const Index isAfter = unread.size.is(0) ? 0 : min(max(outputs.start + i + 1 - unread.start, 0), 1);
      const Index row = (i + isAfter * unread.size).between(0, outputs.capacity() - 1);
      emitter.loop(count(), [&](const Index &tap) { tabulate(outputs.start + row, tap); });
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
  Index end(const Index &) override { return last + 1; }

  int64_t window(int64_t length) override {
    const auto [inputs, per] = plannedSlope(formula);
    return std::min(ir::ceilDiv((length - 1) * inputs, per) + formula.getReach().highest(),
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
    return weightOf(formula, emitter.asFloats(at(formula.getNumerator(), output, tap)),
                    emitter.asFloats(at(formula.getDenominator(), output, tap)));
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
  const Range outputs;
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

std::unique_ptr<TapRows> TapRows::ofPeriod(Emitter &emitter, ir::TapsOp op, const ir::TapPeriod &period) {
  if (op.getFormula())
    return std::make_unique<PeriodRows>(emitter, op.getFormulaAttr(), period);
  return std::make_unique<ListedRows>(emitter, op);
}

// With s the planned slope, n outputs span no more than k do at that slope if
//   (n − 1)·advance ≤ (k − 1)·s·period.
// Along the lanes that must hold for each vector, and then holds for any number of them.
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
