// Python names a dtype or a mode by the word that a YAML model uses.
#pragma once

#include "lamella/Graph.h"

namespace lamella::python {

/// `words` are in the order of the enum's cases.
template <typename Enum>
Enum chosen(std::string_view key, std::string_view word, std::initializer_list<std::string_view> words) {
  std::string known;
  for (const std::string_view &each : words) {
    if (each == word)
      return static_cast<Enum>(&each - words.begin());
    known.append(known.empty() ? "" : ", ").append(each);
  }
  throw Error("error: expected '" + std::string(key) + "' to be one of " + known + ", found '" +
              std::string(word) + "'");
}

inline Algorithm algorithmNamed(std::string_view word) {
  return chosen<Algorithm>("algorithm", word, {"auto", "direct", "winograd"});
}

inline DType dtypeNamed(std::string_view word) {
  if (const std::optional<DType> dtype = parseDType(word))
    return *dtype;
  throw Error("error: expected a dtype such as f32, bf16 or u8, found '" + std::string(word) + "'");
}

} // namespace lamella::python
