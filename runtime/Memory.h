#pragma once

#include "runtime/Abi.h"

#include <cstddef>
#include <filesystem>
#include <memory>

namespace lamella {

/// Uninitialised memory, aligned to `abi::kAlignment` and followed by `abi::kSlackBytes` readable bytes.
/// A large one asks for huge pages. Throws `Error` when memory runs out.
std::shared_ptr<std::byte> allocate(int64_t bytes);

/// The machine's memory and swap, or less where the control group in the folder `group` is given less.
int64_t availableMemory(const std::filesystem::path &group = "/sys/fs/cgroup");

} // namespace lamella
