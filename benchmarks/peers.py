"""Runs one peer on one model: peers.py NAME FOLDER THREADS. It leaves NAME.npy and NAME.json in the folder.

Each peer gets a process of its own, because their thread pools and libraries clash.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[], Any]


def median_ms(run: Run) -> float:
    """Warms up and measures for as long as `lamella bench` does."""
    def repeat(calls: int, seconds: float) -> list[float]:
        times: list[float] = []
        deadline = time.perf_counter() + seconds
        while (start := time.perf_counter()) < deadline or len(times) < calls:
            run()
            times.append(time.perf_counter() - start)
        return times

    repeat(2, 0.15)
    return 1000 * statistics.median(repeat(5, 0.5))


def pytorch(folder: Path, x: Any, threads: int) -> Run:
    """Eager mode, in the faster of its two memory formats. The conversions to and from that are not timed."""
    import torch

    def prepared(memory_format: Any) -> Run:
        model = torch.load(folder / "model.pickle", weights_only=False).to(memory_format=memory_format)
        tensor = torch.from_numpy(x).contiguous(memory_format=memory_format)
        return lambda: model(tensor)

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    formats = [torch.contiguous_format, *{4: [torch.channels_last], 5: [torch.channels_last_3d]}.get(x.ndim, [])]
    return min(map(prepared, formats), key=median_ms)


def onnxruntime(folder: Path, x: Any, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"x": x})[0]


def openvino(folder: Path, x: Any, threads: int, dtype: str = "f32") -> Run:
    from openvino import Core

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": dtype}
    request = Core().compile_model(folder / "model.onnx", "CPU", settings).create_infer_request()
    return lambda: request.infer([x], share_inputs=True, share_outputs=True)[0]


def ncnn(folder: Path, x: Any, threads: int) -> Run:
    """Converted by pnnx, and run one sample at a time."""
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    for option in ("vulkan_compute", "fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    if net.load_param(str(folder / "model.ncnn.param")) or net.load_model(str(folder / "model.ncnn.bin")):
        sys.exit("ncnn cannot load the converted model")

    def infer(sample: Any) -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(sample))
            return extractor.extract("out0")[1]

    return lambda: [infer(sample) for sample in x]


PEERS = {peer.__name__: peer for peer in (pytorch, onnxruntime, openvino, ncnn)}


def main(name: str, folder: Path, threads: int) -> None:
    engines: dict[str, Callable[..., Run]] = {**PEERS, "openvino_bf16": partial(openvino, dtype="bf16")}
    run = engines[name](folder, np.load(folder / "x.npy"), threads)
    np.save(folder / f"{name}.npy", np.stack([np.asarray(sample) for sample in run()]))
    (folder / f"{name}.json").write_text(json.dumps({"median_ms": median_ms(run)}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
