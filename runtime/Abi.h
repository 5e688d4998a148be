// The contract between generated code and whatever runs it.
#pragma once

#include "lamella/Format.h"

#include <cstdint>

namespace lamella::abi {

using TaskBody = lamella_tasks;
using ParallelFor = lamella_parallel_for;

/// A compiled function. It calls `parallelFor` once per step, in order.
///
/// `buffers` holds the inputs and then the outputs. `workspace` holds the shared part and then one scratch
/// per worker; it may hold anything on entry. `sizes` has one for each dimension, and `Measure` has accepted
/// them.
using Entry = void (*)(void *const *buffers, const void *const *constants, void *workspace,
                       ParallelFor parallelFor, void *context, const int64_t *sizes);

/// Works out the arrays and the workspace that a function needs at some sizes, as `lamella_description` says.
using Measure = const char *(*)(const int64_t *sizes, lamella_array *arrays, lamella_needs *needs);

/// The alignment of the workspace and of each constant. Callers' buffers need none.
constexpr int64_t kAlignment = 64;

/// Generated code may read this far past the end of a constant or of the workspace, and never uses what it
/// finds. It never reaches past a caller's buffer.
constexpr int64_t kSlackBytes = 4096;

/// Under this name a shared library exports its `lamella_description`, whatever the model is called.
constexpr const char *kDescriptionSymbol = "lamella_library";

} // namespace lamella::abi
