#include "frontend/library/Parts.h"
#include "lamella/Format.h"

#include <llvm/ADT/StringSet.h>

namespace lamella::library {
namespace {

/// The text of <lamella/Format.h>, so that a header stands alone.
constexpr std::string_view kFormat =
#include "frontend/Format.h.inc"
    ;

/// C has no narrow floats, so their arrays are untyped.
std::string elementType(DType dtype) {
  switch (dtype) {
  case DType::f32:
    return "float";
  case DType::s32:
    return "int32_t";
  case DType::s8:
    return "int8_t";
  case DType::u8:
  case DType::boolean:
    return "uint8_t";
  case DType::s64:
    return "int64_t";
  default:
    return "void";
  }
}

/// For a comment. An operator stands between spaces, so any other star or slash is part of a name.
std::string shapeOf(const Port &port) {
  if (port.storedExtents.empty())
    return formatShape(port.storedShape);
  std::string text = "[" + llvm::join(port.storedExtents, ", ") + "]";
  for (size_t at = 1; at + 1 < text.size(); ++at)
    if (!llvm::isAlnum(text[at]) && !llvm::StringRef(" +-(),").contains(text[at]) &&
        !(llvm::StringRef("*/").contains(text[at]) && text[at - 1] == ' ' && text[at + 1] == ' '))
      text[at] = '_';
  return text;
}

/// The arguments of the typed call.
struct Signature {
  explicit Signature(const Interface &model) {
    for (const Dimension &dimension : model.dimensions)
      parameters +=
          "    int64_t " + sizes.emplace_back(unique("size_" + asIdentifier(dimension.name))) + ",\n";
    std::vector<bool> isWritten(model.inputs.size());
    for (const Port &port : model.outputs)
      if (port.overwrites)
        isWritten[*port.overwrites] = true;
    for (auto [index, port] : llvm::enumerate(model.inputs))
      add(port, isWritten[index] ? "inout_" : "in_", isWritten[index]);
    for (const Port &port : model.outputs) {
      if (port.overwrites)
        buffers.push_back(buffers[*port.overwrites]);
      else
        add(port, "out_", /*isWritten=*/true);
    }
  }

  // The prefix keeps a name clear of C's keywords and of the other arguments.
  std::string unique(std::string name) {
    while (!taken.insert(name).second)
      name += "_" + std::to_string(buffers.size());
    return name;
  }

  void add(const Port &port, const std::string &prefix, bool isWritten) {
    const std::string name = unique(prefix + asIdentifier(port.name));
    parameters += llvm::formatv("    {0}{1} *{2}, /* {3} {4}{5} */\n", isWritten ? "" : "const ",
                                elementType(port.dtype), name, dtypeName(port.dtype), shapeOf(port),
                                port.layout.empty() ? "" : " " + port.layout);
    buffers.push_back(isWritten ? name : "(void *)" + name);
  }

  std::string parameters;
  std::vector<std::string> sizes, buffers;
  llvm::StringSet<> taken;
};

// It takes the mark, the format's text, the name, the description, the parameters, the buffers, the
// version, the sizes and the workspace's bytes.
constexpr const char *kHeader = R"({0}, which will replace it. */
{1}
#if LAMELLA_FORMAT != {6}
#error "The models of one source file must have the same format. Compile them with one version of Lamella."
#endif

#ifndef LAMELLA_MODEL_{2}
#define LAMELLA_MODEL_{2}

#ifdef __cplusplus
extern "C" {{
#endif

extern const struct lamella_description {3};

/* Returns NULL, or the reason why nothing ran. No array that is written may overlap another.
   `workspace` has {8} bytes.
   With no `parallel_for`, there is one worker. */
static inline const char *{2}_run(
{4}    void *workspace, lamella_parallel_for parallel_for, void *context) {{
  void *const buffers[] = {{ {5} };
  const int64_t sizes[] = {{ {7} };
  return {3}.run(sizes, buffers, workspace, parallel_for, context);
}

#ifdef __cplusplus
}
#endif

#endif
)";

} // namespace

std::string asIdentifier(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return !llvm::isAlnum(letter); }, '_');
  return text;
}

std::string headerFor(const Interface &model) {
  const Signature signature(model);
  return llvm::formatv(
      kHeader, kHeaderMark, kFormat, model.name, model.descriptionSymbol(), signature.parameters,
      llvm::join(signature.buffers, ", "), LAMELLA_FORMAT,
      model.dimensions.empty() ? "0" : llvm::join(signature.sizes, ", "),
      model.dimensions.empty()
          ? "lamella_workspace_bytes(&" + model.descriptionSymbol() + ", workers)"
          : "the shared_bytes that `measure` gives for these sizes, and then workers * worker_bytes more");
}

} // namespace lamella::library
