"""A compiled model as a shared library, which is what is saved and pickled."""

import mmap
import tempfile
import threading
from pathlib import Path

from lamella._core import CompileOptions, Graph, Model
from lamella._files import ModelFile, StrPath


def mapped(path: StrPath) -> mmap.mmap:
    """The file's contents, which stay as they are when it is deleted, or replaced by a rename."""
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class SharedGraph:
    """A graph that models are compiled and saved from, by one thread at a time."""

    def __init__(self, native: Graph, file: ModelFile | None = None) -> None:
        self._native, self._file, self._lock = native, file, threading.Lock()

    def compile(self, options: CompileOptions) -> Model:
        with self._lock:
            model = self._native.compile(options)
        # Only a dimension that cannot stay open has the file read again, for each new size.
        if all(dimension.open for dimension in model.plan.dimensions):
            self._file = None
        return model

    def library(self, options: CompileOptions) -> mmap.mmap:
        with self._lock, tempfile.TemporaryDirectory(prefix="lamella-") as folder:
            path = Path(folder, "model.so")
            self._native.write_library(path, options)
            return mapped(path)


class Library:
    """Until its contents are needed, it is only the graph that they will be compiled from."""

    def __init__(self, source: mmap.mmap | tuple[SharedGraph, CompileOptions]) -> None:
        self._source = source

    def contents(self) -> mmap.mmap:
        source = self._source
        if isinstance(source, tuple):
            graph, options = source
            source = self._source = graph.library(options)
        return source
