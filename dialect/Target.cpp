#include "dialect/Features.h"

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <mutex>
#include <sys/auxv.h>
#include <unistd.h>

namespace lamella::ir {

using namespace mlir;

namespace {

constexpr int64_t kKiB = 1024;

constexpr uint32_t kEbx = 1, kEcx = 2, kSecondEax = 4, kHwcap2 = 26, kYmmState = 0x06, kZmmState = 0xE6,
                   kHwcap = 16;
constexpr Feature kX64Features[] = {{"sse3", 1, kEcx, 0},
                                    {"ssse3", 1, kEcx, 9},
                                    {"sse4.1", 1, kEcx, 19},
                                    {"sse4.2", 1, kEcx, 20},
                                    {"avx", 1, kEcx, 28, kYmmState},
                                    {"f16c", 1, kEcx, 29, kYmmState},
                                    {"fma", 1, kEcx, 12, kYmmState},
                                    {"avx2", 7, kEbx, 5, kYmmState},
                                    {"bmi", 7, kEbx, 3},
                                    {"bmi2", 7, kEbx, 8},
                                    {"avx512f", 7, kEbx, 16, kZmmState},
                                    {"avx512dq", 7, kEbx, 17, kZmmState},
                                    {"avx512bw", 7, kEbx, 30, kZmmState},
                                    {"avx512vl", 7, kEbx, 31, kZmmState},
                                    {"avxvnni", 7, kSecondEax, 4, kYmmState},
                                    {"avx512vnni", 7, kEcx, 11, kZmmState},
                                    {"avx512bf16", 7, kSecondEax, 5, kZmmState}};
constexpr Feature kAArch64Features[] = {
    {"neon", kHwcap, 0, 1}, {"dotprod", kHwcap, 0, 20}, {"i8mm", kHwcap2, 0, 13}, {"bf16", kHwcap2, 0, 14}};

SmallVector<Feature> featuresWhere(bool isX64, function_ref<bool(StringRef)> has) {
  return llvm::filter_to_vector(isX64 ? ArrayRef(kX64Features) : ArrayRef(kAArch64Features),
                                [&](const Feature &feature) { return has(feature.name); });
}

struct Cpu {
  bool has(StringRef feature) const {
    return llvm::any_of(features, [&](const Feature &entry) { return entry.name == feature; });
  }

  bool isX64;
  StringRef name;
  SmallVector<Feature> features;
};

Cpu hostCpu() {
  const bool isX64 = llvm::Triple(llvm::sys::getProcessTriple()).isX86();
  const llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
  // On AArch64 LLVM reads /proc/cpuinfo, and knows few of the names there.
  auto isInAuxiliaryVector = [](const Feature &feature) {
    return (getauxval(feature.leaf) >> feature.bit & 1) != 0;
  };
  return {isX64, llvm::sys::getHostCPUName(),
          isX64 ? featuresWhere(isX64, [&](StringRef name) { return present.lookup(name); })
                : llvm::filter_to_vector(kAArch64Features, isInAuxiliaryVector)};
}

std::optional<Cpu> namedCpu(StringRef name) {
  initialiseBackEnds();
  for (StringRef text : {kX64Triple, kAArch64Triple}) {
    const llvm::Triple triple(text);
    std::string error;
    auto describe = [backEnd = llvm::TargetRegistry::lookupTarget(triple, error), &triple](StringRef cpu) {
      return std::unique_ptr<llvm::MCSubtargetInfo>(backEnd->createMCSubtargetInfo(triple, cpu, ""));
    };
    if (!describe("")->isCPUStringValid(name))
      continue;
    const auto cpu = describe(name);
    return Cpu{triple.isX86(), name, featuresWhere(triple.isX86(), [&](StringRef feature) {
                 return cpu->checkFeatures(("+" + feature).str());
               })};
  }
  return std::nullopt;
}

/// Vector multiply-adds in two cycles.
int64_t fmaRateOf(const Cpu &cpu) {
  // Two a cycle, except where the units are half as wide as the vectors, or do not fuse.
  if (cpu.isX64)
    return cpu.name == "znver1" || cpu.name == "znver4" || !cpu.has("fma") ? 2 : 4;
  auto isOf = [&](std::initializer_list<StringRef> families) {
    return llvm::any_of(families, [&](StringRef family) { return cpu.name.starts_with(family); });
  };
  return isOf({"neoverse-v", "cortex-x", "apple-", "grace", "oryon"})   ? 8
         : isOf({"cortex-a3", "cortex-a5", "cortex-a72", "cortex-a73"}) ? 2
                                                                        : 4;
}

/// A named CPU gets the smallest L2 that is sold with it, or with its instructions.
int64_t l2Of(const Cpu &cpu) {
  if (cpu.has("avx512vl") || cpu.name.starts_with("neoverse-v"))
    return 1024 * kKiB;
  return (cpu.name.starts_with("znver") || cpu.name.starts_with("neoverse-n") ? 512 : 256) * kKiB;
}

} // namespace

void initialiseBackEnds() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (auto initialise :
         {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC,
          LLVMInitializeX86AsmPrinter, LLVMInitializeX86AsmParser, LLVMInitializeAArch64TargetInfo,
          LLVMInitializeAArch64Target, LLVMInitializeAArch64TargetMC, LLVMInitializeAArch64AsmPrinter,
          LLVMInitializeAArch64AsmParser})
      initialise();
  });
}

SmallVector<Feature> featuresOf(TargetAttr target) {
  return featuresWhere(target.isX64(), [&](StringRef name) { return target.has(name); });
}

std::string featureString(ArrayRef<Feature> features) {
  return llvm::join(
      llvm::map_range(features, [](const Feature &feature) { return "+" + feature.name.str(); }), ",");
}

std::optional<std::string> hostObstacle(TargetAttr target) {
  const Cpu host = hostCpu();
  if (host.isX64 != target.isX64())
    return target.isX64() ? "is not x86-64" : "is not AArch64";
  SmallVector<StringRef> missing;
  for (const Feature &feature : featuresOf(target))
    if (!host.has(feature.name))
      missing.push_back(feature.name);
  return missing.empty() ? std::nullopt : std::optional("lacks " + llvm::join(missing, ", "));
}

TargetAttr TargetAttr::forCpu(MLIRContext *context, StringRef name) {
  const std::optional<Cpu> cpu = name.empty() ? hostCpu() : namedCpu(name);
  if (!cpu || !cpu->has(cpu->isX64 ? "sse4.1" : "neon"))
    return {};
  int64_t l1 = (cpu->name.starts_with("neoverse-") ? 64 : 32) * kKiB, l2 = l2Of(*cpu);
  // Where the system does not know a cache's size, it says 0.
  if (name.empty() && sysconf(_SC_LEVEL2_CACHE_SIZE) > 0) {
    l1 = std::max<int64_t>(l1, sysconf(_SC_LEVEL1_DCACHE_SIZE));
    l2 = std::max<int64_t>(256 * kKiB, sysconf(_SC_LEVEL2_CACHE_SIZE));
  }
  const int64_t lanes = cpu->has("avx512vl") ? 16 : cpu->has("avx2") ? 8 : 4;
  return get(context, cpu->isX64 ? kX64Triple : kAArch64Triple, cpu->name, featureString(cpu->features),
             lanes, cpu->isX64 && lanes < 16 ? 16 : 32, fmaRateOf(*cpu), l1, l2);
}

// The nearest counts: `@prepare` has a target of its own where the host cannot run the module's.
TargetAttr TargetAttr::of(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto target = op->getAttrOfType<TargetAttr>(kTargetAttr))
      return target;
  return {};
}

bool TargetAttr::has(StringRef feature) const {
  return llvm::any_of(llvm::split(getFeatures(), ','),
                      [&](StringRef entry) { return entry.consume_front("+") && entry == feature; });
}

LogicalResult TargetAttr::verify(function_ref<InFlightDiagnostic()> emitError, StringRef triple,
                                 StringRef cpu, StringRef features, int64_t lanes, int64_t registers,
                                 int64_t fmaRate, int64_t l1, int64_t l2) {
  if (triple != kX64Triple && triple != kAArch64Triple)
    return emitError() << "expected the triple " << kX64Triple << " or " << kAArch64Triple << ", but found "
                       << triple;
  if (lanes != 4 && lanes != 8 && lanes != 16)
    return emitError() << "expected 4, 8 or 16 lanes, but found " << lanes;
  if (registers < 16 || registers > 32)
    return emitError() << "expected 16 to 32 registers, but found " << registers;
  if (fmaRate < 1 || l1 < 1 || l2 < 1)
    return emitError() << "expected fma_rate, l1 and l2 to be positive";
  return success();
}

} // namespace lamella::ir
