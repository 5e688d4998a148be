// Formulas in the dialect's text.
#include "dialect/Limits.h"

using namespace mlir;

namespace lamella::ir {
namespace {

class FormulaParser {
public:
  explicit FormulaParser(AsmParser &parser) : parser(parser) {}

  ParseResult sum(Extent &total) {
    constexpr int kDeepest = 256, kLongestSum = 8;
    if (++depth > kDeepest)
      return refuseLength();
    total = 0;
    for (int64_t sign = 1; sign != 0;) {
      Extent term;
      if (product(term))
        return failure();
      total += term * sign;
      if (total.complexity() > kMaxComplexity * kLongestSum)
        return refuseLength();
      sign = succeeded(parser.parseOptionalPlus()) ? 1 : succeeded(parser.parseOptionalMinus()) ? -1 : 0;
    }
    --depth;
    return success();
  }

private:
  ParseResult refuseLength() {
    return parser.emitError(parser.getCurrentLocation(), "the formula is too long");
  }

  ParseResult product(Extent &total) {
    if (factor(total))
      return failure();
    for (Extent next;;) {
      const bool divides = succeeded(parser.parseOptionalKeyword("floordiv"));
      if (!divides && failed(parser.parseOptionalStar()))
        return success();
      if (factor(next))
        return failure();
      if ((total.complexity() + 1) * (next.complexity() + 1) > kMaxComplexity * kMaxComplexity)
        return refuseLength();
      total = divides ? floorDiv(total, next) : total * next;
    }
  }

  ParseResult factor(Extent &result) {
    int64_t number = 0;
    if (OptionalParseResult parsed = parser.parseOptionalInteger(number); parsed.has_value())
      return result = number, *parsed;
    if (succeeded(parser.parseOptionalLParen()))
      return failure(sum(result) || parser.parseRParen());
    std::string name;
    if (parser.parseKeywordOrString(&name))
      return failure();
    if (succeeded(parser.parseOptionalEqual())) {
      if (parser.parseInteger(number))
        return failure();
      if (name.empty() || number < 1 || number > kMaxOpenSize)
        return parser.emitError(parser.getCurrentLocation(), "expected a name, and a typical size from 1 to ")
               << kMaxOpenSize;
      return result = Extent::dimension(name, number), success();
    }
    if (name == kPositionName || name == kTapName)
      return result = Extent::counter(name), success();
    if (name != "min" && name != "max")
      return parser.emitError(parser.getCurrentLocation(), "expected a typical size, as in ")
             << name << "=64";
    Extent a, b;
    if (parser.parseLParen() || sum(a) || parser.parseComma() || sum(b) || parser.parseRParen())
      return failure();
    return result = name == "min" ? min(a, b) : max(a, b), success();
  }

  AsmParser &parser;
  int depth = 0;
};

std::string spell(const Extent::Factor &factor) {
  if (factor.kind == Extent::Factor::Kind::counter)
    return factor.name;
  std::string text;
  llvm::raw_string_ostream stream(text);
  const bool isBare = llvm::isAlpha(factor.name.front()) &&
                      llvm::all_of(factor.name, [](char c) { return llvm::isAlnum(c) || c == '_'; });
  llvm::printEscapedString(factor.name, stream);
  return (isBare ? text : '"' + text + '"') + "=" + std::to_string(factor.typical);
}

} // namespace

FailureOr<Extent> parseExtent(AsmParser &parser) {
  Extent extent;
  if (FormulaParser(parser).sum(extent))
    return failure();
  return extent;
}

FailureOr<Extents> parseExtents(AsmParser &parser) {
  Extents extents;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     [&] { return FormulaParser(parser).sum(extents.emplace_back()); }))
    return failure();
  return extents;
}

ParseResult parseExtent(AsmParser &parser, ExtentAttr &attribute) {
  const FailureOr<Extent> extent = parseExtent(parser);
  if (succeeded(extent))
    attribute = ExtentAttr::get(parser.getContext(), *extent);
  return success(succeeded(extent));
}

ParseResult parseExtents(AsmParser &parser, ExtentsAttr &attribute) {
  const FailureOr<Extents> extents = parseExtents(parser);
  if (succeeded(extents))
    attribute = ExtentsAttr::get(parser.getContext(), *extents, {});
  return success(succeeded(extents));
}

void printExtent(AsmPrinter &printer, const Extent &extent) {
  printer.getStream() << extent.str(spell, "floordiv");
}

void printExtents(AsmPrinter &printer, const Extents &extents) {
  printer << '[';
  llvm::interleaveComma(extents, printer, [&](const Extent &extent) { printExtent(printer, extent); });
  printer << ']';
}

void printExtent(AsmPrinter &printer, Operation *, ExtentAttr attribute) {
  printExtent(printer, attribute.getExtent());
}

void printExtents(AsmPrinter &printer, Operation *, ExtentsAttr attribute) {
  printExtents(printer, attribute.getExtents());
}

} // namespace lamella::ir
