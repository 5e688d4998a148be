// The functions that the op table points at, by the file that defines them.
#pragma once

#include "frontend/onnx/OpTable.h"

namespace lamella::onnx {

// ElementwiseOps.cpp. `function` is a name in the dialect.
OpImporter unary(StringRef function);
/// Takes any number of operands, from left to right.
OpImporter arithmetic(StringRef function);
enum class Order : uint8_t { given, swapped };
OpImporter predicate(StringRef function, size_t arity, Order order = Order::given);
Results importCast(const Call &call);
Results importCastLike(const Call &call);
Results importCelu(const Call &call);
Results importClip(const Call &call);
Results importElu(const Call &call);
Results importGelu(const Call &call);
Results importHardSigmoid(const Call &call);
Results importIsNaN(const Call &call);
Results importLeakyRelu(const Call &call);
Results importMean(const Call &call);
Results importPRelu(const Call &call);
Results importSelu(const Call &call);
Results importSoftsign(const Call &call);
Results importSwish(const Call &call);
Results importWhere(const Call &call);

// ConstantOps.cpp
Results importConstant(const Call &call);
Results importConstantOfShape(const Call &call);
Results importIf(const Call &call);
Results importMod(const Call &call);
Results importRange(const Call &call);
Results importShape(const Call &call);
Results importSize(const Call &call);

// MovementOps.cpp
Results importConcat(const Call &call);
Results importDepthToSpace(const Call &call);
Results importDropout(const Call &call);
Results importExpand(const Call &call);
Results importFlatten(const Call &call);
Results importGather(const Call &call);
Results importIdentity(const Call &call);
Results importPad(const Call &call);
Results importReshape(const Call &call);
Results importSlice(const Call &call);
Results importSpaceToDepth(const Call &call);
Results importSplit(const Call &call);
Results importSqueeze(const Call &call);
Results importTile(const Call &call);
Results importTranspose(const Call &call);
Results importUnsqueeze(const Call &call);

// WindowOps.cpp
/// A conv with the geometry that the node's attributes give.
Value convolve(const Call &call, const Value &input, const Value &weight, const Value &bias,
               Algorithm algorithm = Algorithm::automatic);
Results importAveragePool(const Call &call);
Results importConv(const Call &call);
Results importConvTranspose(const Call &call);
Results importMaxPool(const Call &call);

// ResizeOps.cpp
Results importResize(const Call &call);
Results importUpsample(const Call &call);

// ReductionOps.cpp
enum class Reduction : uint8_t { sum, mean, max, min, product, l1, l2, sumSquare, logSum };
OpImporter reduction(Reduction kind);
OpImporter globalPool(Reduction kind);
Results importArgMax(const Call &call);
Results importArgMin(const Call &call);

// NormOps.cpp
Results importBatchNormalization(const Call &call);
Results importGroupNormalization(const Call &call);
Results importInstanceNormalization(const Call &call);
Results importLayerNormalization(const Call &call);
Results importLogSoftmax(const Call &call);
Results importRmsNormalization(const Call &call);
Results importSoftmax(const Call &call);

// ProductOps.cpp
Results importAttention(const Call &call);
Results importGemm(const Call &call);
Results importMatMul(const Call &call);

// QuantizedOps.cpp
Results importConvInteger(const Call &call);
Results importDequantizeLinear(const Call &call);
Results importQLinearConv(const Call &call);
Results importQuantizeLinear(const Call &call);

/// For the steps inside one op, which ONNX does not round to a narrow dtype.
inline Node inF32() { return {.dtype = DType::f32}; }
/// For the last of those steps.
inline Node like(const Value &input) { return {.dtype = input.dtype()}; }

} // namespace lamella::onnx
