// Gradients: the request for them, and the one backward op that no forward op can stand in for.

def GradientOp : Lamella_Op<"gradient", [Pure, AttrSizedOperandSegments]> {
  let summary = "The gradients of `inputs`, given those of `outputs`";
  let description = [{
    `seeds` holds the gradient of each output. The inputs are any float tensors of the graph, and each
    result has its input's shape and dtype. `--lamella-differentiate` replaces the op by the backward graph.

    Only what the backward graph reads of the forward one is kept. So over a single op whose result nothing
    else reads, this is that op's backward primitive alone:

    ```mlir
    %y = lamella.resample linear %x axes [2] size [12] half_pixel : (tensor<1x8x6xf32>) -> tensor<1x8x12xf32>
    %dx = lamella.gradient of(%y) given(%dy) for(%x)
        : (tensor<1x8x12xf32>, tensor<1x8x12xf32>, tensor<1x8x6xf32>) -> tensor<1x8x6xf32>
    ```
  }];
  let arguments = (ins Variadic<Lamella_Tensor>:$outputs, Variadic<Lamella_Tensor>:$seeds,
                       Variadic<Lamella_Tensor>:$inputs);
  let results = (outs Variadic<Lamella_Tensor>:$results);
  let assemblyFormat = [{
    `of` `` `(` $outputs `)` `given` `` `(` $seeds `)` `for` `` `(` $inputs `)` attr-dict `:`
    functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def WeightGradientOp : Lamella_TensorOp<"weight_gradient"> {
  let summary = "The gradient of a conv's weight, from the conv's input and the gradient of its result";
  let description = [{
    The result is `[O, I/groups, kernel...]`. Tap `t` is the sum, over the samples and every position `q` of
    `gradient`, of `gradient[q] · input[q·stride − before + t·dilation]`, where the input is zero outside its
    bounds. For a deconv's weight, the two operands change places.

    With `parts`, the positions are divided among that many partial sums, and the result is
    `[parts, O, I/groups · taps]`. Planning adds a `lamella.schedule`, and `block`: the samples, and the
    positions on each axis, that are multiplied at a time. Each part sums an equal run of the blocks.

    ```mlir
    %dw = lamella.weight_gradient %x, %dy kernel [3] stride [1] dilation [1] before [1]
        : (tensor<2x8x6xf32>, tensor<2x4x6xf32>) -> tensor<4x8x3xf32>
    ```
  }];
  let arguments = (ins Lamella_Tensor:$input, Lamella_Tensor:$gradient, DenseI64ArrayAttr:$kernel,
                       DenseI64ArrayAttr:$stride, DenseI64ArrayAttr:$dilation, DenseI64ArrayAttr:$before,
                       DefaultValuedAttr<IntAttr, "1">:$groups,
                       DefaultValuedAttr<Algorithm, "::lamella::ir::Algorithm::automatic">:$algorithm,
                       OptionalAttr<IntAttr>:$parts, OptionalAttr<DenseI64ArrayAttr>:$block);
  let assemblyFormat = [{
    $input `,` $gradient `kernel` $kernel `stride` $stride `dilation` $dilation `before` $before
    (`groups` $groups^)? (`algorithm` $algorithm^)? (`parts` $parts^)? (`block` $block^)?
  }] # types;
}
