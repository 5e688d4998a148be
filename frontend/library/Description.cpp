// The code and the data that a library exports. They run before anything is known of the CPU, so they use
// only what every CPU of the architecture has.
#include "codegen/Object.h"
#include "dialect/Features.h"
#include "frontend/library/Parts.h"
#include "lamella/Format.h"
#include "runtime/Abi.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/SourceMgr.h>

namespace lamella::library {
namespace {

// `@has` takes the fields of an `ir::Feature`. A leaf past the last holds anything, and `xgetbv` traps unless
// the system has enabled it, which bit 27 of leaf 1 tells.
constexpr llvm::StringLiteral kAskX64 = R"(
define internal <4 x i32> @cpuid(i32 %leaf, i32 %subleaf) {
  %words = call {i32, i32, i32, i32} asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 %leaf, i32 %subleaf)
  %place = alloca {i32, i32, i32, i32}, align 16
  store {i32, i32, i32, i32} %words, ptr %place
  %vector = load <4 x i32>, ptr %place
  ret <4 x i32> %vector
}

define internal i1 @has(i32 %leaf, i32 %word, i32 %mask, i32 %state) {
start:
  %leaf1 = call <4 x i32> @cpuid(i32 1, i32 0)
  %ecx = extractelement <4 x i32> %leaf1, i32 2
  %osxsave = and i32 %ecx, u0x8000000
  %enabled = icmp ne i32 %osxsave, 0
  br i1 %enabled, label %ask, label %judge
ask:
  %xcr0 = call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0)
  br label %judge
judge:
  %saved = phi i32 [0, %start], [%xcr0, %ask]
  %common = and i32 %saved, %state
  %isSaved = icmp eq i32 %common, %state
  %leaf0 = call <4 x i32> @cpuid(i32 0, i32 0)
  %last = extractelement <4 x i32> %leaf0, i32 0
  %exists = icmp ule i32 %leaf, %last
  %subleaf = udiv i32 %word, 4
  %register = urem i32 %word, 4
  %words = call <4 x i32> @cpuid(i32 %leaf, i32 %subleaf)
  %bits = extractelement <4 x i32> %words, i32 %register
  %bit = and i32 %bits, %mask
  %isSet = icmp ne i32 %bit, 0
  %isPresent = and i1 %exists, %isSet
  %isUsable = and i1 %isPresent, %isSaved
  ret i1 %isUsable
}
)";

constexpr llvm::StringLiteral kAskAArch64 = R"(
declare i64 @getauxval(i64)

define internal i1 @has(i32 %leaf, i32 %word, i32 %mask, i32 %state) {
  %key = zext i32 %leaf to i64
  %value = call i64 @getauxval(i64 %key)
  %bits = trunc i64 %value to i32
  %bit = and i32 %bits, %mask
  %isSet = icmp ne i32 %bit, 0
  ret i1 %isSet
}
)";

// `@needs` is a list that a null message ends. Asking costs microseconds in a virtual machine, so `@check`
// remembers how far down the list it has come.
constexpr llvm::StringLiteral kCheckAndRun = R"(
%Need = type {ptr, i32, i32, i32, i32}
%Port = type {ptr, ptr, ptr, i64, ptr, i64, ptr, i64, i64, ptr, ptr}
%Array = type {[17 x i64], i64}
%Counts = type {i64, i64, i64} ; the inputs, the ports, and the arrays that @measure fills in
@needs = external constant %Need
@ports = external constant %Port
@counts = external constant %Counts
@constants = external constant ptr
@unchecked = internal global ptr @needs
@noWorkspace = private constant [22 x i8] c"the workspace is null\00"
@badSizes = private constant [53 x i8] c"the model cannot take these sizes; measure tells why\00"
@overlap = private constant [42 x i8] c"an array that is written overlaps another\00"
declare hidden void @entry(ptr, ptr, ptr, ptr, ptr, ptr)

define internal ptr @check() {
  br label %next
next:
  %place = load atomic ptr, ptr @unchecked monotonic, align 8
  %need = load %Need, ptr %place
  %message = extractvalue %Need %need, 0
  %isEnd = icmp eq ptr %message, null
  br i1 %isEnd, label %done, label %ask
ask:
  %leaf = extractvalue %Need %need, 1
  %word = extractvalue %Need %need, 2
  %mask = extractvalue %Need %need, 3
  %state = extractvalue %Need %need, 4
  %isMet = call i1 @has(i32 %leaf, i32 %word, i32 %mask, i32 %state)
  br i1 %isMet, label %met, label %done
met:
  %following = getelementptr %Need, ptr %place, i64 1
  store atomic ptr %following, ptr @unchecked monotonic, align 8
  br label %next
done:
  ret ptr %message
}

define internal ptr @measure(ptr %sizes, ptr %arrays, ptr %needs) {
  ret ptr null
}

define internal void @inOneThread(ptr %context, i64 %tasks, ptr %body, ptr %closure) {
  call void %body(ptr %closure, i64 0, i64 %tasks, i64 0)
  ret void
}

; Where a port's array starts and ends. With no %arrays, it has its typical size.
define internal {i64, i64} @rangeOf(i64 %port, ptr %buffers, ptr %arrays) {
  %typical = getelementptr %Port, ptr @ports, i64 %port, i32 7
  %measured = getelementptr %Array, ptr %arrays, i64 %port, i32 1
  %isFixed = icmp eq ptr %arrays, null
  %size = select i1 %isFixed, ptr %typical, ptr %measured
  %bytes = load i64, ptr %size, align 8
  %buffer = getelementptr ptr, ptr %buffers, i64 %port
  %start = load i64, ptr %buffer, align 8
  %end = add i64 %start, %bytes
  %half = insertvalue {i64, i64} poison, i64 %start, 0
  %range = insertvalue {i64, i64} %half, i64 %end, 1
  ret {i64, i64} %range
}

; Compares each output with every port before it, but for the input that it overwrites.
define internal i1 @overlaps(i64 %inputs, i64 %ports, ptr %buffers, ptr %arrays) {
entry:
  br label %outputs
outputs:
  %output = phi i64 [%inputs, %entry], [%nextOutput, %others]
  %isLeft = icmp ult i64 %output, %ports
  br i1 %isLeft, label %own, label %done
own:
  %nextOutput = add i64 %output, 1
  %field = getelementptr %Port, ptr @ports, i64 %output, i32 8
  %overwritten = load i64, ptr %field, align 8
  %range = call {i64, i64} @rangeOf(i64 %output, ptr %buffers, ptr %arrays)
  %start = extractvalue {i64, i64} %range, 0
  %end = extractvalue {i64, i64} %range, 1
  br label %others
others:
  %other = phi i64 [0, %own], [%nextOther, %compare]
  %isBefore = icmp ult i64 %other, %output
  br i1 %isBefore, label %compare, label %outputs
compare:
  %nextOther = add i64 %other, 1
  %otherRange = call {i64, i64} @rangeOf(i64 %other, ptr %buffers, ptr %arrays)
  %otherStart = extractvalue {i64, i64} %otherRange, 0
  %otherEnd = extractvalue {i64, i64} %otherRange, 1
  %from = call i64 @llvm.umax.i64(i64 %start, i64 %otherStart)
  %to = call i64 @llvm.umin.i64(i64 %end, i64 %otherEnd)
  %meet = icmp ult i64 %from, %to
  %mayNot = icmp ne i64 %other, %overwritten
  %clash = and i1 %meet, %mayNot
  br i1 %clash, label %done, label %others
done:
  ret i1 %isLeft
}

define internal ptr @run(ptr %sizes, ptr %buffers, ptr %workspace, ptr %given, ptr %context) {
  %counts = load %Counts, ptr @counts, align 8
  %inputs = extractvalue %Counts %counts, 0
  %ports = extractvalue %Counts %counts, 1
  %measured = extractvalue %Counts %counts, 2
  %needs = alloca [1032 x i8], align 8
  %room = alloca %Array, i64 %measured, align 8
  %isFixed = icmp eq i64 %measured, 0
  %arrays = select i1 %isFixed, ptr null, ptr %room
  %refusal = call ptr @measure(ptr %sizes, ptr %arrays, ptr %needs)
  %fits = icmp eq ptr %refusal, null
  %lack = call ptr @check()
  %obstacle = select i1 %fits, ptr %lack, ptr @badSizes
  %hasNoRoom = icmp eq ptr %workspace, null
  %error = select i1 %hasNoRoom, ptr @noWorkspace, ptr %obstacle
  %mayRun = icmp eq ptr %error, null
  br i1 %mayRun, label %place, label %done
place:
  %clash = call i1 @overlaps(i64 %inputs, i64 %ports, ptr %buffers, ptr %arrays)
  br i1 %clash, label %refuse, label %go
refuse:
  ret ptr @overlap
go:
  %ahead = getelementptr i8, ptr %workspace, i64 63
  %aligned = call ptr @llvm.ptrmask(ptr %ahead, i64 -64)
  %isAlone = icmp eq ptr %given, null
  %parallelFor = select i1 %isAlone, ptr @inOneThread, ptr %given
  call void @entry(ptr %buffers, ptr @constants, ptr %aligned, ptr %parallelFor, ptr %context, ptr %sizes)
  br label %done
done:
  ret ptr %error
}
)";
static_assert(abi::kAlignment == 64, "@run aligns the workspace");
static_assert(sizeof(lamella_needs) == 1032, "@run has room for one");
static_assert(sizeof(lamella_port) == 88 && sizeof(lamella_array) == 144, "%Port and %Array spell them out");

class Describer {
public:
  explicit Describer(const Interface &model) : model(model) {
    llvm::SMDiagnostic fault;
    module = llvm::parseAssemblyString(((model.target.isX64() ? kAskX64 : kAskAArch64) + kCheckAndRun).str(),
                                       fault, context);
    module->setModuleIdentifier(model.name);
    module->setTargetTriple(llvm::Triple(model.target.getTriple()));
  }

  std::unique_ptr<llvm::MemoryBuffer> describe(const codegen::Function &code, const WeightsObject &weights) {
    module->getFunction("entry")->setName(code.symbol);
    llvm::Function *measure = module->getFunction("measure");
    if (!code.measureSymbol.empty()) {
      measure->deleteBody();
      measure->setName(code.measureSymbol);
      measure->setVisibility(llvm::GlobalValue::HiddenVisibility);
    }
    define("needs", needs());
    define("constants", addressesIn(weights));

    Constants dimensions;
    for (const Dimension &dimension : model.dimensions)
      dimensions.push_back(fields({text(dimension.name), number(dimension.typical)}));
    Constants ports;
    for (const Port &port : llvm::concat<const Port>(model.inputs, model.outputs))
      ports.push_back(recordOf(port));
    llvm::GlobalVariable *portTable = define("ports", ports);
    define("counts", {number(std::ssize(model.inputs)), number(std::ssize(ports)),
                      number(code.measureSymbol.empty() ? 0 : std::ssize(ports))});
    llvm::GlobalVariable *description =
        record({number(LAMELLA_FORMAT), text(model.target.getCpu()),
                text(ir::featureString(ir::featuresOf(model.target))), number(std::ssize(model.inputs)),
                number(std::ssize(model.outputs)), portTable, number(weights.bytes),
                number(code.workspaceBytes(1) - code.scratchBytes + abi::kAlignment + abi::kSlackBytes),
                number(code.scratchBytes), number(code.widestStep), number(std::ssize(dimensions)),
                record(dimensions), module->getFunction("check"),
                code.measureSymbol.empty() ? null() : measure, module->getFunction("run")});
    description->setLinkage(llvm::GlobalValue::ExternalLinkage);
    description->setDSOLocal(false);
    description->setName(model.descriptionSymbol());
    if (model.isShared)
      llvm::GlobalAlias::create(abi::kDescriptionSymbol, description);
    return codegen::compileToObject(*module);
  }

private:
  using Constants = llvm::SmallVector<llvm::Constant *>;

  llvm::GlobalVariable *stored(llvm::Constant *value) {
    auto *global = new llvm::GlobalVariable(*module, value->getType(), /*isConstant=*/true,
                                            llvm::GlobalValue::PrivateLinkage, value);
    global->setAlignment(llvm::Align(sizeof(int64_t)));
    return global;
  }
  llvm::Constant *fields(llvm::ArrayRef<llvm::Constant *> values) {
    return llvm::ConstantStruct::getAnon(context, values);
  }
  /// The address of a C struct, or of an array.
  llvm::GlobalVariable *record(llvm::ArrayRef<llvm::Constant *> values) { return stored(fields(values)); }
  llvm::Constant *number(int64_t value) { return builder.getInt64(value); }
  llvm::Constant *numbers(llvm::ArrayRef<int64_t> values) {
    return stored(llvm::ConstantDataArray::get(context, values));
  }
  llvm::Constant *text(const llvm::Twine &value) {
    return stored(llvm::ConstantDataArray::getString(context, value.str()));
  }

  llvm::Constant *null() { return llvm::ConstantPointerNull::get(builder.getPtrTy()); }
  llvm::Constant *texts(llvm::ArrayRef<std::string> values) {
    return values.empty()
               ? null()
               : record(llvm::map_to_vector(values, [&](const std::string &value) { return text(value); }));
  }

  llvm::GlobalVariable *define(llvm::StringRef name, llvm::ArrayRef<llvm::Constant *> values) {
    llvm::GlobalVariable *declaration = module->getNamedGlobal(name);
    llvm::GlobalVariable *definition = record(values);
    declaration->replaceAllUsesWith(definition);
    declaration->eraseFromParent();
    return definition;
  }

  Constants needs() {
    Constants list;
    for (const ir::Feature &feature : ir::featuresOf(model.target))
      list.push_back(fields({text("code for '" + model.target.getCpu() +
                                  "' cannot run on this CPU, which lacks " + feature.name),
                             builder.getInt32(feature.leaf), builder.getInt32(feature.word),
                             builder.getInt32(1U << feature.bit), builder.getInt32(feature.state)}));
    list.push_back(llvm::Constant::getNullValue(llvm::StructType::getTypeByName(context, "Need")));
    return list;
  }

  Constants addressesIn(const WeightsObject &weights) {
    llvm::GlobalVariable *first = module->getOrInsertGlobal(weights.symbol, builder.getInt8Ty());
    first->setVisibility(llvm::GlobalValue::HiddenVisibility);
    Constants addresses;
    for (int64_t offset : weights.offsets)
      addresses.push_back(llvm::ConstantExpr::getGetElementPtr(builder.getInt8Ty(), first, number(offset)));
    return addresses;
  }

  llvm::Constant *recordOf(const Port &port) {
    return fields({text(port.name), text(dtypeName(port.dtype)), text(port.layout),
                   number(std::ssize(port.shape)), numbers(port.shape), number(std::ssize(port.storedShape)),
                   numbers(port.storedShape), number(port.bytes),
                   number(port.overwrites ? int64_t(*port.overwrites) : -1), texts(port.extents),
                   texts(port.storedExtents)});
  }

  const Interface &model;
  llvm::LLVMContext context;
  llvm::IRBuilder<> builder{context};
  std::unique_ptr<llvm::Module> module;
};

} // namespace

std::unique_ptr<llvm::MemoryBuffer> describe(const Interface &model, const codegen::Function &code,
                                             const WeightsObject &weights) {
  return Describer(model).describe(code, weights);
}

} // namespace lamella::library
