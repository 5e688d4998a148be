#ifndef LAMELLA_ATTRIBUTES_TD
#define LAMELLA_ATTRIBUTES_TD

include "dialect/Base.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

class Lamella_Enum<string name, string summary, list<string> words>
    : I32EnumAttr<name, summary, !foreach(i, !range(words), I32EnumAttrCase<words[i], i, words[i]>)> {
  let cppNamespace = "::lamella::ir";
}

def Algorithm : Lamella_Enum<"Algorithm", "how a conv is computed", ["automatic", "direct", "winograd"]>;
def Combiner : Lamella_Enum<"Combiner", "how values are combined", ["sum", "mean", "max", "min", "argmax"]>;
def PadMode : Lamella_Enum<"PadMode", "what padding holds", ["constant", "reflect", "replicate", "circular"]>;
def ResampleMode : Lamella_Enum<"ResampleMode", "interpolation", ["nearest", "linear", "cubic"]>;
def Coordinates : Lamella_Enum<"Coordinates", "where an output lies in the input",
                               ["half_pixel", "align_corners", "asymmetric"]>;
def Rounding : Lamella_Enum<"Rounding", "which neighbour is nearest", ["floor", "ceil", "half_up", "half_down"]>;

def Demand : Lamella_Enum<"Demand", "what a requirement asks", ["not_negative", "zero", "not_empty"]>;

class Lamella_Attr<string name, string keyword> : AttrDef<Lamella_Dialect, name> {
  let mnemonic = keyword;
}

class FormulaParameter<string name> : AttrParameter<"::lamella::" # name, ""> {
  let parser = "parse" # name # "($_parser)";
  let printer = "print" # name # "($_printer, $_self)";
}
def ExtentParameter : FormulaParameter<"Extent">;

def ExtentAttr : Lamella_Attr<"Extent", "extent"> {
  let summary = "A number, or a formula of open dimensions";
  let parameters = (ins ExtentParameter:$extent);
  let assemblyFormat = "`<` $extent `>`";
  let returnType = "::lamella::Extent";
  let convertFromStorage = "$_self.getExtent()";
  let constBuilderCall = "::lamella::ir::ExtentAttr::get($_builder.getContext(), $0)";
}

def ExtentsAttr : Lamella_Attr<"Extents", "extents"> {
  let summary = "A list of numbers and formulas";
  let description = [{
    It is also the encoding of a tensor whose shape depends on open dimensions, and then holds the layout too.
    Each dimension is written with its typical size, and the type has the shape that those give.

    ```mlir
    tensor<1x8x32xf32, #lamella.extents<[N=1, 8, (T=64 + 1) floordiv 2], #lamella.layout<nCw8c>>>
    ```
  }];
  let parameters = (ins FormulaParameter<"Extents">:$extents, OptionalParameter<"::mlir::Attribute">:$layout);
  let assemblyFormat = "`<` $extents (`,` $layout^)? `>`";
  let returnType = "::lamella::Extents";
  let convertFromStorage = "$_self.getExtents()";
  let constBuilderCall = "::lamella::ir::ExtentsAttr::get($_builder.getContext(), $0, {})";
}

def RequirementAttr : Lamella_Attr<"Requirement", "requires"> {
  let summary = "A condition on the sizes of a call";
  let description = [{
    `message` is the error where it fails, in strings and extents. Where one of the dimensions in `value` is 0,
    the results are empty, so only `not_empty`, whose value is that dimension, is checked.
  }];
  let parameters = (ins "Demand":$demand, ExtentParameter:$value, "::mlir::ArrayAttr":$message);
  let assemblyFormat = "`<` $demand `,` $value `,` $message `>`";
  let genVerifyDecl = 1;
}

def TapFormulaAttr : Lamella_Attr<"TapFormula", "tap_formula"> {
  let summary = "A table of taps that each call works out for its own sizes";
  let description = [{
    For `o < size` and `t < count`, tap `t` of output `o` reads position `index`, with the weight
    `numerator / denominator`. A tap of weight 0 adds nothing, even if it reads a NaN. With `cubic`, that ratio is
    a distance, and the weight is Keys's cubic of it, with this coefficient.

    The taps of output `o` lie among the `reach` inputs from `⌊(o·advance + offset) / period⌋`, where that start
    is held inside the input.
  }];
  let parameters = (ins ExtentParameter:$size, ExtentParameter:$count, ExtentParameter:$index,
                        ExtentParameter:$numerator, ExtentParameter:$denominator, ExtentParameter:$advance,
                        ExtentParameter:$offset, ExtentParameter:$period, ExtentParameter:$reach,
                        OptionalParameter<"::mlir::FloatAttr">:$cubic);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    bool isWeighted() const { return getNumerator() != getDenominator() || getCubic(); }
    /// Whether the inputs for each output are the same at every size.
    bool hasFixedSlope() const { return getAdvance().isFixed() && getPeriod().isFixed(); }
  }];
}

def LayoutAttr : Lamella_Attr<"Layout", "layout"> {
  let summary = "How a tensor is stored";
  let description = [{
    The axes from outermost to innermost, and a block on one of them. With a block above 1, that axis counts
    whole blocks, and a block's lanes are innermost of all. Ranks 3 to 5 use the familiar tags; other layouts
    name axes `a`, `b`, `c`, ..., as oneDNN does. Without a block, `block_axis` is 0.

    ```mlir
    tensor<1x24x8x8xf32, #lamella.layout<nChw16c>>      // stored as [1, 2, 8, 8, 16]
    tensor<64x24x3x3xf32, #lamella.layout<Acdb32a>>     // stored as [2, 3, 3, 24, 32]
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$order, "int64_t":$block_axis, "int64_t":$block);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Row-major, with `block` channels innermost: `nChw16c` and its kin.
    static LayoutAttr blocked(::mlir::MLIRContext *context, int64_t rank, int64_t block);
    /// The layout of `type`: its encoding, or row-major.
    static LayoutAttr of(::mlir::Type type);
    /// Null if `tag` names no layout.
    static LayoutAttr fromTag(::mlir::MLIRContext *context, ::llvm::StringRef tag);
    std::string tag() const;
    bool isPlain() const;
    /// The shape of the array that stores a tensor of this logical shape.
    ::llvm::SmallVector<int64_t> storedShape(::llvm::ArrayRef<int64_t> shape) const;
  }];
}

def TargetAttr : Lamella_Attr<"Target", "target"> {
  let summary = "The CPU to generate code for";
  let description = [{
    All that the passes and generators know of a CPU. `lanes` counts f32 values in a vector, `fma_rate` the
    vector multiply-adds in two cycles, and the caches are one core's, in bytes. It stands on the module as
    `lamella.target`.
  }];
  let parameters = (ins StringRefParameter<>:$triple, StringRefParameter<>:$cpu, StringRefParameter<>:$features,
                        "int64_t":$lanes, "int64_t":$registers, "int64_t":$fma_rate, "int64_t":$l1, "int64_t":$l2);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The target for an LLVM CPU name, or for the host if `cpu` is empty. Null if LLVM knows no such CPU.
    static TargetAttr forCpu(::mlir::MLIRContext *context, ::llvm::StringRef cpu);
    /// The target of the module around `op`, or null.
    static TargetAttr of(::mlir::Operation *op);
    bool has(::llvm::StringRef feature) const;
    bool isX64() const { return getTriple().starts_with("x86_64"); }
  }];
}

def PhasesAttr : Lamella_Attr<"Phases", "phases"> {
  let summary = "The phases of one axis of a conv";
  let description = [{
    With `P` phases and a kernel of `P·T` slots, output `P·q + r` is the sum over `t < taps[r]` of
    `weight[r·T + t] · input[q + offsets[r] + t·dilation]`. The input is zero outside its bounds, and the
    slots that no tap uses hold zero. `size` is the output's extent.
  }];
  let parameters = (ins ExtentParameter:$size, "::mlir::DenseI64ArrayAttr":$offsets, "::mlir::DenseI64ArrayAttr":$taps);
  let assemblyFormat = "`<` struct(params) `>`";
}

def ScheduleAttr : Lamella_Attr<"Schedule", "schedule"> {
  let summary = "How the contraction generator computes one conv";
  let description = [{
    `registers` is the register tile on each of the result's axes, counted in vectors on the lanes' axis.
    `chunk` is the number of input channels after which the accumulators restart. `unrolled` is the result's
    axis whose taps share their loads, or 0 for none. `winograd` gives the outputs per tile on each spatial
    axis, where 1 leaves that axis direct; it is empty for a direct conv. With `prefetch`, each pass over
    weights fetches the next.
  }];
  let parameters = (ins "::mlir::DenseI64ArrayAttr":$registers, "int64_t":$chunk, "int64_t":$unrolled,
                        "::mlir::DenseI64ArrayAttr":$winograd, "bool":$prefetch);
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif
