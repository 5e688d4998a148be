// The ops that only passes create.

def TapsOp : Lamella_TensorOp<"taps"> {
  let summary = "Filters one axis through a table";
  let description = [{
    `indices` and `weights` are `[size, T]`, row by row. Position `o` of the result combines the `T` input
    positions `indices[o]`, which are all in range: their `max`, or their `sum`, each times its weight if
    there are weights. `argmax` gives the number, below `T`, of the first tap that holds the maximum or a NaN.
    Resampling, pooling, gathers and the transforms of weights are all chains of this op.

    Along an open axis, a `formula` stands for the table. `indices` is then empty, and `size` the typical one.

    ```mlir
    %y = lamella.taps sum %x axis 1 size 2 indices [0, 1, 1, 2] weights [0.5, 0.5, 0.5, 0.5]
        : (tensor<4x3xf32>) -> tensor<4x2xf32>
    ```
  }];
  let arguments = (ins Lamella_Tensor:$input, Combiner:$combiner, IntAttr:$axis, IntAttr:$size,
                       DenseI32ArrayAttr:$indices, OptionalAttr<DenseF32ArrayAttr>:$weights,
                       OptionalAttr<TapFormulaAttr>:$formula);
  let assemblyFormat = [{
    $combiner $input `axis` $axis `size` $size `indices` $indices (`weights` $weights^)? (`formula` $formula^)?
  }] # types;
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "Value":$input, "Combiner":$combiner, "int64_t":$axis,
                                 "int64_t":$size, "ArrayRef<int32_t>":$indices, "::mlir::DenseF32ArrayAttr":$weights), [{
    build($_builder, $_state, type, input, combiner, axis, size, indices, weights, TapFormulaAttr());
  }]>];
  let extraClassDeclaration = [{
    /// At the typical size. Only a weighted formula's may differ at another.
    int64_t tapCount();
    bool isWeighted() { return getWeights() || (getFormula() && getFormula()->isWeighted()); }
  }];
}

def PackFilterOp : Lamella_TensorOp<"pack_filter"> {
  let summary = "Multiplies each filter of a conv by one matrix along each of its axes";
  let description = [{
    The input is `[O, I, taps]`, and the result `[O, I, slots...]`. Each matrix is `[slots, taps]` for one axis.
    It does in registers what a chain of `taps` ops does, for weights that are packed again at every call.

    ```mlir
    %p = lamella.pack_filter %w by [dense<[[0.0, 1.0], [1.0, 0.0]]> : tensor<2x2xf64>]
        : (tensor<16x8x2xf32>) -> tensor<16x8x2xf32, #lamella.layout<Acb16a>>
    ```
  }];
  let arguments = (ins Lamella_Tensor:$input, TypedArrayAttrBase<F64ElementsAttr, "matrices">:$matrices);
  let assemblyFormat = "$input `by` $matrices" # types;
}

def KernelOp : Lamella_Op<"kernel", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "Ops that run as one loop over tiles, with no trip through memory between them";
  let description = [{
    Planning adds `tile`, the box of the body's last tensor that one task computes, and `lanes`, the axis that
    its vectors lie along. Placing adds `offsets`: where each result, and last the kernel's own partial sums,
    lie in the workspace, with -1 for a result that goes to the caller's buffer.

    ```mlir
    %y = lamella.kernel(%x) : (tensor<8xf32>) -> tensor<8xf32> {
    ^bb0(%a: tensor<8xf32>):
      %0 = lamella.map "relu"(%a) : (tensor<8xf32>) -> tensor<8xf32>
      lamella.yield %0 : tensor<8xf32>
    }
    ```
  }];
  let arguments = (ins Variadic<Lamella_Tensor>:$inputs, OptionalAttr<DenseI64ArrayAttr>:$tile,
                       OptionalAttr<IntAttr>:$lanes, OptionalAttr<StrAttr>:$reason,
                       OptionalAttr<DenseI64ArrayAttr>:$offsets);
  let results = (outs Variadic<Lamella_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $inputs `)` (`tile` $tile^)? (`lanes` $lanes^)? attr-dict `:` functional-type(operands, results) $region
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The tensor that tasks tile: what the body yields, or takes the moments of.
    ::mlir::Value root();
    /// Null if the kernel takes no moments.
    ::lamella::ir::MomentsOp moments();
    /// The kernel's result that holds `root()`, or null if it only takes its moments.
    ::mlir::Value stored();
  }];
}

def YieldOp : Lamella_Op<"yield", [Pure, Terminator, HasParent<"KernelOp">]> {
  let summary = "The results of a kernel";
  let arguments = (ins Variadic<Lamella_Tensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def PreparedOp : Lamella_Op<"prepared", [Pure]> {
  let summary = "Result number `index` of `@prepare`, which runs once, when the model is compiled";
  let arguments = (ins IntAttr:$index);
  let results = (outs Lamella_Tensor:$result);
  let assemblyFormat = "$index attr-dict `:` type($result)";
}
