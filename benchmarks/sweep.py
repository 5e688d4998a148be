"""Times hundreds of random layers and short chains against the fastest peer, and prints the distribution."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import blocked
import dtypes
import harness
import numpy as np
import onnx
import peers
import random_cases
import torch
from compare import TOLERANCE, allowed_error, output_path, relative_error
from random_cases import Gradients, RandomCase
from safetensors.torch import load_file, save_file
from torch import Tensor

BUILD = harness.LAMELLA.parents[1]
SECONDS = 0.1
# Each engine's process times this many cases, so that starting it costs little and the turns still come often.
BATCH = 20
# Rounding can flip a ReLU or a quantized value, so these results are judged by their norm.
LOOSE_TOLERANCE = 5e-2

warnings.simplefilter("ignore", torch.jit.TracerWarning)
warnings.filterwarnings("ignore", category=UserWarning, module="torch.onnx")


def peers_of(case: RandomCase) -> list[str]:
    if case.backward:
        return ["pytorch_plain"]
    return {"int8": ["onnxruntime", "openvino"], "bf16": ["pytorch_plain", "openvino_bf16"]}.get(
        case.dtype, ["pytorch_plain", "onnxruntime", "openvino"])


def lamella_model(case: RandomCase, folder: Path) -> Path:
    return folder / ("model.mlir" if case.backward or case.block or case.is_open else "model.onnx")


def off_by(case: RandomCase, found: Tensor, truth: Tensor) -> float:
    """As a share of what is allowed."""
    if found.shape != truth.shape:
        return np.inf
    exact = case.dtype == "f32" and not case.backward
    size, error = (float(torch.linalg.vector_norm(t, np.inf if exact else 2)) for t in (truth, found - truth))
    return error / (max(size, 1e-3) * (TOLERANCE if exact else LOOSE_TOLERANCE))


def import_open(case: RandomCase, model: torch.nn.Module, x: Tensor, folder: Path) -> bool:
    """Plans for the input's sizes, and returns whether they can all stay open."""
    spatial = range(1, x.ndim - 1) if case.channels_last else range(2, x.ndim)
    torch.onnx.export(model, (x,), folder / "open.onnx", input_names=["x"], output_names=["y"], opset_version=20,
                      dynamo=False, dynamic_axes={"x": {axis: f"D{axis}" for axis in spatial}})
    source = [f"{folder}/open.onnx", "--input", f"x={folder}/x.npy"]
    return all(subprocess.run([harness.LAMELLA, *command, *source], capture_output=True, check=False).returncode == 0
               for command in (["compile", "--emit", "mlir"], ["import", "-o", f"{folder}/model.mlir"]))


def prepare(case: RandomCase, folder: Path, threads: int) -> Tensor:
    """Writes each engine's files, checks Lamella's result, and returns the right one."""
    model, x = case.build()
    inputs = {"x": x}
    np.save(folder / "x.npy", x.numpy())
    torch.onnx.export(model, (x,), folder / "model.onnx", input_names=["x"], output_names=["y"], opset_version=20,
                      dynamo=False, export_params=not case.backward, do_constant_folding=not case.backward)
    case.is_open = case.is_open and import_open(case, model, x, folder)
    if case.backward:
        inputs["grad.y"] = torch.randn(model(x).shape)
        used = {value.name for value in onnx.load(folder / "model.onnx").graph.input}
        inputs |= {name: tensor for name, tensor in model.state_dict().items() if name in used}
        wanted = [word for name in ["x", *dict(model.named_parameters())] for word in ("--gradient", name)]
        subprocess.run([harness.LAMELLA, "import", folder / "model.onnx", *wanted, "-o", folder / "model.mlir"],
                       check=True)
        model = Gradients(model, inputs["grad.y"])
    torch.save(model, folder / "model.pickle")
    if case.dtype == "int8":
        dtypes.quantize(folder)
    truth = torch.from_numpy(dtypes.run_literally(folder)) if case.dtype == "int8" else model(x).detach()
    if case.block:
        subprocess.run([harness.LAMELLA, "import", folder / "model.onnx", "-o", folder / "model.mlir"], check=True)
        blocked.block_ports(folder / "model.mlir", x.ndim, case.block)
        inputs["x"] = blocked.stored(x, case.block)
    save_file(inputs, folder / "inputs.safetensors")
    harness.output_of("run", threads, str(lamella_model(case, folder)), "--inputs", f"{folder}/inputs.safetensors",
                      "-o", f"{folder}/found.safetensors")
    found = load_file(folder / "found.safetensors")["grad.x" if case.backward else "y"]
    share = off_by(case, found, blocked.stored(truth, case.block))
    # Where the data cancels, or along a long axis, PyTorch's own result is too far off in f32.
    if share > 1 and case.dtype == "f32" and not case.backward:
        plain, truth = truth, model.double()(x.double()).float()
        share = relative_error(found.numpy(), blocked.stored(truth, case.block).numpy()) / allowed_error(
            plain.numpy(), truth.numpy())
    if not share <= 1:
        raise SystemExit(f"error: in case {folder.name}, Lamella is off by {share:.2g} times what is allowed")
    return truth


def time_engine(name: str, folders: list[Path], threads: int) -> dict[Path, float]:
    """A case on which the engine fails ends its process, which starts again after that case."""
    python = BUILD / "venv/bin/python" if name == "lamella" else sys.executable
    times: dict[Path, float] = {}
    while folders:
        done = subprocess.run([python, "-B", peers.__file__, name, str(threads), str(SECONDS), *folders], text=True,
                              capture_output=True, check=False, env=os.environ | {"PYTHONPATH": str(BUILD / "python")})
        if done.returncode and name == "lamella":
            raise SystemExit(done.stderr)
        found = harness.medians(done.stdout)
        times |= dict(zip(folders, found, strict=False))
        folders = folders[len(found) + 1:]
    return times


def time_lamella(case: RandomCase, folder: Path, threads: int, peer_ms: float) -> float:
    model, inputs = lamella_model(case, folder), folder / "inputs.safetensors"
    timing = ["--inputs", inputs, "--threads", threads, "--iterations", max(5, round(1000 * SECONDS / peer_ms))]
    if case.interface == "python":
        return time_engine("lamella", [folder], threads)[folder]
    if case.interface == "library":
        harness.output_of("compile", threads, str(model), "-o", f"{folder}/model.so")
    command: list[Any] = {"command": [harness.LAMELLA, "bench", model, *timing],
                          "library": [BUILD / "bin/lamella-run", folder / "model.so", *timing],
                          "c++": [BUILD / "bin/benchmark-call", model, inputs, threads, SECONDS]}[case.interface]
    return harness.medians(subprocess.check_output(list(map(str, command)), text=True))[0]


def race(seeds: list[int], room: Path, options: argparse.Namespace) -> dict[int, dict[str, Any]]:
    cases, truths = {}, {}
    for seed in seeds:
        (folder := room / str(seed)).mkdir(parents=True, exist_ok=True)
        cases[folder] = random_cases.draw(seed)
        truths[folder] = prepare(cases[folder], folder, options.threads)
    times: dict[Path, dict[str, float]] = {folder: {} for folder in cases}
    ours = dict.fromkeys(cases, np.inf)
    for _ in range(options.rounds):
        for peer in sorted({peer for case in cases.values() for peer in peers_of(case)}):
            folders = [folder for folder, case in cases.items() if peer in peers_of(case)]
            for folder, ms in time_engine(peer, folders, options.threads).items():
                # A peer only has to have computed the same thing.
                found, truth = torch.from_numpy(np.load(folder / f"{peer}.npy")), truths[folder]
                if found.shape == truth.shape and (found - truth).norm() <= 0.1 * max(float(truth.norm()), 1e-3):
                    times[folder][peer] = min(ms, times[folder].get(peer, np.inf))
        for folder, case in cases.items():
            if not times[folder]:
                raise SystemExit(f"error: no peer ran case {folder.name}")
            ours[folder] = min(ours[folder], time_lamella(case, folder, options.threads, min(times[folder].values())))
    return {int(folder.name): {"ratio": min(times[folder].values()) / ours[folder], "lamella_ms": ours[folder],
                               "peers_ms": times[folder], "traits": case.traits(), "shape": case.shape,
                               "layers": " ".join(repr(case.layers).split())} for folder, case in cases.items()}


def print_distribution(results: dict[int, dict[str, Any]]) -> None:
    groups: dict[tuple[str, str], list[float]] = defaultdict(list)
    for result in results.values():
        for trait in [("", "all"), *result["traits"].items()]:
            groups[trait].append(result["ratio"])
    print(f"\n{'':28}{'cases':>7}{'level':>7}{'worst':>7}{'median':>8}{'mean':>7}")
    for (trait, value), ratios in sorted(groups.items()):
        print(f"{trait:12}{value:16}{len(ratios):7}{sum(ratio >= 1 for ratio in ratios) / len(ratios):7.0%}"
              f"{min(ratios):7.2f}{statistics.median(ratios):8.2f}{statistics.geometric_mean(ratios):7.2f}")
    print("\nThe slowest:")
    for seed, result in sorted(results.items(), key=lambda item: item[1]["ratio"])[:10]:
        print(f"{seed:6}{result['ratio']:6.2f}x  {result['shape']} {result['layers']}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run sweep", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first case's number (default: 0)")
    parser.add_argument("--count", type=harness.positive, default=300, help="(default: 300)")
    parser.add_argument("--rounds", type=harness.positive, default=2, help="the best round counts (default: 2)")
    parser.add_argument("--threads", type=harness.positive, default=2, help="(default: 2)")
    parser.add_argument("--json", type=output_path, metavar="FILE", help="save every figure")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave each case's files here, to profile")
    options = parser.parse_args()

    seeds = list(range(options.seed, options.seed + options.count))
    results: dict[int, dict[str, Any]] = {}
    for start in range(0, len(seeds), BATCH):
        with tempfile.TemporaryDirectory() as room:
            batch = race(seeds[start:start + BATCH], (options.keep or Path(room)).resolve(), options)
        for seed, result in batch.items():
            print(f"{seed:6}{result['ratio']:7.2f}x{result['lamella_ms']:10.3f} ms  "
                  f"{', '.join(result['traits'].values())}", flush=True)
        results |= batch
        if options.json:
            options.json.write_text(json.dumps(results, indent=1) + "\n")
    print_distribution(results)


if __name__ == "__main__":
    main()
