"""Draws the sweep's layers. Each function takes a random source and its input's shape."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any

import torch
from networks import Skip, residual
from torch import Tensor, nn

Shape = Sequence[int]
COMMON_WIDTHS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
ODD_WIDTHS = (1, 2, 3, 4, 5, 7, 10, 12, 17, 21, 33, 50, 58, 80, 91, 116, 130, 255)


def width(random: Random) -> int:
    return random.choice(ODD_WIDTHS if random.random() < 0.35 else COMMON_WIDTHS)


def divisor(random: Random, number: int) -> int:
    return random.choice([d for d in range(1, number + 1) if number % d == 0])


def of_rank(name: str, shape: Shape) -> Any:
    return getattr(nn, f"{name}{len(shape) - 2}d")


class Call(nn.Module):
    """A function or a method of tensors as a layer."""

    def __init__(self, name: str, *arguments: Any, **options: Any) -> None:
        super().__init__()
        self.name, self.arguments, self.options = name, arguments, options

    def forward(self, x: Tensor) -> Any:
        function = getattr(nn.functional, self.name, None) or getattr(Tensor, self.name)
        return function(x, *self.arguments, **self.options)

    def extra_repr(self) -> str:
        return ", ".join([self.name, *map(str, self.arguments), *(f"{k}={v}" for k, v in self.options.items())])


class Gate(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x * super().forward(x).sigmoid()


class Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.project = of_rank("Conv", shape)(shape[1], 3 * shape[1], 1)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.project(x).flatten(2).transpose(1, 2).unsqueeze(1).chunk(3, -1)
        return nn.functional.scaled_dot_product_attention(query, key, value).squeeze(1).transpose(1, 2).reshape(x.shape)


def channels_last(shape: Shape, *layers: nn.Module) -> nn.Module:
    return nn.Sequential(Call("permute", 0, *range(2, len(shape)), 1), *layers,
                         Call("permute", 0, len(shape) - 1, *range(1, len(shape) - 1)))


def window(random: Random, shape: Shape, kernels: Sequence[int]) -> dict[str, int]:
    kernel = random.choice(kernels)
    stride = random.choice((1, 1, 1, 2, 2, 4) if kernel > 4 else (1, 1, 1, 2))
    dilation = random.choice((2, 3, 6)) if stride == 1 and 1 < kernel < 8 and random.random() < 0.2 else 1
    return {"kernel_size": kernel, "stride": stride, "dilation": dilation,
            "padding": kernel // 2 * dilation if random.random() < 0.85 else 0}


def conv(random: Random, shape: Shape) -> nn.Module:
    kernels = ((3, 3, 5, 7, 11, 15, 41), (3, 3, 3, 3, 4, 5, 7, 11), (3, 3, 3, 5))[len(shape) - 3]
    return of_rank("Conv", shape)(shape[1], width(random), **window(random, shape, kernels))


def pointwise(random: Random, shape: Shape) -> nn.Module:
    return of_rank("Conv", shape)(shape[1], width(random), **window(random, shape, (1,)))


def patches(random: Random, shape: Shape) -> nn.Module:
    size = random.choice((2, 4, 8, 16))
    return of_rank("Conv", shape)(shape[1], width(random), size, size)


def grouped(random: Random, shape: Shape) -> nn.Module:
    return of_rank("Conv", shape)(shape[1], shape[1] * random.choice((1, 1, 2)), groups=divisor(random, shape[1]),
                                  **window(random, shape, (1, 3, 3, 5)))


def depthwise(random: Random, shape: Shape) -> nn.Module:
    kernels = ((3, 7, 15, 31), (3, 3, 3, 5, 7, 13, 31), (3, 3, 5, 7))[len(shape) - 3]
    return of_rank("Conv", shape)(shape[1], shape[1] * random.choice((1, 1, 1, 2)), groups=shape[1],
                                  **window(random, shape, kernels))


def deconv(random: Random, shape: Shape) -> nn.Module:
    stride = random.choice((2, 4, 5, 8) if len(shape) == 3 else (1, 2, 2, 2, 3, 4))
    kernel = random.choice((stride, stride + 1, 2 * stride))
    groups = random.choice((1, 1, 1, 1, shape[1], divisor(random, shape[1])))
    return of_rank("ConvTranspose", shape)(shape[1], width(random) if groups == 1 else shape[1], kernel, stride,
                                           (kernel - stride) // 2, groups=groups)


def norm(random: Random, shape: Shape) -> nn.Module:
    return random.choice([
        nn.GroupNorm(divisor(random, shape[1]), shape[1]), nn.GroupNorm(divisor(random, shape[1]), shape[1]),
        of_rank("InstanceNorm", shape)(shape[1], affine=True), of_rank("BatchNorm", shape)(shape[1]),
        channels_last(shape, nn.LayerNorm(shape[1]))])


def resample(random: Random, shape: Shape) -> nn.Module:
    linear = ("linear", "bilinear", "trilinear")[len(shape) - 3]
    mode = random.choice(("nearest", linear, "bicubic" if len(shape) == 4 else linear))
    scale = random.choice((2, 2, 2, 4, 0.5, 3, 1.37, 0.7))
    return nn.Upsample([max(1, int(extent * scale)) for extent in shape[2:]], mode=mode,
                       align_corners=None if mode == "nearest" else random.random() < 0.3)


def pool(random: Random, shape: Shape) -> nn.Module:
    if random.random() < 0.25:
        return of_rank("AdaptiveAvgPool", shape)(1)
    return of_rank(random.choice(("MaxPool", "AvgPool")), shape)(*random.choice(((2, 2), (3, 2, 1), (3, 1, 1),
                                                                                 (5, 1, 2), (4, 4))))


def activation(random: Random, shape: Shape) -> nn.Module:
    return random.choice([
        nn.ReLU(), nn.ReLU6(), nn.LeakyReLU(0.1), nn.PReLU(shape[1]), nn.ELU(), nn.SiLU(), nn.GELU(), nn.GELU("tanh"),
        nn.Mish(), nn.Softplus(), nn.Hardswish(), nn.Hardsigmoid(), nn.Sigmoid(), nn.Tanh(), Call("sin"), Call("erf"),
        nn.Sequential(Call("abs"), Call("add", 1), Call(random.choice(("log", "sqrt", "reciprocal"))))])


def reduction(random: Random, shape: Shape) -> nn.Module:
    axis = random.choice((1, len(shape) - 1))
    return random.choice([nn.Softmax(axis), Call(random.choice(("sum", "mean", "amax")), axis, keepdim=True)])


def product(random: Random, shape: Shape) -> nn.Module:
    if random.random() < 0.3 and shape[1] >= 16 and torch.Size(shape[2:]).numel() <= 4096:
        return Attention(shape)
    return channels_last(shape, nn.Linear(shape[1], width(random)))


def movement(random: Random, shape: Shape) -> nn.Module:
    axes, groups = len(shape) - 2, divisor(random, shape[1])
    return random.choice([
        Call("pad", [random.choice((1, 3))] * 2 * axes, random.choice(("constant", "reflect", "replicate"))),
        Call("narrow", axis := random.randrange(1, len(shape)), shape[axis] // 4, (shape[axis] + 1) // 2),
        nn.Sequential(Call("reshape", shape[0], groups, -1, *shape[2:]), Call("transpose", 1, 2),
                      Call("reshape", *shape))
        # Any other shuffle moves nothing, and PyTorch would hand back its input.
        if 1 < groups < shape[1] else Call("flip", [1]),
        nn.PixelShuffle(2) if axes == 2 and shape[1] % 4 == 0 else Call("transpose", -1, -2),
        Skip(activation(random, shape))])


def block(random: Random, shape: Shape) -> nn.Module:
    """A residual or a squeeze-and-excite block."""
    dense, inner = of_rank("Conv", shape), width(random)
    if random.random() < 0.35:
        return Gate(of_rank("AdaptiveAvgPool", shape)(1), dense(shape[1], inner, 1), nn.ReLU(),
                    dense(inner, shape[1], 1))
    return residual(dense(shape[1], inner, 1), nn.ReLU6(),
                    dense(inner, inner, 3, padding=1, groups=random.choice((1, inner))), nn.ReLU6(),
                    dense(inner, shape[1], 1))


# How often each is drawn.
LAYERS: dict[Callable[[Random, Shape], nn.Module], int] = {
    conv: 7, pointwise: 3, patches: 1, grouped: 2, depthwise: 4, deconv: 4, norm: 3, resample: 3, pool: 2,
    activation: 3, reduction: 2, product: 1, movement: 2, block: 2}
