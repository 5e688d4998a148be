// A safetensors file is the length of a JSON header in 8 bytes, the header, and then the tensors, which must
// cover the rest of the file with no gap and no overlap.
#include "lamella/TensorFiles.h"
#include "runtime/Files.h"

#include <algorithm>
#include <limits>

#include <nlohmann/json.hpp>

namespace lamella {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kMaxHeaderBytes = 100'000'000; // the format's own limit
/// A tensor takes about ten. Parsed, each costs a hundred bytes, so they are counted first.
constexpr int64_t kMaxPunctuation = int64_t{1} << 21;
constexpr const char *kMetadata = "__metadata__";

struct Entry {
  std::string name;
  const StoredType *type;
  std::vector<int64_t> shape;
  int64_t begin, end;
};

std::string describe(const std::string &name) { return "tensor '" + name + "'"; }

Json readHeader(InputFile &file) {
  uint64_t length = file.readNumber(sizeof length, "the header's length");
  if (length > kMaxHeaderBytes)
    file.failAsNot("a safetensors file");
  const std::string text = file.readText(length, "the header");
  if (countPunctuation(text) > kMaxPunctuation)
    file.fail("the header may have " + std::to_string(kMaxPunctuation) + " commas and opening brackets");
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object())
    file.fail("the header is not a JSON object: the file is corrupt, or is not a safetensors file");
  return header;
}

Entry parseEntry(const InputFile &file, const std::string &name, const Json &fields) {
  auto sizes = [&](const std::string &key) {
    auto isSize = [](const Json &item) {
      return item.is_number_unsigned() &&
             item.get<uint64_t>() <= uint64_t(std::numeric_limits<int64_t>::max());
    };
    auto list = fields.find(key);
    if (list == fields.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), isSize))
      file.fail(describe(name) + ": expected '" + key + "' to be a list of sizes");
    return list->get<std::vector<int64_t>>();
  };
  auto dtype = fields.find("dtype");
  if (dtype == fields.end() || !dtype->is_string())
    file.fail(describe(name) + " has no 'dtype'");
  auto type = std::ranges::find(storedTypes(), dtype->get<std::string>(), &StoredType::safetensors);
  if (type == storedTypes().end())
    file.fail(describe(name) + " has the unsupported dtype " + dtype->get<std::string>());

  std::vector<int64_t> shape = sizes("shape"), offsets = sizes("data_offsets");
  int64_t bytes = file.bytesOf(shape, *type, describe(name));
  if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes)
    file.fail(describe(name) + " of shape " + formatShape(shape) + " takes " + std::to_string(bytes) +
              " bytes, but its offsets are " + formatShape(offsets));
  return {name, &*type, std::move(shape), offsets[0], offsets[1]};
}

} // namespace

TensorMap readSafetensors(const std::filesystem::path &path) {
  InputFile file(path);
  Json header = readHeader(file);
  std::multimap<std::pair<int64_t, int64_t>, Entry> byPlace;
  for (const auto &[name, fields] : header.get_ref<const Json::object_t &>())
    if (name != kMetadata) {
      Entry entry = parseEntry(file, name, fields);
      byPlace.emplace(std::pair(entry.begin, entry.end), entry);
    }

  TensorMap tensors;
  int64_t position = 0;
  for (const auto &[place, entry] : byPlace) {
    if (entry.begin != position)
      file.fail(describe(entry.name) + " should start at offset " + std::to_string(position) +
                ", where the data before it ends, but starts at " + std::to_string(entry.begin));
    tensors[entry.name] =
        file.readTensor(entry.shape, *entry.type, /*bigEndian=*/false, describe(entry.name));
    position = entry.end;
  }
  file.expectEnd();
  return tensors;
}

void writeSafetensors(const std::filesystem::path &path, const TensorMap &tensors) {
  if (tensors.contains(kMetadata))
    failAt(path, std::string("safetensors reserves the name '") + kMetadata + "'");
  Json header = Json::object();
  std::vector<std::string_view> pieces(2); // the length and the header come first
  int64_t position = 0;
  // With the widest elements first, every tensor is aligned for a reader that maps the file.
  for (int64_t width : {8, 4, 2, 1})
    for (const auto &[name, tensor] : tensors) {
      if (dtypeBytes(tensor.dtype()) != width)
        continue;
      Json &fields = header[name];
      fields["dtype"] = storedTypeOf(tensor.dtype()).safetensors;
      fields["shape"] = tensor.shape();
      fields["data_offsets"] = std::vector{position, position + tensor.bytes()};
      pieces.push_back(contentsOf(tensor));
      position += tensor.bytes();
    }

  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error &) {
    failAt(path, "a tensor's name is not valid UTF-8");
  }
  uint64_t length = (text.size() + 7) / 8 * 8;
  text.resize(length, ' ');
  pieces[0] = {reinterpret_cast<const char *>(&length), sizeof length};
  pieces[1] = text;
  writeFile(path, pieces);
}

} // namespace lamella
