// A norm's statistics, in two steps. Each tile measures its own channels while they are still in cache. Then
// each group merges what the tiles left, in an order that follows the shapes alone.
#pragma once

#include "codegen/Stages.h"

namespace lamella::codegen {

/// `partials` is the kernel's own buffer. `tile` numbers the box among the tiles of the spatial axes.
void emitTileMoments(Emitter &emitter, ir::KernelOp kernel, const Reader &read, const Box &box,
                     const Index &tile, Value partials);

/// `group` counts through each sample's groups.
void emitMergedMoments(Emitter &emitter, ir::KernelOp kernel, const Index &group, Value partials,
                       const View &mean, const View &variance);

} // namespace lamella::codegen
