// Files, stored tensors and external data.
#include "tests/onnx/OnnxModel.h"

namespace lamella::test {
namespace {

namespace fs = std::filesystem;
using ::onnx::TensorProto;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

/// `y = x + w`, where `x` is two zeros and `w` is {1, 2}.
struct OnnxFile : testing::Test {
  OnnxModel model;
  std::string y = model.node("Add", {model.input("x", Tensor({2})), model.floats({1, 2})});
  TensorProto &weight = *model.graph().mutable_initializer(0);
  std::string bytes = weight.raw_data();

  void storeOutside(const std::map<std::string, std::string> &entries) {
    weight.clear_raw_data();
    weight.clear_external_data();
    weight.set_data_location(TensorProto::EXTERNAL);
    for (const auto &[key, value] : entries) {
      auto *entry = weight.add_external_data();
      entry->set_key(key);
      entry->set_value(value);
    }
  }
};

TEST_F(OnnxFile, RefusesAFileThatIsCutAnywhere) {
  model.output(y);
  std::string whole = model.proto.SerializeAsString();
  fs::path path = model.folder / "cut.onnx";
  for (size_t length = 1; length < whole.size(); ++length) {
    writeFile(path, whole.substr(0, length));
    ASSERT_THAT(errorOf(path), AllOf(StartsWith(path.string() + ": error: "), HasSubstr("cut short")))
        << length;
  }
}

TEST_F(OnnxFile, LoadsOrRefusesAFileWithAnyByteChanged) {
  model.output(model.node("Softmax", {y}, {{"axis", 0}}));
  std::string whole = model.proto.SerializeAsString();
  fs::path path = model.folder / "changed.onnx";
  for (size_t position = 0; position < whole.size(); ++position) {
    std::string changed = whole;
    changed[position] ^= 0x0b;
    writeFile(path, changed);
    ASSERT_THAT(errorOf(path), testing::AnyOf("no error", StartsWith(path.string() + ": error: ")))
        << position;
  }
}

TEST_F(OnnxFile, NamesWhatStandsInPlaceOfAModel) {
  fs::path path = model.folder / "other.onnx";
  EXPECT_THAT(errorOf(path), HasSubstr("No such file"));
  writeFile(path, "");
  EXPECT_THAT(errorOf(path), HasSubstr("an empty file"));
  writeFile(path, "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 12\n");
  EXPECT_THAT(errorOf(path), HasSubstr("Git LFS pointer"));
}

TEST_F(OnnxFile, RefusesTooManyFieldsBeforeParsingThem) {
  // Protobuf merges the graphs that follow each other, and each of these holds an empty node.
  std::string nodes;
  for (int node = 0; node <= 1 << 19; ++node)
    nodes.append("\x3a\x02\x0a\x00", 4);
  writeFile(model.folder / "many.onnx", nodes);
  EXPECT_THAT(errorOf(model.folder / "many.onnx"), HasSubstr("may have 4194304 Protobuf fields"));
}

TEST_F(OnnxFile, RefusesTooManyNodesAndAxes) {
  auto &shape = *model.graph().mutable_input(0)->mutable_type()->mutable_tensor_type()->mutable_shape();
  while (shape.dim_size() < 1000)
    shape.add_dim()->set_dim_param("d" + std::to_string(shape.dim_size()));
  EXPECT_THAT(errorOf(model.save()), HasSubstr("has rank 1000, but the limit is 8"));
  while (model.graph().node_size() <= 100'000)
    model.graph().add_node();
  EXPECT_THAT(errorOf(model.save()), HasSubstr("expected up to 100000 nodes, found 100001"));
}

TEST_F(OnnxFile, ReadsValuesFromTheirTypedFields) {
  weight.clear_raw_data();
  weight.add_float_data(3);
  weight.add_float_data(-4);
  EXPECT_THAT(model.run(y), Holds({2}, {3, -4}));

  weight.clear_float_data();
  weight.set_data_type(TensorProto::FLOAT16);
  weight.add_int32_data(0x3c00);
  weight.add_int32_data(0xc100);
  EXPECT_THAT(model.run(y), Holds({2}, {1, -2.5}));

  weight.clear_int32_data();
  weight.set_data_type(TensorProto::DOUBLE);
  weight.add_double_data(0.5);
  weight.add_double_data(8);
  EXPECT_THAT(model.run(y), Holds({2}, {0.5, 8}));
}

TEST_F(OnnxFile, RefusesATensorWhoseDataDoesNotFitItsShape) {
  weight.set_dims(0, 3);
  EXPECT_THAT(model.errorFor(y),
              HasSubstr("stored tensor 'stored1': expected 12 bytes for float32[3], found 8"));
  weight.set_dims(0, int64_t{1} << 62);
  EXPECT_THAT(model.errorFor(y), HasSubstr("whose product is below"));
  weight.set_data_type(TensorProto::STRING);
  EXPECT_THAT(model.errorFor(y), HasSubstr("found ONNX data type 8"));
}

TEST_F(OnnxFile, ReadsExternalDataAtAnOffset) {
  fs::create_directory(model.folder / "my weights");
  writeFile(model.folder / "my weights/data", "abc" + bytes + "def");
  storeOutside({{"location", "my weights/data"}, {"offset", "3"}, {"length", "8"}});
  EXPECT_THAT(model.run(y), Holds({2}, {1, 2}));
}

TEST_F(OnnxFile, RefusesExternalDataThatIsMissingOrShort) {
  storeOutside({{"location", "data"}, {"offset", "1"}});
  EXPECT_THAT(model.errorFor(y), HasSubstr("cannot read its external data 'data': No such file"));
  writeFile(model.folder / "data", bytes);
  EXPECT_THAT(model.errorFor(y),
              HasSubstr("expected 8 bytes at offset 1 of 'data', found a file of 8 bytes"));
  storeOutside({{"location", "data"}, {"offset", "-1"}});
  EXPECT_THAT(model.errorFor(y), HasSubstr("expected a number as the offset"));
}

TEST_F(OnnxFile, KeepsExternalDataInsideTheModelsFolder) {
  OnnxModel neighbour;
  fs::path outside = neighbour.folder / "data";
  writeFile(outside, bytes);
  fs::create_symlink(outside, model.folder / "link");
  fs::create_directory_symlink(neighbour.folder, model.folder / "linked");
  fs::path climbing = fs::relative(outside, model.folder);
  for (const fs::path &location : {outside, climbing, "sub" / (".." / climbing), {"link"}, {"linked/data"}}) {
    storeOutside({{"location", location}});
    EXPECT_THAT(model.errorFor(y), HasSubstr("expected external data inside the model's folder")) << location;
  }
}

TEST_F(OnnxFile, FollowsLinksIntoTheFolderThatTheModelReallyLiesIn) {
  storeOutside({{"location", "model.data"}});
  model.output(y);
  writeFile(model.folder / "blob", bytes);
  OnnxModel snapshot;
  fs::create_symlink(model.save(), snapshot.folder / "model.onnx");
  fs::create_symlink(model.folder / "blob", snapshot.folder / "model.data");
  EXPECT_THAT(loadGraph(snapshot.folder / "model.onnx").compile().run(model.feeds).at(y), Holds({2}, {1, 2}));
}

} // namespace
} // namespace lamella::test
