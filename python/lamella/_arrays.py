"""Between the caller's arrays and Lamella's. PyTorch is used only if the caller has imported it."""

import sys
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from lamella._core import Error

Array: TypeAlias = NDArray[Any]

DTYPES: dict[str, np.dtype[Any]] = {
    "f32": np.dtype(np.float32),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f16": np.dtype(np.float16),
    "f8_e5m2": np.dtype(ml_dtypes.float8_e5m2),
    "f8_e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "s64": np.dtype(np.int64),
    "s32": np.dtype(np.int32),
    "s8": np.dtype(np.int8),
    "u8": np.dtype(np.uint8),
    "bool": np.dtype(np.bool_),
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}
# What the dtypes that Lamella lacks are read as, here as from a file.
_NEAREST = {"float64": "f32", "int16": "s32", "uint16": "s32", "uint32": "s64", "uint64": "s64"}
# PyTorch has these under the same names as ml_dtypes, but passes them to and from NumPy only as integers.
_NARROW_FLOATS = {DTYPES[name].name: DTYPES[name] for name in ("bf16", "f8_e5m2", "f8_e4m3")}
_NARROW_IN_TORCH = {f"torch.{name}": dtype for name, dtype in _NARROW_FLOATS.items()}
_NAMES_IN_TORCH = {dtype: name for name, dtype in _NARROW_FLOATS.items()}


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def as_numpy(value: Any) -> Array:
    """It shares the memory of an array or a tensor."""
    if not is_tensor(value):
        return np.asarray(value)
    tensor = value.detach() if value.requires_grad else value
    narrow = _NARROW_IN_TORCH.get(str(tensor.dtype))
    if narrow is None:
        return np.asarray(tensor.numpy())
    return np.asarray(tensor.view(getattr(sys.modules["torch"], f"int{8 * narrow.itemsize}")).numpy()).view(narrow)


def as_tensor(array: Array) -> Any:
    torch = sys.modules["torch"]
    name = _NAMES_IN_TORCH.get(array.dtype)
    if name is None:
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, name))


def dense(value: Any, name: str) -> tuple[Array, str]:
    """A row-major array of one of Lamella's dtypes, and that dtype. It is a copy only if it must be."""
    array = value if type(value) is np.ndarray else as_numpy(value)
    dtype = _NAMES.get(array.dtype)
    if dtype is not None:
        return np.asarray(array, order="C"), dtype
    dtype = _NAMES.get(array.dtype.newbyteorder("=")) or _NEAREST.get(array.dtype.name)
    if dtype is None:
        found = f"an array of {array.dtype}" if array.ndim > 0 else type(value).__name__
        raise Error(f"error: expected '{name}' to be an array of real numbers, found {found}")
    converted = array.astype(DTYPES[dtype], order="C")
    if array.dtype.name == "uint64" and (converted < 0).any():
        raise Error(f"error: expected the values of '{name}' to fit s64, found {array.max()}")
    return converted, dtype
