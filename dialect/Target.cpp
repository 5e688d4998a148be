#include "dialect/Ops.h"

#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>
#include <mlir/IR/BuiltinOps.h>

#include <unistd.h>

namespace lamella::ir {

using namespace mlir;

namespace {

constexpr int64_t kKiB = 1024;

SmallVector<std::string> featuresOf(StringRef cpu) {
  SmallVector<std::string> features;
  if (cpu.empty()) {
    for (const auto &feature : llvm::sys::getHostCPUFeatures())
      features.push_back((feature.second ? "+" : "-") + feature.first().str());
  } else {
    SmallVector<StringRef> names;
    llvm::X86::getFeaturesForCPU(cpu, names);
    for (StringRef name : names)
      features.push_back("+" + name.str());
  }
  llvm::sort(features);
  return features;
}

} // namespace

TargetAttr TargetAttr::forCpu(MLIRContext *context, StringRef cpu) {
  if (!cpu.empty() && llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) == llvm::X86::CK_None)
    return {};
  const SmallVector<std::string> features = featuresOf(cpu);
  const StringRef name = cpu.empty() ? llvm::sys::getHostCPUName() : cpu;
  if (!llvm::is_contained(features, "+sse4.1"))
    return {};
  const bool avx512 = llvm::is_contained(features, "+avx512vl"), avx2 = llvm::is_contained(features, "+avx2");

  // Two multiply-adds a cycle, except where the units are half as wide as the vectors, or do not fuse.
  const bool halved = name == "znver1" || name == "znver4" || !llvm::is_contained(features, "+fma");
  // A named CPU gets the smallest caches that are sold with its instructions.
  int64_t l1 = 32 * kKiB, l2 = (avx512 ? 1024 : name.starts_with("znver") ? 512 : 256) * kKiB;
  if (cpu.empty()) {
    l1 = std::max<int64_t>(l1, sysconf(_SC_LEVEL1_DCACHE_SIZE));
    l2 = std::max<int64_t>(256 * kKiB, sysconf(_SC_LEVEL2_CACHE_SIZE));
  }
  return get(context, "x86_64-unknown-linux-gnu", name, llvm::join(features, ","),
             avx512 ? 16
             : avx2 ? 8
                    : 4,
             avx512 ? 32 : 16, halved ? 2 : 4, l1, l2);
}

TargetAttr TargetAttr::of(Operation *op) {
  auto module = isa<ModuleOp>(op) ? cast<ModuleOp>(op) : op->getParentOfType<ModuleOp>();
  return module ? module->getAttrOfType<TargetAttr>(kTargetAttr) : TargetAttr();
}

bool TargetAttr::has(StringRef feature) const {
  return llvm::any_of(llvm::split(getFeatures(), ','),
                      [&](StringRef entry) { return entry.consume_front("+") && entry == feature; });
}

LogicalResult TargetAttr::verify(function_ref<InFlightDiagnostic()> emitError, StringRef triple,
                                 StringRef cpu, StringRef features, int64_t lanes, int64_t registers,
                                 int64_t fmaRate, int64_t l1, int64_t l2) {
  if (lanes != 4 && lanes != 8 && lanes != 16)
    return emitError() << "expected 4, 8 or 16 lanes, but found " << lanes;
  if (registers < 16 || registers > 32)
    return emitError() << "expected 16 to 32 registers, but found " << registers;
  if (fmaRate < 1 || l1 < 1 || l2 < 1)
    return emitError() << "expected fma_rate, l1 and l2 to be positive";
  return success();
}

} // namespace lamella::ir
