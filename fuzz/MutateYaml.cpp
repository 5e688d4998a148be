#include "fuzz/Mutate.h"

#include <regex>

namespace lamella::fuzz {

// A number becomes another, or a dimension. A word becomes another of the file's.
std::string mutated(std::string contents, Random &random) {
  static const std::regex kNumber("-?\\b[0-9]{1,20}\\b"), kWord("[A-Za-z_][A-Za-z_0-9.]{0,30}");
  const bool changesNumber = random() % 4 != 0;
  const std::vector<std::smatch> found(
      std::sregex_iterator(contents.begin(), contents.end(), changesNumber ? kNumber : kWord), {});
  if (found.empty())
    return contents;
  const std::smatch &old = found[random() % found.size()];
  const std::string next = !changesNumber       ? found[random() % found.size()].str()
                           : random() % 10 == 0 ? "D" + std::to_string(random() % 3)
                                                : std::to_string(edgeNumber(random));
  return contents.replace(old.position(), old.length(), next);
}

} // namespace lamella::fuzz
