"""Draws saved results as SVG: python3 benchmarks/chart.py RESULTS.json > CHART.svg"""

import argparse
import json
import math
from html import escape
from pathlib import Path
from typing import Any

WIDTH, ROW, TOP = 760, 20, 56
LEFT, BAR_SPAN = 180, 420


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def draw(document: dict[str, Any]) -> str:
    """One bar for each case: how many times as fast Lamella is as the fastest peer."""
    suites = document["suites"]
    longest = math.ceil(max(result["ratio"] for results in suites.values() for result in results.values()))
    unit = BAR_SPAN / longest
    rows, y = [], TOP
    for suite, results in suites.items():
        rows.append(text(12, y + 14, suite, 'font-weight="bold"'))
        y += ROW
        for name, result in results.items():
            ratio, peers = result["ratio"], result["peers_ms"]
            colour = "#2b6cb0" if ratio >= 1 else "#c05621"
            rows += [text(LEFT - 8, y + 13, name, 'text-anchor="end"'),
                     f'<rect x="{LEFT}" y="{y + 2}" width="{ratio * unit:.1f}" height="{ROW - 5}" fill="{colour}"/>',
                     text(LEFT + max(ratio, 1) * unit + 6, y + 13, f"{ratio:.2f}× {min(peers, key=peers.get)}")]
            y += ROW

    title = f"Speed over the fastest peer: f32, {document['threads']} threads, {document['processor']}"
    ticks = [text(LEFT + n * unit, TOP - 6, f"{n}×", 'text-anchor="middle" fill="#666"')
             for n in range(1, longest + 1, math.ceil(longest / 10))]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 12}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(12, 22, title, 'font-size="14" font-weight="bold"'), *ticks, *rows,
        f'<path d="M{LEFT + unit:.1f} {TOP}V{y}" stroke="#222" stroke-dasharray="3 3"/>', "</svg>\n"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    print(draw(json.loads(parser.parse_args().results.read_text())), end="")
