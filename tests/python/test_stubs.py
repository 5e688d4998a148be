"""The package's types, as a user's type checker sees them."""

import re
from pathlib import Path

import mypy.api

import lamella

PROGRAM = """\
import lamella
graph = lamella.Graph()
x = graph.input("x", [1, 4, 8])
graph.output("y", 2 * lamella.ops.max_pool(x, 2, padding=[(0, 1)], name="pool"))
name: str = graph.compile(threads=2).inputs[0].name
lamella.ops.max_pool(x, "two")
lamella.compile("model.onnx", thread=2)
lamella.compile("model.onnx", precision="f16")
length = graph.dimension("T", 8)
lamella.ops.reshape(graph.input("z", [1, 2 * length]), [length // 2, x.extents[1]])
is_open: bool = lamella.compile("model.onnx", precision="bf16").plan.dimensions[0].open
"""


def test_a_type_checker_finds_the_mistakes_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(Path(lamella.__file__).parents[1]))
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\ndisallow_untyped_defs = True\n"
        "[mypy-torch.*,ml_dtypes.*]\nfollow_imports = skip\nfollow_imports_for_stubs = True\n"
    )
    monkeypatch.chdir(tmp_path)
    report = mypy.api.run(["-c", PROGRAM])[0]
    assert re.findall(r"^(.*:\d+): error", report, re.MULTILINE) == ["<string>:6", "<string>:7", "<string>:8"], report
