#ifndef LAMELLA_BASE_TD
#define LAMELLA_BASE_TD

include "mlir/IR/OpBase.td"

def Lamella_Dialect : Dialect {
  let name = "lamella";
  let cppNamespace = "::lamella::ir";
  let summary = "Convolutional networks, from the model as written to planned kernels.";
  let description = [{
    Shapes are logical and channels-first. How a tensor is stored is its type's encoding, and no encoding
    means row-major. An op's location names the model's nodes that it stands for.

    A model is `func.func @main`. Each argument and result has a `lamella.name`, and a result may have
    `lamella.overwrites`, the position of the argument whose buffer it is written into.
  }];
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = ["::mlir::func::FuncDialect"];
}

def ShapeInference : OpInterface<"ShapeInference"> {
  let cppNamespace = "::lamella::ir";
  let description = [{
    An op whose results' shapes follow from its operands and attributes. One method holds all of the op's
    constraints, so that building and verifying report the same errors. Those that depend on open
    dimensions go to `needs`.
  }];
  let methods = [InterfaceMethod<"The shape that every result has. Emits an error where a constraint fails.",
                                 "::mlir::FailureOr<::lamella::Extents>", "inferShape",
                                 (ins "::lamella::ir::Requirements &":$needs)>];
  let verify = [{ return ::lamella::ir::verifyInferredShape($_op); }];
}

#endif
