// A kernel is a tree of stages over one tile of its result.
//
// Generation starts at the result and works back. To fill a box, a stage asks for the window of its input
// that the box needs, which an earlier stage writes into scratch. It then hands each vector that it computes
// to a sink, which applies the elementwise ops that follow while the vector is still in a register, and
// stores it.
#pragma once

#include "codegen/Lookahead.h"

#include <functional>

namespace lamella::codegen {

/// Takes each vector of a box exactly once, with its lanes along `lanes`.
struct Sink {
  int64_t lanes;
  std::function<void(const Point &, Lanes)> put;
};

using Reader = std::function<Lanes(const Point &)>;

class Stages {
public:
  explicit Stages(Emitter &emitter) : emitter(emitter), lookahead(emitter) {}

  Emitter &emitter;
  Lookahead lookahead;

  void bind(Value tensor, View view) { views[tensor] = std::move(view); }
  bool isBound(Value tensor) const { return views.contains(tensor); }
  View viewOf(Value tensor) const { return views.at(tensor); }

  /// Emits the loops that compute `box` of `tensor`, which is not empty.
  void produce(Value tensor, const Box &box, const Sink &sink);

  /// The same for a box that may reach outside the tensor along `axes`, where it holds `value`.
  void produce(Value tensor, const Box &box, const Sink &sink, ArrayRef<int64_t> axes, double value);

  /// Computes `box` into scratch. Along `paddedAxes` it may reach outside the tensor, and holds zeros there.
  View stage(Value tensor, const Box &box, int64_t lanes, ArrayRef<int64_t> paddedAxes = {});

  /// Reads vectors of `box`. They are staged first unless computing each afresh costs no more than a load.
  Reader reader(Value tensor, const Box &box, int64_t lanes);

  /// One vector of a tensor with no stage under it.
  Lanes evaluate(Value tensor, const Point &point);

  Sink into(const View &view, int64_t lanes);

  /// Adds to the lookahead what producing `box` of `tensor` would read from memory.
  void lookAhead(Value tensor, const Box &box);

private:
  using Known = llvm::SmallDenseMap<Value, Lanes>;
  Lanes evaluate(Value tensor, const Point &point, Known &known);
  Lanes evaluateBroadcast(Value tensor, const Point &point);
  void produceElementwise(Value tensor, const Box &box, const Sink &sink);

  llvm::DenseMap<Value, View> views;
};

/// The window of its input that a conv reads for `box`, padding included.
Box windowOf(ir::ConvOp conv, const Box &box);

// The contraction generator.
void emitConv(Stages &stages, ir::ConvOp conv, const Box &box, const Sink &sink);
void emitWeightGradient(Stages &stages, ir::WeightGradientOp op, const Box &box, const Sink &sink);

// The stencil generator.
void emitTaps(Stages &stages, ir::TapsOp taps, const Box &box, const Sink &sink);
void emitPackFilter(Stages &stages, ir::PackFilterOp pack, const Box &box, const Sink &sink);
void emitReorder(Stages &stages, ir::ReorderOp reorder, const Box &box, const Sink &sink);
void emitConcat(Stages &stages, ir::ConcatOp concat, const Box &box, const Sink &sink);
void emitPad(Stages &stages, ir::PadOp pad, const Box &box, const Sink &sink);

// The reduction generator.
void emitReduce(Stages &stages, ir::ReduceOp reduce, const Box &box, const Sink &sink);
void emitSoftmax(Stages &stages, ir::SoftmaxOp softmax, const Box &box, const Sink &sink);
void emitLayerNorm(Stages &stages, ir::LayerNormOp norm, const Box &box, const Sink &sink);

} // namespace lamella::codegen
