"""Draws the sweep's cases: a short chain of layers, with a size, a layout, a dtype, a direction and an interface."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import torch
from networks import randomise
from random_layers import LAYERS, Call, width
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

INTERFACES = ("command", "c++", "python", "library")
HALVES = {"bf16": torch.bfloat16, "f16": torch.float16}
MOST_ELEMENTS, MOST_WEIGHTS, MOST_OPERATIONS = 2**24, 2**23, 2e10


class Gradients(nn.Module):
    """A forward and a backward pass. The result is the input's gradient, and the weights' are computed too."""

    def __init__(self, model: nn.Module, dy: Tensor) -> None:
        super().__init__()
        self.model, self.dy = model, dy

    def forward(self, x: Tensor) -> Tensor:
        with torch.enable_grad():
            wanted = [x.detach().requires_grad_(), *(weight.requires_grad_() for weight in self.model.parameters())]
            return torch.autograd.grad(self.model(wanted[0]), wanted, self.dy)[0].contiguous()


@dataclass
class RandomCase:
    kinds: list[str]
    layers: nn.Sequential
    shape: list[int]
    channels_last: bool
    dtype: str
    backward: bool
    subnormal: bool
    interface: str
    block: int  # of the channels in Lamella's arrays, or 0
    is_open: bool  # whether Lamella's spatial sizes are

    def traits(self) -> dict[str, str]:
        size = "tiny" if math.prod(self.shape) < 2**13 else "medium" if math.prod(self.shape) < 2**20 else "huge"
        layout = "blocked" if self.block else "channels-last" if self.channels_last else "row-major"
        return {"layer": self.kinds[0] if len(self.kinds) == 1 else "chain", "rank": f"{len(self.shape) - 2}D",
                "size": size, "layout": layout, "dtype": self.dtype,
                "direction": "backward" if self.backward else "forward", "sizes": "open" if self.is_open else "fixed",
                "weights": "subnormal" if self.subnormal else "normal", "interface": self.interface}

    def build(self) -> tuple[nn.Module, Tensor]:
        """The model and its input. Every engine gets the same dense f32 arrays, so the model casts and transposes."""
        layers, x = copy.deepcopy(self.layers).requires_grad_(False).apply(randomise).eval(), torch.randn(self.shape)
        for weight in layers.parameters() if self.subnormal else ():
            weight[torch.rand_like(weight) < 0.3] = 1e-40
        if half := HALVES.get(self.dtype):
            layers = nn.Sequential(Call("to", half), layers.to(half), Call("float"))
        if self.channels_last:
            first, last = (0, x.ndim - 1, *range(1, x.ndim - 1)), (0, *range(2, x.ndim), 1)
            layers, x = nn.Sequential(Call("permute", first), layers, Call("permute", last)), x.permute(last)
        return nn.Sequential(layers, Call("contiguous")).eval(), x.contiguous()


def draw_shape(random: Random) -> list[int]:
    """The number of elements is uniform in its logarithm."""
    axes, batch, channels = random.choice((1, 2, 2, 2, 3)), random.choice((1, 1, 1, 2, 4, 7, 16)), width(random)
    side = max(2**random.uniform(9, 23.5) / (batch * channels), 4**axes) ** (1 / axes)
    extents = [round(side * random.uniform(0.7, 1.4)) for _ in range(axes)]
    return [batch, channels, *([2**round(math.log2(side))] * axes if random.random() < 0.4 else extents)]


def result_of(layer: nn.Module, shape: Sequence[int]) -> Tensor:
    """It has a shape, and no values."""
    result: Tensor = copy.deepcopy(layer).to("meta").eval()(torch.empty(shape, device="meta"))
    return result


def draw_chain(random: Random, shape: list[int]) -> tuple[list[str], nn.Sequential] | None:
    """Nothing if the chain does not fit its input, or is too large to time."""
    makers = random.choices(list(LAYERS), list(LAYERS.values()), k=random.choice((1, 1, 1, 2, 3, 4)))
    layers, x = nn.Sequential(), torch.empty(shape, device="meta")
    with FlopCounterMode(display=False) as counter:
        for make in makers:
            layers.append(make(random, x.shape))
            try:
                x = result_of(layers[-1], x.shape)
            except (RuntimeError, ValueError):
                return None
            if not 0 < x.numel() <= MOST_ELEMENTS:
                return None
    if counter.get_total_flops() > MOST_OPERATIONS or sum(w.numel() for w in layers.parameters()) > MOST_WEIGHTS:
        return None
    return [make.__name__ for make in makers], layers


def draw(seed: int) -> RandomCase:
    random = Random(seed)
    torch.manual_seed(seed)
    while not (chain := draw_chain(random, shape := draw_shape(random))):
        pass
    convs = [layer for layer in chain[1].modules() if isinstance(layer, nn.modules.conv._ConvNd)]
    # ONNX Runtime's quantizer fails on a grouped deconv.
    quantizes = convs and not any(conv.transposed and conv.groups > 1 for conv in convs)
    dtype = random.choices(("f32", "bf16", "f16", "int8"), (14, 2, 2, 3 if quantizes else 0))[0]
    # PyTorch, which gives the right answer, lacks this one in 16 bits.
    if dtype in HALVES and any(isinstance(layer, nn.AvgPool3d) for layer in chain[1].modules()):
        dtype = "f32"
    channels_last, backward = random.random() < 0.3, dtype in ("f32", "bf16") and random.random() < 0.25
    # PyTorch 2.10 gives a wrong gradient for an instance norm of one channels-last sample.
    if backward and shape[0] == 1 and any("InstanceNorm" in type(layer).__name__ for layer in chain[1].modules()):
        channels_last = False
    # Nobody keeps a few channels in blocks, which would be mostly empty.
    may_block = min(shape[1], result_of(chain[1], shape).shape[1]) >= 16 and not channels_last and not backward
    block = random.choice((0, 0, 0, 0, 4, 8, 16)) if may_block else 0
    return RandomCase(*chain, shape, channels_last, dtype, backward,
                      subnormal=dtype == "f32" and bool(convs) and random.random() < 0.06,
                      interface=INTERFACES[seed % len(INTERFACES)], block=block,
                      is_open=dtype != "int8" and not backward and not block and random.random() < 0.3)
