#pragma once

#include "frontend/yaml/Field.h"

namespace lamella::yaml {

/// For all the weights that a model declares with `fill`.
constexpr int64_t kMaxFilledElements = int64_t{1} << 30;

/// The tensors of a `weights` key: the name of a file in `folder`, or a mapping that declares them.
TensorMap readWeights(const Field &weights, const std::filesystem::path &folder);

} // namespace lamella::yaml
