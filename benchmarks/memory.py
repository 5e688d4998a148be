"""Measures the peak memory of loading a model and calling it once, beside ONNX Runtime's."""

import argparse
import subprocess
import sys
from pathlib import Path

import harness
from compare import TOLERANCE, error

# A process's peak starts from its parent's size, so a small one stands between this script and each contender.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
ONE_CALL = """
import numpy, pathlib, peers, sys
folder = pathlib.Path(sys.argv[1])
peers.onnxruntime(folder, numpy.load(folder / "x.npy"), int(sys.argv[2]))()
"""


def peak_mib(*command: object) -> float:
    done = subprocess.run([sys.executable, "-c", LAUNCHER, *map(str, command)], cwd=Path(__file__).parent,
                          stdout=subprocess.PIPE, check=False)
    if done.returncode:
        raise SystemExit(f"error: {command[0]} failed")
    return int(done.stdout) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run memory", description=__doc__)
    parser.add_argument("--threads", type=harness.positive, default=2, help="(default: 2)")
    options = harness.parse_options(parser, ["full_size"])

    python = peak_mib(sys.executable, "-c", "import numpy")
    print(f"{'MiB':24}{'onnxruntime':>13}{'lamella':>13}{'ratio':>9}{'error':>10}")
    for _, name, case, folder in harness.each_case(options):
        model, x = case.save(folder)
        ours = peak_mib(harness.LAMELLA, "run", *case.lamella_arguments(folder), "--threads", options.threads,
                        "-o", folder / "lamella.npy", *options.flags)
        # At these sizes float64 takes minutes, so PyTorch's f32 stands in for it.
        if not (found := error(folder / "lamella.npy", model(x).numpy())) <= TOLERANCE:
            raise SystemExit(f"error: Lamella is off by {found:.2g} of the largest value, on {name}")
        theirs = peak_mib(sys.executable, "-B", "-c", ONE_CALL, folder, options.threads) - python
        print(f"{name:24}{theirs:13.0f}{ours:13.0f}{theirs / ours:8.2f}x{found:10.1e}", flush=True)


if __name__ == "__main__":
    main()
