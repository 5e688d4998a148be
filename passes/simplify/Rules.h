// The rules of the `simplify` pass. Each has its derivation where it is defined.
#pragma once

#include "passes/rewrite/Rewriter.h"

namespace lamella::passes::simplify {

using namespace rewrite;

Value foldBatchNorm(Rewriter &rewriter, BatchNormOp norm);
Value foldChannelArithmetic(Rewriter &rewriter, MapOp map);
Value foldZeroPad(Rewriter &rewriter, ConvOp conv);
Value keepEdgeFiltersDirect(Rewriter &rewriter, ConvOp conv);

Value cheapenPower(Rewriter &rewriter, MapOp map);
Value cheapenDivision(Rewriter &rewriter, MapOp map);

/// Drops, joins and cancels data movement. `expand` applies these too, to what it builds.
SmallVector<Rule> movementRules();

} // namespace lamella::passes::simplify
