inputs: {x: {shape: [1, 1, 3]}}
weights: {w: {values: [[[1, 10, 100]]]}}
nodes: {y: {op: conv, input: x, weight: w, algorithm: direct}}
outputs: [y]
