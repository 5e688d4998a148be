"""A compiled model as a shared library, which is what is saved and pickled."""

import mmap
import os
import tempfile
import threading
from pathlib import Path
from typing import TypeAlias

from lamella._core import CompileOptions, Graph

StrPath: TypeAlias = str | os.PathLike[str]

# Graphs may be shared by models, and one thread at a time may use each.
GRAPH_LOCK = threading.Lock()


def mapped(path: StrPath) -> mmap.mmap:
    """The file's contents, which stay as they are when it is deleted, or replaced by a rename."""
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class Library:
    """Until its contents are needed, it is only the graph that they will be compiled from."""

    def __init__(self, source: mmap.mmap | tuple[Graph, CompileOptions]) -> None:
        self._source = source

    def contents(self) -> mmap.mmap:
        source = self._source
        if isinstance(source, tuple):
            graph, options = source
            with GRAPH_LOCK, tempfile.TemporaryDirectory(prefix="lamella-") as folder:
                path = Path(folder, "model.so")
                graph.write_library(path, options)
                source = self._source = mapped(path)
        return source
