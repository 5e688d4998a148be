// A YAML file as a tree, with its aliases and merge keys resolved.
#pragma once

#include "lamella/Graph.h"

#include <deque>
#include <filesystem>

namespace lamella::yaml {

constexpr int64_t kMaxFileBytes = int64_t{8} << 20;
constexpr size_t kMaxNesting = 32;
/// yaml-cpp queues a bracketed collection whole, at 250 bytes an item, before any other limit can be checked.
constexpr int64_t kMaxPunctuation = int64_t{1} << 19;
/// With each alias counted as a copy of what it names. yaml-cpp reads this many in under a second.
constexpr int64_t kMaxItems = 750'000;
/// A long text counts as several items, since each alias of it is read in full.
constexpr int64_t kBytesPerItem = 64;

struct Item {
  enum class Kind : uint8_t { null, scalar, list, mapping };

  Kind kind = Kind::null;
  bool quoted = false;
  unsigned line = 1, column = 1;
  std::string text;
  std::vector<const Item *> items;
  /// In the file's order. Each key is a scalar, and no two are equal.
  std::vector<std::pair<const Item *, const Item *>> entries;
};

class Document {
public:
  /// Throws `Error` if the file is not YAML, or is past a limit.
  explicit Document(const std::filesystem::path &path);
  Document(const Document &) = delete;
  Document &operator=(const Document &) = delete;

  const Item &root() const { return storage.front(); }
  SourcePosition positionOf(const Item &item) const { return {file, item.line, item.column}; }

private:
  std::string file;
  std::deque<Item> storage;
};

} // namespace lamella::yaml
