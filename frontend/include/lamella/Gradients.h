// Gradients of a graph, and the backward pass of each primitive alone.
//
// A gradient is a tensor like any other, so a whole training step can be one graph:
//
//   Value loss = mean(square(conv(x, w) - target));
//   graph.output("w.next", w - 0.01 * gradients(loss, {w})[0], {.overwrites = w});
#pragma once

#include "lamella/Operations.h"

namespace lamella {

/// The gradient of each of `inputs`, given that of each of `outputs`. The inputs are any float tensors of the
/// graph: its inputs, its constants or its nodes. Each gradient has its tensor's shape and dtype, and is zero
/// where no output depends on the tensor.
std::vector<Value> gradients(const std::vector<Value> &outputs, const std::vector<Value> &outputGradients,
                             const std::vector<Value> &inputs, const Node &node = {});

/// The gradients of a loss that is a single float.
std::vector<Value> gradients(const Value &loss, const std::vector<Value> &inputs, const Node &node = {});

// The primitives take `dy`, the gradient of the forward result, and the forward options. They run no forward
// pass. A bias's gradient is `sum(dy)` over all axes but the channels.

Value convBackwardData(const Value &dy, const Value &weight, const Extents &inputShape,
                       const ConvOptions &options = {}, const Node &node = {});
Value convBackwardWeight(const Value &dy, const Value &input, const std::vector<int64_t> &weightShape,
                         const ConvOptions &options = {}, const Node &node = {});
Value deconvBackwardData(const Value &dy, const Value &weight, const Extents &inputShape,
                         const ConvOptions &options = {}, const Node &node = {});
Value deconvBackwardWeight(const Value &dy, const Value &input, const std::vector<int64_t> &weightShape,
                           const ConvOptions &options = {}, const Node &node = {});

Value resampleBackward(const Value &dy, const Extents &inputShape, const ResampleOptions &options,
                       const Node &node = {});

/// `weight` and `bias` are absent where the options have none.
struct GroupNormGradients {
  Value input, weight, bias;
};

/// With `savedStatistics` in the options, `mean` and `variance` are what the forward pass computed.
GroupNormGradients groupNormBackward(const Value &dy, const Value &input, const GroupNormOptions &options,
                                     const Node &node = {});

} // namespace lamella
