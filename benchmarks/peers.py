"""Times one engine: peers.py NAME THREADS SECONDS FOLDER... It prints each model's time, and leaves NAME.npy.

Each peer gets a process of its own, because their thread pools and libraries clash.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[], Any]
# As long as `lamella bench` measures.
SECONDS = 0.5


def median_ms(run: Run, duration: float = SECONDS) -> float:
    def repeat(calls: int, seconds: float) -> list[float]:
        times: list[float] = []
        begin = time.perf_counter()
        # A peer's slowest fallbacks take seconds a call, and need no repeating to be found slow.
        while (start := time.perf_counter()) < begin + (4 * duration if len(times) < calls else seconds):
            run()
            times.append(time.perf_counter() - start)
        return times

    repeat(2, 0.3 * duration)
    return 1000 * statistics.median(repeat(5, duration))


def pytorch(folder: Path, x: Any, threads: int, plain: bool = False) -> Run:
    """Eager mode, in the faster of its two memory formats. The conversions to and from that are not timed."""
    import torch

    def prepared(memory_format: Any) -> Run:
        model = torch.load(folder / "model.pickle", weights_only=False).to(memory_format=memory_format)
        tensor = torch.from_numpy(x).contiguous(memory_format=memory_format)
        return lambda: model(tensor)

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    if plain:
        return prepared(torch.contiguous_format)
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


def lamella(folder: Path, x: Any, threads: int) -> Run:
    """The Python package, on the same array as the peers. Any other input, or a blocked one, is made up."""
    from ml_dtypes import bfloat16

    import lamella

    model = lamella.compile(next(folder.glob("*.mlir"), folder / "model.onnx"), threads=threads)
    arrays = [x if port.name == "x" and not port.layout
              else np.random.rand(*port.stored_shape).astype({"f32": np.float32, "bf16": bfloat16}[port.dtype])
              for port in model.inputs]
    return (lambda: model(*arrays)[0]) if len(model.outputs) > 1 else lambda: model(*arrays)


PEERS = {peer.__name__: peer for peer in (pytorch, onnxruntime, openvino, ncnn)}
ENGINES: dict[str, Callable[..., Run]] = {**PEERS, "lamella": lamella, "pytorch_plain": partial(pytorch, plain=True),
                                          "openvino_bf16": partial(openvino, dtype="bf16")}


def main(name: str, threads: int, seconds: float, folders: list[Path]) -> None:
    for folder in folders:
        run = ENGINES[name](folder, np.load(folder / "x.npy"), threads)
        np.save(folder / f"{name}.npy", np.stack([np.asarray(sample) for sample in run()]))
        print(f"median {median_ms(run, seconds)} ms", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), list(map(Path, sys.argv[4:])))
