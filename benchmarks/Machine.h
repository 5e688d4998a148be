// What the machine can do at best, on every core that the process may use.
#pragma once

#include <cstdint>

namespace lamella::benchmarks {

#if defined(__AVX512F__)
constexpr int64_t kLanes = 16;
#elif defined(__AVX__)
constexpr int64_t kLanes = 8;
#else
constexpr int64_t kLanes = 4;
#endif

/// In f32 operations a second, with a multiply-add as two.
double peakFlops();

/// The time that it takes merely to read and write this much. Taking a kernel's own sizes keeps the data in
/// the same level of the cache.
double streamSeconds(int64_t readBytes, int64_t writeBytes);

} // namespace lamella::benchmarks
