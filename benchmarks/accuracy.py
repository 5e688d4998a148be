"""Measures the error of trained models on inputs that are hard for Winograd's algorithm, against float64."""

import argparse
import copy
from collections.abc import Callable

import harness
import numpy as np
import torch
from compare import allowed_error, error, relative_error
from torch import Tensor


def per_channel(x: Tensor, values: Tensor) -> Tensor:
    return values.reshape(-1, *[1] * (x.ndim - 2))


# Each is made from Gaussian noise of the model's shape.
INPUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "gaussian": lambda x: x,
    "smooth": lambda x: x.cumsum(-1) / x.shape[-1] ** 0.5,
    "flat": lambda x: torch.ones_like(x),
    "far from zero": lambda x: x + 100,
    "raw pixels": lambda x: (128 + 40 * x).round().clamp(0, 255),
    "uneven channels": lambda x: x * per_channel(x, torch.logspace(-2, 2, x.shape[1])),
    "sparse": lambda x: 30 * x * (torch.rand_like(x) < 0.002),
}
ALGORITHMS = ("direct", "auto", "winograd")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run accuracy", description=__doc__)
    trained = {"trained": {name: case for name, case in harness.SUITES["real"].items() if case.trained}}
    options = harness.parse_options(parser, ["trained"], trained)

    print(f"{'error':34}" + "".join(f"{name:>10}" for name in ("pytorch", *ALGORITHMS)))
    broken = False
    for _, name, case, folder in harness.each_case(options):
        model, noise = case.save(folder)
        exact = copy.deepcopy(model).double()
        for kind, make in INPUTS.items():
            np.save(folder / "x.npy", (x := make(noise)).numpy())
            plain, truth = model(x).numpy(), exact(x.double()).numpy()
            errors = []
            for algorithm in ALGORITHMS:
                harness.lamella("run", case, folder, 2, "--algorithm", algorithm, "-o", f"{folder}/y.npy",
                                *options.flags)
                errors.append(error(folder / "y.npy", truth))
            kept = all(found <= allowed_error(plain, truth) for found in errors)
            broken |= not kept
            print(f"{name:16}{kind:18}" + "".join(f"{found:10.1e}" for found in (relative_error(plain, truth), *errors))
                  + ("" if kept else "  outside the promise"), flush=True)
    raise SystemExit(int(broken))


if __name__ == "__main__":
    main()
