// Loops to LLVM IR, and that to an object file.
#include "codegen/Object.h"

#include "dialect/Features.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/SmallVectorMemoryBuffer.h>
#include <llvm/Support/ThreadPool.h>
#include <llvm/Target/TargetMachine.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/LLVMCommon/ConversionTarget.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlow.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>

namespace lamella::codegen {

using namespace mlir;

namespace {

// The generators have vectorised, unrolled and tiled already. All that is left is to tidy and to hoist.
constexpr StringLiteral kOptimisations =
    "function(early-cse,simplifycfg,loop-mssa(loop-rotate,licm),early-cse)";

LogicalResult lowerToLlvmDialect(ModuleOp module) {
  MLIRContext *context = module.getContext();
  const LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  config.allowPatternRollback = false;
  return applyFullConversion(module, target, std::move(patterns), config);
}

// The CPU's name would bring all its instructions with it, so it only tunes each function.
std::unique_ptr<llvm::TargetMachine> machineFor(const llvm::Triple &triple) {
  ir::initialiseBackEnds();
  std::string error;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, triple.isX86() ? "x86-64" : "generic", "", {}, llvm::Reloc::PIC_));
}

void optimise(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraphs, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kOptimisations));
  passes.run(module, modules);
}

std::unique_ptr<llvm::Module> translate(ModuleOp part, llvm::LLVMContext &context) {
  if (failed(lowerToLlvmDialect(part)))
    return nullptr;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(part, context, "lamella", /*disableVerification=*/true);
  if (!module)
    return nullptr;
  part.getBody()->clear();
  const ir::TargetAttr target = ir::TargetAttr::of(part);
  module->setTargetTriple(llvm::Triple(target.getTriple()));
  for (llvm::Function &function : module->getFunctionDefs()) {
    function.setDoesNotThrow();
    // A caller that is built with UndefinedBehaviorSanitizer reads the bytes before a function, which might
    // otherwise be the first of its page.
    function.setPrefixData(
        llvm::Constant::getNullValue(llvm::ArrayType::get(llvm::Type::getInt64Ty(context), 2)));
    function.addFnAttr("target-features", ir::featureString(ir::featuresOf(target)));
    function.addFnAttr("tune-cpu", target.getCpu());
  }
  return module;
}

/// Optimises the module, and writes it as a file of `type`, or else as LLVM IR.
std::unique_ptr<llvm::MemoryBuffer> compile(llvm::Module &module, std::optional<llvm::CodeGenFileType> type) {
  const std::unique_ptr<llvm::TargetMachine> machine = machineFor(module.getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  optimise(module, *machine);

  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (type) {
    llvm::legacy::PassManager backend;
    machine->addPassesToEmitFile(backend, stream, nullptr, *type);
    backend.run(module);
  } else {
    stream << module;
  }
  return std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(bytes), /*RequiresNullTerminator=*/false);
}

struct Job {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
};

} // namespace

std::unique_ptr<llvm::MemoryBuffer> compileToObject(llvm::Module &module) {
  return compile(module, llvm::CodeGenFileType::ObjectFile);
}

void loadDialects(MLIRContext &context) {
  context.loadDialect<arith::ArithDialect, cf::ControlFlowDialect, LLVM::LLVMDialect, math::MathDialect,
                      scf::SCFDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(context);
  registerLLVMDialectTranslation(context);
}

// MLIR's context is used by this thread alone. Each part has an LLVM context of its own, and goes to the
// pool.
FailureOr<Objects> compileToObjects(ArrayRef<ModuleOp> parts, function_ref<void(int64_t)> report) {
  std::atomic<int64_t> done = 0;
  Objects objects(parts.size());
  std::vector<std::shared_future<void>> pending;
  llvm::DefaultThreadPool pool;
  for (size_t index = 0; index < parts.size(); ++index) {
    report(done);
    auto job = std::make_shared<Job>();
    job->module = translate(parts[index], job->context);
    if (!job->module)
      return failure();
    pending.push_back(pool.async([job, &done, &object = objects[index]]() mutable {
      object = compileToObject(*job->module);
      job.reset(); // the future would keep it
      ++done;
    }));
  }
  for (const std::shared_future<void> &part : pending) {
    part.get();
    report(done);
  }
  return objects;
}

FailureOr<std::string> compileToText(ArrayRef<ModuleOp> parts, Listing listing) {
  llvm::LLVMContext context;
  llvm::Module whole("lamella", context);
  for (ModuleOp part : parts) {
    std::unique_ptr<llvm::Module> module = translate(part, context);
    if (!module || llvm::Linker::linkModules(whole, std::move(module)))
      return failure();
  }
  const auto type =
      listing == Listing::Assembly ? std::optional(llvm::CodeGenFileType::AssemblyFile) : std::nullopt;
  return compile(whole, type)->getBuffer().str();
}

} // namespace lamella::codegen
