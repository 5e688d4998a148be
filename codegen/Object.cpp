// Loops to LLVM IR, and that to an object file.
#include "codegen/Codegen.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/SmallVectorMemoryBuffer.h>
#include <llvm/Support/TargetSelect.h>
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

std::unique_ptr<llvm::TargetMachine> machineFor(ir::TargetAttr target, std::string &error) {
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
  const llvm::Triple triple(target.getTriple());
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, error);
  return std::unique_ptr<llvm::TargetMachine>(
      backend
          ? backend->createTargetMachine(triple, target.getCpu(), target.getFeatures(), {}, llvm::Reloc::PIC_)
          : nullptr);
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

struct Job {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
  std::unique_ptr<llvm::TargetMachine> machine;
};

std::unique_ptr<llvm::MemoryBuffer> compile(llvm::Module &module, llvm::TargetMachine &machine) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  for (llvm::Function &function : module)
    function.setDoesNotThrow();
  optimise(module, machine);

  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager backend;
  machine.addPassesToEmitFile(backend, stream, nullptr, llvm::CodeGenFileType::ObjectFile);
  backend.run(module);
  return std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(bytes), /*RequiresNullTerminator=*/false);
}

} // namespace

void loadDialects(MLIRContext &context) {
  context.loadDialect<arith::ArithDialect, cf::ControlFlowDialect, LLVM::LLVMDialect, math::MathDialect,
                      scf::SCFDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(context);
  registerLLVMDialectTranslation(context);
}

// MLIR's context is used by this thread alone. Each part has an LLVM context of its own, and goes to the
// pool.
FailureOr<std::vector<std::unique_ptr<llvm::MemoryBuffer>>> compileToObjects(ArrayRef<ModuleOp> parts,
                                                                             ir::TargetAttr target) {
  std::vector<std::unique_ptr<llvm::MemoryBuffer>> objects(parts.size());
  llvm::DefaultThreadPool pool;
  for (size_t index = 0; index < parts.size(); ++index) {
    ModuleOp part = parts[index];
    auto job = std::make_shared<Job>();
    std::string error;
    job->machine = machineFor(target, error);
    if (!job->machine)
      return part.emitError("cannot generate code for ") << target.getTriple() << ": " << error;
    job->context.setDiscardValueNames(true);
    if (failed(lowerToLlvmDialect(part)))
      return failure();
    job->module = translateModuleToLLVMIR(part, job->context, "lamella", /*disableVerification=*/true);
    if (!job->module)
      return failure();
    part.getBody()->clear();
    pool.async([job, &object = objects[index]] { object = compile(*job->module, *job->machine); });
  }
  pool.wait();
  return objects;
}

} // namespace lamella::codegen
