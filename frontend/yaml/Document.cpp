#include "frontend/yaml/Document.h"

#include "frontend/Diagnostics.h"
#include "runtime/Files.h"

#include <llvm/ADT/StringSet.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <sstream>

namespace lamella::yaml {
namespace {

using Kind = Item::Kind;

/// yaml-cpp's own tree has no merge keys and no limits, lets an alias hold itself, and takes a key twice.
class TreeBuilder : public YAML::EventHandler {
public:
  TreeBuilder(const Document &document, std::deque<Item> &storage) : document(document), storage(storage) {}

  void OnDocumentStart(const YAML::Mark &) override { anchors.clear(); }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark &mark, YAML::anchor_t anchor) override {
    open(Kind::null, mark, anchor);
    close();
  }
  void OnScalar(const YAML::Mark &mark, const std::string &tag, YAML::anchor_t anchor,
                const std::string &text) override {
    Item &item = open(Kind::scalar, mark, anchor);
    count(std::ssize(text) / kBytesPerItem, item);
    item.text = text;
    item.quoted = tag == "!" || tag == "tag:yaml.org,2002:str";
    close();
  }
  void OnAlias(const YAML::Mark &mark, YAML::anchor_t anchor) override {
    auto named = anchors.find(anchor);
    if (named == anchors.end())
      fail(at(mark), "an alias may not stand inside what it names");
    count(named->second.size, at(mark));
    parents.back().item->items.push_back(named->second.item);
  }
  void OnSequenceStart(const YAML::Mark &mark, const std::string &, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark &mark, const std::string &, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Kind::mapping, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override {
    pairUp(*parents.back().item);
    close();
  }

  /// An empty item at `mark`.
  static Item at(const YAML::Mark &mark) {
    return {.line = static_cast<unsigned>(mark.line + 1), .column = static_cast<unsigned>(mark.column + 1)};
  }

  [[noreturn]] void fail(const Item &item, const llvm::Twine &message) const {
    throw errorAt(document.positionOf(item), message);
  }

private:
  Item &open(Kind kind, const YAML::Mark &mark, YAML::anchor_t anchor) {
    if (parents.empty() && !storage.empty() && kind != Kind::null)
      fail(at(mark), "expected the file to end with the model, found a second document");
    if (parents.size() > kMaxNesting)
      fail(at(mark), llvm::formatv("lists and mappings may nest {0} deep", kMaxNesting));
    Item &item = storage.emplace_back(at(mark));
    item.kind = kind;
    if (!parents.empty())
      parents.back().item->items.push_back(&item);
    parents.push_back({&item, anchor, itemCount});
    count(1, item);
    return item;
  }

  void close() {
    const Open &last = parents.back();
    if (last.anchor != YAML::NullAnchor)
      anchors[last.anchor] = {last.item, itemCount - last.countBefore};
    parents.pop_back();
  }

  void count(int64_t more, const Item &where) {
    itemCount += more;
    if (itemCount > kMaxItems)
      fail(where, llvm::formatv("with its aliases written out, a file may hold {0} items", kMaxItems));
  }

  /// Turns a mapping's alternating keys and values into entries. Its own keys come before merged ones.
  void pairUp(Item &mapping) const {
    llvm::StringMap<const Item *> keys;
    std::vector<const Item *> merged;
    for (size_t i = 0; i + 1 < mapping.items.size(); i += 2) {
      const Item *key = mapping.items[i], *value = mapping.items[i + 1];
      if (key->kind != Kind::scalar)
        fail(*key, "expected a name as a key");
      if (key->text == "<<" && !key->quoted) {
        llvm::append_range(merged,
                           value->kind == Kind::list ? llvm::ArrayRef(value->items) : llvm::ArrayRef(value));
        continue;
      }
      if (auto [first, isNew] = keys.try_emplace(key->text, key); !isNew)
        fail(*key,
             llvm::formatv("'{0}' is given twice; the first is on line {1}", key->text, first->second->line));
      mapping.entries.emplace_back(key, value);
    }
    for (const Item *source : merged) {
      if (source->kind != Kind::mapping)
        fail(mapping, "expected a mapping, or a list of them, after '<<'");
      for (auto [key, value] : source->entries)
        if (keys.try_emplace(key->text, key).second)
          mapping.entries.emplace_back(key, value);
    }
    mapping.items = {};
  }

  struct Open {
    Item *item;
    YAML::anchor_t anchor;
    int64_t countBefore;
  };
  struct Anchored {
    const Item *item;
    int64_t size;
  };

  const Document &document;
  std::deque<Item> &storage;
  std::vector<Open> parents;
  std::map<YAML::anchor_t, Anchored> anchors;
  int64_t itemCount = 0;
};

/// yaml-cpp reports what pasting leaves in a line as whatever error it leads to.
std::string causeOf(const YAML::Exception &fault, llvm::StringRef text) {
  llvm::StringRef previous;
  for (int line = 0; line < fault.mark.line; ++line)
    std::tie(previous, text) = text.split('\n');
  text = text.split('\n').first.ltrim(' ');
  if (text.starts_with("\t"))
    return "indent with spaces, not with tabs";
  if (text.starts_with("```"))
    return "remove the Markdown fence";
  if (text.contains("\u00A0") || previous.contains("\u00A0"))
    return "this line or the one above has a no-break space; use a plain one";
  return fault.msg;
}

std::string readText(const std::filesystem::path &path) {
  InputFile input(path);
  if (input.remaining() > kMaxFileBytes)
    input.fail(llvm::formatv("a YAML model may take {0} MiB; put its weights in a safetensors file",
                             kMaxFileBytes >> 20));
  std::string text = input.readText(input.remaining(), "the model");
  if (countPunctuation(text) > kMaxPunctuation)
    input.fail(llvm::formatv(
        "a YAML model may have {0} commas and opening brackets; put its weights in a safetensors file",
        kMaxPunctuation));
  // YAML allows a carriage return alone to end a line, but yaml-cpp does not.
  if (!llvm::is_contained(text, '\n'))
    std::ranges::replace(text, '\r', '\n');
  return text;
}

} // namespace

Document::Document(const std::filesystem::path &path) : file(path.string()) {
  std::istringstream stream(readText(path));
  TreeBuilder builder(*this, storage);
  try {
    YAML::Parser parser(stream);
    if (parser.HandleNextDocument(builder))
      parser.HandleNextDocument(builder);
  } catch (const YAML::Exception &fault) {
    builder.fail(TreeBuilder::at(fault.mark), "this is not valid YAML: " + causeOf(fault, stream.view()));
  }
  if (storage.empty())
    storage.emplace_back();
}

} // namespace lamella::yaml
