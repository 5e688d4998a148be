#include "frontend/onnx/File.h"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>
#include <llvm/ADT/Sequence.h>

#include <bit>
#include <cstring>
#include <fstream>

namespace lamella::onnx {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "ONNX stores tensors little-endian");

/// The most floats that shape arithmetic stores in one tensor: a start and an end for each of 8 axes.
constexpr int64_t kMaxOptionCount = 16;

bool isWeight(const ElementType &type, int64_t count) {
  bool mayIndex = !type.isFloat && (type.bytes > 1 || type.dtype == DType::boolean);
  return count > (mayIndex ? Array::kMaxCount : kMaxOptionCount);
}

/// The low `bytes` of each item.
template <typename Field> std::string pack(const Field &items, int64_t bytes) {
  std::string packed(items.size() * bytes, '\0');
  for (int index : llvm::seq(items.size()))
    std::memcpy(&packed[index * bytes], &items[index], bytes);
  return packed;
}

/// The types that have no field of their own, f16 among them, keep their bits in `int32_data`.
std::string takeInline(proto::TensorProto &tensor, const ElementType &type) {
  if (!tensor.raw_data().empty())
    return std::move(*tensor.mutable_raw_data());
  switch (tensor.data_type()) {
  case proto::TensorProto::FLOAT:
    return pack(tensor.float_data(), type.bytes);
  case proto::TensorProto::DOUBLE:
    return pack(tensor.double_data(), type.bytes);
  case proto::TensorProto::INT64:
    return pack(tensor.int64_data(), type.bytes);
  case proto::TensorProto::UINT32:
  case proto::TensorProto::UINT64:
    return pack(tensor.uint64_data(), type.bytes);
  default:
    return pack(tensor.int32_data(), type.bytes);
  }
}

bool isInside(const fs::path &file, const fs::path &folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// An exported node has a few dozen. Parsed, two bytes of the file may become hundreds, so they are counted
/// first.
constexpr int64_t kMaxFields = int64_t{1} << 22;
/// A message takes several times the memory of any other field.
constexpr int64_t kFieldsPerMessage = 4;

/// Counts the fields of a message and of all those in it. Returns whether they are well formed.
bool countFields(google::protobuf::io::CodedInputStream &input, const google::protobuf::Descriptor *message,
                 int64_t &count) {
  using Wire = google::protobuf::internal::WireFormatLite;
  while (const uint32_t tag = input.ReadTag()) {
    if (++count > kMaxFields)
      fail("a model may have {0} Protobuf fields, where a message counts as {1} and a tensor's data as one",
           kMaxFields, kFieldsPerMessage);
    const auto *field = message->FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    const Wire::WireType kind = Wire::GetTagWireType(tag);
    // ONNX has no groups. The fields in one simply count as the message's.
    if (kind == Wire::WIRETYPE_START_GROUP || kind == Wire::WIRETYPE_END_GROUP)
      continue;
    if (kind != Wire::WIRETYPE_LENGTH_DELIMITED || !field || !field->message_type()) {
      if (!Wire::SkipField(&input, tag))
        return false;
      continue;
    }
    count += kFieldsPerMessage - 1;
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length))
      return false;
    const auto [outer, depthLeft] = input.IncrementRecursionDepthAndPushLimit(length);
    if (depthLeft < 0 || !countFields(input, field->message_type(), count) ||
        !input.DecrementRecursionDepthAndPopLimit(outer))
      return false;
  }
  return true;
}

bool parse(std::ifstream &stream, proto::ModelProto &model) {
  google::protobuf::io::IstreamInputStream bytes(&stream);
  google::protobuf::io::CodedInputStream input(&bytes);
  if (int64_t count = 0; !countFields(input, proto::ModelProto::descriptor(), count))
    return false;
  stream.clear();
  return model.ParseFromIstream(&stream.seekg(0));
}

[[noreturn]] void explainUnparsed(std::ifstream &stream) {
  constexpr StringRef kLfsPointer = "version https://git-lfs";
  std::string start(kLfsPointer.size(), '\0');
  stream.clear();
  stream.seekg(0).read(start.data(), std::ssize(start));
  if (start == kLfsPointer)
    fail("expected an ONNX model, found a Git LFS pointer; fetch the file with 'git lfs pull'");
  fail("expected an ONNX model, found a file that is cut short, corrupt or of another format");
}

} // namespace

File::File(fs::path modelPath) : path(std::move(modelPath)) {
  std::error_code error;
  uintmax_t size = fs::file_size(path, error);
  if (error)
    fail("cannot read the file: {0}", error.message());
  if (size == 0)
    fail("expected an ONNX model, found an empty file");
  if (size > std::numeric_limits<int32_t>::max())
    fail(
        "expected a file below Protobuf's limit of 2 GiB, found {0} bytes; save the weights as external data",
        size);
  std::ifstream stream(path, std::ios::binary);
  if (!stream)
    fail("cannot read the file: {0}", std::generic_category().message(errno));
  // The opsets follow the graph, so they are missing from a file that was cut between two fields.
  if (!parse(stream, model) || !model.has_graph() || model.opset_import().empty())
    explainUnparsed(stream);
  for (const auto &opset : model.opset_import())
    if (isStandardDomain(opset.domain()))
      version = opset.version();
}

// A model must not be able to read any file of its user's. Links count by where they lead. The model may be a
// link itself, as in Hugging Face's cache, and the folder that it really lies in is then its folder too.
fs::path File::resolve(const std::string &location) const {
  fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      location.find('\0') != std::string::npos)
    fail("expected external data inside the model's folder, found the path '{0}'", location);
  try {
    fs::path folder = fs::canonical(fs::absolute(path).parent_path());
    fs::path realFolder = fs::canonical(path).parent_path();
    fs::path file = fs::canonical((fs::exists(folder / relative) ? folder : realFolder) / relative);
    if (!isInside(file, folder) && !isInside(file, realFolder))
      fail("expected external data inside the model's folder, but '{0}' is a link that leads out of it",
           location);
    return file;
  } catch (const fs::filesystem_error &error) {
    fail("cannot read its external data '{0}': {1}", location, error.code().message());
  }
}

std::string File::readExternal(const proto::TensorProto &tensor, int64_t bytes) const {
  std::string location;
  uint64_t offset = 0, length = bytes;
  for (const auto &entry : tensor.external_data()) {
    if (entry.key() == "location")
      location = entry.value();
    uint64_t *number = entry.key() == "offset" ? &offset : (entry.key() == "length" ? &length : nullptr);
    if (number && StringRef(entry.value()).getAsInteger(10, *number))
      fail("expected a number as the {0} of its external data, found '{1}'", entry.key(), entry.value());
  }
  if (std::cmp_not_equal(length, bytes))
    fail("expected {0} bytes of external data, found a length of {1}", bytes, length);

  fs::path file = resolve(location);
  std::error_code error;
  uintmax_t size = fs::file_size(file, error);
  if (error)
    fail("cannot read its external data '{0}': {1}", location, error.message());
  if (offset > size || length > size - offset)
    fail("expected {0} bytes at offset {1} of '{2}', found a file of {3} bytes; it may be cut short", length,
         offset, location, size);
  std::string data(length, '\0');
  std::ifstream stream(file, std::ios::binary);
  if (!stream.seekg(static_cast<std::streamoff>(offset)).read(data.data(), bytes))
    fail("cannot read its external data '{0}': {1}", location, std::generic_category().message(errno));
  return data;
}

Term File::take(proto::TensorProto &tensor, const std::string &name, Graph &graph) const try {
  const ElementType &type = elementType(tensor.data_type());
  Shape shape(tensor.dims().begin(), tensor.dims().end());
  int64_t count = product(shape), bytes = count * type.bytes;
  bool isExternal = tensor.data_location() == proto::TensorProto::EXTERNAL;
  auto data =
      std::make_shared<std::string>(isExternal ? readExternal(tensor, bytes) : takeInline(tensor, type));
  proto::TensorProto().Swap(&tensor);
  if (std::ssize(*data) != bytes)
    fail("expected {0} bytes for {1}{2}, found {3}", bytes, type.name, formatShape(shape), data->size());

  auto element = [&](int64_t index) { return type.read(data->data() + index * type.bytes); };
  if (!isWeight(type, count)) {
    Array array{&type, shape};
    llvm::append_range(array.values, llvm::map_range(llvm::seq(count), element));
    return {graph, std::move(array), name};
  }
  if (type.isNative)
    return {graph, Tensor::borrow(shape, type.dtype, data->data(), data), name};
  Tensor weight(shape, type.dtype);
  for (int64_t index : llvm::seq(count))
    weight.set(index, static_cast<double>(element(index)));
  return {graph, weight, name};
} catch (const Fault &fault) {
  fail("stored tensor '{0}': {1}", name, fault.what());
}

} // namespace lamella::onnx
