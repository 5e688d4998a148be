#include "runtime/Recycler.h"

#include <utility>

namespace lamella {

Recycler::Block Recycler::exchange(Block block) {
  const std::scoped_lock lock(mutex);
  return std::exchange(spare, std::move(block));
}

std::shared_ptr<std::byte> Recycler::allocate(int64_t bytes) {
  Block block = exchange({});
  // A caller may keep its results, so a small one must not hold a far larger block.
  if (!block.memory || block.bytes < bytes || block.bytes / 2 > bytes) {
    block = {};
    block = {lamella::allocate(bytes), bytes};
  }
  std::byte *const data = block.memory.get();
  return {data, [home = weak_from_this(), block = std::move(block)](std::byte *) mutable {
            Block returned = std::move(block);
            if (const std::shared_ptr<Recycler> recycler = home.lock())
              recycler->exchange(std::move(returned));
          }};
}

} // namespace lamella
