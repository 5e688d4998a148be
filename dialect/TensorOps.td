// Constants, elementwise functions, reductions and data movement.

def ConstantOp : Lamella_Op<"constant", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "A stored tensor: dense elements, or a resource blob";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Lamella_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
  let hasVerifier = 1;
}

def SizeOp : Lamella_TensorOp<"size"> {
  let summary = "An extent as a tensor of rank 0, such as the count that the gradient of a mean divides by";
  let arguments = (ins ExtentAttr:$value);
  let assemblyFormat = "custom<Extent>($value)" # types;
}

def MapOp : Lamella_TensorOp<"map"> {
  let summary = "An elementwise function, with NumPy broadcasting";
  let description = [{
    `dialect/Elementwise.cpp` defines each function. Parameters are operands: `leaky_relu` and `prelu` are
    both `prelu(x, slope)`, and `clip` is `min(max(x, low), high)`.

    ```mlir
    %y = lamella.map "add"(%x, %b) : (tensor<1x8x6xf32>, tensor<8x1xf32>) -> tensor<1x8x6xf32>
    ```
  }];
  let arguments = (ins StrAttr:$function, Variadic<Lamella_Tensor>:$inputs);
  let assemblyFormat = "$function `` `(` $inputs `)`" # types;
}

def CastOp : Lamella_TensorOp<"cast"> {
  let summary = "Rounds to the result's dtype, ties to even; integers saturate";
  let arguments = (ins Lamella_Tensor:$input);
}

class Lamella_QuantizationOp<string mnemonic> : Lamella_TensorOp<mnemonic> {
  let arguments = (ins Lamella_Tensor:$input, Lamella_Tensor:$scale, Optional<Lamella_Tensor>:$zero_point,
                       IntAttr:$axis);
  let description = "`scale` and `zero_point` each hold one value, or one per position along `axis`.";
  let assemblyFormat = "$input `scale` $scale (`zero_point` $zero_point^)? `axis` $axis" # types;
}

def QuantizeOp : Lamella_QuantizationOp<"quantize"> {
  let summary = "`round(x / scale) + zero_point`, saturated";
}

def DequantizeOp : Lamella_QuantizationOp<"dequantize"> {
  let summary = "`(x - zero_point) * scale`";
}

def ReduceOp : Lamella_TensorOp<"reduce"> {
  let summary = "Combines `axes`, which keep an extent of 1; `argmax` takes one axis, and the first of equals";
  let arguments = (ins Lamella_Tensor:$input, Combiner:$combiner, DenseI64ArrayAttr:$axes);
  let assemblyFormat = "$combiner $input `axes` $axes" # types;
}

def ConcatOp : Lamella_TensorOp<"concat"> {
  let summary = "Joins tensors along `axis`";
  let arguments = (ins Variadic<Lamella_Tensor>:$inputs, IntAttr:$axis);
  let assemblyFormat = "$inputs `axis` $axis" # types;
}

def SliceOp : Lamella_TensorOp<"slice"> {
  let summary = "Takes `size` positions along `axis`, from `start` in steps of `step`, which may be negative";
  let arguments = (ins Lamella_Tensor:$input, IntAttr:$axis, ExtentAttr:$start, ExtentAttr:$size, IntAttr:$step);
  let assemblyFormat = [{
    $input `axis` $axis `start` custom<Extent>($start) `size` custom<Extent>($size) `step` $step
  }] # types;
}

def GatherOp : Lamella_TensorOp<"gather"> {
  let summary = "Takes the positions `indices` along `axis`";
  let arguments = (ins Lamella_Tensor:$input, IntAttr:$axis, DenseI64ArrayAttr:$indices);
  let assemblyFormat = "$input `axis` $axis `indices` $indices" # types;
}

def PadOp : Lamella_TensorOp<"pad"> {
  let summary = "Extends every axis by `before` and `after`; a negative amount crops";
  let arguments = (ins Lamella_Tensor:$input, PadMode:$mode, ExtentsAttr:$before, ExtentsAttr:$after,
                       DefaultValuedAttr<RealAttr, "0.0">:$value);
  let assemblyFormat = [{
    $mode $input `by` custom<Extents>($before) custom<Extents>($after) (`value` $value^)?
  }] # types;
}

def ReshapeOp : Lamella_TensorOp<"reshape"> {
  let summary = "The same values in row-major order, in another shape";
  let arguments = (ins Lamella_Tensor:$input, ExtentsAttr:$shape);
  let assemblyFormat = "$input `to` custom<Extents>($shape)" # types;
}

def BroadcastOp : Lamella_TensorOp<"broadcast"> {
  let summary = "Repeats a tensor to `shape`, by NumPy's rules";
  let arguments = (ins Lamella_Tensor:$input, ExtentsAttr:$shape);
  let assemblyFormat = "$input `to` custom<Extents>($shape)" # types;
}

def TransposeOp : Lamella_TensorOp<"transpose"> {
  let summary = "Axis `a` of the result is axis `perm[a]` of the input";
  let arguments = (ins Lamella_Tensor:$input, DenseI64ArrayAttr:$perm);
  let assemblyFormat = "$input `perm` $perm" # types;
}

def PixelShuffleOp : Lamella_TensorOp<"pixel_shuffle"> {
  let summary = "`[N, C·f·f, H, W]` to `[N, C, H·f, W·f]`, and alike for other ranks";
  let arguments = (ins Lamella_Tensor:$input, IntAttr:$factor);
  let assemblyFormat = "$input `factor` $factor" # types;
}

def ReorderOp : Lamella_TensorOp<"reorder"> {
  let summary = "The same tensor in the result type's layout";
  let description = [{
    It stands between a caller's array and the graph. Inside a planned kernel it has `lanes`, the axis along
    which its input is computed, and turns vectors along that axis into vectors along its reader's.

    The result's type may also spell the input's extents in another way that the requirements make equal.
  }];
  let arguments = (ins Lamella_Tensor:$input, OptionalAttr<IntAttr>:$lanes);
  let assemblyFormat = "$input (`lanes` $lanes^)?" # types;
}
