# A U-Net of the kind that denoises images, with made-up weights so that it is one file.
#
#   lamella run examples/unet.yaml --random-inputs
#   lamella bench examples/unet.yaml --profile

inputs:
  image: {shape: [1, 3, 128, 128]}

anchors:
  - &conv {op: conv, padding: 1}
  - &down {op: conv, stride: 2, padding: 1}
  - &up {op: deconv, stride: 2, padding: 1}
  - &norm {op: group_norm, groups: 8}

nodes:
  # Down from 128 x 128 to 32 x 32.
  enc1.conv: {<<: *conv, input: image, weight: enc1.weight}
  enc1.norm: {<<: *norm, input: enc1.conv, weight: enc1.scale, bias: enc1.shift}
  enc1: {op: silu, input: enc1.norm}
  enc2.conv: {<<: *down, input: enc1, weight: enc2.weight}
  enc2.norm: {<<: *norm, input: enc2.conv, weight: enc2.scale, bias: enc2.shift}
  enc2: {op: silu, input: enc2.norm}
  enc3.conv: {<<: *down, input: enc2, weight: enc3.weight}
  enc3.norm: {<<: *norm, input: enc3.conv, weight: enc3.scale, bias: enc3.shift}
  enc3: {op: silu, input: enc3.norm}

  # A residual block at the bottom.
  mid.conv: {<<: *conv, input: enc3, weight: mid.weight}
  mid.norm: {<<: *norm, input: mid.conv, weight: mid.scale, bias: mid.shift}
  mid: {op: silu, input: mid.norm}
  bottom: {op: add, inputs: [enc3, mid]}

  # Up by a deconv, and joined with the encoder's result at that size.
  up2.deconv: {<<: *up, input: bottom, weight: up2.weight}
  up2.norm: {<<: *norm, input: up2.deconv, weight: up2.scale, bias: up2.shift}
  up2: {op: silu, input: up2.norm}
  join2: {op: concat, inputs: [up2, enc2]}
  dec2.conv: {<<: *conv, input: join2, weight: dec2.weight}
  dec2.norm: {<<: *norm, input: dec2.conv, weight: dec2.scale, bias: dec2.shift}
  dec2: {op: silu, input: dec2.norm}

  # Up by interpolation.
  up1: {op: resample, input: dec2, mode: linear, scale: 2}
  join1: {op: concat, inputs: [up1, enc1]}
  dec1.conv: {<<: *conv, input: join1, weight: dec1.weight}
  dec1.norm: {<<: *norm, input: dec1.conv, weight: dec1.scale, bias: dec1.shift}
  dec1: {op: silu, input: dec1.norm}

  noise: {<<: *conv, input: dec1, weight: noise.weight, bias: noise.bias}
  denoised: {op: sub, inputs: [image, noise]}

outputs: [denoised]

weights:
  enc1.weight: {shape: [32, 3, 3, 3], fill: random}
  enc1.scale: {shape: [32], fill: ones}
  enc1.shift: {shape: [32], fill: random}
  enc2.weight: {shape: [64, 32, 3, 3], fill: random}
  enc2.scale: {shape: [64], fill: ones}
  enc2.shift: {shape: [64], fill: random}
  enc3.weight: {shape: [128, 64, 3, 3], fill: random}
  enc3.scale: {shape: [128], fill: ones}
  enc3.shift: {shape: [128], fill: random}
  mid.weight: {shape: [128, 128, 3, 3], fill: random}
  mid.scale: {shape: [128], fill: ones}
  mid.shift: {shape: [128], fill: random}
  up2.weight: {shape: [128, 64, 4, 4], fill: random}
  up2.scale: {shape: [64], fill: ones}
  up2.shift: {shape: [64], fill: random}
  dec2.weight: {shape: [32, 128, 3, 3], fill: random}
  dec2.scale: {shape: [32], fill: ones}
  dec2.shift: {shape: [32], fill: random}
  dec1.weight: {shape: [32, 64, 3, 3], fill: random}
  dec1.scale: {shape: [32], fill: ones}
  dec1.shift: {shape: [32], fill: random}
  noise.weight: {shape: [3, 32, 3, 3], fill: random}
  noise.bias: {values: [0, 0, 0]}
