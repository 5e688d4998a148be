"""The calls of ONNX Runtime."""

import numpy as np
import onnx
import pytest

import lamella

MODEL = """
<ir_version: 8, opset_import: ["" : 17], producer_name: "maker", domain: "org.example", model_version: 3,
 doc_string: "of the model", metadata_props: ["stride": "32"]>
pair (float[batch, 1, ?] x, double[1] gain, float[1, 1, 2] w) => (float[batch, 1, ?] y, double[1] square)
<float[1, 1, 2] w = {1, 10}> {
  y = Conv(x, w)
  square = Mul(gain, gain)
}
"""
FEED = {"x": np.array([[[1, 2, 3]]], np.float32), "gain": np.array([3.0])}


@pytest.fixture(scope="module")
def contents():
    return onnx.parser.parse_model(MODEL).SerializeToString()


@pytest.fixture(scope="module")
def session(contents):
    return lamella.InferenceSession(contents, providers=["CPUExecutionProvider"])


def test_it_tells_what_the_file_declares(session):
    assert [(each.name, each.type, each.shape) for each in session.get_inputs() + session.get_outputs()] == [
        ("x", "tensor(float)", ["batch", 1, None]),
        ("gain", "tensor(double)", [1]),
        ("y", "tensor(float)", ["batch", 1, None]),
        ("square", "tensor(double)", [1]),
    ]
    expected = lamella.ModelMetadata("maker", "pair", "org.example", "of the model", "", 3, {"stride": "32"})
    assert session.get_modelmeta() == expected


def test_outputs_have_the_order_and_the_types_asked_for(session):
    y, square = session.run(None, FEED)
    np.testing.assert_array_equal(y, np.array([[[21, 32]]], np.float32), strict=True)
    np.testing.assert_array_equal(square, np.array([9.0]), strict=True)
    assert [each.tolist() for each in session.run(["square", "y"], FEED)] == [[9], [[[21, 32]]]]


def test_sizes_change_between_calls_and_lists_take_the_declared_type(session):
    assert session.run(["y"], {"x": [[[1, 2]], [[3, 4]]], "gain": [1]})[0].tolist() == [[[21]], [[43]]]


def test_it_takes_a_path_and_options(contents, tmp_path):
    (tmp_path / "pair.onnx").write_bytes(contents)
    options = lamella.SessionOptions()
    options.intra_op_num_threads, options.enable_mem_pattern = 1, False
    assert lamella.InferenceSession(str(tmp_path / "pair.onnx"), options).run(None, FEED)[1] == 9


def test_mistakes_are_named(session):
    with pytest.raises(lamella.Error, match="no output 'z'; it has y, square"):
        session.run(["z"], FEED)
    with pytest.raises(lamella.Error, match="input 'gain' is not given"):
        session.run(None, {"x": FEED["x"]})
    with pytest.raises(lamella.Error, match="^<bytes>: error: expected an ONNX model"):
        lamella.InferenceSession(b"not a model")


def test_compile_takes_the_onnx_options(contents):
    model = lamella.compile(contents, shapes={"x": [1, 1, 3]}, constants={"gain": 4})
    assert [each.tolist() for each in model(FEED["x"])] == [[[[21, 32]]], [16]]
    part = lamella.compile(contents, shapes={"x": [1, 1, 3]}, from_="w", to="y", gradients="w")
    assert [port.name for port in part.inputs + part.outputs] == ["x", "w", "grad.y", "y", "grad.w"]
