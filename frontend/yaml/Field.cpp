#include "frontend/yaml/Field.h"

#include "frontend/Diagnostics.h"
#include "frontend/Suggestions.h"

#include <charconv>
#include <cmath>

namespace lamella::yaml {
namespace {

using llvm::StringRef;

constexpr size_t kMaxQuotedBytes = 80;

template <typename T> std::optional<T> parse(StringRef text) {
  text = text.trim();
  if (!text.starts_with("+-"))
    text.consume_front("+");
  T value{};
  auto [end, fault] = std::from_chars(text.begin(), text.end(), value);
  return fault == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// One short line, even of a binary file.
std::string excerpt(StringRef text) {
  StringRef shown =
      text.take_until([](char c) { return static_cast<unsigned char>(c) < ' '; }).take_front(kMaxQuotedBytes);
  return ("'" + shown + (shown.size() < text.size() ? "...'" : "'")).str();
}

std::string found(const Item &item) {
  switch (item.kind) {
  case Item::Kind::scalar:
    return excerpt(item.text);
  case Item::Kind::list:
    return "a list of " + std::to_string(item.items.size());
  case Item::Kind::mapping:
    return "a mapping";
  case Item::Kind::null:
    break;
  }
  return "nothing";
}

/// YAML reads `{op:relu}` as one key with no value.
void refuseJoinedColon(const Field &entry, llvm::ArrayRef<StringRef> keys) {
  auto [key, value] = StringRef(entry.key()).split(':');
  if (!value.empty() && llvm::is_contained(keys, key))
    entry.failAtKey("expected a space after the colon in '" + entry.key() + "'");
}

/// Python's `(2, 2)` is one text in YAML, or, between braces, the value `(2` and the key `2)`.
StringRef adviceOnTuples(StringRef text) {
  return text.starts_with("(") || text.ends_with(")") ? "; write a list in square brackets" : "";
}

} // namespace

Field Field::about(const std::string &subject) const {
  Field copy = *this;
  copy.prefix = std::make_shared<std::string>(subject + ": ");
  return copy;
}

void Field::fail(const llvm::Twine &message) const {
  // The parser places an empty value at whatever follows it.
  throw errorAt(isNull() ? keyPosition() : position(), (prefix ? *prefix : "") + message);
}

void Field::failAtKey(const llvm::Twine &message) const { keyField().fail(message); }

void Field::failExpecting(const llvm::Twine &what) const {
  fail("expected " + what + (keyItem == &document->root() ? "" : " for '" + key() + "'") + ", found " +
       found(*item) + adviceOnTuples(item->text));
}

const std::string &Field::name() const {
  if (!isScalar())
    failExpecting("a name");
  return item->text;
}

std::optional<double> Field::number() const {
  if (!isScalar())
    return std::nullopt;
  // YAML writes .inf, -.inf and .nan.
  std::string text = StringRef(item->text).lower();
  if (text.ends_with(".inf") || text.ends_with(".nan"))
    text.erase(text.size() - 4, 1);
  return parse<double>(text);
}

double Field::real() const {
  if (std::optional<double> value = number())
    return *value;
  failExpecting("a number");
}

int64_t Field::integer() const {
  if (std::optional<int64_t> value = parse<int64_t>(item->text))
    return *value;
  std::optional<double> value = number();
  if (!value || *value != std::trunc(*value))
    failExpecting("a whole number");
  if (std::abs(*value) > 0x1p53)
    failExpecting("a smaller number");
  return static_cast<int64_t>(*value);
}

bool Field::boolean() const {
  std::string word = StringRef(item->text).lower();
  if (llvm::is_contained({"true", "yes", "on", "1"}, word))
    return true;
  if (!llvm::is_contained({"false", "no", "off", "0"}, word))
    failExpecting("true or false");
  return false;
}

DType Field::dtype() const {
  std::vector<StringRef> words;
  for (int each = 0; each <= static_cast<int>(DType::boolean); ++each)
    words.emplace_back(dtypeName(static_cast<DType>(each)));
  return choice<DType>(words);
}

size_t Field::positionIn(llvm::ArrayRef<StringRef> words) const {
  const auto *match = llvm::find(words, name());
  if (match == words.end())
    fail("unknown " + key() + " " + found(*item) + suggestion(name(), words));
  return match - words.begin();
}

Field Field::child(const Item *key, const Item *value) const {
  Field copy = *this;
  copy.keyItem = key;
  copy.item = value;
  return copy;
}

std::vector<Field> Field::items() const {
  if (!isList())
    return {*this};
  std::vector<Field> fields;
  fields.reserve(item->items.size());
  for (const Item *each : item->items)
    fields.push_back(child(keyItem, each));
  return fields;
}

std::vector<Field> Field::entries() const {
  if (!isMapping() && !isNull())
    failExpecting("a mapping");
  std::vector<Field> fields;
  fields.reserve(item->entries.size());
  for (auto [key, value] : item->entries)
    fields.push_back(child(key, value));
  return fields;
}

std::optional<Field> Field::find(StringRef key) const {
  for (const Field &entry : entries())
    if (entry.key() == key && !entry.isNull())
      return entry;
  return std::nullopt;
}

Field Field::require(StringRef key) const {
  if (std::optional<Field> value = find(key))
    return *value;
  for (const Field &entry : entries())
    refuseJoinedColon(entry, key);
  failAtKey("the key '" + key + "' is missing");
}

void Field::allowOnly(llvm::ArrayRef<StringRef> keys) const {
  for (const Field &entry : entries()) {
    if (llvm::is_contained(keys, entry.key()))
      continue;
    refuseJoinedColon(entry, keys);
    const std::string advice = adviceOnTuples(entry.key()).str();
    entry.failAtKey("unknown key '" + entry.key() + "'" +
                    (advice.empty() ? suggestion(entry.key(), keys) : advice));
  }
}

} // namespace lamella::yaml
