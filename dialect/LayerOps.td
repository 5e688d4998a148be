// Layers: convolution, normalisation, resampling, pooling and products.

class Lamella_ConvOp<string mnemonic, dag extra> : Lamella_TensorOp<mnemonic> {
  let arguments = !con((ins Lamella_Tensor:$input, Lamella_Tensor:$weight, Optional<Lamella_Tensor>:$bias,
                            DenseI64ArrayAttr:$stride, DenseI64ArrayAttr:$dilation,
                            DenseI64ArrayAttr:$before, DenseI64ArrayAttr:$after,
                            DefaultValuedAttr<IntAttr, "1">:$groups,
                            DefaultValuedAttr<Algorithm, "::lamella::ir::Algorithm::automatic">:$algorithm), extra);
  string geometry = [{
    $input `weight` $weight (`bias` $bias^)? `stride` $stride `dilation` $dilation `padding` $before $after
    (`groups` $groups^)? (`algorithm` $algorithm^)?
  }];
}

def ConvOp : Lamella_ConvOp<"conv", (ins OptionalAttr<TypedArrayAttrBase<PhasesAttr, "phases">>:$phases)> {
  let summary = "Dense, grouped or depthwise convolution";
  let description = [{
    The weight is `[O, I/groups, k...]` and the bias `[O]`. There may be any number of spatial axes.

    With `phases`, one per spatial axis, it is a family of stride-1 convs whose outputs interleave: what a
    deconv, or an upsample and its conv, is rewritten into. The stride is then 1 and the padding 0, and the
    bias may also be `[O, phases...]`.

    With `lamella.integer = [zero point, lowest weight, highest weight]` it multiplies whole numbers exactly:
    the input less the zero point, by the weight. Its padding stands for the zero point, and it has no bias.

    Planning adds a `lamella.schedule`, and a `lamella.dot` where the inner step is not an f32 multiply-add.
    Where packing has replaced the weight's taps by Winograd's points, `lamella.kernel` keeps the extents that
    its spatial axes had. Where it has put `lamella.depth` input channels together, the weight is
    `[O·depth, I/depth, k...]`. It gives an integer conv the sums of its weights in place of a bias.

    ```mlir
    %y = lamella.conv %x weight %w bias %b stride [1, 1] dilation [1, 1] padding [1, 1] [1, 1]
        : (tensor<1x8x6x6xf32>, tensor<4x8x3x3xf32>, tensor<4xf32>) -> tensor<1x4x6x6xf32>
    ```
  }];
  let assemblyFormat = geometry # "(`phases` $phases^)?" # types;
  let extraClassDeclaration = [{
    /// The weight's spatial extents, before any transform.
    ::llvm::ArrayRef<int64_t> kernelShape();
  }];
}

def DeconvOp : Lamella_ConvOp<"deconv", (ins ExtentsAttr:$output_padding)> {
  let summary = "Transposed convolution";
  let description = [{
    The weight is `[I, O/groups, k...]`. Padding crops the result, and `output_padding` extends its end. An
    open amount may be of either sign.

    ```mlir
    %y = lamella.deconv %x weight %w stride [2] dilation [1] padding [1] [1] output_padding [0]
        : (tensor<1x8x6xf32>, tensor<8x4x4xf32>) -> tensor<1x4x12xf32>
    ```
  }];
  let assemblyFormat = geometry # "`output_padding` custom<Extents>($output_padding)" # types;
}

def MomentsOp : Lamella_TensorOp<"moments"> {
  let summary = "Mean and biased variance of each sample's groups of channels";
  let description = [{
    ```mlir
    %mean, %variance = lamella.moments %x groups 4 : (tensor<2x8x6xf32>) -> (tensor<2x4xf32>, tensor<2x4xf32>)
    ```
  }];
  let arguments = (ins Lamella_Tensor:$input, IntAttr:$groups);
  let results = (outs Lamella_Tensor:$mean, Lamella_Tensor:$variance);
  let assemblyFormat = "$input `groups` $groups" # types;
}

def GroupNormOp : Lamella_TensorOp<"group_norm", [AttrSizedOperandSegments]> {
  let summary = "Normalises each sample's groups of channels";
  let description = [{
    `mean` and `variance` are `[N, groups]`: given by the model, or the results of `lamella.moments`.
    `weight` and `bias` are `[C]`. `saved_statistics` says that they are the input's own, kept from an earlier
    call, so that a gradient reaches the input through them too.

    ```mlir
    %y = lamella.group_norm %x mean %mean variance %variance groups 4 eps 1.0e-5
        : (tensor<2x8x6xf32>, tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x8x6xf32>
    ```
  }];
  let arguments = (ins Lamella_Tensor:$input, Lamella_Tensor:$mean, Lamella_Tensor:$variance,
                       Optional<Lamella_Tensor>:$weight, Optional<Lamella_Tensor>:$bias, IntAttr:$groups,
                       RealAttr:$eps, UnitAttr:$saved_statistics);
  let assemblyFormat = [{
    $input `mean` $mean `variance` $variance (`weight` $weight^)? (`bias` $bias^)? `groups` $groups `eps` $eps
  }] # types;
}

def BatchNormOp : Lamella_TensorOp<"batch_norm", [AttrSizedOperandSegments]> {
  let summary = "Normalises each channel by stored statistics, all of shape `[C]`";
  let arguments = (ins Lamella_Tensor:$input, Lamella_Tensor:$mean, Lamella_Tensor:$variance,
                       Optional<Lamella_Tensor>:$weight, Optional<Lamella_Tensor>:$bias, RealAttr:$eps);
  let assemblyFormat = [{
    $input `mean` $mean `variance` $variance (`weight` $weight^)? (`bias` $bias^)? `eps` $eps
  }] # types;
}

def LayerNormOp : Lamella_TensorOp<"layer_norm", [AttrSizedOperandSegments]> {
  let summary = "Normalises over `axes`; `weight` and `bias` broadcast against the input";
  let arguments = (ins Lamella_Tensor:$input, Optional<Lamella_Tensor>:$weight, Optional<Lamella_Tensor>:$bias,
                       DenseI64ArrayAttr:$axes, RealAttr:$eps);
  let assemblyFormat = "$input (`weight` $weight^)? (`bias` $bias^)? `axes` $axes `eps` $eps" # types;
}

def SoftmaxOp : Lamella_TensorOp<"softmax"> {
  let summary = "Softmax over `axes`; with `groups`, over each of so many runs of axis 1";
  let arguments = (ins Lamella_Tensor:$input, DenseI64ArrayAttr:$axes, DefaultValuedAttr<IntAttr, "1">:$groups);
  let assemblyFormat = "$input `axes` $axes (`groups` $groups^)?" # types;
}

def ResampleOp : Lamella_TensorOp<"resample"> {
  let summary = "Interpolates `axes` to the extents `size`";
  let description = [{
    `coordinates` places each output in the input, from the two extents and in exact arithmetic. Where
    `step` and `offset` are given, output `o` lies at `o·step + offset` instead. `rounding` is for `nearest`;
    its default is `floor` with asymmetric coordinates, and `half_up` otherwise.

    ```mlir
    %y = lamella.resample linear %x axes [2] size [12] half_pixel : (tensor<1x8x6xf32>) -> tensor<1x8x12xf32>
    ```
  }];
  let arguments = (ins Lamella_Tensor:$input, ResampleMode:$mode, DenseI64ArrayAttr:$axes, ExtentsAttr:$size,
                       Coordinates:$coordinates, OptionalAttr<Rounding>:$rounding,
                       OptionalAttr<DenseF64ArrayAttr>:$step, OptionalAttr<DenseF64ArrayAttr>:$offset,
                       DefaultValuedAttr<RealAttr, "-0.75">:$cubic_coefficient, UnitAttr:$antialias,
                       UnitAttr:$exclude_outside);
  let assemblyFormat = [{
    $mode $input `axes` $axes `size` custom<Extents>($size) $coordinates (`rounding` $rounding^)?
  }] # types;
}

def PoolOp : Lamella_TensorOp<"pool"> {
  let summary = "The `max` or the `mean` of each window";
  let arguments = (ins Lamella_Tensor:$input, Combiner:$combiner, DenseI64ArrayAttr:$kernel,
                       DenseI64ArrayAttr:$stride, DenseI64ArrayAttr:$dilation, DenseI64ArrayAttr:$before,
                       DenseI64ArrayAttr:$after, UnitAttr:$ceil_mode, UnitAttr:$count_include_pad);
  let assemblyFormat = [{
    $combiner $input `kernel` $kernel `stride` $stride `dilation` $dilation `padding` $before $after
  }] # types;
}

def LinearOp : Lamella_TensorOp<"linear"> {
  let summary = "Multiplies the last axis by a weight `[O, I]`, and adds a bias `[O]`";
  let arguments = (ins Lamella_Tensor:$input, Lamella_Tensor:$weight, Optional<Lamella_Tensor>:$bias);
  let assemblyFormat = "$input `weight` $weight (`bias` $bias^)?" # types;
}

def MatmulOp : Lamella_TensorOp<"matmul"> {
  let summary = "Matrix product, with NumPy's rules for batches and vectors";
  let arguments = (ins Lamella_Tensor:$lhs, Lamella_Tensor:$rhs);
}
