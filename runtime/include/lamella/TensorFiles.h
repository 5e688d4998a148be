// Tensors in safetensors and NumPy files.
//
// A failure throws `Error`, as `PATH: error: ...`. A dtype that Lamella lacks is converted as it is read:
// float64 to f32, and 16-bit and wider unsigned integers to s32 or s64. Every tensor that is read is aligned
// to 64 bytes, and no longer depends on its file.
#pragma once

#include "lamella/Tensor.h"

#include <filesystem>

namespace lamella {

TensorMap readSafetensors(const std::filesystem::path &path);
Tensor readNpy(const std::filesystem::path &path);

/// These write as `writeFile` does. NumPy has no bf16 or f8, so a .npy file holds those as f32.
void writeSafetensors(const std::filesystem::path &path, const TensorMap &tensors);
void writeNpy(const std::filesystem::path &path, const Tensor &tensor);

/// Writes `pieces` one after another. A failure leaves no new file, and an existing one as it was.
/// A symbolic link is followed, and a device or a pipe is written in place.
void writeFile(const std::filesystem::path &path, std::span<const std::string_view> pieces);
inline void writeFile(const std::filesystem::path &path, std::string_view contents) {
  writeFile(path, std::span(&contents, 1));
}
/// Changes none of the files until all have been written.
void writeFiles(std::initializer_list<std::pair<std::filesystem::path, std::string_view>> files);

} // namespace lamella
