"""The calls that ONNX Runtime's users write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lamella._arrays import DTYPES, Array, as_numpy
from lamella._compile import compile
from lamella._core import Error, OnnxTensor, describe_onnx
from lamella._files import ModelFile, StrPath

_PROVIDER = "CPUExecutionProvider"
# The types that ONNX and NumPy spell differently.
_NUMPY_TYPES = {
    "float": DTYPES["f32"],
    "bfloat16": DTYPES["bf16"],
    "float8e4m3fn": DTYPES["f8_e4m3"],
    "float8e5m2": DTYPES["f8_e5m2"],
}


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as the file declares it."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass
class SessionOptions:
    """Any other attribute may be set, and has no effect."""

    intra_op_num_threads: int = 0


def _declared(tensors: Sequence[OnnxTensor]) -> list[NodeArg]:
    return [NodeArg(tensor.name, f"tensor({tensor.type})", tensor.shape) for tensor in tensors]


class InferenceSession:
    """Compiles an ONNX model. `sess_options` may be ONNX Runtime's own; providers have no effect."""

    def __init__(
        self,
        path_or_bytes: StrPath | bytes,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        **ignored: Any,
    ) -> None:
        source = ModelFile.of(path_or_bytes)
        self._model = compile(source, threads=sess_options.intra_op_num_threads if sess_options else 0)
        file = describe_onnx(source.path)
        self._inputs, self._outputs = _declared(file.inputs), _declared(file.outputs)
        self._dtypes = {
            tensor.name: np.dtype(_NUMPY_TYPES.get(tensor.type, tensor.type))
            for tensor in [*file.inputs, *file.outputs]
            if tensor.type
        }
        self._metadata = ModelMetadata(
            file.producer_name,
            file.graph_name,
            file.domain,
            file.description,
            file.graph_description,
            file.version,
            file.metadata,
        )

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Array]:
        """Returns the outputs that are named, or else all of them."""
        arrays = {
            name: np.array(value, self._dtypes.get(name)) if isinstance(value, list) else as_numpy(value)
            for name, value in input_feed.items()
        }
        results = self._model.run(arrays)
        names = output_names or [output.name for output in self._outputs]
        for name in names:
            if name not in results:
                raise Error(f"error: the model has no output '{name}'; it has {', '.join(results)}")
        return [np.asarray(results[name], self._dtypes.get(name)) for name in names]

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_providers(self) -> list[str]:
        return [_PROVIDER]
