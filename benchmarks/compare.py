"""Checks Lamella and its peers against float64, and then times them in turns on the same threads."""

import argparse
import json
import platform
import re
import statistics
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import chart
import harness
import numpy as np
import torch
from networks import Case
from peers import PEERS, SECONDS

TOLERANCE = 1e-4
# A peer makes no promise of accuracy. It only has to have computed the same thing.
PEER_TOLERANCE = 1e-2


def relative_error(found: Any, truth: Any) -> float:
    return float(np.abs(found - truth).max() / np.abs(truth).max()) if found.shape == truth.shape else np.inf


def error(path: Path, truth: Any) -> float:
    return relative_error(np.load(path), truth)


def allowed_error(plain: Any, truth: Any) -> float:
    """The promise: within the tolerance, or within 30 times the error of plain f32 where the data cancels."""
    return max(TOLERANCE, 30 * relative_error(plain, truth))


def call(*command: object, folder: Path) -> str:
    return subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, check=True).stdout


def convert_for_ncnn(model: torch.nn.Module, x: torch.Tensor, folder: Path) -> None:
    import pnnx

    torch.jit.trace(model, x[:1]).save(folder / "model.pt")
    call(pnnx.EXEC_PATH, "model.pt", f"inputshape={list(x[:1].shape)}".replace(" ", ""), "fp16=0", folder=folder)


def time_peer(name: str, folder: Path, threads: int) -> float:
    script = Path(__file__).with_name("peers.py")
    return harness.medians(call(sys.executable, "-B", script, name, threads, SECONDS, folder, folder=folder))[0]


def race(case: Case, folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    model, x = case.save(folder)
    plain = model(x).numpy()
    truth = model.double()(x.double()).numpy()
    allowed = allowed_error(plain, truth)
    harness.lamella("run", case, folder, options.threads, "-o", f"{folder}/lamella.npy", *options.flags)
    if not (found := error(folder / "lamella.npy", truth)) <= allowed:
        raise SystemExit(f"error: Lamella is off by {found:.2g} of the largest value, where {allowed:.2g} is allowed")

    reports, left_out = [], {name: reason for name, reason in case.left_out if name in options.peers}
    times: dict[str, list[float]] = {name: [] for name in options.peers}
    for turn in range(options.rounds):
        for name in [name for name in times if name not in left_out]:
            try:
                if name == "ncnn" and turn == 0:
                    convert_for_ncnn(model.float(), x, folder)
                times[name].append(time_peer(name, folder, options.threads))
            except subprocess.CalledProcessError as failure:
                left_out[name] = (failure.stderr.strip() or f"exit status {failure.returncode}").splitlines()[-1]
                continue
            if not (off := error(folder / f"{name}.npy", truth)) <= PEER_TOLERANCE:
                left_out[name] = f"its result is off by {off:.2g} of the largest value"
        reports.append(harness.report("bench", case, folder, options.threads, *options.flags))

    peers = {name: min(rounds) for name, rounds in times.items() if name not in left_out}
    if not peers:
        raise SystemExit(f"error: no peer ran this case: {left_out}")
    ours = min(report["median_ms"] for report in reports)
    return {"lamella_ms": ours, "peers_ms": peers, "ratio": min(peers.values()) / ours, "left_out": left_out,
            "error": found, "compile_ms": min(report["compile_ms"] for report in reports)}


def print_row(name: str, result: dict[str, Any], peers: list[str]) -> None:
    times = [*(result["peers_ms"].get(peer) for peer in peers), result["lamella_ms"]]
    cells = "".join(f"{ms:13.3f}" if ms else f"{'-':>13}" for ms in times)
    print(f"{name:24}{cells}{result['ratio']:8.2f}x", flush=True)
    for peer, reason in result["left_out"].items():
        print(f"  {peer} is left out: {reason}")


def processor() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


def output_path(text: str) -> Path:
    """Checked at once, since a run takes minutes."""
    if not Path(text).parent.is_dir() or Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"cannot write a file at '{text}'")
    return Path(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument("--threads", type=harness.positive, default=2, help="(default: 2)")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--json", type=output_path, metavar="FILE", help="save every figure")
    parser.add_argument("--chart", type=output_path, metavar="FILE", help="draw the ratios as SVG")
    options = harness.parse_options(parser, ["decoders", "layers", "encoders"])

    print(f"{'ms':24}" + "".join(f"{name:>13}" for name in [*options.peers, "lamella"]) + f"{'ratio':>9}")
    suites: dict[str, dict[str, Any]] = {}
    for suite, name, case, folder in harness.each_case(options):
        suites.setdefault(suite, {})[name] = race(case, folder, options)
        print_row(name, suites[suite][name], options.peers)
    for suite, results in suites.items():
        ratios = {name: result["ratio"] for name, result in results.items()}
        worst = min(ratios, key=ratios.__getitem__)
        print(f"{suite}: {statistics.geometric_mean(ratios.values()):.2f}x the fastest peer (geometric mean); "
              f"the worst is {worst}, at {ratios[worst]:.2f}x")

    versions = {name: version("torch" if name == "pytorch" else name) for name in options.peers}
    document = {"processor": processor(), "threads": options.threads, "flags": options.flags, "versions": versions,
                "suites": suites}
    if options.json:
        options.json.write_text(json.dumps(document, indent=1) + "\n")
    if options.chart:
        options.chart.write_text(chart.draw(document))


if __name__ == "__main__":
    main()
