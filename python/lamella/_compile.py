"""From a file or a PyTorch module to a compiled model."""

import inspect
import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from lamella._arrays import as_numpy, as_tensor, dense, is_tensor
from lamella._core import Error, load_graph
from lamella._files import ModelFile
from lamella._graph import Options, checked, compile_graph
from lamella._library import SharedGraph
from lamella._model import Model


def compile(
    model: Any,
    example_inputs: Any = None,
    *,
    dynamic_axes: Mapping[str, Mapping[int, str]] | None = None,
    export_options: Mapping[str, Any] | None = None,
    dims: Mapping[str, int] | None = None,
    typical: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    constants: Mapping[str, Any] | None = None,
    from_: str | Sequence[str] = (),
    to: str | Sequence[str] = (),
    gradients: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> Model:
    """Compiles an ONNX, YAML or MLIR file, the bytes of an ONNX model, or a `torch.nn.Module`.

    A module needs `example_inputs`: a tensor, or a tuple of them. Its sizes are theirs, but for the axes that
    `dynamic_axes` names, as in `{"x": {0: "N"}}`. `export_options` go to `torch.onnx.export`.

    The other arguments are the command line's options.
    """
    settings = checked(options)
    sizes = dict(typical or {})
    if isinstance(model, str | os.PathLike | bytes | ModelFile):
        if example_inputs is not None or dynamic_axes or export_options:
            raise TypeError("example_inputs, dynamic_axes and export_options are for a PyTorch module")
        file = model if isinstance(model, ModelFile) else ModelFile.of(model)
    else:
        examples = _examples(model, example_inputs)
        sizes = _sizes(examples, dynamic_axes or {}) | sizes
        axes = {"dynamic_axes": {name: dict(axes) for name, axes in dynamic_axes.items()}} if dynamic_axes else {}
        file = _exported(model, examples, {**axes, **(export_options or {})})
    arrays = {name: dense(value, name) for name, value in (constants or {}).items()}
    lists = ([names] if isinstance(names, str) else names for names in (from_, to, gradients))
    graph = load_graph(file.path, file.label, dims or {}, sizes, shapes or {}, arrays, *lists)
    return compile_graph(SharedGraph(graph, file), settings)


def _examples(module: Any, inputs: Any) -> dict[str, Any]:
    """The inputs as tensors, by the names of `forward`'s parameters."""
    if not hasattr(module, "forward"):
        raise TypeError(f"expected a path, bytes or a torch.nn.Module, found {type(module).__name__}")
    if inputs is None:
        raise TypeError("a PyTorch module needs example_inputs")
    parameters = inspect.signature(module.forward).parameters.values()
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return {
        names[index] if index < len(names) else f"input{index}": (
            value if is_tensor(value) else as_tensor(as_numpy(value).copy())
        )
        for index, value in enumerate(inputs if isinstance(inputs, tuple | list) else [inputs])
    }


def _sizes(examples: Mapping[str, Any], dynamic_axes: Mapping[str, Mapping[int, str]]) -> dict[str, int]:
    sizes = {}
    for name, axes in dynamic_axes.items():
        if name not in examples:
            raise Error(f"error: the module has no input '{name}'; it has {', '.join(examples)}")
        for axis, dimension in axes.items():
            if not 0 <= axis < examples[name].ndim:
                raise Error(f"error: input '{name}' of shape {list(examples[name].shape)} has no axis {axis}")
            sizes[dimension] = examples[name].shape[axis]
    return sizes


def _exported(module: Any, examples: Mapping[str, Any], options: Mapping[str, Any]) -> ModelFile:
    import torch

    file = ModelFile.temporary(type(module).__name__)
    modes = [(part, part.training) for part in module.modules()]
    try:
        defaults: dict[str, Any] = {"input_names": list(examples), "verbose": False}
        torch.onnx.export(module.eval(), tuple(examples.values()), str(file.path), **{**defaults, **options})
    finally:
        for part, training in modes:
            part.training = training
    return file
