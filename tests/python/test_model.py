"""Compiling files, and calling a model on NumPy's arrays."""

import pickle
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import lamella
from lamella import ops


def identity(shape, dtype="f32", **output):
    graph = lamella.Graph()
    graph.output("y", ops.identity(graph.input("x", shape, dtype)), **output)
    return graph.compile()


@pytest.fixture(scope="module")
def tally():
    graph = lamella.Graph()
    total, step = graph.input("total", [4]), graph.input("step", [4])
    graph.output("next", total + step, overwrites=total)
    graph.output("double", 2 * step)
    return graph.compile()


def test_options_reach_the_compiler(smooth_file):
    model = lamella.compile(str(smooth_file), dims={"N": 3}, cpu="nehalem", threads=3, algorithm="direct")
    assert (model.plan.cpu, model.threads) == ("nehalem", 3)
    assert [(port.name, port.shape, port.dtype) for port in model.outputs] == [("y", [3, 1, 3], "f32")]
    assert [kernel.nodes for kernel in model.plan.kernels] == [["y"]]
    with pytest.raises(TypeError, match="'thread'"):
        lamella.compile(smooth_file, thread=3)
    with pytest.raises(lamella.Error, match="one of auto, direct, winograd, found 'fft'"):
        lamella.compile(smooth_file, algorithm="fft")


def test_bf16_precision_lets_a_conv_round():
    random = np.random.default_rng(0)
    weight, x = random.normal(size=(256, 256)), random.normal(size=(1, 256, 256)).astype(np.float32)
    graph = lamella.Graph()
    graph.output("y", ops.conv(graph.input("x", x.shape), graph.constant(weight[..., None])))
    has_bf16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    for precision, bound in {"f32": 2e-5, "bf16": 3e-2}.items():
        model = graph.compile(precision=precision, cpu="cooperlake" if has_bf16 else "")
        assert any("bf16" in kernel.algorithm for kernel in model.plan.kernels) == (has_bf16 and precision == "bf16")
        assert np.abs(model(x) - weight @ x).max() <= bound * np.abs(weight @ x).max()
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(model))(x), model(x))
    with pytest.raises(lamella.Error, match="one of f32, bf16, found 'f16'"):
        graph.compile(precision="f16")


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[:3, :4].T.copy().T,
        lambda a: a[::2, ::2],
        lambda a: a[2::-1, 7:3:-1],
        lambda a: np.broadcast_to(a[0, :4], (3, 4)),
        lambda a: a[:3, :4].astype(">f4"),
        lambda a: a[:3, :4].astype(np.float64),
        lambda a: a[:3, :4].tolist(),
        lambda a: np.frombuffer(b"." + a[:3, :4].tobytes(), np.float32, offset=1).reshape(3, 4),
    ],
    ids=["column-major", "strided", "reversed", "broadcast", "big-endian", "float64", "list", "unaligned"],
)
def test_any_view_gives_its_values(view):
    x = view(np.arange(48, dtype=np.float32).reshape(6, 8))
    np.testing.assert_array_equal(identity([3, 4])(x), np.array(x, np.float32), strict=True)


def test_a_dense_input_is_not_copied():
    model, x = identity([512, 512]), np.ones((512, 512), np.float32)

    def numpy_allocates(array):
        tracemalloc.start()
        model(array)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert numpy_allocates(x) < x.nbytes / 16 < x.nbytes <= numpy_allocates(x.T)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("f16", np.float16),
        ("bf16", ml_dtypes.bfloat16),
        ("f8_e5m2", ml_dtypes.float8_e5m2),
        ("f8_e4m3", ml_dtypes.float8_e4m3fn),
        ("s64", np.int64),
        ("s32", np.int32),
        ("s8", np.int8),
        ("u8", np.uint8),
        ("bool", np.bool_),
    ],
)
def test_each_dtype_goes_in_and_comes_out(name, dtype):
    graph = lamella.Graph()
    wide = ops.cast(graph.input("x", [4], name), "f32")
    graph.output("wide", wide)
    graph.output("same", ops.cast(wide, name))
    x = np.array([0, 1, 3, 6]).astype(dtype)
    wide, same = graph.compile()(x)
    np.testing.assert_array_equal(wide, x.astype(np.float32), strict=True)
    assert same.dtype == dtype and same.tobytes() == x.tobytes()


def test_a_scalar_keeps_its_rank():
    np.testing.assert_array_equal(identity([])(2.5), np.array(2.5, np.float32), strict=True)


def test_an_output_has_its_layout_and_outlives_the_model():
    x = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)
    y = identity([1, 2, 3, 4], layout="nhwc")(x)
    np.testing.assert_array_equal(y, x.transpose(0, 2, 3, 1))
    assert y.flags.writeable


def test_inputs_go_in_order_or_by_name(tally):
    step = np.arange(4, dtype=np.float32)
    for results in (
        tally(np.ones(4, np.float32), step),
        tally(np.ones(4, np.float32), step=step),
        tally.run({"step": step, "total": np.ones(4, np.float32)}).values(),
    ):
        assert [result.tolist() for result in results] == [[1, 2, 3, 4], [0, 2, 4, 6]]


@pytest.mark.parametrize(("stride", "dtype"), [(1, np.float32), (2, np.float32), (1, np.float64)])
def test_an_overwritten_input_changes_in_place(tally, stride, dtype):
    whole = np.ones(4 * stride, dtype)
    total = whole[::stride]
    assert tally(total, np.arange(4, dtype=np.float32))[0] is total
    assert total.tolist() == [1, 2, 3, 4] and whole.sum() == 4 * stride + 6


FOUR = np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m(FOUR), "input 'step' is not given"),
        (lambda m: m(FOUR, FOUR, FOUR), "inputs are total, step, but 3 arrays"),
        (lambda m: m(FOUR, stop=FOUR), "no input 'stop'; it has total, step"),
        (lambda m: m(FOUR, total=FOUR), "'total' is given twice"),
        (lambda m: m(FOUR, FOUR[:3]), r"'step' to have shape \[4\], found \[3\]"),
        (lambda m: m(FOUR, FOUR.astype(np.uint8)), "'step' to have dtype f32, found u8"),
        (lambda m: m(FOUR, FOUR.astype(np.complex64)), "'step' to be an array .* found an array of complex64"),
        (lambda m: m(FOUR, None), "'step' to be an array .* found NoneType"),
        (lambda m: m(FOUR, np.full(4, 2**63, np.uint64)), "'step' to fit s64"),
        (lambda m: m(FOUR, FOUR), "overlap"),
        (lambda m: m(np.broadcast_to(FOUR, (4,)), FOUR.copy()), "overwrites 'total'.* read-only"),
        (lambda m: m([0.0] * 4, FOUR), "overwrites 'total'.* found list"),
    ],
)
def test_a_bad_call_names_its_cause(tally, call, message):
    with pytest.raises(lamella.Error, match=message):
        call(tally)


def test_an_error_is_the_command_lines(smooth_file):
    smooth_file.write_text(smooth_file.read_text().replace("[N, 1, 5]", "[1, 2, 5]"))
    command = subprocess.run([sys.executable, "-m", "lamella", "explain", smooth_file], capture_output=True, text=True)
    with pytest.raises(lamella.Error, match=r"smooth.yaml:4:\d+: error: node 'y'") as caught:
        lamella.compile(smooth_file)
    assert (command.returncode, command.stderr) == (1, f"{caught.value}\n")


def test_a_file_name_need_not_be_utf8(tmp_path):
    with pytest.raises(lamella.Error, match=r"caf\\xe9.yaml: error"):
        lamella.compile(tmp_path / "caf\udce9.yaml")


def test_a_call_releases_the_gil(heavy):
    model, x = heavy
    calling, noticed = threading.Event(), threading.Event()
    watcher = threading.Thread(target=lambda: (calling.wait(), noticed.set()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that the watcher runs only when this thread lets go
    try:
        watcher.start()
        calling.set()
        assert any(model(x) is not None and noticed.is_set() for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        watcher.join()


def test_threads_share_a_model(smooth, check_smooth):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda samples: check_smooth(smooth, samples), range(1, 65)))
