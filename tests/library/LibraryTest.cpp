#include "tests/frontend/Fixtures.h"

#include <csignal>
#include <fstream>

namespace lamella::test {
namespace {

namespace fs = std::filesystem;

auto fieldsOf(const std::vector<Port> &ports) {
  auto of = [](const Port &port) {
    return std::tuple(port.name, port.shape, port.dtype, port.layout, port.storedShape, port.bytes,
                      port.overwrites);
  };
  std::vector<decltype(of({}))> fields;
  std::ranges::transform(ports, std::back_inserter(fields), of);
  return fields;
}

struct Library : InFolder {
  static std::string contentsOf(const fs::path &path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  static std::string loading(const fs::path &path) {
    return errorOf([&] { Model::load(path); });
  }

  const Graph graph = load(R"(
    inputs: {x: {shape: [1, 5, 9, 9], layout: nChw8c}, 'total "*/': {shape: [1, 20, 9, 9]}}
    weights: {w: {shape: [20, 5, 3, 3], fill: random}}
    nodes:
      y: {op: conv, input: x, weight: w, padding: 1, dtype: f16}
      sum: {op: add, inputs: ['total "*/', y]}
    outputs: {y: {layout: nhwc}, sum: {overwrites: 'total "*/'}}
  )");
};

TEST_F(Library, HasThePortsAndGivesTheBitsOfTheCompiledModel) {
  writeLibrary(graph, "net.so");
  const Model loaded = Model::load("net.so"), compiled = graph.compile();
  EXPECT_EQ(fieldsOf(loaded.inputs()), fieldsOf(graph.inputs()));
  EXPECT_EQ(fieldsOf(loaded.outputs()), fieldsOf(graph.outputs()));

  auto resultsOf = [](const Model &model) {
    TensorMap inputs;
    for (const Port &port : model.inputs()) {
      const Tensor &input = inputs[port.name] = Tensor(port.storedShape);
      for (int64_t i = 0; i < input.count(); ++i)
        input.set(i, double(i % 17) / 7);
    }
    return model.run(inputs);
  };
  const TensorMap expected = resultsOf(compiled), found = resultsOf(loaded);
  for (const auto &[name, tensor] : expected)
    EXPECT_EQ(valuesOf(found.at(name)), valuesOf(tensor)) << name;
}

TEST_F(Library, IsTheSameFileEveryTime) {
  for (const char *file : {"net.so", "net.o"}) {
    writeLibrary(graph, file, {.cpu = "neoverse-n1"});
    const std::string first = contentsOf(file);
    writeLibrary(graph, file, {.cpu = "neoverse-n1"});
    EXPECT_TRUE(contentsOf(file) == first) << file;
  }
}

TEST_F(Library, KeepsAHeaderThatIsNotItsOwn) {
  writeFile("net.h", "int mine;");
  EXPECT_THAT(errorOf([&] { writeLibrary(graph, "net.so"); }),
              HasSubstr("net.h: error: the library's header would replace this file"));
  EXPECT_EQ(contentsOf("net.h"), "int mine;");
  EXPECT_FALSE(fs::exists("net.so"));
}

TEST_F(Library, WritesNeitherFileIfItCannotWriteBoth) {
  fs::create_symlink("absent/net.h", "net.h");
  EXPECT_THAT(errorOf([&] { writeLibrary(graph, "net.so"); }),
              HasSubstr("net.h: error: cannot write the file"));
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator("."), {}),
              testing::UnorderedElementsAre("./m.yaml", "./net.h"));
}

TEST_F(Library, NeedsANameThatCAllows) {
  EXPECT_THAT(errorOf([&] { writeLibrary(graph, "net.so", {}, "3d-net"); }),
              HasSubstr("expected a C identifier for the model's name, found '3d-net'"));
  writeLibrary(graph, "3d-net.so");
  EXPECT_THAT(contentsOf("3d-net.h"), HasSubstr("model_3d_net_run("));
}

TEST_F(Library, LoadingSaysWhatIsWrongWithAFile) {
  EXPECT_THAT(loading("absent.so"), HasSubstr("absent.so: error: cannot read the file"));
  EXPECT_THAT(loading("m.yaml"), HasSubstr("m.yaml: error: expected a shared library; make one with"));
  writeLibrary(graph, "net.o");
  EXPECT_THAT(loading("net.o"), HasSubstr("found an object file"));
  writeLibrary(graph, "net.so");
  const std::string whole = contentsOf("net.so");
  for (size_t kept : {size_t(20), whole.size() / 2, whole.size() - 1}) {
    writeFile("short.so", whole.substr(0, kept));
    EXPECT_EQ(loading("short.so"), "short.so: error: the file is cut short");
  }
}

TEST_F(Library, LeavesTheSignalHandlersAlone) {
  auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (int signal = 1; signal <= SIGSYS; ++signal) {
      struct sigaction action{};
      sigaction(signal, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  const auto before = handlers();
  writeLibrary(graph, "net.so");
  graph.compile();
  EXPECT_EQ(handlers(), before);
}

TEST_F(Library, LoadsAFileAnewAfterItIsReplaced) {
  writeLibrary(load("{inputs: {old: {shape: [2]}}, outputs: [old]}"), "net.so");
  const Model old = Model::load("net.so");
  writeLibrary(graph, "net.so");
  EXPECT_EQ(fieldsOf(Model::load("net.so").inputs()), fieldsOf(graph.inputs()));
  EXPECT_THAT(valuesOf(old.run({{"old", Tensor::of<float>({2}, {3, 4})}}).at("old")), ElementsAre(3, 4));
}

} // namespace
} // namespace lamella::test
