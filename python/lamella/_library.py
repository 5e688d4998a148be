"""A compiled model as a shared library, which is what is saved and pickled."""

import mmap
import os
import tempfile
import threading
from pathlib import Path
from typing import TypeAlias

from lamella._core import CompileOptions, Graph, Model

StrPath: TypeAlias = str | os.PathLike[str]


def mapped(path: StrPath) -> mmap.mmap:
    """The file's contents, which stay as they are when it is deleted, or replaced by a rename."""
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class SharedGraph:
    """A graph that models are compiled and saved from, by one thread at a time."""

    def __init__(self, native: Graph) -> None:
        self.native, self._lock = native, threading.Lock()

    def compile(self, options: CompileOptions) -> Model:
        with self._lock:
            return self.native.compile(options)

    def library(self, options: CompileOptions) -> mmap.mmap:
        with self._lock, tempfile.TemporaryDirectory(prefix="lamella-") as folder:
            path = Path(folder, "model.so")
            self.native.write_library(path, options)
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
