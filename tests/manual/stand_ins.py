"""Small files with the names and the interfaces of those that the manual speaks of."""

import json
import struct
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save


def write_conv(path, shape, operand="x", source=None):
    """A conv of `operand`, which is the input, or else follows from the input `source`."""
    weight = np.ones([4, shape[1]] + [1] * (len(shape) - 2), np.float32)
    nodes = [helper.make_node("Relu", [source], [operand])] if source else []
    nodes.append(helper.make_node("Conv", [operand, "conv1.weight"], ["y"]))
    graph = helper.make_graph(
        nodes,
        "stand-in",
        [helper.make_tensor_value_info(source or operand, TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weight, "conv1.weight")],
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def write_ones(path, shapes):
    header, size = {}, 0
    for name, shape in shapes.items():
        start, size = size, size + 4 * int(np.prod(shape))
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, size]}
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + np.ones(size // 4, np.float32).tobytes())


def write_stand_ins():
    for name in ("model.onnx", "resnet50.onnx"):
        write_conv(name, ["N", 3, "H", "W"])
    write_conv("vae.onnx", [1, 4, "H", "W"], "latent")
    write_conv("voice.onnx", [1, 192, "T"], "latent", source="text")
    write_conv("en_US-ljspeech-medium.onnx", [1, 192, "T"], "/Mul_7_output_0", source="text")
    for name, size in {"x.npy": 32, "picture.npy": 32, "small.npy": 8, "large.npy": 100}.items():
        np.save(name, np.random.default_rng(0).random((1, 3, size, size), np.float32))
    write_ones(
        "block.safetensors", {"up.weight": [64, 32, 4, 4], "up.bias": [32], "norm.weight": [32], "norm.bias": [32]}
    )
    write_ones("batch.safetensors", {"x": [2, 3, 8, 8], "conv1.weight": [4, 3, 1, 1], "grad.y": [2, 4, 8, 8]})
    write_ones("in.safetensors", {"image": [1, 3, 128, 128]})
    write_ones("unet.safetensors", {})
    Path("unet.yaml").write_text(Path("examples/unet.yaml").read_text().replace("[1, 3, 128,", "[N, 3, 128,"))
