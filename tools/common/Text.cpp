#include "tools/common/Text.h"

#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <sstream>
#include <sys/ioctl.h>
#include <unistd.h>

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

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  for (const unsigned char byte : text) {
    // UTF-8 spells the controls U+0080 to U+009F as 0xC2 and then their number.
    const bool isUpperControl = byte >= 0x80 && byte < 0xA0 && result.ends_with('\xC2');
    if (isUpperControl)
      result.pop_back();
    if (isUpperControl || byte < ' ' || byte == 0x7F)
      result += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
    else
      result += char(byte);
  }
  return result;
}

Terminal::Terminal(int descriptor) {
  const char *kind = std::getenv("TERM");
  isInteractive = isatty(descriptor) && kind && std::string_view(kind) != "dumb";
  if (winsize size{}; ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    width = size.ws_col;
}

std::string Terminal::wrapped(std::string_view text, size_t indent) const {
  const size_t room = std::max(width, indent + 1) - indent;
  std::string lines;
  while (true) {
    size_t end = text.size() <= room ? text.size() : text.rfind(' ', room);
    if (end == std::string_view::npos) // a word longer than a line stays whole
      end = std::min(text.find(' '), text.size());
    lines.append(indent, ' ').append(text.substr(0, end));
    if (end == text.size())
      return lines;
    lines += '\n';
    text.remove_prefix(end + 1);
  }
}

std::string Terminal::styled(const std::string &code, const std::string &text) const {
  const char *refusal = std::getenv("NO_COLOR");
  return isInteractive && !(refusal && *refusal) ? "\x1b[" + code + "m" + text + "\x1b[0m" : text;
}

Table::Table(std::string alignments, std::vector<std::string> heading) : alignments(std::move(alignments)) {
  addRow(std::move(heading));
}

void Table::addRow(std::vector<std::string> cells) {
  for (std::string &cell : cells)
    cell = printable(cell);
  rows.push_back(std::move(cells));
}

std::vector<std::string> Table::lines() const {
  std::vector<size_t> widths(alignments.size());
  for (const std::vector<std::string> &row : rows)
    for (size_t column = 0; column < widths.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  std::vector<std::string> lines;
  for (const std::vector<std::string> &row : rows) {
    std::string line;
    for (size_t column = 0; column < widths.size(); ++column) {
      std::string gap(widths[column] - row[column].size(), ' ');
      line += (alignments[column] == 'r' ? gap + row[column] : row[column] + gap) + "  ";
    }
    lines.push_back(line.erase(line.find_last_not_of(' ') + 1));
  }
  return lines;
}

} // namespace lamella::cli
