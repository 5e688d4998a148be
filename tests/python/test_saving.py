"""Saving, pickling and forking."""

import multiprocessing
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest

import lamella
from lamella import ops


def test_a_saved_model_needs_no_source(smooth, smooth_file, check_smooth, tmp_path):
    smooth_file.unlink()
    smooth.save(tmp_path / "smooth.so")
    assert os.listdir(tmp_path) == ["smooth.so"]
    check_smooth(lamella.load(tmp_path / "smooth.so"), samples=3)
    runner = Path(lamella.__file__).parent / "bin/lamella-run"
    assert subprocess.check_output([runner, tmp_path / "smooth.so", "--random-inputs"]).startswith(b"y: f32")


def test_a_loaded_model_outlives_its_file(smooth, heavy, check_smooth, tmp_path):
    path = tmp_path / "model"
    smooth.save(path)
    loaded = lamella.load(path)
    heavy[0].save(path)
    np.testing.assert_array_equal(lamella.load(path)(heavy[1]), heavy[0](heavy[1]))
    check_smooth(loaded)
    loaded.save(path)
    check_smooth(lamella.load(path))


def test_a_bad_file_is_refused(smooth, smooth_file, tmp_path):
    with pytest.raises(lamella.Error, match="expected a shared library"):
        lamella.load(smooth_file)
    with pytest.raises(lamella.Error, match="absent.so: error"):
        lamella.load(tmp_path / "absent.so")
    with pytest.raises(lamella.Error, match="absent/model.so: error"):
        smooth.save(tmp_path / "absent/model.so")


def test_pickles_come_back_as_themselves(smooth, heavy, check_smooth):
    model, x = heavy
    pickles = pickle.dumps(smooth), pickle.dumps(model)
    descriptors = len(os.listdir("/proc/self/fd"))
    for _ in range(3):
        check_smooth(pickle.loads(pickles[0]), samples=2)
        again = pickle.loads(pickle.dumps(pickle.loads(pickles[1])))
        np.testing.assert_array_equal(again(x), model(x))
        assert again.threads == 2
        del again
    assert len(os.listdir("/proc/self/fd")) == descriptors


def test_a_pickle_crosses_to_a_new_process(heavy):
    model, x = heavy
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(model, (x,)), model(x))


def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(300)
    assert child.exitcode == 0


def test_a_forked_child_runs_compiles_and_saves(heavy, smooth, smooth_file, check_smooth, tmp_path):
    model, x = heavy
    smooth.save(tmp_path / "parent.so")
    expected = model(x)

    def work():
        np.testing.assert_array_equal(model(x), expected)
        lamella.compile(smooth_file).save(tmp_path / "child.so")

    in_child(work)
    check_smooth(lamella.load(tmp_path / "child.so"))
    np.testing.assert_array_equal(model(x), expected)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core runs one thread")
def test_a_forked_child_keeps_its_threads(heavy):
    model, x = heavy
    model(x)

    def work():
        assert any(model(x) is not None and len(os.listdir("/proc/self/task")) > 1 for _ in range(200))

    in_child(work)


def test_what_is_saved_is_what_was_compiled(tmp_path):
    graph, weight = lamella.Graph(), np.ones(3, np.float32)
    x = graph.input("x", [3])
    graph.output("y", x + graph.constant(weight))
    model = graph.compile()
    weight[:] = 7
    with pytest.raises(lamella.Error, match="has been compiled"):
        graph.output("z", ops.relu(x))
    assert pickle.loads(pickle.dumps(model))([1.0, 2, 3]).tolist() == [2, 3, 4]
