"""Dimensions that take their size at each call."""

import os
import pickle
import tempfile

import numpy as np
import onnx
import pytest

import lamella
from lamella import ops

# The end of a range decides the graph, so the file is read again for each size.
RAMP = """
<ir_version: 8, opset_import: ["" : 17]>
ramp (float[K] x) => (float[K] y) <int64 zero = {0}, int64 one = {1}> {
  size = Size(x)
  steps = Range(zero, size, one)
  ramp = Cast<to = 1>(steps)
  y = Add(x, ramp)
}
"""


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_one_compilation_serves_every_size(smooth_file, check_smooth, tmp_path):
    model = lamella.compile(smooth_file, typical={"N": 4})
    smooth_file.unlink()
    assert [(each.name, each.typical, each.open) for each in model.plan.dimensions] == [("N", 4, True)]
    model.save(tmp_path / "smooth.so")
    for each in (model, lamella.load(tmp_path / "smooth.so"), pickle.loads(pickle.dumps(model))):
        assert (each.outputs[0].shape, each.outputs[0].extents) == ([4, 1, 3], ["N", "1", "3"])
        for samples in (1, 7, 0, 4):
            check_smooth(each, samples)


def test_the_builder_computes_with_extents():
    graph = lamella.Graph()
    length = graph.dimension("T", 16)
    x = graph.input("x", [1, 1, length])
    padded = ops.pad(x, [(0, -length % 4)])
    graph.output("rows", ops.reshape(padded, [1, padded.extents[2] // 4, 4]))
    graph.output("tail", ops.slice(x, 2, length - 2) / graph.size(length))
    graph.output("twice", ops.resample(x, "nearest", size=[2 * length]))
    assert (repr(x.extents), (1 + length).typical, length - length) == ("[1, 1, T]", 17, 0)
    with pytest.raises(lamella.Error, match="a divisor of at least 1, found 0"):
        length // 0
    model = graph.compile()
    for size in (2, 7, 32):
        x = counting(1, 1, size)
        rows, tail, twice = model(x)
        np.testing.assert_array_equal(rows, np.pad(x.ravel(), (0, -size % 4)).reshape(1, -1, 4))
        np.testing.assert_allclose(tail, x[..., -2:] / size, rtol=1e-6)
        np.testing.assert_array_equal(twice, x.repeat(2, axis=2))


def test_a_size_that_does_not_fit_is_named():
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[A] a, float[B] b) => (float[A] y) { y = Add(a, b) }'
    model = lamella.compile(onnx.parser.parse_model(text).SerializeToString())
    assert model(counting(2), counting(2)).tolist() == [0, 2]
    with pytest.raises(lamella.Error, match=r"^<bytes>: error: node 'y': .*\[2\].*\[3\]"):
        model(counting(2), counting(3))


def test_bytes_are_kept_only_while_a_size_may_need_them(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    contents = onnx.parser.parse_model(RAMP).SerializeToString()
    fixed = lamella.compile(contents, dims={"K": 3})
    assert fixed.plan.dimensions == [] and os.listdir(tmp_path) == []
    session = lamella.InferenceSession(contents)
    for size in (3, 5, 3):
        np.testing.assert_array_equal(session.run(None, {"x": counting(size)})[0], 2 * counting(size))
    del session
    assert os.listdir(tmp_path) == []


def test_a_dimension_that_is_compiled_in_says_what_it_needs(tmp_path):
    path = tmp_path / "ramp.onnx"
    onnx.save(onnx.parser.parse_model(RAMP), path)
    model = lamella.compile(path, typical={"K": 3})
    assert not model.plan.dimensions[0].open
    with pytest.raises(lamella.Error, match="the dimension K cannot stay open"):
        pickle.dumps(model)
    os.utime(path, (0, 0))
    with pytest.raises(lamella.Error, match="ramp.onnx: error: a new size of K needs this file again"):
        model(counting(5))
