#include "runtime/Memory.h"

#include "lamella/Error.h"

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <string>
#include <sys/mman.h>
#include <sys/sysinfo.h>

namespace lamella {
namespace {

/// Linux grants each request that fits the machine, and kills the process once together they do not.
std::atomic<int64_t> bytesHeld;

/// With no limit, the file reads "max".
int64_t limitedBy(const std::filesystem::path &file, int64_t bytes) {
  int64_t limit = 0;
  return std::ifstream(file) >> limit ? std::min(bytes, limit) : bytes;
}

} // namespace

int64_t availableMemory(const std::filesystem::path &group) {
  struct sysinfo machine{};
  sysinfo(&machine);
  return limitedBy(group / "memory.max", int64_t(machine.totalram * machine.mem_unit)) +
         limitedBy(group / "memory.swap.max", int64_t(machine.totalswap * machine.mem_unit));
}

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  static const int64_t room = availableMemory();
  bool huge = bytes >= kHugePage;
  void *memory = nullptr;
  if (bytes < 0 || bytes > room - bytesHeld ||
      posix_memalign(&memory, huge ? kHugePage : abi::kAlignment, bytes + abi::kSlackBytes) != 0)
    throw Error("error: out of memory: cannot allocate " + std::to_string(bytes) + " bytes");
  // Only advice: where the system has no huge pages, small ones serve.
  if (huge)
    madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  bytesHeld += bytes;
  return {static_cast<std::byte *>(memory), [bytes](std::byte *held) {
            std::free(held);
            bytesHeld -= bytes;
          }};
}

} // namespace lamella
