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

class Lamella_Attr<string name, string keyword> : AttrDef<Lamella_Dialect, name> {
  let mnemonic = keyword;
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
  let parameters = (ins "int64_t":$size, "::mlir::DenseI64ArrayAttr":$offsets, "::mlir::DenseI64ArrayAttr":$taps);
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
