"""The file that a model is read from."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Self, TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]


class ModelFile:
    """`label` is what errors call a temporary file, whose path would mean nothing to the user."""

    def __init__(self, path: StrPath, label: str = "") -> None:
        self.path, self.label = Path(path), label

    @classmethod
    def temporary(cls, label: str) -> Self:
        """A place for an ONNX file and its external data, which lasts as long as this object."""
        folder = tempfile.mkdtemp(prefix="lamella-")
        file = cls(Path(folder, "model.onnx"), label)
        weakref.finalize(file, _remove, folder, os.getpid())
        return file

    @classmethod
    def of(cls, model: StrPath | bytes) -> Self:
        if not isinstance(model, bytes):
            return cls(model)
        file = cls.temporary("<bytes>")
        file.path.write_bytes(model)
        return file


def _remove(folder: str, owner: int) -> None:
    # A forked child leaves the folder to its parent.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
