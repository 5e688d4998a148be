"""Measures two threads against one, and estimates from the plans how far many threads could scale.

A kernel of n equal tasks takes ceil(n / threads) / n of its one-thread time, and a barrier. That leaves out
memory bandwidth, and what smaller tiles cost, so the estimate is an upper bound.
"""

import argparse
import math
from collections import Counter, defaultdict
from typing import Any

import harness

BARRIER_MS = 0.002


def share_out(profile: list[Any], plan: list[Any]) -> list[float]:
    """The one-thread time of each kernel of `plan`, which may join nodes differently from the profiled one."""
    def nodes(kernel: Any) -> list[str]:
        return kernel["nodes"] or ["(reorder)"]

    if [nodes(kernel) for kernel in profile] == [nodes(kernel) for kernel in plan]:
        return [kernel["median_ms"] for kernel in profile]
    node_ms: defaultdict[str, float] = defaultdict(float)
    for kernel in profile:
        for node in nodes(kernel):
            node_ms[node] += kernel["median_ms"] / len(nodes(kernel))
    # A node in several kernels, as a norm is, divides its time by the bytes that they move.
    node_bytes: Counter[str] = Counter()
    for kernel in plan:
        node_bytes.update(dict.fromkeys(nodes(kernel), kernel["bytes"]))
    return [sum(node_ms[node] * kernel["bytes"] / max(node_bytes[node], 1) for node in nodes(kernel))
            for kernel in plan]


def print_estimate(profile: list[Any], plan: list[Any], threads: int) -> None:
    serial = share_out(profile, plan)
    parallel = [ms * math.ceil(kernel["tasks"] / threads) / max(kernel["tasks"], 1) + BARRIER_MS
                for ms, kernel in zip(serial, plan, strict=True)]
    worst = max(range(len(plan)), key=lambda k: parallel[k] - serial[k] / threads)
    lost = (parallel[worst] - serial[worst] / threads) / sum(parallel)
    print(f"  {threads:3} threads: at most {sum(serial) / sum(parallel):5.1f}x; kernel {worst} idles most, "
          f"{lost:.0%} of the call, with {plan[worst]['tasks']} tasks on {plan[worst]['shape']}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run scaling", description=__doc__)
    parser.add_argument("--estimate", type=harness.positive, nargs="+", default=[16, 64], metavar="THREADS")
    options = harness.parse_options(parser, ["decoders"])
    for _, name, case, folder in harness.each_case(options):
        case.save(folder)
        rounds = [[harness.report("bench", case, folder, threads, *options.flags)["median_ms"] for threads in (1, 2)]
                  for _ in range(options.rounds)]
        one, two = map(min, zip(*rounds, strict=True))
        print(f"{name}: {one:.3f} ms on one thread, {two:.3f} ms on two: {one / two:.2f}x, measured", flush=True)
        profile = harness.report("bench", case, folder, 1, "--profile", *options.flags)["kernels"]
        for threads in options.estimate:
            plan = harness.report("explain", case, folder, threads, *options.flags)["kernels"]
            print_estimate(profile, plan, threads)


if __name__ == "__main__":
    main()
