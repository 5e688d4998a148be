// Changing bytes nearly always breaks a model's syntax, and so reaches little of the compiler. These change
// what a model says, and leave it well formed.
#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <string>

namespace lamella::fuzz {

using Random = std::minstd_rand;

/// A small number, or one beside a limit or the end of a type.
inline int64_t edgeNumber(Random &random) {
  constexpr std::array kBits{4, 8, 15, 16, 20, 24, 28, 30, 31, 32, 39, 40, 62, 63};
  if (random() % 2 == 0)
    return int64_t(random() % 12) - 3;
  const uint64_t size = (uint64_t{1} << kBits[random() % kBits.size()]) + random() % 3 - 1;
  return int64_t(random() % 5 == 0 ? -size : size);
}

/// Each format that has a mutator defines this.
std::string mutated(std::string contents, Random &random);

} // namespace lamella::fuzz
