"""Times a training step, forward and backward, against PyTorch's, and measures the peak memory of both."""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import harness
import networks
import numpy as np
import torch
from memory import peak_mib
from peers import median_ms as median_ms  # for the processes that time PyTorch
from safetensors.torch import load_file
from torch import Tensor, nn

# Rounding can flip a ReLU, which changes single gradients by their whole size. So they are judged by their norm.
TOLERANCE = 5e-2


def learned(model: nn.Module) -> dict[str, nn.Parameter]:
    """The batch norms are frozen, as when a model is fine-tuned."""
    return {name: parameter for name, parameter in model.named_parameters()
            if not isinstance(model.get_submodule(name.rpartition(".")[0]), nn.BatchNorm2d)}


def pytorch_step(folder: Path, channels_last: bool, dtype: torch.dtype = torch.float32) -> Callable[[], list[Tensor]]:
    memory_format = torch.channels_last if channels_last else torch.contiguous_format
    model = torch.load(folder / "model.pickle", weights_only=False).to(dtype=dtype, memory_format=memory_format)
    x, dy = (torch.from_numpy(np.load(folder / f"{name}.npy")).to(dtype) for name in ("x", "dy"))
    x = x.contiguous(memory_format=memory_format)
    weights = [parameter.requires_grad_() for parameter in learned(model).values()]
    return lambda: list(torch.autograd.grad(model(x), weights, dy))


@dataclass
class Step(networks.Case):
    """Every learned weight is an input of the model, so each call packs it again."""

    def export(self, model: nn.Module, x: Tensor, path: Path) -> None:
        self.names = list(learned(model))
        torch.onnx.export(model, (x,), path, input_names=["x"], output_names=["y"], optimize=False,
                          external_data=False, verbose=False)
        np.save(path.with_name("dy.npy"), torch.randn(model(x).shape).numpy())
        for name, parameter in learned(model).items():
            np.save(path.with_name(f"{name}.npy"), parameter.numpy())

    def lamella_arguments(self, folder: Path) -> list[str]:
        return [*super().lamella_arguments(folder), "--input", f"grad.y={folder}/dy.npy",
                *(word for name in self.names
                  for word in ("--from", name, "--gradient", name, "--input", f"{name}={folder}/{name}.npy"))]


STEPS = {
    "dcgan": Step((16, 100, 1, 1), networks.dcgan),
    "unet": Step((2, 3, 128, 128), networks.unet),
    "mobilenet_v2": Step((4, 3, 224, 224), networks.mobilenet_v2),
}


def in_own_process(statement: str, threads: int) -> list[str]:
    return [sys.executable, "-B", "-c", f"from training import *; torch.set_num_threads({threads}); {statement}"]


def race(step: Step, folder: Path, options: argparse.Namespace) -> dict[str, float]:
    step.save(folder)
    run = ["run", *step.lamella_arguments(folder), "--threads", options.threads, *options.flags]
    our_mib = peak_mib(harness.LAMELLA, *run, "-o", folder / "found.safetensors")
    found = load_file(folder / "found.safetensors")
    for name, truth in zip(step.names, pytorch_step(folder, False, torch.float64)(), strict=True):
        if not (error := float((found[f"grad.{name}"] - truth).norm() / truth.norm())) <= TOLERANCE:
            raise SystemExit(f"error: the gradient of {name} is off by {error:.2g} of its norm")

    steps = [f"pytorch_step(Path({str(folder)!r}), {last})" for last in (False, True)]
    theirs, ours = [], []
    for _ in range(options.rounds):
        theirs.append(json.loads(subprocess.check_output(
            in_own_process(f"print(min(map(median_ms, [{', '.join(steps)}])))", options.threads),
            cwd=Path(__file__).parent)))
        ours.append(harness.report("bench", step, folder, options.threads, *options.flags)["median_ms"])
    their_mib = min(peak_mib(*in_own_process(f"{step}()", options.threads)) for step in steps)
    their_idle_mib = peak_mib(*in_own_process("", options.threads))
    our_idle_mib = peak_mib(harness.LAMELLA, "--version")
    return {"pytorch ms": min(theirs), "lamella ms": min(ours), "ratio": min(theirs) / min(ours),
            "pytorch MiB": their_mib, "lamella MiB": our_mib,
            "pytorch net": their_mib - their_idle_mib, "lamella net": our_mib - our_idle_mib}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run training", description=__doc__)
    parser.add_argument("--threads", type=harness.positive, default=2, help="(default: 2)")
    options = harness.parse_options(parser, ["training"], {"training": STEPS})
    ratios: list[float] = []
    for _, name, step, folder in harness.each_case(options):
        assert isinstance(step, Step)
        figures = race(step, folder, options)
        if not ratios:
            print(f"{'':16}" + "".join(f"{title:>14}" for title in figures))
        print(f"{name:16}" + "".join(f"{figure:14.2f}" for figure in figures.values()), flush=True)
        ratios.append(figures["ratio"])
    print(f"{statistics.geometric_mean(ratios):.2f}x PyTorch (geometric mean)")


if __name__ == "__main__":
    main()
