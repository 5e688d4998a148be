// Reading typed values from a document, with errors that say where and what.
#pragma once

#include "frontend/yaml/Document.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/Twine.h>

namespace lamella::yaml {

/// An item of a document, with the key that it stands under. Quotes make no difference to a number.
class Field {
public:
  explicit Field(const Document &document) : document(&document), item(&document.root()), keyItem(item) {}

  /// The same field, where errors in it and below it begin with `subject`, such as "node 'up'".
  Field about(const std::string &subject) const;

  const std::string &key() const { return keyItem->text; }
  /// The key, as a value of its own.
  Field keyField() const { return child(keyItem, keyItem); }
  SourcePosition position() const { return document->positionOf(*item); }
  SourcePosition keyPosition() const { return document->positionOf(*keyItem); }

  [[noreturn]] void fail(const llvm::Twine &message) const;
  [[noreturn]] void failAtKey(const llvm::Twine &message) const;
  /// "expected WHAT for 'key', found ..."
  [[noreturn]] void failExpecting(const llvm::Twine &what) const;

  bool isNull() const { return item->kind == Item::Kind::null; }
  bool isScalar() const { return item->kind == Item::Kind::scalar; }
  bool isList() const { return item->kind == Item::Kind::list; }
  bool isMapping() const { return item->kind == Item::Kind::mapping; }
  bool isQuoted() const { return item->quoted; }

  const std::string &name() const;
  /// Empty if the field is no number.
  std::optional<double> number() const;
  double real() const;
  int64_t integer() const;
  bool boolean() const;
  DType dtype() const;
  /// The case of `Enum` at the position of this field's word in `words`.
  template <typename Enum> Enum choice(llvm::ArrayRef<llvm::StringRef> words) const {
    return static_cast<Enum>(positionIn(words));
  }

  /// A list's items. Anything else is a list of one.
  std::vector<Field> items() const;

  /// A mapping's values. Null is an empty mapping.
  std::vector<Field> entries() const;
  /// Empty if the key is absent, or its value null.
  std::optional<Field> find(llvm::StringRef key) const;
  Field require(llvm::StringRef key) const;
  void allowOnly(llvm::ArrayRef<llvm::StringRef> keys) const;

private:
  size_t positionIn(llvm::ArrayRef<llvm::StringRef> words) const;
  Field child(const Item *key, const Item *value) const;

  const Document *document;
  const Item *item, *keyItem;
  std::shared_ptr<const std::string> prefix;
};

} // namespace lamella::yaml
