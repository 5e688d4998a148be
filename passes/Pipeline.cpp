#include "passes/Passes.h"

#include <mlir/Pass/PassRegistry.h>

namespace lamella::passes {

namespace {

#define GEN_PASS_REGISTRATION
#include "passes/Passes.h.inc"

} // namespace

void buildPipeline(mlir::OpPassManager &manager, const PlanOptions &options) {
  // First, since later passes fold weights away, and merge equal ones.
  manager.addPass(createDifferentiate());
  manager.addPass(createRecognise());
  manager.addPass(createSimplify());
  manager.addPass(createQuantize());
  manager.addPass(createDeconvToConv());
  manager.addPass(createExpand());
  manager.addPass(createFuse());
  manager.addPass(createPlan(options));
  manager.addPass(createPack());
  manager.addPass(createPlace());
}

void registerPasses() {
  struct Options : mlir::PassPipelineOptions<Options> {
    Option<std::string> cpu{*this, "cpu", llvm::cl::desc("An LLVM CPU name; the host by default")};
    Option<int64_t> threads{*this, "threads", llvm::cl::desc("The threads to divide the work among"),
                            llvm::cl::init(PlanOptions().threads)};
    Option<std::string> algorithm{*this, "algorithm", llvm::cl::desc("auto, direct or winograd"),
                                  llvm::cl::init(PlanOptions().algorithm)};
    Option<bool> bf16{*this, "bf16", llvm::cl::desc("Lets float convs round their operands to bf16")};
  };
  registerLamellaPasses();
  mlir::PassPipelineRegistration<Options>(
      "lamella-pipeline", "Every pass, from an imported model to placed kernels",
      [](mlir::OpPassManager &manager, const Options &options) {
        buildPipeline(manager, {options.cpu, options.threads, options.algorithm, options.bf16});
      });
}

} // namespace lamella::passes
