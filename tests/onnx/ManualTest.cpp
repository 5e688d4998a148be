// The op table, and its copy in the manual.
#include <lamella/Load.h>

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>

namespace lamella {
namespace {

TEST(OnnxManual, TheTableIsSortedByName) {
  std::vector<OnnxOp> ops = supportedOnnxOps();
  EXPECT_EQ(std::ranges::adjacent_find(ops, std::greater_equal(), &OnnxOp::name), ops.end());
}

TEST(OnnxManual, ListsTheOpsOfTheTable) {
  std::ostringstream rows, manual;
  rows << "| Op | Attributes | Limits |\n| --- | --- | --- |\n";
  for (const OnnxOp &op : supportedOnnxOps())
    rows << "| " << op.name << " | " << op.attributes << " | " << op.limits << " |\n";
  manual << std::ifstream(LAMELLA_SOURCE_DIR "/docs/onnx.md").rdbuf();
  EXPECT_TRUE(manual.str().ends_with(rows.str())) << "docs/onnx.md must end with:\n" << rows.str();
}

} // namespace
} // namespace lamella
