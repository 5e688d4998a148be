"""Models from other people's libraries. Each library is imported when its model is built, as that takes seconds."""

from dataclasses import replace
from pathlib import Path

import onnx
import torch
from networks import Case, hifigan
from torch import Tensor, nn

# The ends of the voice's waveform decoder: frames of 192 channels in, and 256 samples out for each.
FRAMES, SAMPLES = "/Mul_7_output_0", "/dec/Tanh_output_0"


def piper_voice() -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"))


def cut_decoder(shape: tuple[int | str, ...] | None = None) -> onnx.ModelProto:
    voice = onnx.load(piper_voice())
    for name, extents in ((FRAMES, shape), (SAMPLES, None)):
        voice.graph.value_info.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, extents))
    return onnx.utils.Extractor(voice).extract_model([FRAMES], [SAMPLES])


def piper_decoder() -> nn.Module:
    """It is HiFi-GAN's generator, and the file has its convs in the module's order."""
    graph, model = cut_decoder().graph, hifigan(bands=192)
    stored = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    layers = [layer for layer in model.modules() if isinstance(layer, nn.Conv1d | nn.ConvTranspose1d)]
    nodes = [node for node in graph.node if node.op_type.startswith("Conv")]
    for layer, node in zip(layers, nodes, strict=True):
        layer.weight = nn.Parameter(stored[node.input[1]])
        layer.bias = nn.Parameter(stored[node.input[2]]) if len(node.input) > 2 else None
    return model


class PiperCase(Case):
    def export(self, model: nn.Module, x: Tensor, path: Path) -> None:
        decoder = cut_decoder(self.shape)
        decoder.graph.input[0].name = "x"
        for node in decoder.graph.node:
            node.input[:] = ["x" if name == FRAMES else name for name in node.input]
        onnx.save(decoder, path)

    def lamella_arguments(self, folder: Path) -> list[str]:
        return [piper_voice(), "--from", FRAMES, "--to", SAMPLES, "--input", f"{FRAMES}={folder}/x.npy"]


def resnet50() -> nn.Module:
    import timm

    module: nn.Module = timm.create_model("resnet50.a1_in1k", pretrained=True)
    return module


def vae_decoder() -> nn.Module:
    """Stable Diffusion's widths, with attention in the middle block."""
    from diffusers import AutoencoderKL

    vae = AutoencoderKL(down_block_types=("DownEncoderBlock2D",) * 4, up_block_types=("UpDecoderBlock2D",) * 4,
                        block_out_channels=(128, 256, 512, 512), layers_per_block=2)
    return nn.Sequential(vae.post_quant_conv, vae.decoder)


def monai_unet() -> nn.Module:
    from monai.networks.nets import UNet

    module: nn.Module = UNet(3, 1, 2, channels=(16, 32, 64, 128, 256), strides=(2, 2, 2, 2), num_res_units=2)
    return module


def monai_segresnet() -> nn.Module:
    from monai.networks.nets import SegResNet

    module: nn.Module = SegResNet(3, init_filters=16, in_channels=4, out_channels=3)
    return module


def conv3x3(inputs: int, outputs: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class DenseBlock(nn.Module):
    """Five convs, each of which reads all that came before."""

    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        self.growing = nn.ModuleList(conv3x3(width + step * growth, growth) for step in range(4))
        self.last = conv3x3(width + 4 * growth, width)

    def forward(self, x: Tensor) -> Tensor:
        features = [x]
        for conv in self.growing:
            features.append(nn.functional.leaky_relu(conv(torch.cat(features, 1)), 0.2))
        y: Tensor = self.last(torch.cat(features, 1))
        return y


class Residual(nn.Sequential):
    def __init__(self, *layers: nn.Module, scale: float = 0.2) -> None:
        super().__init__(*layers)
        self.scale = scale

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = super().forward(x)
        return x + (y if self.scale == 1 else y * self.scale)


def rrdb(width: int = 64, growth: int = 32, blocks: int = 23) -> nn.Module:
    """ESRGAN's generator, which enlarges four times."""
    trunk = [Residual(*(Residual(DenseBlock(width, growth)) for _ in range(3))) for _ in range(blocks)]
    layers = [conv3x3(3, width), Residual(*trunk, conv3x3(width, width), scale=1)]
    for _ in range(2):
        layers += [nn.Upsample(scale_factor=2), conv3x3(width, width), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, conv3x3(width, width), nn.LeakyReLU(0.2), conv3x3(width, 3))


# Sizes at which a peer answers within about a second. Both of PyTorch's exporters are in use, so both are here.
REAL: dict[str, Case] = {
    "piper_decoder": PiperCase((1, 192, 256), piper_decoder, trained=True),
    "timm_resnet50": Case((1, 3, 224, 224), resnet50, trained=True, dynamo=False),
    "diffusers_vae": Case((1, 4, 16, 16), vae_decoder),
    "monai_unet": Case((1, 1, 96, 96, 96), monai_unet),
    "monai_segresnet": Case((1, 4, 64, 64, 64), monai_segresnet, dynamo=False),
    "rrdb": Case((1, 3, 64, 64), rrdb, dynamo=False, left_out=(("ncnn", "its converter grows past 11 GB"),)),
}

# Twelve seconds of speech, images of 512² and volumes of 128³.
FULL_SHAPES = {
    "piper_decoder": (1, 192, 1024),
    "timm_resnet50": (1, 3, 512, 512),
    "diffusers_vae": (1, 4, 64, 64),
    "monai_unet": (1, 1, 128, 128, 128),
    "monai_segresnet": (1, 4, 128, 128, 128),
    "rrdb": (1, 3, 128, 128),
}

SUITES = {"real": REAL, "full_size": {name: replace(case, shape=FULL_SHAPES[name]) for name, case in REAL.items()}}
