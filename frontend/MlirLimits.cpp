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
      else if (rest.front() == '#' || rest.front() == '!')
        readAlias();
      else if (depth == 0 && (rest.consume_front("func.func") || rest.consume_front("module")))
        defining = nullptr;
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

  void readAlias() {
    auto isInName = [](char c) { return llvm::isAlnum(c) || StringRef("$._-").contains(c); };
    const StringRef name = rest.take_front(1 + rest.drop_front().take_while(isInName).size());
    rest = rest.drop_front(name.size());
    if (depth == 0 && rest.ltrim().starts_with("="))
      defining = &aliases[name];
    else
      add(aliases.lookup(name));
  }

  void add(Size part) {
    brackets += part.brackets;
    if (defining)
      *defining = {std::max(defining->depth, depth + part.depth), defining->brackets + part.brackets};
    if (depth + part.depth > kMaxNesting)
      fail(llvm::formatv("brackets may nest {0} deep", kMaxNesting));
    if (brackets > kMaxBrackets)
      fail(llvm::formatv("a file may have {0} opening brackets", kMaxBrackets));
  }

  [[noreturn]] void fail(const std::string &limit) const {
    const StringRef before = text.drop_back(rest.size());
    throw errorAt({file, unsigned(before.count('\n') + 1), unsigned(before.size() - before.rfind('\n'))},
                  "with aliases written out, " + limit);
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
