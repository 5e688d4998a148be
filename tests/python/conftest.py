import numpy as np
import pytest

import lamella

SMOOTH = """
inputs: {x: {shape: [N, 1, 5]}}
weights: {w: {values: [[[1, 10, 100]]]}}
nodes: {y: {op: conv, input: x, weight: w, algorithm: direct}}
outputs: [y]
"""


@pytest.fixture
def smooth_file(tmp_path):
    """y[i] = x[i] + 10 x[i + 1] + 100 x[i + 2]"""
    path = tmp_path / "smooth.yaml"
    path.write_text(SMOOTH)
    return path


@pytest.fixture
def smooth(smooth_file):
    return lamella.compile(smooth_file)


@pytest.fixture
def check_smooth():
    def check(model, samples=1):
        x = np.arange(5 * samples, dtype=np.float32).reshape(samples, 1, 5)
        np.testing.assert_array_equal(model(x), x[..., :3] + 10 * x[..., 1:4] + 100 * x[..., 2:])

    return check


@pytest.fixture(scope="session")
def heavy():
    """A model with work for two threads, and an input for it."""
    random = np.random.default_rng(0)
    graph = lamella.Graph()
    y = graph.input("x", [1, 64, 64, 64])
    for _ in range(4):
        y = lamella.ops.conv(y, graph.constant(random.normal(0, 0.05, (64, 64, 3, 3))), padding=1)
    graph.output("y", y)
    return graph.compile(threads=2), random.normal(size=(1, 64, 64, 64)).astype(np.float32)
