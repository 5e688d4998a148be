// What the readers of both tensor formats share.
#pragma once

#include "lamella/Tensor.h"

#include <bit>
#include <filesystem>
#include <fstream>

namespace lamella {

static_assert(std::endian::native == std::endian::little, "tensors are written as they lie in memory");

/// An element type as a file stores it.
struct StoredType {
  std::string_view safetensors;
  std::string_view numpy; // without the byte order; empty where NumPy has no such type
  int64_t bytes;
  DType dtype;
  /// Converts an array to `dtype`, and returns false if a value does not fit. Null where the bits are the
  /// same.
  bool (*convert)(const std::byte *from, void *to, int64_t count) = nullptr;
};

/// Every type that can be read. The first of each dtype is the one to write.
std::span<const StoredType> storedTypes();
const StoredType &storedTypeOf(DType dtype);

/// A file that is read from front to back. Sizes are checked before anything is allocated for them.
class InputFile {
public:
  explicit InputFile(std::filesystem::path path);

  int64_t remaining() const { return size - position; }

  /// `what` names the part in errors.
  std::string readText(uint64_t bytes, const std::string &what);
  /// An unsigned, little-endian number of at most 8 bytes.
  uint64_t readNumber(int bytes, const std::string &what);
  Tensor readTensor(std::vector<int64_t> shape, const StoredType &type, bool bigEndian,
                    const std::string &what);
  /// The bytes that such a tensor takes in the file.
  int64_t bytesOf(std::span<const int64_t> shape, const StoredType &type, const std::string &what) const;
  void expectEnd() const;

  [[noreturn]] void fail(const std::string &message) const;
  /// Says what the file is instead, if its first bytes tell.
  [[noreturn]] void failAsNot(const std::string &format);

private:
  void expectBytes(uint64_t bytes, const std::string &what) const;
  void read(void *to, int64_t bytes);

  std::filesystem::path path;
  std::ifstream stream;
  int64_t size = 0, position = 0;
};

inline std::string_view contentsOf(const Tensor &tensor) {
  return {static_cast<const char *>(tensor.data()), size_t(tensor.bytes())};
}

[[noreturn]] inline void failAt(const std::filesystem::path &path, const std::string &message) {
  throw Error(path.string() + ": error: " + message);
}

/// The commas and opening brackets of JSON or YAML, which bound the memory that a parser takes.
int64_t countPunctuation(std::string_view text);

} // namespace lamella
