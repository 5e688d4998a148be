#include "frontend/library/Parts.h"
#include "lamella/TensorFiles.h"
#include "runtime/Files.h"

#include <lld/Common/Driver.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>

#include <mutex>

LLD_HAS_DRIVER(elf)

namespace lamella::library {

std::unique_ptr<llvm::MemoryBuffer> link(llvm::ArrayRef<Pieces> objects, bool shared,
                                         const std::filesystem::path &path) {
  llvm::SmallString<128> created;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("lamella", created))
    failAt(path, "cannot make a temporary folder to link in: " + error.message());
  const llvm::scope_exit remove([&] { std::ignore = llvm::sys::fs::remove_directories(created); });
  const std::filesystem::path folder = created.c_str(), linked = folder / "linked";

  std::vector<std::string> arguments{"ld.lld", shared ? "--shared" : "--relocatable", "-o", linked};
  // A mapped output would answer a full disk with a signal.
  arguments.emplace_back("--no-mmap-output-file");
  // lld's pool of threads would outlive the link, and after a `fork` the child would wait for it for ever.
  arguments.emplace_back("--threads=1");
  for (auto [index, object] : llvm::enumerate(objects))
    writeFile(arguments.emplace_back(folder / (std::to_string(index) + ".o")), object);

  static std::mutex mutex; // lld's state is global
  const std::scoped_lock lock(mutex);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const auto pointers = llvm::map_to_vector(arguments, [](const std::string &text) { return text.c_str(); });
  if (lld::lldMain(pointers, stream, stream, {{lld::Gnu, lld::elf::link}}).retCode != 0)
    failAt(path, "cannot link: " + llvm::StringRef(messages).trim().str());

  auto result =
      llvm::MemoryBuffer::getFile(linked.string(), /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!result)
    failAt(path, "cannot read what was linked: " + result.getError().message());
  return std::move(*result);
}

} // namespace lamella::library
