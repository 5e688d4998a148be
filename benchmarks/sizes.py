"""Times loading a model and calling it once at each of many sizes, beside ONNX Runtime."""

import argparse
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import harness
import numpy as np
import onnx
import onnxruntime
import real_models
import torch
from compare import TOLERANCE
from networks import randomise
from safetensors.numpy import load_file, save_file

Shapes = list[tuple[int, ...]]


def piper_decoder(path: Path) -> Shapes:
    """Sentences of 0.4 to 6 seconds."""
    onnx.save(real_models.cut_decoder((1, 192, "frames")), path)
    return [(1, 192, frames) for frames in random.sample(range(32, 513), 200)]


def rrdb(path: Path) -> Shapes:
    torch.onnx.export(real_models.rrdb().requires_grad_(False).apply(randomise).eval(), (torch.randn(1, 3, 16, 16),),
                      path, input_names=["x"], dynamo=False, dynamic_axes={"x": {2: "height", 3: "width"}})
    return random.sample([(1, 3, height, width) for height in range(32, 97) for width in range(32, 97)], 50)


CASES = {case.__name__: case for case in (piper_decoder, rrdb)}


def prepare(case: Callable[[Path], Shapes], folder: Path) -> int:
    random.seed(0)
    torch.manual_seed(0)
    shapes = case(folder / "model.onnx")
    save_file({f"{number:03}": torch.randn(shape).numpy() for number, shape in enumerate(shapes)},
              folder / "inputs.safetensors")
    return len(shapes)


def time_lamella(folder: Path, threads: int) -> tuple[float, float]:
    """The seconds until the model is ready, and in all."""
    command = [str(harness.LAMELLA.with_name("benchmark-sizes")), str(folder), str(threads)]
    ready, total = map(float, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())
    return ready, total


def time_onnxruntime(folder: Path, threads: int) -> tuple[float, float]:
    """It also checks each of Lamella's results."""
    inputs = dict(sorted(load_file(folder / "inputs.safetensors").items()))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    ready = time.perf_counter() - start
    results = {name: session.run(None, {session.get_inputs()[0].name: x})[0] for name, x in inputs.items()}
    total = time.perf_counter() - start
    for name, ours in load_file(folder / "results.safetensors").items():
        if not (found := np.abs(ours - results[name]).max() / np.abs(results[name]).max()) <= TOLERANCE:
            raise SystemExit(f"error: Lamella is off by {found:.2g} of the largest value, at {inputs[name].shape}")
    return ready, total


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run sizes", description=__doc__)
    parser.add_argument("--only", choices=CASES, help="(default: both)")
    parser.add_argument("--threads", type=harness.positive, default=2, help="(default: 2)")
    options = parser.parse_args()

    print(f"{'seconds (to load)':24}{'sizes':>6}{'lamella':>16}{'onnxruntime':>16}{'ratio':>9}")
    for name in [options.only] if options.only else CASES:
        with tempfile.TemporaryDirectory() as folder:
            count = prepare(CASES[name], Path(folder))
            ours, theirs = (timer(Path(folder), options.threads) for timer in (time_lamella, time_onnxruntime))
        cells = "".join(f"{total:9.2f} ({ready:4.1f})" for ready, total in (ours, theirs))
        print(f"{name:24}{count:6}{cells}{theirs[1] / ours[1]:8.2f}x", flush=True)


if __name__ == "__main__":
    main()
