#ifndef LAMELLA_OPS_TD
#define LAMELLA_OPS_TD

include "dialect/Attributes.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Only packed weights are si16.
def Lamella_Tensor : StaticShapeTensorOf<[F32, BF16, F16, F8E5M2, F8E4M3FN, SI64, SI32, SI16, SI8, UI8, I1]>;

// Attributes that C++ reads as plain `int64_t` and `double`.
def IntAttr : TypedSignlessIntegerAttrBase<I64, "int64_t", "64-bit integer"> {
  let convertFromStorage = "$_self.getInt()";
}
def RealAttr : FloatAttrBase<F64, "64-bit float"> {
  let returnType = "double";
  let convertFromStorage = "$_self.getValueAsDouble()";
}

class Lamella_Op<string mnemonic, list<Trait> traits = []> : Op<Lamella_Dialect, mnemonic, traits>;

// An op on tensors. The result's dtype and layout are the type's to state; its shape is inferred.
class Lamella_TensorOp<string mnemonic, list<Trait> traits = []>
    : Lamella_Op<mnemonic, traits # [Pure, DeclareOpInterfaceMethods<ShapeInference>]> {
  let results = (outs Lamella_Tensor:$result);
  string types = " attr-dict `:` functional-type(operands, results)";
  let assemblyFormat = "operands" # types;
}

include "dialect/LayerOps.td"
include "dialect/TensorOps.td"
include "dialect/GradientOps.td"
include "dialect/KernelOps.td"

#endif
