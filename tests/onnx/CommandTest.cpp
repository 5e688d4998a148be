// The options that the `lamella` command has for ONNX models.
#include "tests/onnx/OnnxModel.h"

#include <sys/wait.h>

#include <fstream>

namespace lamella::test {
namespace {

using testing::HasSubstr;
using testing::Pair;

/// `-(x · gain)`, behind an op that Lamella lacks.
struct OnnxCommand : testing::Test {
  OnnxModel model;

  OnnxCommand() {
    std::string x = model.node("LSTM", {model.input("text", Tensor({1}))});
    model.output(model.node("Neg", {model.node("Mul", {x, model.input("gain", Tensor({2}))})}));
    model.save();
    writeNpy(model.folder / "x.npy", Tensor::of({2}, Floats{3, 4}));
  }

  /// The exit status, and all that was printed.
  std::pair<int, std::string> lamella(const std::string &arguments) const {
    std::string command =
        "cd '" + model.folder.string() + "' && '" LAMELLA_BIN_DIR "/lamella' " + arguments + " >log 2>&1";
    int status = std::system(command.c_str()); // NOLINT(bugprone-command-processor)
    std::ostringstream printed;
    printed << std::ifstream(model.folder / "log").rdbuf();
    return {WEXITSTATUS(status), printed.str()};
  }

  Tensor runWith(const std::string &options) const {
    EXPECT_THAT(lamella("run model.onnx --from LSTM_1:0 --input LSTM_1:0=x.npy -o y.npy " + options),
                Pair(0, ""));
    return readNpy(model.folder / "y.npy");
  }
};

TEST_F(OnnxCommand, RunsAPartWithConstants) {
  EXPECT_THAT(runWith("--constant gain=0.5,-2"), Holds({2}, {-1.5, 8}));
  EXPECT_THAT(runWith("--constant gain=True --to Mul_2:0"), Holds({2}, {3, 4}));
  EXPECT_THAT(runWith("--constant gain=x.npy"), Holds({2}, {-9, -16}));
}

TEST_F(OnnxCommand, AddsGradients) {
  ASSERT_THAT(
      lamella("run model.onnx --from LSTM_1:0 --constant gain=5,6 --gradient gain --gradient LSTM_1:0 "
              "--input LSTM_1:0=x.npy --input grad.Neg_3:0=x.npy -o y.safetensors"),
      Pair(0, ""));
  const TensorMap found = readSafetensors(model.folder / "y.safetensors");
  EXPECT_THAT(found.at("grad.gain"), Holds({2}, {-9, -16}));
  EXPECT_THAT(found.at("grad.LSTM_1:0"), Holds({2}, {-15, -24}));
  EXPECT_THAT(lamella("import model.onnx --gradient loss"), Pair(1, HasSubstr("the model has no 'loss'")));
}

TEST_F(OnnxCommand, TakesAShape) {
  for (std::string shape : {"5,2", "'[5, 2]'"})
    EXPECT_THAT(lamella("import model.onnx --from LSTM_1:0 --shape LSTM_1:0=" + shape),
                Pair(0, HasSubstr("-> (tensor<5x2xf32>")));
}

TEST_F(OnnxCommand, TellsBadUsageFromABadModel) {
  EXPECT_THAT(lamella("import model.onnx --shape text=1x3"), Pair(2, HasSubstr("found '1x3'")));
  EXPECT_THAT(lamella("import model.onnx --constant gain=loud"), Pair(2, HasSubstr("found 'loud'")));
  EXPECT_THAT(lamella("import model.onnx"), Pair(1, HasSubstr("model.onnx: error: the model has an op")));
  EXPECT_THAT(lamella("import model.yaml --to y"), Pair(1, HasSubstr("whose name ends in .onnx")));
}

} // namespace
} // namespace lamella::test
