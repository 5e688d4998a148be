// A norm's statistics, in two steps. Each tile measures its cells while they are still in cache. Then
// each group merges what the cells left, in an order that follows the shapes alone.
#pragma once

#include "codegen/Stages.h"

namespace lamella::codegen {

/// `partials` is the kernel's own buffer.
void emitTileMoments(Emitter &emitter, ir::KernelOp kernel, const Reader &read, const Box &box,
                     Value partials);

/// `group` counts through each sample's groups.
void emitMergedMoments(Emitter &emitter, ir::KernelOp kernel, const Index &group, Value partials,
                       const View &mean, const View &variance);

} // namespace lamella::codegen
