#include <lamella/TensorFiles.h>

#include <csignal>
#include <fstream>
#include <sys/resource.h>
#include <unistd.h>

#include <gmock/gmock.h>

namespace fs = std::filesystem;

namespace lamella {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <typename T> std::string bytesOf(std::initializer_list<T> values) {
  return {reinterpret_cast<const char *>(values.begin()), values.size() * sizeof(T)};
}

std::string safetensors(const std::string &header, const std::string &data) {
  return bytesOf<uint64_t>({header.size()}) + header + data;
}

std::string npy(const std::string &header, const std::string &data) {
  return std::string("\x93NUMPY\1\0", 8) + bytesOf({uint16_t(header.size())}) + header + data;
}

struct TensorFiles : testing::Test {
  TensorFiles() { fs::create_directories(folder); }
  ~TensorFiles() override { fs::remove_all(folder); }

  fs::path holding(const std::string &bytes) const {
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
  }
  std::string contents() const {
    std::ifstream stream(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
  }
  template <typename Read>
  void expectRefusal(Read read, const std::string &bytes, const std::string &cause) const {
    EXPECT_THAT([&] { read(holding(bytes)); },
                testing::ThrowsMessage<Error>(
                    AllOf(testing::StartsWith(path.string() + ": error: "), HasSubstr(cause))));
  }

  fs::path folder = fs::path(testing::TempDir()) / ("lamella-files-" + std::to_string(getpid()));
  fs::path path = folder / "file";
};

TEST_F(TensorFiles, KeepEveryDTypeAndShape) {
  for (int number = 0; number <= int(DType::boolean); ++number)
    for (const std::vector<int64_t> &shape : {std::vector<int64_t>{}, {3}, {2, 0}, {2, 1, 3}}) {
      Tensor tensor(shape, DType(number));
      for (int64_t i = 0; i < tensor.count(); ++i)
        tensor.set(i, double(i + 1));
      writeSafetensors(path, {{"a \"name\"\n", tensor}, {"odd", Tensor({3}, DType::u8)}});
      Tensor first = readSafetensors(path).at("a \"name\"\n");
      EXPECT_EQ(first.dtype(), tensor.dtype());
      writeNpy(path, tensor);
      for (const Tensor &read : {first, readNpy(path)}) {
        ASSERT_EQ(read.shape(), shape);
        for (int64_t i = 0; i < tensor.count(); ++i)
          EXPECT_EQ(read.get(i), tensor.get(i));
      }
    }
}

TEST_F(TensorFiles, ReadAStateDictAsItIs) {
  TensorMap tensors = readSafetensors(holding(safetensors(
      R"({"__metadata__": {"format": "pt"},
          "bn.weight": {"dtype": "F64", "shape": [2], "data_offsets": [8, 24]},
          "bn.num_batches_tracked": {"dtype": "I64", "shape": [], "data_offsets": [0, 8]}}  )",
      bytesOf<int64_t>({12}) + bytesOf({0.5, 2.0}))));
  EXPECT_EQ(tensors.size(), 2U);
  EXPECT_THAT(tensors.at("bn.num_batches_tracked").values<int64_t>(), ElementsAre(12));
  EXPECT_THAT(tensors.at("bn.weight").values(), ElementsAre(0.5, 2));
}

TEST_F(TensorFiles, ReadFortranOrderFloat64AndBigEndianArrays) {
  Tensor tensor = readNpy(holding(npy("{'descr': '<f8', 'fortran_order': True, 'shape': (2, 3), }\n",
                                      bytesOf<double>({1, 4, 2, 5, 3, 6}))));
  EXPECT_THAT(tensor.values(), ElementsAre(1, 2, 3, 4, 5, 6));
  tensor = readNpy(holding(npy(R"({"shape":(1L,),"descr":">i2","fortran_order":False})", "\xff\xfe")));
  EXPECT_THAT(tensor.values<int32_t>(), ElementsAre(-2));
}

TEST_F(TensorFiles, RefuseAFileCutAtAnyByte) {
  writeSafetensors(path, {{"a", Tensor({2})}});
  std::string first = contents();
  writeNpy(path, Tensor({2}));
  std::string second = contents();
  for (size_t length = 1; length < first.size(); ++length)
    expectRefusal(readSafetensors, first.substr(0, length), "cut short");
  for (size_t length = 1; length < second.size(); ++length)
    expectRefusal(readNpy, second.substr(0, length), "cut short");
}

TEST_F(TensorFiles, NameWhatIsWrongWithSafetensors) {
  auto one = [](const std::string &fields) { return safetensors(R"({"a": {)" + fields + "}}", "1234"); };
  expectRefusal(readSafetensors, "", "empty");
  expectRefusal(readSafetensors, "PK\3\4 and so on", "zip archive");
  expectRefusal(readSafetensors, "version https://git-lfs.github.com/spec/v1", "Git LFS");
  expectRefusal(readSafetensors, safetensors("{", ""), "not a JSON object");
  expectRefusal(readSafetensors, safetensors(R"({"a": 1})", ""), "'a' has no 'dtype'");
  expectRefusal(readSafetensors, one(R"("dtype": "C64")"), "unsupported dtype C64");
  expectRefusal(readSafetensors, one(R"("dtype": "U8", "shape": [-4], "data_offsets": [0, 4])"),
                "list of sizes");
  expectRefusal(readSafetensors, one(R"("dtype": "U8", "shape": [5], "data_offsets": [0, 4])"),
                "takes 5 bytes");
  expectRefusal(readSafetensors, one(R"("dtype": "U8", "shape": [3], "data_offsets": [1, 4])"),
                "starts at 1");
  expectRefusal(readSafetensors, one(R"("dtype": "U8", "shape": [3], "data_offsets": [0, 3])"),
                "1 bytes more");
  expectRefusal(readSafetensors,
                one(R"("dtype": "U8", "shape": [4294967296, 4294967296], "data_offsets": [0, 0])"),
                "impossible shape");
}

TEST_F(TensorFiles, NameWhatIsWrongWithAnArray) {
  auto array = [](const std::string &descr, const std::string &shape) {
    return npy("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}",
               std::string(8, '\xff'));
  };
  expectRefusal(readNpy, "some other file", "not a .npy file");
  expectRefusal(readNpy, npy("{'descr': '<f4'}", ""), "header is corrupt");
  expectRefusal(readNpy, array("'|O'", "(1,)"), "dtype '|O'");
  expectRefusal(readNpy, array("[('a', '<f4')]", "(1,)"), "structured");
  expectRefusal(readNpy, array("'<u8'", "(1,)"), "too large for s64");
  expectRefusal(readNpy, array("'<f4'", "(-2,)"), "impossible shape");
  expectRefusal(readNpy, array("'<f4'", "(1000000000000,)"), "cut short");
}

TEST_F(TensorFiles, RefuseAHeaderPastTheLimits) {
  expectRefusal(readSafetensors, safetensors(std::string(3 << 20, '['), ""), "commas and opening brackets");
  expectRefusal(readNpy, std::string("\x93NUMPY\2\0", 8) + bytesOf<uint32_t>({1 << 16}),
                "a header of up to 65535");
}

TEST_F(TensorFiles, NameAFileThatCannotBeOpened) {
  EXPECT_THAT([&] { readNpy(path); }, testing::ThrowsMessage<Error>(HasSubstr("No such file")));
  EXPECT_THAT([&] { readNpy(folder); }, testing::ThrowsMessage<Error>(HasSubstr("directory")));
  EXPECT_THAT([&] { writeFile(path / "below", "text"); },
              testing::ThrowsMessage<Error>(HasSubstr("cannot write")));
}

TEST_F(TensorFiles, LeaveTheOldFileWhenAWriteFails) {
  holding("old");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  rlimit tight{100, usual.rlim_max};
  auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  EXPECT_THROW(writeNpy(path, Tensor({100})), Error);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(contents(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(TensorFiles, WriteThroughALinkAndKeepPermissions) {
  fs::permissions(holding("old"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("file", folder / "link");
  writeFile(folder / "link", "new");
  EXPECT_EQ(contents(), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

} // namespace
} // namespace lamella
