"""The graph builder. The operations themselves are in `lamella.ops`."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack

from lamella._arrays import dense
from lamella._core import CompileOptions, Error
from lamella._core import Graph as NativeGraph
from lamella._library import Library, SharedGraph
from lamella._model import Model
from lamella.ops import Extent, Value


class Options(TypedDict, total=False):
    """The command line's compiler options."""

    cpu: str
    threads: int
    algorithm: Literal["auto", "direct", "winograd"]
    precision: Literal["f32", "bf16"]


def checked(options: Options) -> CompileOptions:
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise TypeError(f"compile() got an unexpected keyword argument '{unknown[0]}'")
    return CompileOptions(**options)


def compile_graph(graph: SharedGraph, options: CompileOptions) -> Model:
    return Model(graph.compile(options), Library((graph, options)), options.threads)


class Graph:
    """A model under construction. One thread at a time may use a graph and its values."""

    def __init__(self) -> None:
        self._native = NativeGraph()
        self._shared = SharedGraph(self._native)
        self._compiled = False

    def dimension(self, name: str, typical: int) -> Extent:
        """For the shapes of inputs. It takes its size at each call, and the model is planned for `typical`."""
        self._expect_open()
        return self._native.dimension(name, typical)

    def size(self, extent: int | Extent) -> Value:
        """An f32 scalar that holds the extent."""
        return self._native.size(extent)

    def input(self, name: str, shape: Sequence[int | Extent], dtype: str = "f32", layout: str = "") -> Value:
        """The shape is channels-first. `layout` says how the caller's array is stored, by default row-major."""
        self._expect_open()
        return self._native.input(name, shape, dtype, layout)

    def constant(self, array: Any, name: str = "") -> Value:
        """A stored weight, which holds a copy of the array. The name is for error messages."""
        return self._native.constant(dense(array, name or "constant"), name)

    def output(self, name: str, value: Value, layout: str = "", overwrites: Value | None = None) -> None:
        """`overwrites` is an input of the same shape, dtype and layout, whose array the output is written into."""
        self._expect_open()
        self._native.output(name, value, layout, overwrites)

    def compile(self, **options: Unpack[Options]) -> Model:
        """The graph may be compiled again, but takes no more inputs or outputs."""
        model = compile_graph(self._shared, checked(options))
        self._compiled = True
        return model

    def to_mlir(self) -> str:
        """The graph in the `lamella` dialect, with its weights. The commands take it as a model."""
        return self._native.to_mlir()

    def _expect_open(self) -> None:
        # A model is saved from its graph.
        if self._compiled:
            raise Error("error: the graph has been compiled, and takes no more inputs or outputs")
