# The libraries beside this file were compiled from it by Lamella 0.1.0, with --cpu nehalem and --cpu cortex-a53.
# They stand for the files that users have stored, so they are never compiled again.
inputs: {x: {shape: [1, 1, T], layout: nwc}}
weights: {w: {values: [[[1, 10, 100]]]}}
nodes: {y: {op: deconv, input: x, weight: w, stride: 2, algorithm: direct}}
outputs: [y]
