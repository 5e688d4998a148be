#include "dialect/Dot.h"

#include "dialect/Window.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

namespace lamella::ir {

using namespace mlir;

namespace {

Type integers(Lanes near, unsigned bits) { return IntegerType::get(near.value().getContext(), bits); }
Lanes asBytes(Lanes words) { return words.bitsAs(integers(words, 8)); }
Lanes asShorts(Lanes words) { return words.bitsAs(integers(words, 16)); }
Lanes asInts(Lanes words) { return words.bitsAs(integers(words, 32)); }
Lanes asBf16(Lanes words) { return words.bitsAs(BFloat16Type::get(words.value().getContext())); }
Lanes asWords(Lanes values) { return values.bitsAs(Float32Type::get(values.value().getContext())); }

/// Calls an intrinsic whose result has the type of `like`.
Lanes call(const Twine &name, Lanes like, ArrayRef<Lanes> operands) {
  return like.emit<LLVM::CallIntrinsicOp>(like.value().getType(),
                                          StringAttr::get(like.value().getContext(), "llvm." + name),
                                          llvm::map_to_vector(operands, std::mem_fn(&Lanes::value)));
}

Lanes accumulate(const Twine &name, Lanes sums, Lanes a, Lanes b) {
  return asWords(call(name, sums, {sums, a, b}));
}

StringRef byWidth(Lanes words, StringRef for128, StringRef for256, StringRef for512) {
  const int64_t lanes = words.target().getLanes();
  return lanes == 4 ? for128 : lanes == 8 ? for256 : for512;
}

StringRef bitsOf(Lanes words) { return byWidth(words, "128", "256", "512"); }

Lanes addPairs(Lanes a, Lanes b, Lanes sums) {
  const StringRef name = byWidth(sums, "sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512");
  return asWords(asInts(sums) + call("x86." + name, asInts(sums), {asShorts(a), asShorts(b)}));
}

Lanes addBytePairs(Lanes inputs, Lanes weights, Lanes sums) {
  const StringRef name = byWidth(sums, "ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512");
  const Lanes pairs = call("x86." + name, asShorts(sums), {asBytes(inputs), asBytes(weights)});
  return addPairs(pairs, pairs.like(1), sums);
}

double where(bool present, double slots) { return present ? slots : 0; }
bool hasVnni(TargetAttr target) { return target.has(target.getLanes() == 16 ? "avx512vnni" : "avxvnni"); }

// Without FMA instructions a multiply-add is two itself, and the integer steps are as cheap beside it.
double besideFma(TargetAttr target, double slots) {
  return where(target.isX64(), target.has("fma") ? slots : slots / 1.5);
}

using L = Lanes;
using T = TargetAttr;

// The square steps pay for pairing their inputs in registers.
const Dot kDots[] = {
    {"fma", Word::f32, Word::f32, [](T) { return 1.0; }, fma},
    {"mla", Word::s32, Word::s32, [](T target) { return target.isX64() ? 3.0 : 2.0; },
     [](L x, L w, L sums) { return asWords(fma(asInts(x), asInts(w), asInts(sums))); }, 1},
    {"pmaddwd", Word::s16, Word::s16, [](T target) { return besideFma(target, 1.3); }, addPairs, 1},
    // Two products of 255 and 64 are the most that 16 bits hold.
    {"pmaddubsw", Word::u8, Word::s8, [](T target) { return besideFma(target, 2.1); }, addBytePairs, 2, 64},
    {"vpdpwssd", Word::s16, Word::s16, [](T target) { return where(hasVnni(target), 1); },
     [](L x, L w, L sums) {
       return accumulate("x86.avx512.vpdpwssd." + bitsOf(x), asInts(sums), asShorts(x), asShorts(w));
     }},
    {"vpdpbusd", Word::u8, Word::s8, [](T target) { return where(hasVnni(target), 1); },
     [](L x, L w, L sums) {
       return accumulate("x86.avx512.vpdpbusd." + bitsOf(x), asInts(sums), asBytes(x), asBytes(w));
     }},
    // Intel's cores start one a cycle, and so gain only by the narrower data.
    {"vdpbf16ps", Word::bf16, Word::bf16,
     [](T target) { return where(target.has("avx512bf16"), target.getCpu().starts_with("znver") ? 1 : 2); },
     [](L x, L w, L sums) {
       return accumulate("x86.avx512bf16.dpbf16ps." + bitsOf(x), sums, asBf16(x), asBf16(w));
     }},
    {"sdot", Word::s8, Word::s8, [](T target) { return where(target.has("dotprod"), 1); },
     [](L x, L w, L sums) { return accumulate("aarch64.neon.sdot", asInts(sums), asBytes(w), asBytes(x)); }},
    {"bfdot", Word::bf16, Word::bf16, [](T target) { return where(target.has("bf16"), 1); },
     [](L x, L w, L sums) { return accumulate("aarch64.neon.bfdot", sums, asBf16(w), asBf16(x)); }},
    {.name = "smmla",
     .input = Word::s8,
     .weight = Word::s8,
     .slots = [](T target) { return where(target.has("i8mm"), 0.6); },
     .step = [](L x, L w,
                L sums) { return accumulate("aarch64.neon.smmla", asInts(sums), asBytes(x), asBytes(w)); },
     .isSquare = true},
    {.name = "bfmmla",
     .input = Word::bf16,
     .weight = Word::bf16,
     .slots = [](T target) { return where(target.has("bf16"), 0.6); },
     .step = [](L x, L w, L sums) { return accumulate("aarch64.neon.bfmmla", sums, asBf16(x), asBf16(w)); },
     .isSquare = true},
};

bool servesIntegers(const Dot &dot, ConvOp conv, const IntegerProduct &product) {
  constexpr double kWholeInF32 = 1 << 24;
  if (dot.input == Word::f32)
    return product.largestSum(ConvGeometry(conv).terms()) <= kWholeInF32;
  if (dot.isOfBytes())
    return dtypeOf(conv.getInput()).isInteger(8) && product.lowestWeight >= INT8_MIN &&
           product.highestWeight <= INT8_MAX && product.largestWeight() <= dot.largestWeight;
  return dot.sumsIntegers();
}

} // namespace

Type dtypeOf(Word word, MLIRContext *context) {
  if (word == Word::f32 || word == Word::bf16)
    return word == Word::f32 ? Type(Float32Type::get(context)) : BFloat16Type::get(context);
  return IntegerType::get(context,
                          word == Word::s32   ? 32
                          : word == Word::s16 ? 16
                                              : 8,
                          word == Word::u8 ? IntegerType::Unsigned : IntegerType::Signed);
}

ArrayRef<Dot> Dot::all() { return kDots; }

const Dot *Dot::named(StringRef name) {
  const auto *found = llvm::find_if(kDots, [&](const Dot &dot) { return dot.name == name; });
  return found == std::end(kDots) ? nullptr : found;
}

const Dot &Dot::of(ConvOp conv) {
  auto name = conv->getAttrOfType<StringAttr>(kDotAttr);
  const Dot *dot = name ? named(name) : nullptr;
  return dot ? *dot : kDots[0];
}

std::optional<IntegerProduct> IntegerProduct::of(Operation *op) {
  auto fields = op->getAttrOfType<DenseI64ArrayAttr>(kIntegerAttr);
  if (!fields || fields.size() != 3)
    return std::nullopt;
  return IntegerProduct{fields[0], fields[1], fields[2]};
}

void IntegerProduct::mark(Operation *op) const {
  op->setAttr(kIntegerAttr,
              DenseI64ArrayAttr::get(op->getContext(), {zeroPoint, lowestWeight, highestWeight}));
}

int64_t inputShift(ConvOp conv, const Dot &dot) {
  const std::optional<IntegerProduct> product = IntegerProduct::of(conv);
  if (!product || !dot.isOfBytes())
    return product ? -product->zeroPoint : 0;
  const bool isUnsigned = dtypeOf(conv.getInput()).isUnsignedInteger();
  return isUnsigned == (dot.input == Word::u8) ? 0 : isUnsigned ? INT8_MIN : -INT8_MIN;
}

int64_t shiftedZero(ConvOp conv, const Dot &dot) {
  const std::optional<IntegerProduct> product = IntegerProduct::of(conv);
  return product ? product->zeroPoint + inputShift(conv, dot) : 0;
}

bool serves(const Dot &dot, ConvOp conv, bool mayRoundToBf16) {
  const TargetAttr target = TargetAttr::of(conv);
  const ConvGeometry geometry(conv);
  // A group must start on a word, and a square step takes a whole vector of words at a time.
  const bool fits = dot.isSquare
                        ? geometry.groups == 1 && geometry.inputs % (dot.depth() * target.getLanes()) == 0
                        : dot.depth() == 1 || (!geometry.isDepthwise() &&
                                               (geometry.groups == 1 || geometry.inputs % dot.depth() == 0));
  if (dot.slots(target) == 0 || !fits)
    return false;
  if (const std::optional<IntegerProduct> product = IntegerProduct::of(conv))
    return servesIntegers(dot, conv, *product);
  const bool isBf16 = dtypeOf(conv.getInput()).isBF16() && dtypeOf(conv.getWeight()).isBF16();
  return dot.input == Word::f32 || (dot.input == Word::bf16 && (isBf16 || mayRoundToBf16));
}

// A depthwise product loads whole vectors, which it can convert as they come. Others broadcast words.
bool mayJoinRows(ConvOp conv, const Dot &dot) {
  const ConvGeometry geometry(conv);
  return geometry.axes.size() >= 2 && geometry.axes.back().isDense() && geometry.axes.end()[-2].isDense() &&
         dot.depth() == 1 && (!conv.getBias() || rankOf(conv.getBias()) == 1);
}

bool suitsReadingInPlace(ConvOp conv, const Dot &dot) {
  const ConvGeometry geometry(conv);
  const Type dtype = dtypeOf(conv.getInput());
  if (geometry.isDepthwise())
    return !IntegerProduct::of(conv) && (dtype.isF32() || dtype.isBF16() || dtype.isF16());
  return dtype == dtypeOf(dot.input, conv.getContext()) && inputShift(conv, dot) == 0 &&
         geometry.groups == 1 && geometry.inputs % dot.depth() == 0 && hasDisjointWindows(conv);
}

} // namespace lamella::ir
