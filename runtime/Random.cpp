#include "runtime/Random.h"

#include <cmath>
#include <random>

namespace lamella {

void fillRandom(const Tensor &tensor, std::string_view seed, double deviation) {
  std::vector<uint8_t> bytes(seed.begin(), seed.end());
  std::seed_seq sequence(bytes.begin(), bytes.end());
  // The standard fixes this engine's numbers, but not those of its distributions.
  std::mt19937 engine(sequence);

  double high = deviation * std::sqrt(3.0), low = -high;
  if (DType dtype = tensor.dtype(); dtype == DType::boolean || dtype == DType::u8) {
    low = 0;
    high = dtype == DType::u8 ? 100 : 1;
  } else if (dtype == DType::s8 || dtype == DType::s32 || dtype == DType::s64) {
    low = -100;
    high = 100;
  }
  auto next = [&] { return low + (high - low) * 0x1p-32 * static_cast<double>(engine()); };

  if (tensor.dtype() == DType::f32) {
    for (float &value : tensor.values())
      value = static_cast<float>(next());
    return;
  }
  for (int64_t i = 0; i < tensor.count(); ++i)
    tensor.set(i, tensor.dtype() == DType::boolean ? std::round(next()) : next());
}

} // namespace lamella
