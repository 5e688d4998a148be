"""Lamella compiles convolutional networks for the CPU.

model = lamella.compile("model.onnx")
y = model(x)
"""

import lamella.ops as ops
from lamella._compile import compile
from lamella._core import Dimension, Error, Kernel, Plan, Port, version
from lamella._graph import Graph
from lamella._model import Model, load
from lamella._session import InferenceSession, ModelMetadata, NodeArg, SessionOptions
from lamella.ops import Extent, Value

__version__: str = version

__all__ = [
    "Dimension",
    "Error",
    "Extent",
    "Graph",
    "InferenceSession",
    "Kernel",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "Plan",
    "Port",
    "SessionOptions",
    "Value",
    "compile",
    "load",
    "ops",
]
