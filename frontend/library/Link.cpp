#include "frontend/library/Parts.h"
#include "lamella/TensorFiles.h"
#include "runtime/Files.h"
#include "runtime/TemporaryFolder.h"

#include <lld/Common/Driver.h>

#include <mutex>

LLD_HAS_DRIVER(elf)

namespace lamella::library {

std::unique_ptr<llvm::MemoryBuffer> link(llvm::ArrayRef<Pieces> objects, bool shared,
                                         const std::filesystem::path &path) {
  const TemporaryFolder folder;
  const std::string linked = folder.file("linked");

  std::vector<std::string> arguments{"ld.lld", shared ? "--shared" : "--relocatable", "-o", linked};
  // A mapped output would answer a full disk with a signal.
  arguments.emplace_back("--no-mmap-output-file");
  // lld's pool of threads would outlive the link, and after a `fork` the child would wait for it for ever.
  arguments.emplace_back("--threads=1");
  for (auto [index, object] : llvm::enumerate(objects))
    writeFile(arguments.emplace_back(folder.file(std::to_string(index) + ".o")), object);

  static std::mutex mutex; // lld's state is global
  const std::scoped_lock lock(mutex);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const auto pointers = llvm::map_to_vector(arguments, [](const std::string &text) { return text.c_str(); });
  if (lld::lldMain(pointers, stream, stream, {{lld::Gnu, lld::elf::link}}).retCode != 0)
    failAt(path, "cannot link: " + llvm::StringRef(messages).trim().str());

  auto result = llvm::MemoryBuffer::getFile(linked, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!result)
    failAt(path, "cannot read what was linked: " + result.getError().message());
  return std::move(*result);
}

} // namespace lamella::library
