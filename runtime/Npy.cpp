// A .npy file is a signature, a version, the length of a header, the header, and the elements. The header is
// a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include "lamella/TensorFiles.h"
#include "runtime/Files.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

namespace lamella {
namespace {

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr int64_t kMaxRank = 64; // NumPy's own limit
/// What version 1 can hold. Only structured arrays need more.
constexpr uint64_t kMaxHeaderBytes = 0xffff;

struct Header {
  std::string descr;
  bool fortranOrder;
  std::vector<int64_t> shape;
};

class HeaderParser {
public:
  HeaderParser(const InputFile &file, std::string_view text) : file(file), rest(text) {}

  Header parse() {
    std::optional<std::string> descr;
    std::optional<bool> fortranOrder;
    std::optional<std::vector<int64_t>> shape;
    sequence("{", "}", [&] {
      std::string key = string();
      expect(":");
      if (key == "descr" && accept("["))
        file.fail("expected an array of numbers, found a structured array");
      if (key == "descr")
        descr = string();
      else if (key == "fortran_order")
        fortranOrder = boolean();
      else if (key == "shape")
        sequence("(", ")", [this, &extents = shape.emplace()] { extents.push_back(integer()); });
      else
        fail("no key '" + key + "'");
    });
    if (!descr || !fortranOrder || !shape)
      fail("'descr', 'fortran_order' and 'shape'");
    if (std::ssize(*shape) > kMaxRank)
      fail("at most " + std::to_string(kMaxRank) + " axes");
    return {*descr, *fortranOrder, *shape};
  }

private:
  [[noreturn]] void fail(const std::string &expected) const {
    file.fail("the header is corrupt: expected " + expected);
  }

  void skipSpace() { rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size())); }

  bool accept(std::string_view token) {
    skipSpace();
    bool found = rest.starts_with(token);
    rest.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token))
      fail("'" + std::string(token) + "'");
  }

  void sequence(std::string_view open, std::string_view close, const std::function<void()> &item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(","))
        return expect(close);
    }
  }

  std::string string() {
    size_t end = accept("'") ? rest.find('\'') : accept("\"") ? rest.find('"') : std::string_view::npos;
    if (end == std::string_view::npos)
      fail("a string");
    std::string text(rest.substr(0, end));
    rest.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True"))
      return true;
    expect("False");
    return false;
  }

  int64_t integer() {
    skipSpace();
    int64_t value = 0;
    auto [end, error] = std::from_chars(rest.begin(), rest.end(), value);
    if (error != std::errc())
      fail("an extent");
    rest = {end, rest.end()};
    accept("L"); // as Python 2 wrote them
    return value;
  }

  const InputFile &file;
  std::string_view rest;
};

Header readHeader(InputFile &file) {
  if (file.readText(kSignature.size(), "the signature") != kSignature)
    file.failAsNot("a .npy file");
  uint64_t version = file.readNumber(2, "the version") & 0xff;
  if (version < 1 || version > 3)
    file.fail("expected version 1, 2 or 3 of the .npy format, found " + std::to_string(version));
  uint64_t length = file.readNumber(version == 1 ? 2 : 4, "the header's length");
  if (length > kMaxHeaderBytes)
    file.fail("expected a header of up to " + std::to_string(kMaxHeaderBytes) + " bytes, found " +
              std::to_string(length));
  return HeaderParser(file, file.readText(length, "the header")).parse();
}

/// `source` holds its elements with the first axis innermost.
Tensor toRowMajor(const Tensor &source) {
  Tensor result(source.shape(), source.dtype());
  int64_t width = dtypeBytes(source.dtype());
  for (int64_t to = 0; to < source.count(); ++to) {
    int64_t from = 0, rest = to;
    for (int64_t axis = source.rank() - 1; axis >= 0; --axis) {
      from = from * source.shape()[axis] + rest % source.shape()[axis];
      rest /= source.shape()[axis];
    }
    std::memcpy(static_cast<char *>(result.data()) + to * width,
                static_cast<char *>(source.data()) + from * width, width);
  }
  return result;
}

Tensor toF32(const Tensor &source) {
  Tensor result(source.shape());
  for (int64_t i = 0; i < source.count(); ++i)
    result.set(i, source.get(i));
  return result;
}

} // namespace

Tensor readNpy(const std::filesystem::path &path) {
  InputFile file(path);
  Header header = readHeader(file);
  std::string_view code = header.descr;
  code.remove_prefix(code.find_first_of("<>|=") == 0 ? 1 : 0);
  auto type = std::ranges::find(storedTypes(), code, &StoredType::numpy);
  if (code.empty() || type == storedTypes().end())
    file.fail("expected an array of real numbers, found the dtype '" + header.descr + "'");
  Tensor tensor = file.readTensor(header.shape, *type, header.descr.starts_with('>'), "the array");
  file.expectEnd();
  return header.fortranOrder ? toRowMajor(tensor) : tensor;
}

void writeNpy(const std::filesystem::path &path, const Tensor &tensor) {
  if (tensor.rank() > kMaxRank)
    failAt(path, "a .npy file holds at most " + std::to_string(kMaxRank) + " axes");
  Tensor stored = storedTypeOf(tensor.dtype()).numpy.empty() ? toF32(tensor) : tensor;
  const StoredType &type = storedTypeOf(stored.dtype());
  std::string header = "{'descr': '" + std::string(type.bytes == 1 ? "|" : "<") + std::string(type.numpy) +
                       "', 'fortran_order': False, 'shape': (";
  for (int64_t extent : stored.shape())
    header += std::to_string(extent) + ", ";
  header += ")}";

  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  constexpr size_t kPreamble = kSignature.size() + 4;
  header.append(63 - (kPreamble + header.size()) % 64, ' ').push_back('\n');
  std::string versionAndLength{1, 0, char(header.size() & 0xff), char(header.size() >> 8)};
  writeFile(path, std::array<std::string_view, 4>{kSignature, versionAndLength, header, contentsOf(stored)});
}

} // namespace lamella
