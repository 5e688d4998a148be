#include "runtime/Memory.h"
#include "lamella/Error.h"
#include "lamella/TensorFiles.h"
#include "runtime/TemporaryFolder.h"

#include <gtest/gtest.h>

namespace lamella {
namespace {

// Nothing here touches the memory, so none is really taken.
TEST(Memory, RefusesWhatFitsTheMachineOnlyOneAtATime) {
  const int64_t share = availableMemory() / 8 + 1;
  std::vector<std::shared_ptr<std::byte>> held(7);
  for (auto &block : held)
    block = allocate(share);
  EXPECT_THROW(allocate(share), Error);
  held.pop_back();
  EXPECT_NO_THROW(allocate(share));
}

TEST(Memory, IsLimitedByTheControlGroup) {
  const TemporaryFolder group;
  const int64_t machine = availableMemory(group.file(""));
  EXPECT_GE(machine, availableMemory());
  writeFile(group.file("memory.max"), "max\n");
  EXPECT_EQ(availableMemory(group.file("")), machine);
  writeFile(group.file("memory.max"), "536870912\n");
  writeFile(group.file("memory.swap.max"), "0\n");
  EXPECT_EQ(availableMemory(group.file("")), 512 << 20);
}

} // namespace
} // namespace lamella
