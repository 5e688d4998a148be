"""What is timed: published architectures with random weights, and single layers."""

from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn


class Sum(nn.Module):
    """Adds up branches that read the same input."""

    def __init__(self, *branches: nn.Module) -> None:
        super().__init__()
        self.first, self.others = branches[0], nn.ModuleList(branches[1:])

    def forward(self, x: Tensor) -> Tensor:
        return sum((branch(x) for branch in self.others), self.first(x))


class Mean(Sum):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) / (1 + len(self.others))


class Skip(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, super().forward(x)], 1)


def residual(*layers: nn.Module) -> nn.Module:
    return Sum(nn.Identity(), nn.Sequential(*layers))


def dcgan(width: int = 64) -> nn.Module:
    layers: list[nn.Module] = [nn.ConvTranspose2d(100, 8 * width, 4, bias=False)]
    for inputs, outputs in pairwise((8 * width, 4 * width, 2 * width, width, 3)):
        layers += [nn.BatchNorm2d(inputs), nn.ReLU(), nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)]
    return nn.Sequential(*layers, nn.Tanh())


def unet(widths: Sequence[int] = (32, 64, 128, 256), colours: int = 3, axes: int = 2) -> nn.Module:
    conv, deconv, pool = (getattr(nn, f"{name}{axes}d") for name in ("Conv", "ConvTranspose", "MaxPool"))

    def block(inputs: int, width: int) -> list[nn.Module]:
        return [layer for channels in (inputs, width)
                for layer in (conv(channels, width, 3, padding=1), nn.GroupNorm(8, width), nn.SiLU())]

    def level(inputs: int, width: int, *deeper: int) -> list[nn.Module]:
        if not deeper:
            return block(inputs, width)
        below = Skip(pool(2), *level(width, *deeper), deconv(deeper[0], width, 2, 2))
        return [*block(inputs, width), below, *block(2 * width, width)]

    return nn.Sequential(*level(colours, *widths), conv(widths[0], 2, 1))


def vae_decoder(widths: Sequence[int] = (256, 256, 128, 64)) -> nn.Module:
    def unit(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.GroupNorm(32, inputs, 1e-6), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1))

    def block(inputs: int, outputs: int) -> nn.Module:
        shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)
        return Sum(shortcut, nn.Sequential(unit(inputs, outputs), unit(outputs, outputs)))

    layers = [nn.Conv2d(4, widths[0], 3, padding=1), block(widths[0], widths[0]), block(widths[0], widths[0])]
    for inputs, outputs in pairwise(widths):
        layers += [nn.Upsample(scale_factor=2), nn.Conv2d(inputs, inputs, 3, padding=1),
                   block(inputs, outputs), block(outputs, outputs)]
    return nn.Sequential(*layers, unit(widths[-1], 3))


def hifigan(width: int = 256, bands: int = 80) -> nn.Module:
    """The V3 generator: a mel spectrogram to 256 samples a frame."""
    def block(channels: int, kernel: int, *dilations: int) -> nn.Module:
        return nn.Sequential(*(
            residual(nn.LeakyReLU(0.1), nn.Conv1d(channels, channels, kernel, dilation=d, padding=kernel // 2 * d))
            for d in dilations))

    layers: list[nn.Module] = [nn.Conv1d(bands, width, 7, padding=3)]
    for stride in (8, 8, 4):
        width //= 2
        layers += [nn.LeakyReLU(0.1), nn.ConvTranspose1d(2 * width, width, 2 * stride, stride, stride // 2),
                   Mean(block(width, 3, 1, 2), block(width, 5, 2, 6), block(width, 7, 3, 12))]
    return nn.Sequential(*layers, nn.LeakyReLU(), nn.Conv1d(width, 1, 7, padding=3), nn.Tanh())


def conv_bn(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Module:
    # The bias costs nothing once the norm is folded. Without one, the exporter makes one up and names it after the
    # input, so that two convs of the same input clash.
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def classifier(channels: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


def mobilenet_stages() -> list[nn.Module]:
    stages: list[nn.Module] = [nn.Sequential(conv_bn(3, 32, 3, 2), nn.ReLU6())]
    inputs = 32
    for expansion, outputs, repeats, stride in ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2),
                                                (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)):
        blocks = []
        for repeat in range(repeats):
            wide = inputs * expansion
            layers = [conv_bn(inputs, wide), nn.ReLU6()] if expansion > 1 else []
            layers += [conv_bn(wide, wide, 3, 1 if repeat else stride, wide), nn.ReLU6(), conv_bn(wide, outputs)]
            blocks.append(residual(*layers) if repeat else nn.Sequential(*layers))
            inputs = outputs
        stages.append(nn.Sequential(*blocks))
    return stages


def mobilenet_v2() -> nn.Module:
    return nn.Sequential(*mobilenet_stages(), conv_bn(320, 1280), nn.ReLU6(), classifier(1280))


def segmenter() -> nn.Module:
    """MobileNetV2 under a feature pyramid of separable convs and bilinear upsampling."""
    stages = mobilenet_stages()
    pyramid = conv_bn(320, 64)
    for channels, deeper in ((96, stages[6:]), (32, stages[4:6]), (24, stages[3:4])):
        upsampled = nn.Sequential(*deeper, pyramid, nn.Upsample(scale_factor=2, mode="bilinear"))
        pyramid = nn.Sequential(Sum(upsampled, conv_bn(channels, 64)),
                                conv_bn(64, 64, 3, groups=64), conv_bn(64, 64), nn.ReLU())
    return nn.Sequential(*stages[:3], pyramid, nn.Conv2d(64, 21, 1), nn.Upsample(scale_factor=4, mode="bilinear"))


def resnet50() -> nn.Module:
    layers, inputs = [conv_bn(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for width, repeats in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for repeat in range(repeats):
            stride = 1 if repeat or width == 64 else 2
            body = nn.Sequential(conv_bn(inputs, width), nn.ReLU(), conv_bn(width, width, 3, stride), nn.ReLU(),
                                 conv_bn(width, 4 * width))
            layers += [Sum(body, nn.Identity() if repeat else conv_bn(inputs, 4 * width, 1, stride)), nn.ReLU()]
            inputs = 4 * width
    return nn.Sequential(*layers, classifier(inputs))


def randomise(layer: nn.Module) -> None:
    """Gives values that keep the signal alive, and that no engine can fold away as ones or zeros."""
    if isinstance(layer, nn.BatchNorm2d | nn.GroupNorm):
        nn.init.normal_(layer.weight, 1, 0.2)
        nn.init.normal_(layer.bias, 0, 0.2)
    if isinstance(layer, nn.BatchNorm2d):
        layer.momentum = 1


@dataclass
class Case:
    shape: tuple[int, ...]
    build: Callable[[], nn.Module]
    trained: bool = False
    dynamo: bool = True  # PyTorch's newer exporter
    # The peers that cannot take this model, each with the reason.
    left_out: tuple[tuple[str, str], ...] = ()

    def save(self, folder: Path) -> tuple[nn.Module, Tensor]:
        """Writes model.onnx, model.pickle and x.npy, and returns the model and its input."""
        torch.manual_seed(0)
        model, x = self.build().requires_grad_(False), torch.randn(self.shape)
        if not self.trained:
            model.apply(randomise)(x)  # in training mode, so that each batch norm stores the statistics of what it sees
        with redirect_stdout(None):
            self.export(model.eval(), x, folder / "model.onnx")
        torch.save(model, folder / "model.pickle")
        np.save(folder / "x.npy", x.numpy())
        return model, x

    def export(self, model: nn.Module, x: Tensor, path: Path) -> None:
        torch.onnx.export(model, (x,), path, input_names=["x"], dynamo=self.dynamo, external_data=False, verbose=False)

    def lamella_arguments(self, folder: Path) -> list[str]:
        """The model and its input, once they are saved."""
        return [str(folder / "model.onnx"), "--input", f"x={folder}/x.npy"]


@dataclass
class Open(Case):
    """Lamella gets open dimensions and a plan for another size. The peers get the model at the size that is timed."""

    typical: tuple[int, ...] = ()

    def dimensions(self) -> dict[int, str]:
        return {axis: f"D{axis}" for axis in range(len(self.shape)) if axis != 1}

    def export(self, model: nn.Module, x: Tensor, path: Path) -> None:
        super().export(model, x, path)
        torch.onnx.export(model, (x,), path.with_name("open.onnx"), input_names=["x"], dynamo=False,
                          dynamic_axes={"x": self.dimensions()})

    def lamella_arguments(self, folder: Path) -> list[str]:
        return [str(folder / "open.onnx"), "--input", f"x={folder}/x.npy",
                *(f"--typical={name}={self.typical[axis]}" for axis, name in self.dimensions().items())]


def depthwise(channels: int, kernel: int, stride: int = 1) -> Case:
    return Case((1, channels, 56, 56), partial(nn.Conv2d, channels, channels, kernel, stride, kernel // 2, 1, channels))


SUITES: dict[str, dict[str, Case]] = {
    "decoders": {
        "dcgan": Case((16, 100, 1, 1), dcgan),
        "unet": Case((1, 3, 256, 256), unet),
        "unet3d": Case((1, 4, 48, 48, 48), partial(unet, (32, 64, 128), colours=4, axes=3)),
        "vae_decoder": Case((1, 4, 32, 32), vae_decoder),
        "hifigan": Case((1, 80, 128), hifigan),
    },
    "layers": {
        "deconv_k4s2": Case((1, 128, 64, 64), partial(nn.ConvTranspose2d, 128, 64, 4, 2, 1)),
        "deconv_k3s2": Case((1, 128, 64, 64), partial(nn.ConvTranspose2d, 128, 64, 3, 2, 1, 1)),
        "deconv_k2s2": Case((1, 64, 128, 128), partial(nn.ConvTranspose2d, 64, 32, 2, 2)),
        "deconv_k9s3_to_1": Case((1, 56, 128, 128), partial(nn.ConvTranspose2d, 56, 1, 9, 3, 4, 2)),
        "deconv1d_k16s8": Case((1, 128, 1024), partial(nn.ConvTranspose1d, 128, 64, 16, 8, 4)),
        "deconv3d_k2s2": Case((1, 64, 24, 24, 24), partial(nn.ConvTranspose3d, 64, 32, 2, 2)),
        "deconv_depthwise": Case((1, 64, 64, 64), partial(nn.ConvTranspose2d, 64, 64, 4, 2, 1, groups=64)),
        "depthwise_k3": depthwise(144, 3),
        "depthwise_k5s2": depthwise(144, 5, 2),
        "depthwise_k7": depthwise(96, 7),
        "group_norm_silu": Case((1, 320, 64, 64), lambda: nn.Sequential(nn.GroupNorm(32, 320), nn.SiLU())),
        "group_norm_large": Case((1, 128, 256, 256), partial(nn.GroupNorm, 32, 128)),
        "nearest_x2": Case((1, 128, 64, 64), partial(nn.Upsample, scale_factor=2)),
        "bilinear_x2": Case((1, 128, 64, 64), partial(nn.Upsample, scale_factor=2, mode="bilinear")),
        "trilinear_x2": Case((1, 32, 24, 24, 24), partial(nn.Upsample, scale_factor=2, mode="trilinear")),
    },
    "encoders": {
        "mobilenet_v2": Case((1, 3, 224, 224), mobilenet_v2),
        "segmenter": Case((1, 3, 512, 512), segmenter),
        "resnet50": Case((1, 3, 224, 224), resnet50),
    },
    # Other widths and batches, and sizes that no tile divides.
    "variants": {
        "dcgan_batch1": Case((1, 100, 1, 1), dcgan),
        "dcgan_w40_batch7": Case((7, 100, 1, 1), partial(dcgan, 40)),
        "unet_w24_200x152": Case((1, 3, 200, 152), partial(unet, (24, 48, 96, 192))),
        "unet_w64_batch3": Case((3, 3, 92, 108), partial(unet, (64, 128, 256))),
        "unet3d_w16_28x44x36": Case((1, 1, 28, 44, 36), partial(unet, (16, 32, 64), colours=1, axes=3)),
        "vae_decoder_w192_19x27": Case((1, 4, 19, 27), partial(vae_decoder, (192, 96, 96))),
        "hifigan_w192_batch2": Case((2, 80, 77), partial(hifigan, 192)),
        "mobilenet_v2_batch4": Case((4, 3, 161, 191), mobilenet_v2),
        "segmenter_352x608": Case((1, 3, 352, 608), segmenter),
        "resnet50_batch2": Case((2, 3, 197, 251), resnet50),
    },
}
# Each decoder with about a quarter of the positions that it is planned for, and with four times as many.
OTHER_SIZES: dict[str, list[tuple[int, ...]]] = {
    "dcgan": [(4, 100, 1, 1), (64, 100, 1, 1)],
    "unet": [(1, 3, 120, 136), (1, 3, 472, 552)],
    "unet3d": [(1, 4, 28, 32, 32), (1, 4, 72, 76, 80)],
    "vae_decoder": [(1, 4, 15, 17), (1, 4, 61, 67)],
    "hifigan": [(1, 80, 31), (1, 80, 515)],
}
SUITES["open"] = {f"{name}_{scale}": Open(shape, case.build, dynamo=False, typical=case.shape)
                  for name, case in SUITES["decoders"].items()
                  for scale, shape in zip(("quarter", "x4"), OTHER_SIZES[name], strict=True)}
