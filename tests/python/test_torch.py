"""PyTorch's modules and tensors, and the builder against PyTorch's functions."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import lamella
from lamella import ops


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert (found - expected).abs().max() <= 2e-5 * expected.abs().max()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.Dropout(), nn.ConvTranspose2d(8, 4, 4, 2, 1), nn.SiLU()
        )

    def forward(self, image, gain):
        y = self.layers(image)
        return y * gain, y.mean((2, 3))


def test_a_module_compiles_in_eval_mode_and_is_left_as_it_was():
    block, inputs = Block(), (torch.randn(2, 3, 9, 8), torch.randn(4, 1, 1))
    block.layers[0].eval()
    model = lamella.compile(block, inputs, export_options={"output_names": ["y", "mean"]})
    assert [part.training for part in block.layers] == [False, True, True, True, True]
    assert [port.name for port in model.inputs + model.outputs] == ["image", "gain", "y", "mean"]
    for found, expected in zip(model(*inputs), block.eval()(*inputs), strict=True):
        assert_close(found, expected)


def test_dynamic_axes_stay_open():
    block, gain = Block().eval(), torch.randn(4, 1, 1)
    model = lamella.compile(block, (torch.randn(1, 3, 9, 8), gain), dynamic_axes={"image": {0: "N", 2: "H", 3: "W"}})
    for shape in [(1, 3, 5, 17), (3, 3, 12, 2)]:
        image = torch.randn(shape)
        assert_close(model(image, gain)[0], block(image, gain)[0])


class Unsupported(nn.Module):
    def forward(self, x):
        return x.cumsum(0)


def test_mistakes_are_named():
    x = torch.ones(3)
    with pytest.raises(lamella.Error, match="(?s)^Unsupported: error: .*CumSum"):
        lamella.compile(Unsupported(), x)
    with pytest.raises(TypeError, match="needs example_inputs"):
        lamella.compile(Unsupported())
    with pytest.raises(lamella.Error, match="no input 'y'; it has x"):
        lamella.compile(Unsupported(), x, dynamic_axes={"y": {0: "N"}})


def test_tensors_are_shared_or_gathered():
    graph = lamella.Graph()
    total = graph.input("total", [1, 3, 2, 4], layout="nhwc")
    graph.output("next", total + graph.input("step", [1, 3, 2, 4]), layout="nhwc", overwrites=total)
    total = torch.ones(1, 3, 2, 4).to(memory_format=torch.channels_last)
    step = torch.randn(1, 4, 2, 3, requires_grad=True).transpose(1, 3)
    graph.compile()(total.permute(0, 2, 3, 1), step)
    assert torch.equal(total, 1 + step)


@pytest.mark.parametrize(("name", "dtype"), [("bf16", torch.bfloat16), ("f16", torch.float16), ("u8", torch.uint8)])
def test_a_tensor_keeps_its_dtype(name, dtype):
    graph = lamella.Graph()
    graph.output("y", 2 * graph.input("x", [3], name))
    y = graph.compile()(torch.tensor([1, 0, 3, 0, 50, 0], dtype=dtype)[::2])
    assert y.dtype == dtype and y.tolist() == [2, 6, 100]


# x is [2, 4, 7, 6], w is [4, 2, 3, 2] and v is [4]. Every key has a value that no other could stand for.
BOTH_WAYS = {
    "conv": (
        lambda x, w, v: ops.conv(x, w, v, stride=[2, 1], padding=[(0, 1), 2], dilation=[1, 2], groups=2),
        lambda x, w, v: F.conv2d(F.pad(x, [2, 2, 0, 1]), w, v, [2, 1], 0, [1, 2], 2),
    ),
    "deconv": (
        lambda x, w, v: ops.deconv(x, w, v, 3, 1, [2, 0], 2, [1, 2]),
        lambda x, w, v: F.conv_transpose2d(x, w, v, 3, 1, [2, 0], 2, [1, 2]),
    ),
    "linear": (
        lambda x, w, v: ops.linear(ops.reshape(x, [-1, 12]), ops.reshape(w, [4, 12]), v) @ ops.reshape(v, [4, 1]),
        lambda x, w, v: F.linear(x.reshape(-1, 12), w.reshape(4, 12), v) @ v.reshape(4, 1),
    ),
    "group_norm": (lambda x, w, v: ops.group_norm(x, 2, v, -v, 0.1), lambda x, w, v: F.group_norm(x, 2, v, -v, 0.1)),
    "moments": (lambda x, w, v: ops.moments(x, 4)[1], lambda x, w, v: x.var((2, 3), unbiased=False)),
    "batch_norm": (
        lambda x, w, v: ops.batch_norm(x, v, v**2, 1 - v, 2 / v, 0.1),
        lambda x, w, v: F.batch_norm(x, v, v**2, 1 - v, 2 / v, eps=0.1),
    ),
    "layer_norm": (lambda x, w, v: ops.layer_norm(x, [2, 3]), lambda x, w, v: F.layer_norm(x, [7, 6])),
    "softmax": (lambda x, w, v: ops.softmax(x, 1), lambda x, w, v: x.softmax(1)),
    "resample": (
        lambda x, w, v: ops.resample(x, "linear", size=[9, 4], coordinates="align_corners"),
        lambda x, w, v: F.interpolate(x, [9, 4], mode="bilinear", align_corners=True),
    ),
    "resample by a scale": (
        lambda x, w, v: ops.resample(x, "cubic", scale=2),
        lambda x, w, v: F.interpolate(x, scale_factor=2, mode="bicubic"),
    ),
    "max_pool": (
        lambda x, w, v: ops.max_pool(x, 3, 2, 1, ceil_mode=True),
        lambda x, w, v: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    ),
    "avg_pool": (
        lambda x, w, v: ops.avg_pool(x, [2, 3], padding=1, count_include_pad=False),
        lambda x, w, v: F.avg_pool2d(x, [2, 3], padding=1, count_include_pad=False),
    ),
    "reductions": (
        lambda x, w, v: ops.amax(x, [2, 3], keepdim=True) - ops.global_avg_pool(x) + ops.sum(v),
        lambda x, w, v: x.amax((2, 3), keepdim=True) - x.mean((2, 3), keepdim=True) + v.sum(),
    ),
    "movement": (
        lambda x, w, v: ops.transpose(ops.concat([ops.slice(x, 2, 1, 6, 2), ops.gather(x, 2, [-1])], 2), [0, 3, 1, 2]),
        lambda x, w, v: torch.cat([x[:, :, 1:6:2], x[:, :, -1:]], 2).permute(0, 3, 1, 2),
    ),
    "pad": (
        lambda x, w, v: ops.pixel_shuffle(ops.pad(x, [(1, 2), 3], "reflect"), 2),
        lambda x, w, v: F.pixel_shuffle(F.pad(x, [3, 3, 1, 2], "reflect"), 2),
    ),
    "activations": (
        lambda x, w, v: ops.clip(ops.prelu(x, v), -0.5, 1) * ops.elu(x, 2) + ops.leaky_relu(ops.gelu(x), 0.3),
        lambda x, w, v: F.prelu(x, v).clamp(-0.5, 1) * F.elu(x, 2) + F.leaky_relu(F.gelu(x), 0.3),
    ),
    "where": (lambda x, w, v: ops.where(ops.less(x, 0), 3, x), lambda x, w, v: x.masked_fill(x < 0, 3)),
    "quantize": (
        lambda x, w, v: ops.dequantize(ops.quantize(x, "u8", 0.25, 3), 0.5, 1),
        lambda x, w, v: (((x * 4).round() + 3).clamp(0, 255) - 1) / 2,
    ),
    "gradients": (
        lambda x, w, v: ops.gradients(ops.mean(ops.square(ops.conv(x, w, groups=2))), [w])[0],
        lambda x, w, v: torch.autograd.grad(F.conv2d(x, w.requires_grad_(), groups=2).square().mean(), w)[0],
    ),
}


@pytest.mark.parametrize("name", BOTH_WAYS)
def test_the_builder_agrees_with_pytorch(name):
    build, compute = BOTH_WAYS[name]
    torch.manual_seed(0)
    x, w, v = torch.randn(2, 4, 7, 6), torch.randn(4, 2, 3, 2), torch.randn(4)
    graph = lamella.Graph()
    graph.output("y", build(graph.input("x", x.shape), graph.constant(w), graph.constant(v)))
    assert_close(graph.compile()(x), compute(x.double(), w.double(), v.double()))


def test_the_builder_names_the_node_at_fault():
    graph = lamella.Graph()
    x = ops.relu(graph.input("x", [1, 4, 8]), name="mid", dtype="bf16")
    assert (x.shape, x.dtype) == ([1, 4, 8], "bf16")
    with pytest.raises(lamella.Error, match="^error: node 'up': weight 'w' expects 3 input channels.* 'mid' has 4"):
        ops.conv(x, graph.constant(np.ones((2, 3, 1)), "w"), name="up")
    with pytest.raises(lamella.Error, match="found 'float'"):
        ops.cast(x, "float")
