#include "tools/common/Text.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace lamella::cli {

std::string fixed(double number, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << number;
  return text.str();
}

std::string byteCount(int64_t bytes) {
  std::string text = std::to_string(bytes) + " B";
  auto amount = static_cast<double>(bytes);
  for (const char *unit : {" KiB", " MiB", " GiB"}) {
    amount /= 1024;
    if (amount >= 1)
      text = fixed(amount, 1) + unit;
  }
  return text;
}

std::string counted(int64_t count, const std::string &noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

Table::Table(std::string alignments, std::vector<std::string> heading) : alignments(std::move(alignments)) {
  addRow(std::move(heading));
}

void Table::print(std::ostream &stream) const {
  std::vector<size_t> widths(alignments.size());
  for (const Row &row : rows)
    for (size_t column = 0; column < widths.size(); ++column)
      widths[column] = std::max(widths[column], row.cells[column].size());
  for (const Row &row : rows) {
    std::string line;
    for (size_t column = 0; column < widths.size(); ++column) {
      const std::string &cell = row.cells[column];
      std::string gap(widths[column] - cell.size(), ' ');
      line += (alignments[column] == 'r' ? gap + cell : cell + gap) + "  ";
    }
    stream << line.erase(line.find_last_not_of(' ') + 1) << '\n';
    if (!row.note.empty())
      stream << std::string(widths.front() + 4, ' ') << row.note << '\n';
  }
}

} // namespace lamella::cli
