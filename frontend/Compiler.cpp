#include "frontend/Compiler.h"

#include "dialect/Features.h"
#include "dialect/Kernel.h"
#include "frontend/Footprint.h"
#include "frontend/Summary.h"
#include "passes/Passes.h"
#include "runtime/Memory.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <mlir/Pass/PassInstrumentation.h>

namespace lamella {

using namespace mlir;

namespace {

/// Code for a CPU with more instructions than this one would stop the process.
LogicalResult checkHostCanRun(ModuleOp module, ir::TargetAttr target) {
  if (std::optional<std::string> obstacle = ir::hostObstacle(target))
    return module.emitError("code for '")
           << target.getCpu() << "' cannot run on this CPU, which " << *obstacle;
  return success();
}

/// Compiles code, and loads it into this process.
class Jit {
public:
  explicit Jit(ModuleOp module) : module(module) {}

  LogicalResult load(ArrayRef<ModuleOp> parts, const Progress &progress) {
    for (ModuleOp part : parts)
      if (failed(checkHostCanRun(module, ir::TargetAttr::of(part))))
        return failure();
    FailureOr<codegen::Objects> objects = generateCode(parts, progress);
    if (failed(objects))
      return failure();
    ir::initialiseBackEnds();
    auto created = llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create();
    if (!created)
      return report(created.takeError());
    jit = std::move(*created);
    for (std::unique_ptr<llvm::MemoryBuffer> &object : *objects) {
      if (llvm::Error error = jit->addObjectFile(std::move(object)))
        return report(std::move(error));
    }
    return success();
  }

  FailureOr<Program> programFor(const codegen::Function &function, int threads) {
    auto address = jit->lookup(function.symbol);
    if (!address)
      return report(address.takeError());
    if (!function.measureSymbol.empty()) {
      auto measure = jit->lookup(function.measureSymbol);
      if (!measure)
        return report(measure.takeError());
      return Program{.entry = address->toPtr<abi::Entry>(),
                     .scratchBytes = function.scratchBytes,
                     .widestStep = function.widestStep,
                     .owners = {jit},
                     .measure = measure->toPtr<abi::Measure>()};
    }
    // The number of workers is known here, so the workspace has one exact size.
    return Program{.entry = address->toPtr<abi::Entry>(),
                   .sharedBytes = function.workspaceBytes(threads),
                   .widestStep = function.widestStep,
                   .owners = {jit}};
  }

private:
  LogicalResult report(llvm::Error error) {
    return module.emitError("cannot load the generated code: ") << llvm::toString(std::move(error));
  }

  ModuleOp module;
  std::shared_ptr<llvm::orc::LLJIT> jit;
};

/// Copies a constant's bytes, and repeats them if it is a splat.
void materialise(ir::ConstantOp constant, std::byte *into) {
  const ArrayRef<char> bytes = ir::rawData(constant);
  for (int64_t done = 0; done < ir::storedBytes(constant.getType()); done += std::ssize(bytes))
    std::memcpy(into + done, bytes.data(), bytes.size());
}

/// One block of memory with room for each of `tensors`, in order, so that a call streams through it.
std::vector<std::byte *> allocateAll(ValueRange tensors, Program &owner) {
  std::vector<int64_t> offsets;
  int64_t total = 0;
  for (mlir::Value tensor : tensors)
    offsets.push_back(
        std::exchange(total, total + ir::roundUp(ir::storedBytes(tensor.getType()), abi::kAlignment)));
  const std::shared_ptr<std::byte> block = allocate(total);
  owner.owners.push_back(block);
  std::vector<std::byte *> places;
  places.reserve(offsets.size());
  for (int64_t offset : offsets)
    places.push_back(block.get() + offset);
  return places;
}

/// Runs `@prepare` once, straight from the module's blobs into `results`.
void prepareConstants(Program prepare, const codegen::Function &function, std::span<void *const> results,
                      int threads, Weights weights) {
  for (mlir::Value tensor : function.constants) {
    auto constant = tensor.getDefiningOp<ir::ConstantOp>();
    if (std::ssize(ir::rawData(constant)) == ir::storedBytes(tensor.getType())) {
      prepare.constants.push_back(ir::rawData(constant).data());
      continue;
    }
    std::byte *expanded = allocateAll(tensor, prepare).front();
    materialise(constant, expanded);
    prepare.constants.push_back(expanded);
  }
  const Executable executable(std::move(prepare), threads);
  if (weights == Weights::keep)
    return executable.run(results);
  WeightRelease release(function);
  executable.runInSteps(results, [&](double) { release.afterStep(); });
}

// `@main` and `@prepare` are compiled together, so that their parts share the cores.
FailureOr<Program> load(const Planned &planned, int threads, bool withCode, Weights weights) {
  ModuleOp module = planned.module;
  auto prepareOp = module.lookupSymbol<func::FuncOp>(ir::kPrepareName);
  const codegen::Loops &main = planned.main;
  const codegen::Loops prepare = prepareOp ? codegen::generateLoops(prepareOp, threads) : codegen::Loops();
  SmallVector<ModuleOp> parts = withCode ? main.modules() : SmallVector<ModuleOp>();
  parts.append(prepare.modules());

  Jit jit(module);
  if (failed(jit.load(parts, planned.progress)))
    return failure();
  FailureOr<Program> program = withCode ? jit.programFor(main.function, threads) : Program();
  if (failed(program))
    return failure();

  releaseCompilerMemory(planned.summary);

  std::vector<void *> prepared(prepareOp ? prepareOp.getNumResults() : 0);
  const std::vector<std::byte *> places = allocateAll(main.function.constants, *program);
  for (auto [tensor, place] : llvm::zip_equal(main.function.constants, places)) {
    program->constants.push_back(place);
    if (auto constant = tensor.getDefiningOp<ir::ConstantOp>())
      materialise(constant, place);
    else
      prepared[tensor.getDefiningOp<ir::PreparedOp>().getIndex()] = place;
  }
  if (prepareOp) {
    FailureOr<Program> once = jit.programFor(prepare.function, threads);
    if (failed(once))
      return failure();
    planned.progress("packing weights", 0, 1);
    prepareConstants(std::move(*once), prepare.function, prepared, threads, weights);
    planned.progress("packing weights", 1, 1);
  }
  return program;
}

/// Counts the passes, and the generation of loops as one more.
struct PassProgress : PassInstrumentation {
  PassProgress(const Progress &progress, int64_t total) : progress(progress), total(total) {}

  void runBeforePass(Pass *pass, Operation *) override {
    progress("compiling: " + pass->getArgument().split('-').second.str(), done++, total);
  }

  const Progress &progress;
  int64_t done = 0, total;
};

} // namespace

void loadDialects(MLIRContext &context) {
  context.loadDialect<ir::LamellaDialect>();
  codegen::loadDialects(context);
}

FailureOr<Planned> planModule(ModuleOp module, const CompilerOptions &options) {
  PassManager manager(module.getContext());
  passes::buildPipeline(manager, {options.cpu, options.threads, options.algorithm, options.bf16});
  const auto steps = int64_t(manager.size()) + 1;
  manager.addInstrumentation(std::make_unique<PassProgress>(options.progress, steps));
  if (failed(manager.run(module)))
    return failure();
  auto main = module.lookupSymbol<func::FuncOp>(ir::kMainName);
  options.progress("compiling: loops", steps - 1, steps);
  codegen::Loops loops = codegen::generateLoops(main, options.threads, options.symbolPrefix);
  PlanSummary summary = summarise(main, loops.function, options.threads);
  options.progress("compiling: loops", steps, steps);
  return Planned{module, std::move(summary), std::move(loops), options.progress};
}

FailureOr<codegen::Objects> generateCode(ArrayRef<ModuleOp> parts, const Progress &progress) {
  return codegen::compileToObjects(
      parts, [&](int64_t done) { progress("generating code", done, std::ssize(parts)); });
}

FailureOr<Program> loadModule(const Planned &planned, int threads, Weights weights) {
  return load(planned, threads, /*withCode=*/true, weights);
}

FailureOr<Program> loadConstants(const Planned &planned, int threads) {
  return load(planned, threads, /*withCode=*/false, Weights::keep);
}

} // namespace lamella
