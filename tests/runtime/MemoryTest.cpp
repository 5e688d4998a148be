#include "lamella/Error.h"
#include "runtime/Executable.h"

#include <gtest/gtest.h>
#include <sys/sysinfo.h>

namespace lamella {
namespace {

// Nothing here touches the memory, so none is really taken.
TEST(Memory, RefusesWhatFitsTheMachineOnlyOneAtATime) {
  struct sysinfo machine{};
  ASSERT_EQ(sysinfo(&machine), 0);
  const auto share = int64_t((machine.totalram + machine.totalswap) * machine.mem_unit / 8 + 1);
  std::vector<std::shared_ptr<std::byte>> held(7);
  for (auto &block : held)
    block = allocate(share);
  EXPECT_THROW(allocate(share), Error);
  held.pop_back();
  EXPECT_NO_THROW(allocate(share));
}

} // namespace
} // namespace lamella
