#pragma once

#include "runtime/Memory.h"

#include <mutex>

namespace lamella {

/// Allocates one output's memory call after call. Fresh pages take the system longer to clear than most
/// layers take to fill them, so the block that was let go last is kept for the next call.
class Recycler : public std::enable_shared_from_this<Recycler> {
public:
  /// As `lamella::allocate`. The memory may outlive the recycler.
  std::shared_ptr<std::byte> allocate(int64_t bytes);

private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    int64_t bytes = 0;
  };

  Block exchange(Block block);

  std::mutex mutex;
  Block spare;
};

} // namespace lamella
