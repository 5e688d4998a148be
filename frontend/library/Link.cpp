#include "frontend/library/Parts.h"
#include "lamella/TensorFiles.h"
#include "runtime/Files.h"
#include "runtime/TemporaryFolder.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/Signals.h>

#include <csignal>
#include <mutex>

LLD_HAS_DRIVER(elf)

namespace lamella::library {

namespace {

/// When lld first makes a file, LLVM takes over the process's signals, and from then on swallows SIGUSR1. It
/// does that only once, so this has it done and undoes it.
void keepSignalHandlers() {
  std::array<struct sigaction, SIGSYS + 1> actions{};
  stack_t stack{};
  for (int signal = 1; signal <= SIGSYS; ++signal)
    sigaction(signal, nullptr, &actions[signal]);
  sigaltstack(nullptr, &stack);
  llvm::sys::SetInterruptFunction(nullptr);
  for (int signal = 1; signal <= SIGSYS; ++signal)
    if (struct sigaction now{};
        sigaction(signal, nullptr, &now) == 0 && now.sa_handler != actions[signal].sa_handler)
      sigaction(signal, &actions[signal], nullptr);
  sigaltstack(&stack, nullptr);
}

} // namespace

std::unique_ptr<llvm::MemoryBuffer> link(llvm::ArrayRef<Pieces> objects, bool shared,
                                         const std::filesystem::path &path) {
  static std::once_flag once;
  std::call_once(once, keepSignalHandlers);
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
