// Whole graphs of random layers. Each adds its inputs and outputs to a trial, and sets its tolerance.
#pragma once

#include "tests/support/RandomLayers.h"

namespace lamella::test {

/// Every kind of layer, computed in f32 from inputs and weights of any dtype.
void randomFloatGraph(Trial &trial, bool hasOpenDimensions);

/// The same kinds of layer, and the gradients of all their inputs.
void randomGradientGraph(Trial &trial, bool hasOpenDimensions);

/// Whole numbers that pass through every dtype. Each step is exact or is an explicit rounding, so with the
/// direct algorithm no error is allowed.
void randomExactGraph(Trial &trial, bool hasOpenDimensions);

} // namespace lamella::test
