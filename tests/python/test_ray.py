"""examples/ray, on a cluster of its own that stays on the loopback interface."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[2] / "examples/ray/infer.py"

ON_A_LOCAL_CLUSTER = """
import runpy, sys, ray
ray.init(address="local", num_cpus=3, include_dashboard=False, object_store_memory=100 << 20)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_every_file_gets_its_result(smooth_file, tmp_path):
    samples = np.arange(21 * 5, dtype=np.float32).reshape(21, 1, 5)
    (tmp_path / "samples").mkdir()
    for index, sample in enumerate(samples):
        np.save(tmp_path / f"samples/{index}.npy", sample)

    # Ray's sockets need a shorter path than pytest's folder has.
    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks the clouds' metadata servers where it is, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        settings = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps it to 127.0.0.1
        }
        arguments = [EXAMPLE, smooth_file, "samples", "results", "--workers", "2", "--batch", "4"]
        printed = subprocess.check_output(
            [sys.executable, "-c", ON_A_LOCAL_CLUSTER, *arguments], cwd=tmp_path, env=os.environ | settings
        )

    assert b"21 results" in printed
    results = np.stack([np.load(tmp_path / f"results/{index}.npy") for index in range(21)])
    np.testing.assert_array_equal(results, samples[..., :3] + 10 * samples[..., 1:4] + 100 * samples[..., 2:])
