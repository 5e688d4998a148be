"""Times whole calls from Python of a model that does next to nothing."""

import statistics
import timeit
from collections.abc import Callable

import numpy as np
import onnx
import torch

import lamella

RELU = '<ir_version: 8, opset_import: ["" : 17]> relu (float[N, 16] x) => (float[N, 16] y) { y = Relu(x) }'
CALLS = 20_000


def report(name: str, call: Callable[[], object]) -> None:
    seconds = statistics.median(timeit.repeat(call, number=CALLS, repeat=7))
    print(f"{name:48} {1e6 * seconds / CALLS:5.1f} µs")


def main() -> None:
    file = onnx.parser.parse_model(RELU).SerializeToString()
    fixed, opened = lamella.compile(file, dims={"N": 1}), lamella.compile(file, typical={"N": 1})
    session = lamella.InferenceSession(file)
    array, larger, tensor = np.ones((1, 16), np.float32), np.ones((3, 16), np.float32), torch.ones(1, 16)
    report("A NumPy array", lambda: fixed(array))
    report("A PyTorch tensor", lambda: fixed(tensor))
    report("An open dimension, at another size", lambda: opened(larger))
    report("InferenceSession.run, with an open dimension", lambda: session.run(None, {"x": larger}))


if __name__ == "__main__":
    main()
