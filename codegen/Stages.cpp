#include "codegen/Stages.h"

#include "codegen/Convert.h"
#include "dialect/Elementwise.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/TypeSwitch.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

/// A short formula overlaps with the next vector's by itself, and a very long one is not worth its copies.
int64_t vectorsAtOnce(Value tensor) {
  constexpr int64_t kShortest = 12, kLongest = 200;
  llvm::SmallSetVector<Operation *, 16> ops;
  ops.insert(tensor.getDefiningOp());
  int64_t instructions = 0;
  for (size_t next = 0; next < ops.size(); ++next) {
    if (!ops[next])
      continue;
    instructions += ir::instructionsOf(ops[next]);
    for (Value operand : ops[next]->getOperands())
      ops.insert(operand.getDefiningOp());
  }
  return instructions >= kShortest && instructions <= kLongest ? 4 : 1;
}

} // namespace

void Stages::produce(Value tensor, const Box &box, const Sink &sink) {
  Operation *op = tensor.getDefiningOp();
  if (!ir::isStage(op))
    return produceElementwise(tensor, box, sink);
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](ir::ConvOp conv) { emitConv(*this, conv, box, sink); })
      .Case([&](ir::WeightGradientOp gradient) { emitWeightGradient(*this, gradient, box, sink); })
      .Case([&](ir::PackFilterOp pack) { emitPackFilter(*this, pack, box, sink); })
      .Case([&](ir::TapsOp taps) { emitTaps(*this, taps, box, sink); })
      .Case([&](ir::ReorderOp reorder) { emitReorder(*this, reorder, box, sink); })
      .Case([&](ir::ConcatOp concat) { emitConcat(*this, concat, box, sink); })
      .Case([&](ir::PadOp pad) { emitPad(*this, pad, box, sink); })
      .Case([&](ir::ReduceOp reduce) { emitReduce(*this, reduce, box, sink); })
      .Case([&](ir::SoftmaxOp softmax) { emitSoftmax(*this, softmax, box, sink); })
      .Case([&](ir::LayerNormOp norm) { emitLayerNorm(*this, norm, box, sink); });
}

// The ops ride in the registers of one stage under them. Any others go to scratch first.
void Stages::produceElementwise(Value tensor, const Box &box, const Sink &sink) {
  const SmallVector<Value> under = ir::stagesUnder(tensor);
  if (under.empty())
    return forEachVector(
        emitter, box, sink.lanes, [&](const Point &point) { sink.put(point, evaluate(tensor, point)); },
        vectorsAtOnce(tensor));

  const auto *conv = llvm::find_if(under, [](Value stage) { return stage.getDefiningOp<ir::ConvOp>(); });
  const Value carrier = conv == under.end() ? under.front() : *conv;
  std::vector<std::pair<Value, View>> staged;
  for (Value other : under)
    if (other != carrier)
      staged.emplace_back(other, stage(other, box, sink.lanes));
  produce(carrier, box, {sink.lanes, [&](const Point &point, Lanes values) {
                           Known known{{carrier, values}};
                           for (const auto &[other, view] : staged)
                             known[other] = load(emitter, view, point);
                           sink.put(point, evaluate(tensor, point, known));
                         }});
}

// Each axis is cut into what lies before the tensor, inside it and after it, and they are written in that
// order.
void Stages::produce(Value tensor, const Box &box, const Sink &sink, ArrayRef<int64_t> axes, double value) {
  if (axes.empty())
    return produce(tensor, box, sink);
  const int64_t axis = axes.front();
  const Range &range = box[axis];
  const Index extent = emitter.extentOf(tensor, axis);
  if (range.start.lowest() >= 0 && (range.end() - extent).highest() <= 0)
    return produce(tensor, box, sink, axes.drop_front(), value);

  auto inPart = [&](const Range &part, function_ref<void(const Box &)> body) {
    Box slab = box;
    slab[axis] = part;
    emitter.when(1 <= part.size, [&] { body(slab); });
  };
  auto fill = [&](const Box &slab) {
    forEachVector(emitter, slab, sink.lanes,
                  [&](const Point &point) { sink.put(point, emitter.splat(value)); });
  };
  const Index after = max(range.start, extent);
  inPart({range.start, min(range.size, -range.start)}, fill);
  inPart(range.within(0, extent),
         [&](const Box &slab) { produce(tensor, slab, sink, axes.drop_front(), value); });
  inPart({after, min(range.size, range.end() - extent)}, fill);
}

Sink Stages::into(const View &view, int64_t lanes) {
  return {lanes, [this, view](const Point &point, Lanes values) { store(emitter, view, point, values); }};
}

View Stages::stage(Value tensor, const Box &box, int64_t lanes, ArrayRef<int64_t> paddedAxes) {
  View view = View::inScratch(emitter, box, lanes);
  produce(tensor, box, into(view, lanes), paddedAxes, 0);
  return view;
}

void Stages::lookAhead(Value tensor, const Box &box) {
  auto inInput = [&](Value input, Box window) {
    for (auto [axis, range] : llvm::enumerate(window))
      range = range.within(0, emitter.extentOf(input, int64_t(axis)));
    if (llvm::all_of(window, [](const Range &range) { return range.capacity() > 0; }))
      lookAhead(input, window);
  };
  llvm::SmallSetVector<Value, 8> reached;
  reached.insert(tensor);
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next].getDefiningOp();
    if (!op) {
      lookahead.add(views.at(reached[next]), box);
    } else if (auto conv = dyn_cast<ir::ConvOp>(op)) {
      inInput(conv.getInput(), windowOf(conv, box));
    } else if (auto concat = dyn_cast<ir::ConcatOp>(op)) {
      Box part = box;
      for (Value input : concat.getInputs()) {
        inInput(input, part);
        part[concat.getAxis()].start =
            part[concat.getAxis()].start - emitter.extentOf(input, concat.getAxis());
      }
    } else if (auto transpose = dyn_cast<ir::TransposeOp>(op)) {
      Box source = box;
      for (auto [axis, from] : llvm::enumerate(transpose.getPerm()))
        source[from] = box[axis];
      lookAhead(transpose.getInput(), source);
    } else if (ir::isElementwise(op) || isa<ir::ReorderOp, ir::LayerNormOp>(op)) {
      for (Value input : op->getOperands())
        if (!ir::isBroadcast(input, tensor))
          reached.insert(input);
    }
  }
}

Reader Stages::reader(Value tensor, const Box &box, int64_t lanes) {
  Value source = tensor;
  while (ir::isView(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  if (isBound(source))
    return [this, tensor](const Point &point) { return evaluate(tensor, point); };
  return [this, view = stage(tensor, box, lanes)](const Point &point) { return load(emitter, view, point); };
}

Lanes Stages::evaluate(Value tensor, const Point &point) {
  Known known;
  return evaluate(tensor, point, known);
}

Lanes Stages::evaluateBroadcast(Value tensor, const Point &point) {
  const int64_t missing = std::ssize(point.at) - ir::rankOf(tensor);
  Point narrowed = point;
  narrowed.at.erase(narrowed.at.begin(), narrowed.at.begin() + missing);
  narrowed.lanes = std::max(point.lanes - missing, kNoAxis);
  for (auto [axis, extent] : llvm::enumerate(ir::extentsOf(tensor))) {
    if (extent != 1)
      continue;
    narrowed.at[axis] = 0;
    narrowed.lanes = narrowed.lanes == int64_t(axis) ? kNoAxis : narrowed.lanes;
  }
  return evaluate(tensor, narrowed);
}

Lanes Stages::evaluate(Value tensor, const Point &point, Known &known) {
  if (Lanes found = known.lookup(tensor))
    return found;
  if (isBound(tensor))
    return known[tensor] = load(emitter, views.at(tensor), point);

  auto operand = [&](Value input) {
    return !ir::isBroadcast(input, tensor) ? evaluate(input, point, known) : evaluateBroadcast(input, point);
  };
  Lanes result =
      llvm::TypeSwitch<Operation *, Lanes>(tensor.getDefiningOp())
          .Case([&](ir::ConstantOp) { return emitter.splat(*ir::splatValue(tensor)); })
          .Case([&](ir::SizeOp size) { return emitter.asFloats(emitter.indexOf(size.getValue())); })
          .Case<ir::ReorderOp, ir::BroadcastOp>([&](auto op) { return operand(op.getInput()); })
          .Case([&](ir::CastOp cast) {
            return decode(encode(operand(cast.getInput()), ir::dtypeOf(tensor)), ir::dtypeOf(tensor));
          })
          .Case([&](ir::MapOp map) {
            return ir::findElementwise(map.getFunction())
                ->formula(llvm::map_to_vector(map.getInputs(), operand).data());
          })
          .Case([&](ir::SliceOp slice) {
            const int64_t axis = slice.getAxis();
            Point source =
                point.movedTo(axis, point.at[axis] * slice.getStep() + emitter.indexOf(slice.getStart()));
            source.step *= point.lanes == axis ? slice.getStep() : 1;
            return evaluate(slice.getInput(), source);
          })
          .Case([&](ir::TransposeOp transpose) {
            Point source = point;
            for (auto [axis, from] : llvm::enumerate(transpose.getPerm()))
              source.at[from] = point.at[axis];
            source.lanes = point.lanes == kNoAxis ? kNoAxis : transpose.getPerm()[point.lanes];
            return evaluate(transpose.getInput(), source);
          });
  return known[tensor] = result;
}

} // namespace lamella::codegen
