#pragma once

#include "codegen/View.h"
#include "dialect/Winograd.h"

namespace lamella::codegen {

/// One of the three matrices of each axis.
SmallVector<const ir::Matrix *> matricesOf(ArrayRef<ir::WinogradAxis> axes,
                                           ir::Matrix ir::WinogradAxis::*which);

/// Counts the points of all the axes in row-major order.
Index pointNumber(ArrayRef<ir::WinogradAxis> axes, ArrayRef<Index> point);

/// Multiplies a small tensor of vectors by one matrix along each of its axes.
void emitTransform(Emitter &emitter, ArrayRef<const ir::Matrix *> matrices,
                   function_ref<Lanes(ArrayRef<Index>)> read,
                   function_ref<void(ArrayRef<Index>, Lanes)> write);

} // namespace lamella::codegen
