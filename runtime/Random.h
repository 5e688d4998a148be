#pragma once

#include "lamella/Tensor.h"

namespace lamella {

/// Fills a float tensor uniformly, with mean 0 and the given deviation, and an integer one with small whole
/// numbers. The values follow from `seed` alone, on every platform.
void fillRandom(const Tensor &tensor, std::string_view seed, double deviation);

} // namespace lamella
