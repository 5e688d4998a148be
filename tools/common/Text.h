// Text for a terminal.
#pragma once

#include <cstdint>
#include <functional>
#include <ostream>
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

class Table {
public:
  /// `alignments` has an `l` or an `r` for each column.
  Table(std::string alignments, std::vector<std::string> heading);

  void addRow(std::vector<std::string> cells) { rows.push_back({std::move(cells), ""}); }
  /// A line under the last row, which sets no column's width.
  void addNote(std::string note) { rows.back().note = std::move(note); }
  void print(std::ostream &stream) const;

private:
  struct Row {
    std::vector<std::string> cells;
    std::string note;
  };
  std::string alignments;
  std::vector<Row> rows;
};

} // namespace lamella::cli
