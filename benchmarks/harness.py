"""What the scripts share: their options, the choice of cases, and the calls to `lamella`."""

import argparse
import json
import logging
import re
import shlex
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import networks
import real_models
from networks import Case

SUITES = networks.SUITES | real_models.SUITES
LAMELLA = Path(__file__).resolve().parents[1] / "build/bin/lamella"

# The exporter and the quantizer report on packages and deprecations that have no bearing on these models.
logging.disable(logging.WARNING)
warnings.simplefilter("ignore", FutureWarning)
warnings.simplefilter("ignore", DeprecationWarning)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected 1 or more, found {text}")
    return int(text)


def parse_options(parser: argparse.ArgumentParser, default_suites: Sequence[str],
                  suites: Mapping[str, Mapping[str, Case]] = SUITES) -> argparse.Namespace:
    """Adds the shared options, and sets `cases` to the chosen ones by suite and name."""
    parser.add_argument("suites", nargs="*", metavar="SUITE",
                        help=f"any of {', '.join(suites)} (default: {' '.join(default_suites)})")
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases whose names contain this")
    parser.add_argument("--rounds", type=positive, default=3, help="the best round counts (default: 3)")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for lamella, as in --flags='--cpu haswell'")
    options = parser.parse_args()
    if unknown := [suite for suite in options.suites if suite not in suites]:
        parser.error(f"there is no suite '{unknown[0]}'; choose from {', '.join(suites)}")
    options.cases = {(suite, name): case for suite in options.suites or default_suites
                     for name, case in suites[suite].items() if options.only in name}
    if not options.cases:
        parser.error(f"no case's name contains '{options.only}'")
    return options


def each_case(options: argparse.Namespace) -> Iterator[tuple[str, str, Case, Path]]:
    """The suite, the name, the case, and a folder that lasts until the next one."""
    for (suite, name), case in options.cases.items():
        with tempfile.TemporaryDirectory() as folder:
            yield suite, name, case, Path(folder)


def output_of(command: str, threads: int, *arguments: str) -> str:
    done = subprocess.run([str(LAMELLA), command, "--threads", str(threads), *arguments],
                          stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"error: lamella {command} ended with status {done.returncode}")
    return done.stdout


def lamella(command: str, case: Case, folder: Path, threads: int, *flags: str) -> str:
    return output_of(command, threads, *case.lamella_arguments(folder), *flags)


def medians(printed: str) -> list[float]:
    """The times in milliseconds, as every engine prints them."""
    return [float(number) for number in re.findall(r"^median (\S+) ms", printed, re.MULTILINE)]


def bench_ms(model: Path, threads: int, *flags: str) -> float:
    return float(json.loads(output_of("bench", threads, str(model), "--json", *flags))["median_ms"])


def report(command: str, case: Case, folder: Path, threads: int, *flags: str) -> Any:
    return json.loads(lamella(command, case, folder, threads, "--json", *flags))
