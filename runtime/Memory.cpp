#include "lamella/Error.h"
#include "runtime/Executable.h"

#include <cstdlib>
#include <limits>
#include <string>
#include <sys/mman.h>

namespace lamella {

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  bool huge = bytes >= kHugePage;
  void *memory = nullptr;
  if (bytes < 0 || bytes > std::numeric_limits<int64_t>::max() - abi::kSlackBytes ||
      posix_memalign(&memory, huge ? kHugePage : abi::kAlignment, bytes + abi::kSlackBytes) != 0)
    throw Error("error: out of memory: cannot allocate " + std::to_string(bytes) + " bytes");
  // Only advice: where the system has no huge pages, small ones serve.
  if (huge)
    madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {static_cast<std::byte *>(memory), std::free};
}

} // namespace lamella
