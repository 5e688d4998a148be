#include "frontend/Suggestions.h"

#include <llvm/ADT/StringExtras.h>

namespace lamella {
namespace {

using llvm::StringRef;

constexpr size_t kMaxListed = 12;

/// Lamella's word, and then those of PyTorch, ONNX and NumPy for the same thing, as `bare` spells them.
constexpr std::pair<StringRef, StringRef> kSynonyms[] = {
    {"deconv", "convtranspose transposedconv deconvolution"},
    {"conv", "convolution depthwise depthwiseconv"},
    {"resample", "resize interpolate upsample"},
    {"group_norm", "groupnormalization instancenorm"},
    {"batch_norm", "batchnormalization"},
    {"layer_norm", "layernormalization"},
    {"avg_pool", "averagepool"},
    {"global_avg_pool", "globalaveragepool adaptiveavgpool"},
    {"linear", "gemm dense bilinear trilinear"},
    {"cubic", "bicubic"},
    {"silu", "swish"},
    {"clip", "clamp relu6"},
    {"concat", "cat concatenate"},
    {"transpose", "permute"},
    {"reshape", "view flatten"},
    {"kernel", "kernelsize kernelshape"},
    {"padding", "pad pads"},
    {"groups", "numgroups"},
    {"scale", "scalefactor"},
    {"factor", "upscalefactor"},
    {"axis", "dim axes"},
    {"axes", "dim dims axis"},
    {"perm", "dims axes"},
    {"stop", "end"},
    {"eps", "epsilon"},
    {"alpha", "negativeslope slope"},
    {"mean", "runningmean"},
    {"variance", "var runningvar"},
    {"coordinates", "aligncorners"},
    {"replicate", "edge"},
    {"circular", "wrap"},
    {"op", "type"},
    {"nodes", "layers"},
    {"f32", "float float32 fp32"},
    {"f16", "half float16 fp16"},
    {"bf16", "bfloat16"},
    {"f8_e5m2", "float8e5m2"},
    {"f8_e4m3", "float8e4m3 float8e4m3fn"},
    {"s64", "int64 i64 long"},
    {"s32", "int32 i32"},
    {"s8", "int8 i8"},
    {"u8", "uint8"},
};

/// "nn.ConvTranspose2d" and "conv_transpose" are both "convtranspose".
std::string bare(StringRef word) {
  for (StringRef module : {"torch.", "nn.", "functional.", "F.", "numpy.", "np."})
    word.consume_front(module);
  std::string letters = word.lower();
  std::erase_if(letters, [](char letter) { return letter == '_' || letter == '-'; });
  for (StringRef rank : {"1d", "2d", "3d"})
    if (letters.ends_with(rank))
      return letters.substr(0, letters.size() - rank.size());
  return letters;
}

StringRef nearest(StringRef word, llvm::ArrayRef<StringRef> known) {
  std::string wanted = bare(word);
  for (auto [ours, theirs] : kSynonyms)
    if (llvm::is_contained(llvm::split(theirs, ' '), wanted) && llvm::is_contained(known, ours))
      return ours;
  StringRef best;
  unsigned fewestEdits = std::min<size_t>((wanted.size() + 1) / 3, 3) + 1;
  for (StringRef candidate : known) {
    unsigned edits =
        StringRef(wanted).edit_distance(bare(candidate), /*AllowReplacements=*/true, fewestEdits);
    if (edits < fewestEdits) {
      best = candidate;
      fewestEdits = edits;
    }
  }
  return best;
}

} // namespace

std::string suggestion(StringRef word, llvm::ArrayRef<StringRef> known) {
  if (StringRef match = nearest(word, known); !match.empty())
    return "; did you mean '" + match.str() + "'?";
  if (known.empty() || known.size() > kMaxListed)
    return "";
  return (known.size() == 1 ? "; expected " : "; expected one of ") + llvm::join(known, ", ");
}

} // namespace lamella
