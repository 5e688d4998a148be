// What a library is made of, beside its kernels. <lamella/Format.h> is the layout that they share.
#pragma once

#include "codegen/Codegen.h"
#include "lamella/Model.h"

namespace lamella::library {

/// A file's contents, in runs that lie elsewhere.
using Pieces = std::vector<std::string_view>;

/// An object file that holds nothing but the packed weights, under one symbol. It is written directly, so
/// that they are not copied and never pass through LLVM.
class WeightsObject {
public:
  /// It refers to `constants`, which must outlive it.
  WeightsObject(const std::string &symbol, ir::TargetAttr target, llvm::ArrayRef<std::string_view> constants);

  Pieces pieces() const;

  const std::string symbol;
  /// Of each constant, from the symbol.
  std::vector<int64_t> offsets;
  int64_t bytes = 0;

private:
  std::string header, tables;
  Pieces contents;
};

struct Interface {
  /// The C symbol of the `lamella_description`.
  std::string descriptionSymbol() const { return name + "_model"; }

  std::string name;
  std::vector<Port> inputs, outputs;
  std::vector<Dimension> dimensions;
  ir::TargetAttr target;
  bool isShared;
};

/// An object file with the model's `lamella_description`, and the functions in it.
std::unique_ptr<llvm::MemoryBuffer> describe(const Interface &model, const codegen::Function &code,
                                             const WeightsObject &weights);

/// How every header that Lamella writes begins.
constexpr llvm::StringLiteral kHeaderMark = "/* Written by `lamella compile`";
std::string headerFor(const Interface &model);
/// `text` with an underscore for each character that a C identifier cannot hold.
std::string asIdentifier(std::string text);

/// Links object files into a shared library, or into one object. Throws `Error`, which names `path`.
std::unique_ptr<llvm::MemoryBuffer> link(llvm::ArrayRef<Pieces> objects, bool shared,
                                         const std::filesystem::path &path);

} // namespace lamella::library
