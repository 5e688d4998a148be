#include "frontend/Footprint.h"

#include <link.h>
#include <malloc.h>
#include <span>
#include <string_view>
#include <sys/mman.h>
#include <unistd.h>

namespace lamella {

namespace {

// A read-only segment is a clean copy of its file, so dropping its pages loses nothing.
int dropReadOnlyPages(dl_phdr_info *library, size_t, void *) {
  const std::string_view path = library->dlpi_name;
  if (path.find("/libLLVM") == std::string_view::npos && path.find("/libMLIR") == std::string_view::npos)
    return 0;
  const auto page = uintptr_t(sysconf(_SC_PAGESIZE));
  for (const ElfW(Phdr) &segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    const uintptr_t start = library->dlpi_addr + segment.p_vaddr;
    const uintptr_t first = (start + page - 1) / page * page, last = (start + segment.p_filesz) / page * page;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0 && first < last)
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
      madvise(reinterpret_cast<void *>(first), last - first, MADV_DONTNEED);
  }
  return 0;
}

} // namespace

void releaseCompilerMemory(const PlanSummary &plan) {
  // The next compilation must fault the pages in again, which only a small model would notice.
  constexpr int64_t kLargeModelBytes = 16 << 20;
  if (plan.constantBytes + plan.workspaceBytes <= kLargeModelBytes)
    return;
  malloc_trim(0);
  dl_iterate_phdr(dropReadOnlyPages, nullptr);
}

WeightRelease::WeightRelease(const codegen::Function &prepare) {
  // Several constants may name one blob.
  llvm::DenseMap<Blob *, int64_t> lastReads;
  for (auto [tensor, read] : llvm::zip_equal(prepare.constants, prepare.lastReads)) {
    const mlir::ElementsAttr value = tensor.getDefiningOp<ir::ConstantOp>().getValue();
    if (auto resource = dyn_cast<mlir::DenseResourceElementsAttr>(value)) {
      int64_t &last = lastReads[resource.getRawHandle().getResource()];
      last = std::max(last, read);
    }
  }
  for (auto [blob, last] : lastReads)
    lastReadBy[last].push_back(blob);
}

void WeightRelease::afterStep() {
  constexpr size_t kWorthTrimming = 8 << 20;
  for (Blob *blob : lastReadBy.lookup(step++)) {
    untrimmed += blob->getBlob()->getData().size();
    blob->setBlob({});
  }
  if (untrimmed >= kWorthTrimming) {
    malloc_trim(0);
    untrimmed = 0;
  }
}

} // namespace lamella
