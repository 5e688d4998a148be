// The rules of the `expand` pass. Each has its derivation where it is defined.
#pragma once

#include "passes/rewrite/TapTable.h"

namespace lamella::passes::expand {

using namespace rewrite;

constexpr int64_t kMaxConvRank = 5;

/// These two come first, so that no other rule meets an empty tensor.
Value dropEmptyParts(Rewriter &rewriter, ConcatOp concat);
Value expandEmpty(Rewriter &rewriter, Operation *op);

Value expandResample(Rewriter &rewriter, ResampleOp resample);
/// The table for spatial axis `a`, counted from 0.
TapTable poolTable(Rewriter &rewriter, PoolOp pool, int64_t a);
Value expandPool(Rewriter &rewriter, PoolOp pool);
Value expandGather(Rewriter &rewriter, GatherOp gather);
Value expandReversal(Rewriter &rewriter, SliceOp slice);
Value expandPad(Rewriter &rewriter, PadOp pad);
Value expandPixelShuffle(Rewriter &rewriter, PixelShuffleOp shuffle);

Value expandGroupNorm(Rewriter &rewriter, GroupNormOp norm);
Value expandBatchNorm(Rewriter &rewriter, BatchNormOp norm);
Value expandLayerNorm(Rewriter &rewriter, LayerNormOp norm);
Value splitReduction(Rewriter &rewriter, ReduceOp reduce);

Value pointwise(Rewriter &rewriter, mlir::Type dtype, Value input, Value weight, Value bias,
                int64_t groups = 1);
Value expandAttention(Rewriter &rewriter, MatmulOp outer);
Value expandLinear(Rewriter &rewriter, LinearOp linear);
Value expandMatmul(Rewriter &rewriter, MatmulOp matmul);
Value splitWeightGradient(Rewriter &rewriter, WeightGradientOp op);

Value expandQuantize(Rewriter &rewriter, QuantizeOp quantize);
Value expandDequantize(Rewriter &rewriter, DequantizeOp dequantize);
Value separateConversion(Rewriter &rewriter, Operation *op);

/// What combining no values gives.
double combinationOfNothing(Combiner combiner);

} // namespace lamella::passes::expand
