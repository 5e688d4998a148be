// Text for a terminal.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace lamella::cli {

template <typename Range, typename Projection = std::identity>
std::string joined(const Range &items, Projection projection = {}) {
  std::string text;
  const char *separator = "";
  for (const auto &item : items) {
    text += separator + std::invoke(projection, item);
    separator = ", ";
  }
  return text;
}

std::string fixed(double number, int decimals);
/// "1.5 MiB"
std::string byteCount(int64_t bytes);
/// "1 kernel", "2 kernels"
std::string counted(int64_t count, const std::string &noun);

/// A model's names may hold control characters, which a terminal would obey. They become `\x1b` and the like.
std::string printable(std::string_view text);

/// Where a standard stream goes.
struct Terminal {
  explicit Terminal(int descriptor);

  /// `text` in pieces that fit the width, each on a line of its own after `indent` spaces.
  std::string wrapped(std::string_view text, size_t indent) const;
  std::string bold(const std::string &text) const { return styled("1", text); }
  std::string dim(const std::string &text) const { return styled("2", text); }

  bool isInteractive;
  /// Without limit in a pipe or a file.
  size_t width = std::string::npos;

private:
  std::string styled(const std::string &code, const std::string &text) const;
};

class Table {
public:
  /// `alignments` has an `l` or an `r` for each column.
  Table(std::string alignments, std::vector<std::string> heading);

  void addRow(std::vector<std::string> cells);
  /// The heading and then each row, with the columns aligned.
  std::vector<std::string> lines() const;

private:
  std::string alignments;
  std::vector<std::vector<std::string>> rows;
};

} // namespace lamella::cli
