#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <sys/mman.h>
#include <system_error>
#include <unistd.h>

namespace lamella::test {

/// A buffer between bands of NaN, and those between pages that fault. A stray read shows in the result or
/// crashes, and a stray write shows in `guardsAreIntact`.
class GuardedBuffer {
public:
  enum class Placement : uint8_t { endsAtFault, startsAtFault, unaligned };

  GuardedBuffer(size_t bytes, Placement placement)
      : page(sysconf(_SC_PAGESIZE)), usable((bytes / page + 3) * page) {
    void *mapped = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
      throw std::system_error(errno, std::generic_category());
    start = static_cast<uint8_t *>(mapped) + page;
    mprotect(start, usable, PROT_READ | PROT_WRITE);
    std::fill_n(start, usable, kFiller);
    size_t offset = placement == Placement::endsAtFault ? usable - bytes
                    : placement == Placement::unaligned ? page + 1
                                                        : 0;
    contents = {start + offset, bytes};
  }
  ~GuardedBuffer() { munmap(start - page, usable + 2 * page); }
  GuardedBuffer(const GuardedBuffer &) = delete;
  GuardedBuffer &operator=(const GuardedBuffer &) = delete;

  bool guardsAreIntact() const {
    auto intact = [](uint8_t byte) { return byte == kFiller; };
    return std::all_of(start, contents.data(), intact) &&
           std::all_of(contents.data() + contents.size(), start + usable, intact);
  }

  std::span<uint8_t> contents;

private:
  /// All ones is a NaN in every float type.
  static constexpr uint8_t kFiller = 0xff;
  size_t page, usable;
  uint8_t *start = nullptr;
};

} // namespace lamella::test
