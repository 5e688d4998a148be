#include "dialect/Ops.h"

#include <gmock/gmock.h>
#include <mlir/AsmParser/AsmParser.h>

namespace lamella::ir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Dialect : testing::Test {
  Dialect() { context.loadDialect<LamellaDialect>(); }

  LayoutAttr layout(StringRef tag) { return LayoutAttr::fromTag(&context, tag); }

  ConstantOp constant(StringRef text) {
    auto value = cast<mlir::ElementsAttr>(mlir::parseAttribute(text, &context));
    mlir::OpBuilder builder(&context);
    builder.setInsertionPointToEnd(&block);
    return ConstantOp::create(builder, builder.getUnknownLoc(), value.getType(), value);
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::Block block;
};

TEST_F(Dialect, LayoutTagsRoundTrip) {
  for (const char *tag : {"", "a", "ba", "aB8b", "ncw", "nwc", "nCw4c", "nhwc", "nChw16c", "ndhwC8c",
                          "Acdb32a", "abdc", "abcD8d", "abcdefgh"})
    EXPECT_EQ(layout(tag).tag(), tag);
  EXPECT_EQ(layout("acdb").tag(), "nhwc");
}

TEST_F(Dialect, MalformedTagsNameNoLayout) {
  for (const char *tag : {"nc", "nchh", "NCHW", "nChw", "nchw8c", "nChw8h", "nChw1c", "nChw0c", "nCHw8c",
                          "nChw8cc", "ac", "abcdefghi", "nChw99999999999999999999c"})
    EXPECT_FALSE(layout(tag)) << tag;
}

TEST_F(Dialect, LayoutsAreVerified) {
  std::string message;
  mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &error) { message = error.str(); });
  auto fault = [&](ArrayRef<int64_t> order, int64_t axis, int64_t lanes) {
    EXPECT_TRUE(failed(
        LayoutAttr::verify([&] { return emitError(mlir::UnknownLoc::get(&context)); }, order, axis, lanes)));
    return message;
  };
  EXPECT_THAT(fault({0, 0}, 0, 1), HasSubstr("expected an order of up to 8 axes, found [0, 0]"));
  EXPECT_THAT(fault({0, 1}, 0, 0), HasSubstr("expected a block from 1"));
  EXPECT_THAT(fault({0, 1}, 2, 8), HasSubstr("a block of 8 cannot lie on axis 2"));
}

TEST_F(Dialect, StoredShapesRoundBlocksUp) {
  EXPECT_THAT(layout("nChw16c").storedShape({1, 24, 8, 7}), ElementsAre(1, 2, 8, 7, 16));
  EXPECT_THAT(layout("Acdb32a").storedShape({64, 24, 3, 5}), ElementsAre(2, 3, 5, 24, 32));
  EXPECT_EQ(storedBytes(mlir::parseType("tensor<2x3x5xbf16, #lamella.layout<nCw8c>>", &context)),
            2 * 8 * 5 * 2);
  EXPECT_EQ(storedBytes(mlir::parseType("tensor<9xi1>", &context)), 9);
}

TEST_F(Dialect, BlockOfOneIsPlain) {
  EXPECT_EQ(LayoutAttr::blocked(&context, 4, 8), layout("nChw8c"));
  EXPECT_EQ(LayoutAttr::blocked(&context, 4, 1), layout("nchw"));
  EXPECT_TRUE(layout("nchw").isPlain());
  EXPECT_FALSE(layout("nhwc").isPlain());
}

TEST_F(Dialect, SplatValueReadsEveryDtype) {
  EXPECT_EQ(splatValue(constant("dense<1.5> : tensor<4xbf16>")), 1.5);
  EXPECT_EQ(splatValue(constant("dense<-0.25> : tensor<f8E4M3FN>")), -0.25);
  EXPECT_EQ(splatValue(constant("dense<-3> : tensor<2xsi8>")), -3);
  EXPECT_EQ(splatValue(constant("dense<200> : tensor<1xui8>")), 200);
  EXPECT_EQ(splatValue(constant("dense<true> : tensor<20xi1>")), 1);
  EXPECT_EQ(splatValue(constant("dense<[1.0, 2.0]> : tensor<2xf32>")), std::nullopt);
}

TEST_F(Dialect, BooleansTakeAByteEach) {
  EXPECT_THAT(rawData(constant("dense<[true, false, true]> : tensor<3xi1>")), ElementsAre(1, 0, 1));
}

TEST_F(Dialect, NodeNamesAreInOrderAndOnceEach) {
  mlir::Attribute location =
      mlir::parseAttribute(R"(loc(fused["b"("f":1:1), "a", "b"("f":2:1), "f":3:1]))", &context);
  EXPECT_THAT(nodeNames(cast<mlir::LocationAttr>(location)), ElementsAre("b", "a"));
}

} // namespace
} // namespace lamella::ir
