"""A compiled model."""

import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lamella._arrays import DTYPES, as_numpy, as_tensor, dense, is_tensor
from lamella._core import Error, Plan, Port, write_file
from lamella._core import Model as NativeModel
from lamella._files import StrPath
from lamella._library import Library, mapped


class Model:
    """Made by `lamella.compile` or `lamella.load`. Any number of threads may call it at once."""

    def __init__(self, native: NativeModel, library: Library, threads: int) -> None:
        self._native, self._library, self._threads_asked = native, library, threads
        self._input_names = [port.name for port in native.inputs]
        self._outputs = [(port.name, DTYPES[port.dtype], port.overwrites) for port in native.outputs]
        self._overwritten = [position for _, _, position in self._outputs if position is not None]

    @property
    def inputs(self) -> list[Port]:
        return self._native.inputs

    @property
    def outputs(self) -> list[Port]:
        return self._native.outputs

    @property
    def plan(self) -> Plan:
        """That of a loaded model lists no kernels."""
        return self._native.plan

    @property
    def threads(self) -> int:
        return self._native.threads

    def __call__(self, /, *arrays: Any, **named: Any) -> Any:
        """Takes the inputs in order or by name, and returns the only output, or a tuple of them.

        The outputs are PyTorch tensors if any input is one, and otherwise NumPy arrays.
        """
        in_order = not named and len(arrays) == len(self._input_names)
        results = self._run(arrays if in_order else self._ordered(arrays, named))
        return results[0] if len(results) == 1 else tuple(results)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """As a call, with the inputs and the outputs by name."""
        results = self._run(self._ordered((), inputs))
        return {name: result for (name, _, _), result in zip(self._outputs, results, strict=True)}

    def save(self, path: StrPath) -> None:
        """Writes the code and the packed weights as a shared library, for `lamella.load` or `lamella-run`."""
        write_file(path, np.frombuffer(self._library.contents(), np.uint8))

    def __reduce__(self) -> tuple[Callable[[bytes, int], "Model"], tuple[bytes, int]]:
        return _unpickle, (self._library.contents()[:], self._threads_asked)

    def __repr__(self) -> str:
        return f"Model(inputs={self.inputs}, outputs={self.outputs})"

    def _ordered(self, arrays: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        names = self._input_names
        if len(arrays) > len(names):
            raise Error(f"error: the model's inputs are {', '.join(names)}, but {len(arrays)} arrays are given")
        rest = names[len(arrays) :]
        if named.keys() != set(rest):
            for name in named:
                if name not in names:
                    raise Error(f"error: the model has no input '{name}'; it has {', '.join(names)}")
                if name not in rest:
                    raise Error(f"error: input '{name}' is given twice")
            raise Error(f"error: input '{next(name for name in rest if name not in named)}' is not given")
        return [*arrays, *(named[name] for name in rest)]

    def _run(self, given: Sequence[Any]) -> list[Any]:
        arrays = list(map(dense, given, self._input_names))
        for position in self._overwritten:
            self._check_writable(given[position], self._input_names[position])
        results = self._native.run(arrays)
        wants_tensors = any(map(is_tensor, given))
        outputs = []
        for bits, (_, dtype, overwrites) in zip(results, self._outputs, strict=True):
            if overwrites is not None:
                # This moves nothing unless the model has worked on a dense copy.
                np.copyto(as_numpy(given[overwrites]), arrays[overwrites][0], casting="unsafe")
                outputs.append(given[overwrites])
            elif bits is not None:
                outputs.append(as_tensor(bits.view(dtype)) if wants_tensors else bits.view(dtype))
        return outputs

    @staticmethod
    def _check_writable(value: Any, name: str) -> None:
        if not (is_tensor(value) or isinstance(value, np.ndarray) and value.flags.writeable):
            found = "a read-only one" if isinstance(value, np.ndarray) else type(value).__name__
            raise Error(f"error: an output overwrites '{name}', so expected a writable array, found {found}")


def load(path: StrPath, *, threads: int = 0) -> Model:
    """Loads what `Model.save` or `lamella compile` wrote. It is code, so load only what you would run."""
    native = NativeModel.load(path, threads)
    return Model(native, Library(mapped(path)), threads)


def _unpickle(library: bytes, threads: int) -> Model:
    # A file in memory needs no folder that allows code, and leaves nothing behind. It stays open so that no
    # other library is loaded under its name.
    descriptor = os.memfd_create("lamella-model")
    try:
        with open(descriptor, "wb", closefd=False) as file:
            file.write(library)
        model = load(f"/proc/self/fd/{descriptor}", threads=threads)
    except BaseException:
        os.close(descriptor)
        raise
    weakref.finalize(model, os.close, descriptor)
    return model
