"""Models from other people's libraries, as ONNX files.

Each has two sizes: one at which the peers answer within about a second, and the size of real use.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from safetensors.numpy import save_file
from torch import Tensor, nn

Shape = tuple[int, ...]
Arrays = dict[str, NDArray[np.float32]]

# What Lamella promises for a whole network, relative to the largest value of the result.
TOLERANCE = 1e-4


def relative_error(found: NDArray[np.float32], expected: NDArray[np.float32]) -> float:
    if found.shape != expected.shape:
        return float("inf")
    return float(np.abs(found - expected).max() / np.abs(expected).max())


def run_onnxruntime(model: Path, inputs: Arrays) -> NDArray[np.float32]:
    result: NDArray[np.float32] = onnxruntime.InferenceSession(model).run(None, inputs)[0]
    return result


@dataclass(frozen=True)
class Exported:
    """A PyTorch module with one input and one output."""

    build: Callable[[], nn.Module]
    timing_shape: Shape
    real_shape: Shape
    # Both of PyTorch's exporters are in use, so the suite has files from each.
    dynamo: bool
    input_name: str = "x"

    def module(self) -> nn.Module:
        torch.manual_seed(0)
        module = self.build().eval().requires_grad_(False)
        # An untrained norm scales by ones and shifts by zeros, which a compiler could drop, or get wrong unseen.
        for parameter in module.parameters():
            if parameter.min() == parameter.max():
                parameter.add_(0.1 * torch.randn_like(parameter))
        return module

    def write(self, model: Path, inputs: Arrays) -> NDArray[np.float32]:
        """Returns the result that Lamella is held to."""
        module, x = self.module(), torch.from_numpy(inputs[self.input_name])
        torch.onnx.export(module, (x,), model, input_names=[self.input_name], output_names=["y"],
                          dynamo=self.dynamo, verbose=False)
        original: NDArray[np.float32] = module(x).numpy()
        if x.shape != self.timing_shape:
            return original  # Over a 128³ volume, ONNX Runtime itself drifts from it by more than the tolerance.
        # An exporter can be wrong: some versions mix up biases as they fold batch norms.
        exported = run_onnxruntime(model, inputs)
        if not (error := relative_error(exported, original)) <= TOLERANCE:
            raise RuntimeError(f"{model} differs from PyTorch by {error:.1e}")
        return exported

    def lamella_arguments(self, model: Path, shape: Shape) -> list[str]:
        return [str(model)]


@dataclass(frozen=True)
class PiperDecoder:
    """The waveform decoder of a voice: frames of 192 channels in, 256 samples out for each."""

    timing_shape: Shape = (1, 192, 256)
    real_shape: Shape = (1, 192, 1024)
    input_name: str = "/Mul_7_output_0"
    output_name: str = "/dec/Tanh_output_0"

    @staticmethod
    def voice() -> str:
        from huggingface_hub import hf_hub_download

        path: str = hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
        return path

    def write(self, model: Path, inputs: Arrays) -> NDArray[np.float32]:
        """The peers get the decoder as a file of its own, with a fixed shape."""
        voice = onnx.load(self.voice())
        for name, shape in ((self.input_name, inputs[self.input_name].shape), (self.output_name, [None] * 3)):
            voice.graph.value_info.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        onnx.save(onnx.utils.Extractor(voice).extract_model([self.input_name], [self.output_name]), model)
        return run_onnxruntime(model, inputs)

    def lamella_arguments(self, model: Path, shape: Shape) -> list[str]:
        """Lamella cuts the decoder out of the published file itself."""
        return [self.voice(), "--from", self.input_name, "--to", self.output_name,
                "--shape", f"{self.input_name}={','.join(map(str, shape))}"]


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


RealModel = Exported | PiperDecoder

MODELS: dict[str, RealModel] = {
    "piper": PiperDecoder(),
    "resnet50": Exported(resnet50, (1, 3, 224, 224), (1, 3, 512, 512), dynamo=False),
    "vae": Exported(vae_decoder, (1, 4, 16, 16), (1, 4, 64, 64), dynamo=True),
    "unet3d": Exported(monai_unet, (1, 1, 96, 96, 96), (1, 1, 128, 128, 128), dynamo=True),
    "segresnet": Exported(monai_segresnet, (1, 4, 64, 64, 64), (1, 4, 128, 128, 128), dynamo=False),
    "rrdb": Exported(rrdb, (1, 3, 64, 64), (1, 3, 128, 128), dynamo=False),
}


@dataclass(frozen=True)
class Files:
    """One model at one size."""

    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def inputs(self) -> Path:
        return self.folder / "inputs.safetensors"

    @property
    def expected(self) -> Path:
        return self.folder / "expected.npy"


def make(name: str, shape: Shape, cache: Path) -> Files:
    """Writes the files unless the cache has them. The expected result comes last, and marks them whole."""
    files = Files(cache / f"{name}-{'x'.join(map(str, shape))}")
    if not files.expected.exists():
        shutil.rmtree(files.folder, ignore_errors=True)
        files.folder.mkdir(parents=True)
        inputs = {MODELS[name].input_name: np.random.default_rng(0).standard_normal(shape, dtype=np.float32)}
        save_file(inputs, files.inputs)
        np.save(files.expected, MODELS[name].write(files.model, inputs))
    return files
