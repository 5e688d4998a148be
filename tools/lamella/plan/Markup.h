// Text for HTML, SVG and DOT.
#pragma once

#include "tools/common/Text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/JSON.h>

namespace lamella::cli {

/// A model's names are any bytes, but a page and a graph are UTF-8.
inline std::string legible(std::string_view text) {
  const std::string shown = printable(text);
  return llvm::json::isUTF8(shown) ? shown : llvm::json::fixUTF8(shown);
}

/// For an element's content, or a quoted attribute.
inline std::string escapedForHtml(std::string_view text) {
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(legible(text), stream);
  return escaped;
}

template <typename... Values> std::string filled(const char *pattern, Values &&...values) {
  return llvm::formatv(pattern, std::forward<Values>(values)...).str();
}

} // namespace lamella::cli
