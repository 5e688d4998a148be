#include "runtime/Files.h"

#include "lamella/TensorFiles.h"
#include "runtime/Interrupts.h"
#include "runtime/Memory.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <list>
#include <random>
#include <utility>

namespace fs = std::filesystem;

namespace lamella {
namespace {

template <typename From, typename To> bool convert(const std::byte *from, void *to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, from + i * sizeof value, sizeof value);
    if constexpr (std::is_same_v<From, uint64_t>)
      if (!std::in_range<To>(value))
        return false;
    static_cast<To *>(to)[i] = To(value);
  }
  return true;
}

constexpr auto kStoredTypes = std::to_array<StoredType>({
    {"F32", "f4", 4, DType::f32},
    {"BF16", "", 2, DType::bf16},
    {"F16", "f2", 2, DType::f16},
    {"F8_E5M2", "", 1, DType::f8_e5m2},
    {"F8_E4M3", "", 1, DType::f8_e4m3},
    {"I32", "i4", 4, DType::s32},
    {"I8", "i1", 1, DType::s8},
    {"U8", "u1", 1, DType::u8},
    {"I64", "i8", 8, DType::s64},
    {"BOOL", "b1", 1, DType::boolean, convert<uint8_t, bool>},
    {"F64", "f8", 8, DType::f32, convert<double, float>},
    {"I16", "i2", 2, DType::s32, convert<int16_t, int32_t>},
    {"U16", "u2", 2, DType::s32, convert<uint16_t, int32_t>},
    {"U32", "u4", 4, DType::s64, convert<uint32_t, int64_t>},
    {"U64", "u8", 8, DType::s64, convert<uint64_t, int64_t>},
});

std::error_code lastError() { return {errno, std::generic_category()}; }

std::error_code writePieces(const fs::path &path, const char *mode,
                            std::span<const std::string_view> pieces) {
  std::FILE *file = std::fopen(path.c_str(), mode);
  if (!file)
    return lastError();
  std::error_code error;
  for (std::string_view piece : pieces)
    if (!error && !piece.empty() && std::fwrite(piece.data(), 1, piece.size(), file) != piece.size())
      error = lastError();
  if (std::fclose(file) != 0 && !error)
    error = lastError();
  return error;
}

/// A file's next contents. They are written beside it, and a rename, which is atomic within a folder, puts
/// them in its place.
class Draft {
public:
  explicit Draft(const fs::path &path) : named(path), target(path) {}
  Draft(const Draft &) = delete;
  Draft &operator=(const Draft &) = delete;
  ~Draft() {
    std::error_code ignored;
    fs::remove(draft, ignored);
  }

  void write(std::span<const std::string_view> pieces) {
    std::error_code error, ignored;
    const fs::file_status old = fs::status(target, error);
    if (!fs::is_regular_file(old) && old.type() != fs::file_type::not_found)
      return check(error ? error : writePieces(target, "wb", pieces));
    while (fs::is_symlink(target, ignored)) {
      target = target.parent_path() / fs::read_symlink(target, error);
      check(error);
    }
    held.emplace();
    const fs::path beside = target.parent_path() / (".lamella-" + std::to_string(std::random_device()()));
    error = writePieces(beside, "wbx", pieces);
    if (error != std::errc::file_exists)
      draft = beside;
    if (!error && fs::exists(old))
      fs::permissions(draft, old.permissions(), error);
    check(HeldInterrupts::isOneWaiting() ? make_error_code(std::errc::interrupted) : error);
  }

  void commit() {
    std::error_code error;
    if (!draft.empty())
      fs::rename(draft, target, error);
    check(error);
    draft.clear();
  }

private:
  void check(std::error_code error) const {
    if (error)
      failAt(named, "cannot write the file: " + error.message());
  }

  std::optional<HeldInterrupts> held;
  fs::path named, target, draft;
};

} // namespace

std::span<const StoredType> storedTypes() { return kStoredTypes; }

const StoredType &storedTypeOf(DType dtype) {
  return *std::ranges::find(kStoredTypes, dtype, &StoredType::dtype);
}

void writeFile(const fs::path &path, std::span<const std::string_view> pieces) {
  Draft draft(path);
  draft.write(pieces);
  draft.commit();
}

void writeFiles(std::initializer_list<std::pair<fs::path, std::string_view>> files) {
  std::list<Draft> drafts;
  for (const auto &[path, contents] : files)
    drafts.emplace_back(path).write({&contents, 1});
  for (Draft &draft : drafts)
    draft.commit();
}

int64_t countPunctuation(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return c == '[' || c == '{' || c == ','; });
}

InputFile::InputFile(fs::path source) : path(std::move(source)) {
  std::error_code error;
  size = int64_t(fs::file_size(path, error));
  if (error == std::errc::not_supported)
    fail("expected a regular file, found a pipe or a device");
  if (!error) {
    stream.open(path, std::ios::binary);
    error = stream ? error : lastError();
  }
  if (error)
    fail("cannot read the file: " + error.message());
  if (size == 0)
    fail("the file is empty");
}

void InputFile::fail(const std::string &message) const { failAt(path, message); }

void InputFile::failAsNot(const std::string &format) {
  static constexpr auto kSignatures = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"PK\3\4", "a zip archive, such as torch.save and numpy.savez write"},
      {"\x93NUMPY", "a .npy file"},
      {"version https://git-lfs", "a Git LFS pointer; run 'git lfs pull'"},
  });
  std::string start(32, '\0');
  stream.seekg(0).read(start.data(), std::ssize(start));
  for (auto [signature, kind] : kSignatures)
    if (start.starts_with(signature))
      fail("expected " + format + ", found " + std::string(kind));
  fail("this is not " + format);
}

void InputFile::expectBytes(uint64_t bytes, const std::string &what) const {
  if (std::cmp_greater(bytes, remaining()))
    fail("the file is cut short: " + what + " takes " + std::to_string(bytes) + " bytes, but only " +
         std::to_string(remaining()) + " remain");
}

void InputFile::expectEnd() const {
  if (remaining() != 0)
    fail("the file has " + std::to_string(remaining()) + " bytes more than its header describes");
}

void InputFile::read(void *to, int64_t bytes) {
  if (!stream.read(static_cast<char *>(to), bytes))
    fail("cannot read the file past byte " + std::to_string(position + stream.gcount()));
  position += bytes;
}

std::string InputFile::readText(uint64_t bytes, const std::string &what) {
  expectBytes(bytes, what);
  std::string text(bytes, '\0');
  read(text.data(), std::ssize(text));
  return text;
}

uint64_t InputFile::readNumber(int bytes, const std::string &what) {
  expectBytes(bytes, what);
  uint64_t number = 0;
  read(&number, bytes);
  return number;
}

int64_t InputFile::bytesOf(std::span<const int64_t> shape, const StoredType &type,
                           const std::string &what) const {
  // No type is wider than s64, in the file or in memory.
  std::optional<int64_t> widest = arrayBytes(shape, DType::s64);
  if (!widest)
    fail(what + " has the impossible shape " + formatShape(shape));
  return *widest / dtypeBytes(DType::s64) * type.bytes;
}

Tensor InputFile::readTensor(std::vector<int64_t> shape, const StoredType &type, bool bigEndian,
                             const std::string &what) {
  int64_t bytes = bytesOf(shape, type, what);
  expectBytes(bytes, what);
  std::shared_ptr<std::byte> stored = allocate(bytes);
  read(stored.get(), bytes);
  for (int64_t at = 0; bigEndian && at < bytes; at += type.bytes)
    std::reverse(stored.get() + at, stored.get() + at + type.bytes);
  if (!type.convert)
    return Tensor::borrow(std::move(shape), type.dtype, stored.get(), stored);
  Tensor tensor(std::move(shape), type.dtype);
  if (!type.convert(stored.get(), tensor.data(), tensor.count()))
    fail(what + " holds a value too large for " + std::string(dtypeName(type.dtype)));
  return tensor;
}

} // namespace lamella
