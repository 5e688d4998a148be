"""Runs the manual, a page at a time, as a reader would: in a new folder, with Lamella installed.

| A block of      | Is                                                                                   |
| sh              | Run in order. Lines that start one of the project's own scripts are left out.        |
| python          | Joined with the page's others, and run                                               |
| cpp, c          | Joined into a `main`, after the declarations in context/PAGE.LANGUAGE.in, and run   |
| yaml            | Run, if it is a whole model                                                          |
| cmake           | Built, with the page's C as main.c                                                   |
| LANGUAGE file=F | Only written to F, for the other blocks to use                                       |
| LANGUAGE setup  | Left out: it installs or builds Lamella, which is for scripts/check-packages to try. |

The folder holds examples/, and the small stand-ins of stand_ins.py for the files that the manual speaks of.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from stand_ins import write_stand_ins

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ.get("LAMELLA_BUILD", ROOT / "build"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# What C and C++ allow only outside a function.
OUTERMOST = re.compile(r"^#include.*\n|^static .*\{\n(?:.+\n)*?\}\n", re.MULTILINE)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True)
    return folder


def program(page, language, blocks):
    """Each block is a scope inside the one before it, so it may use or hide that one's names."""
    context = HERE / f"context/{page.stem}.{language}.in"
    if context.exists():
        blocks = [context.read_text(), *blocks]
    outermost = "".join(OUTERMOST.findall("".join(blocks)))
    body = "".join("{\n" + OUTERMOST.sub("", block) for block in blocks)
    header = "#include <lamella/Lamella.h>\n" if language == "cpp" else ""
    return f"{header}{outermost}int main(void) {body}{'}' * len(blocks)}\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_page_runs(page, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(prefix))
    Path("examples").symlink_to(ROOT / "examples")
    Path("build").symlink_to(BUILD)
    write_stand_ins()

    def run(script):
        subprocess.run(["bash", "-euxo", "pipefail", "-c", script], check=True)

    blocks = {}
    for language, note, text in BLOCK.findall(page.read_text()):
        if note.startswith("file="):
            Path(note.removeprefix("file=")).write_text(text)
        elif note != "setup":
            blocks.setdefault(language, []).append(text)

    for text in blocks.get("yaml", []):
        if re.search("^inputs:", text, re.MULTILINE) and re.search("^outputs:", text, re.MULTILINE):
            Path("page.yaml").write_text(text)
            run("lamella run page.yaml --random-inputs")
    for text in blocks.get("sh", []):
        run(re.sub(r"^(scripts|benchmarks)/.*", "", text, flags=re.MULTILINE))
    if "python" in blocks:
        subprocess.run([sys.executable, "-c", "\n".join(blocks["python"])], check=True)
    if "cpp" in blocks:
        Path("page.cpp").write_text(program(page, "cpp", blocks["cpp"]))
        run(
            f"g++ -std=c++20 page.cpp -I'{prefix}/include' -L'{prefix}/lib' "
            f"-Wl,-rpath,'{prefix}/lib' -lLamella -lLamellaRuntime -ltbb -o page && ./page"
        )
    if "c" in blocks:
        Path("main.c").write_text(program(page, "c", blocks["c"]))
        run("gcc -fopenmp main.c ./*.o -o page && ./page")
    for text in blocks.get("cmake", []):
        Path("CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.25)\nproject(App C CXX)\n" + text)
        run("CFLAGS=-fopenmp cmake -S . -B out -G Ninja && cmake --build out && out/app")


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("examples/*/README.md")], ids=lambda page: page.stem)
def test_its_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_reference_describes_every_op_and_pass(prefix):
    reference = "".join(page.read_text() for page in prefix.glob("share/doc/*/reference/*.md"))
    for pattern, folder, spelling in [
        (r'Op<"(\w+)"', "dialect", "`lamella.{}`"),
        (r'Pass<"([\w-]+)">', "passes", "-lamella-{}`"),
    ]:
        names = [name for file in ROOT.glob(f"{folder}/*.td") for name in re.findall(pattern, file.read_text())]
        assert names and [name for name in names if spelling.format(name) not in reference] == []
