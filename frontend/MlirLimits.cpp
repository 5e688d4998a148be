#include "frontend/MlirLimits.h"

#include "frontend/Diagnostics.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/FormatVariadic.h>

namespace lamella {
namespace {

using llvm::StringRef;

constexpr int64_t kMaxNesting = 256;
/// An op has about ten.
constexpr int64_t kMaxBrackets = int64_t{1} << 23;
/// MLIR reads a number or a shape in a time that grows as the square of its length.
constexpr size_t kMaxWordBytes = 4096;

bool isInWord(char c) { return llvm::isAlnum(c) || llvm::is_contained({'$', '.', '_', '?'}, c); }

class Scanner {
public:
  Scanner(StringRef text, const std::string &file) : text(text), rest(text), file(file) {}

  void scan() {
    while (!rest.empty()) {
      if (rest.starts_with("//"))
        rest = rest.substr(rest.find_first_of("\r\n"));
      else if (rest.consume_front("\""))
        skipString();
      else if (rest.consume_front("->"))
        continue;
      else if (isInWord(rest.front()) || llvm::is_contained({'#', '!', '%', '@', '^'}, rest.front()))
        readWord();
      else
        readCharacter();
    }
  }

private:
  struct Size {
    int64_t depth = 0, brackets = 0;
  };

  void readCharacter() {
    if (llvm::is_contained({'(', '[', '{', '<'}, rest.front())) {
      add({1, 1});
      ++depth;
    } else if (llvm::is_contained({')', ']', '}', '>'}, rest.front()) && depth > 0) {
      --depth;
    }
    rest = rest.drop_front();
  }

  void skipString() {
    // A weight is a string of megabytes, so this leaves the search to `memchr`.
    for (bool isEscaped = true; isEscaped && !rest.empty();) {
      const StringRef part = rest.take_front(rest.find('"'));
      isEscaped = (part.size() - part.rtrim('\\').size()) % 2 == 1;
      rest = rest.substr(part.size() + 1);
    }
  }

  void readWord() {
    const bool mayBeAlias = rest.front() == '#' || rest.front() == '!';
    auto continues = [&](char c) { return isInWord(c) || (mayBeAlias && c == '-'); };
    const StringRef word = rest.take_front(1 + rest.drop_front().take_while(continues).size());
    if (word.size() > kMaxWordBytes)
      fail(llvm::formatv("a name, a number or a shape may take {0} bytes", kMaxWordBytes));
    // Their expressions nest without brackets.
    if (word == "affine_map" || word == "affine_set")
      fail("a model has no use for an " + word);
    rest = rest.drop_front(word.size());
    if (mayBeAlias && depth == 0 && rest.ltrim().starts_with("="))
      defining = &aliases[word];
    else if (mayBeAlias)
      add(aliases.lookup(word));
    else if (depth == 0 && (word == "module" || word == "func.func"))
      defining = nullptr;
  }

  void add(Size part) {
    brackets += part.brackets;
    if (defining)
      *defining = {std::max(defining->depth, depth + part.depth), defining->brackets + part.brackets};
    if (depth + part.depth > kMaxNesting)
      fail(llvm::formatv("with aliases written out, brackets may nest {0} deep", kMaxNesting));
    if (brackets > kMaxBrackets)
      fail(llvm::formatv("with aliases written out, a file may have {0} opening brackets", kMaxBrackets));
  }

  [[noreturn]] void fail(const llvm::Twine &message) const {
    const StringRef before = text.drop_back(rest.size());
    throw errorAt({file, unsigned(before.count('\n') + 1), unsigned(before.size() - before.rfind('\n'))},
                  message);
  }

  StringRef text, rest;
  const std::string &file;
  llvm::StringMap<Size> aliases;
  Size *defining = nullptr;
  int64_t depth = 0, brackets = 0;
};

} // namespace

void checkMlirLimits(StringRef text, const std::string &file) { Scanner(text, file).scan(); }

} // namespace lamella
