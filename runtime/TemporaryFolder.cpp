#include "runtime/TemporaryFolder.h"

#include "runtime/Files.h"

#include <cstdlib>

namespace lamella {

TemporaryFolder::TemporaryFolder() {
  const char *chosen = std::getenv("TMPDIR");
  const std::filesystem::path parent = chosen && *chosen ? chosen : "/tmp";
  std::string name = std::filesystem::absolute(parent) / "lamella-XXXXXX";
  if (!mkdtemp(name.data()))
    failAt(parent, "cannot make a temporary folder: " + std::generic_category().message(errno));
  path = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  remove_all(path, ignored);
}

} // namespace lamella
