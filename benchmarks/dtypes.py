"""Times the narrow dtypes: int8 files and bf16 arithmetic against the peers, and half-precision models against f32."""

import argparse
import copy
import statistics
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import harness
import networks
import numpy as np
import onnxruntime
import torch
from compare import error, time_peer
from networks import Case
from onnxruntime import quantization

BF16_TOLERANCE = 3e-2
NETWORKS = networks.SUITES["decoders"] | networks.SUITES["encoders"]
SUITES = {
    "int8": {name: NETWORKS[name] for name in ("dcgan", "unet", "mobilenet_v2", "segmenter", "resnet50")},
    "bf16": networks.SUITES["decoders"],
    "half": NETWORKS | networks.SUITES["layers"],
}
Timers = dict[str, Callable[[], float]]


def lamella_timer(model: Path, options: argparse.Namespace, *flags: str) -> Callable[[], float]:
    return lambda: harness.bench_ms(model, options.threads, *flags, *options.flags)


def quantize(folder: Path) -> None:
    """Rewrites the model in QDQ form. Seven-bit weights keep the peers' sums from saturating without VNNI."""
    batches = iter([{"x": np.load(folder / "x.npy")}])

    class Calibration(quantization.CalibrationDataReader):
        def get_next(self) -> Any:
            return next(batches, None)

    (folder / "model.onnx").rename(folder / "f32.onnx")
    quantization.quantize_static(
        folder / "f32.onnx", folder / "model.onnx", Calibration(), per_channel=True, reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        op_types_to_quantize=["Conv", "ConvTranspose", "Gemm", "Add", "Relu", "Clip", "Resize", "MaxPool", "Concat"])


def run_literally(folder: Path) -> Any:
    """The model's result when each op runs as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3  # errors alone
    return onnxruntime.InferenceSession(folder / "model.onnx", options).run(None, {"x": np.load(folder / "x.npy")})[0]


def int8(case: Case, folder: Path, options: argparse.Namespace) -> tuple[Timers, str]:
    """One flipped rounding spreads, so the noise is compared with that of the same file run op by op."""
    model, x = case.save(folder)
    truth = model(x).numpy()
    quantize(folder)
    harness.lamella("run", case, folder, options.threads, "-o", f"{folder}/lamella.npy", *options.flags)
    noise = np.linalg.norm(np.load(folder / "lamella.npy") - truth) / np.linalg.norm(run_literally(folder) - truth)
    if not 0.75 <= noise <= 1.25:
        raise SystemExit(f"error: Lamella has {noise:.2f} times the quantization noise that it should")
    return {"onnxruntime": lambda: time_peer("onnxruntime", folder, options.threads),
            "openvino": lambda: time_peer("openvino", folder, options.threads),
            "lamella in direct f32": lamella_timer(folder / "f32.onnx", options, "--algorithm", "direct"),
            "lamella": lamella_timer(folder / "model.onnx", options)}, f"noise {noise:.2f}"


def bf16(case: Case, folder: Path, options: argparse.Namespace) -> tuple[Timers, str]:
    model, x = case.save(folder)
    harness.lamella("run", case, folder, options.threads, "--precision", "bf16", "-o", f"{folder}/lamella.npy",
                    *options.flags)
    if not (found := error(folder / "lamella.npy", model(x).numpy())) <= BF16_TOLERANCE:
        raise SystemExit(f"error: Lamella is off by {found:.2g} of the largest value")
    return {"openvino": lambda: time_peer("openvino_bf16", folder, options.threads),
            "lamella in f32": lamella_timer(folder / "model.onnx", options),
            "lamella": lamella_timer(folder / "model.onnx", options, "--precision", "bf16")}, f"error {found:.1e}"


def half(case: Case, folder: Path, options: argparse.Namespace) -> tuple[Timers, str]:
    model, x = case.save(folder)
    timers = {"f32": lamella_timer(folder / "model.onnx", options)}
    for name, dtype in {"bf16": torch.bfloat16, "f16": torch.float16}.items():
        with redirect_stdout(None):
            torch.onnx.export(copy.deepcopy(model).to(dtype), (x.to(dtype),), folder / f"{name}.onnx",
                              opset_version=22, external_data=False, verbose=False)
        timers[f"lamella in {name}"] = lamella_timer(folder / f"{name}.onnx", options)
    return timers, ""


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run dtypes", description=__doc__)
    parser.add_argument("--threads", type=harness.positive, default=2, help="(default: 2)")
    options = harness.parse_options(parser, list(SUITES), SUITES)
    ratios: dict[str, list[float]] = {}
    for suite, name, case, folder in harness.each_case(options):
        timers, remark = {"int8": int8, "bf16": bf16, "half": half}[suite](case, folder, options)
        rounds = [{who: timer() for who, timer in timers.items()} for _ in range(options.rounds)]
        times = {who: min(turn[who] for turn in rounds) for who in timers}
        # Of two half-precision models, the slower counts.
        ours = times.get("lamella") or max(ms for who, ms in times.items() if who.startswith("lamella"))
        ratio = min(ms for who, ms in times.items() if not who.startswith("lamella")) / ours
        ratios.setdefault(suite, []).append(ratio)
        cells = ", ".join(f"{who} {ms:.3f} ms" for who, ms in times.items())
        print(f"{suite} {name:18}{ratio:5.2f}x  {cells}  {remark}", flush=True)
    for suite, found in ratios.items():
        print(f"{suite}: {statistics.geometric_mean(found):.2f}x (geometric mean); the worst is {min(found):.2f}x")


if __name__ == "__main__":
    main()
