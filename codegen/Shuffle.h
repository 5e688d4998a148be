// Moving values between lanes.
#pragma once

#include "codegen/Emitter.h"

namespace lamella::codegen {

/// Lane `l` of the result is element `source(l)` of the vectors laid end to end.
Lanes pick(ArrayRef<Lanes> vectors, function_ref<int64_t(int64_t)> source);

/// The same with run-time positions, as a vector of i32.
Lanes permute(Emitter &emitter, ArrayRef<Lanes> vectors, Lanes positions);

/// Transposes a square of as many vectors as each has lanes.
Vectors transpose(Vectors rows);

/// Combines all the lanes of a vector, and leaves the result in each.
Lanes acrossLanes(Lanes vector, function_ref<Lanes(Lanes, Lanes)> combine);

} // namespace lamella::codegen
