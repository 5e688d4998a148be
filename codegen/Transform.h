#pragma once

#include "codegen/View.h"
#include "dialect/Winograd.h"

namespace lamella::codegen {

/// Multiplies a small tensor of vectors by one matrix along each of its axes.
void emitTransform(Emitter &emitter, ArrayRef<const ir::Matrix *> matrices,
                   function_ref<Lanes(ArrayRef<Index>)> read,
                   function_ref<void(ArrayRef<Index>, Lanes)> write);

} // namespace lamella::codegen
