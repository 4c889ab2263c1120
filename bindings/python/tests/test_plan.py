"""`Plan`, against NumPy."""

import multiprocessing
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kerntune

RANDOM = np.random.default_rng(0)
CONV = "nn:conv shape=1x6x5x4 filters=3 kernel=3 residual=before activation=relu"


def windows(x, size):
    return np.lib.stride_tricks.sliding_window_view(x, (size, size), axis=(1, 2))


def misaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        misaligned,
        np.ndarray.tolist,
        lambda x: x.astype(">f4"),
        lambda x: x.astype(float),
        lambda x: x[:, ::-1].copy()[:, ::-1],
    ],
)
def test_arrays_in_any_form_are_read_rightly(form):
    x, w, bias, r = (RANDOM.standard_normal(shape, np.float32) for shape in [(1, 6, 5, 4), (3, 3, 4, 3), (3,), (1, 4, 3, 3)])
    wanted = np.maximum(np.einsum("nhwcij,ijcf->nhwf", windows(x, 3), w) + bias + r, 0)
    for weights in (w, w.transpose(3, 2, 0, 1)):
        plan = kerntune.Plan(CONV, weights=form(weights), bias=bias)
        np.testing.assert_allclose(plan(form(x), form(r)), wanted, atol=1e-4)
        np.testing.assert_allclose(plan(x, residual=r), wanted, atol=1e-4)


def test_out_may_have_any_layout_and_overlap_the_input():
    plan = kerntune.Plan("pool_max shape=1x8x8x16 kernel=3 pad=1")
    x = RANDOM.standard_normal((1, 8, 8, 16), np.float32)
    wanted = windows(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=-np.inf), 3).max((-1, -2))
    for out in (np.empty_like(x), np.empty_like(x, order="F"), x):
        assert plan(x, out=out) is out and (out == wanted).all()


def test_no_array_is_copied_where_its_layout_allows():
    plan, x, out = kerntune.Plan("reduce_sum shape=256x1024 axes=1"), np.ones((256, 1024), np.float32), np.empty(256, np.float32)
    tracemalloc.start()
    plan(x, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 and (out == 1024).all()


def test_other_types_and_blocks():
    x = RANDOM.integers(-128, 128, (1, 9, 10, 5))
    blocked = kerntune.Plan("pool_max dtype=i8 shape=1x9x10x5 block=8x8x32 kernel=3")(x)
    assert blocked.dtype == np.int8 and (blocked == windows(x, 3).max((-1, -2))).all()
    total = kerntune.Plan("reduce_sum dtype=i8 shape=1x9x10x5")(x.astype(np.int8))
    assert total.dtype == np.int64 and total == x.sum()
    assert kerntune.Plan("reduce_sum dtype=f16 shape=4")(np.arange(4, dtype=np.uint16)) == 6
    ties = np.float32([[1 + 2**-8], [1 + 3 * 2**-8], [np.nan]])
    np.testing.assert_array_equal(kerntune.Plan("reduce_sum dtype=bf16 shape=3x1 axes=1")(ties), [1, 1 + 2**-6, np.nan])


def test_it_takes_the_tuned_schedule():
    line = "reduce_sum shape=8x64 axes=1"
    with pytest.raises(kerntune.TuningError, match="not tuned"):
        kerntune.Plan(line, strict=True)
    (result,) = kerntune.tune(line, trials=3, budget="20s")
    plan = kerntune.Plan(line, strict=True)
    assert (plan.schedule, plan.match) == (result.schedule, "exact")
    assert (kerntune.Plan(line, schedule=result.schedule)(np.ones((8, 64))) == 64).all()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks_share_a_plan():
    plan = kerntune.Plan("reduce_sum shape=512x2048 axes=1", threads=2)
    inputs = [np.full((512, 2048), value, np.float32) for value in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert [set(sums) for sums in pool.map(plan, inputs)] == [{2048 * value} for value in range(8)]
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(int(plan(inputs[1])[511]) // 512), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 4


def test_the_gil_is_released():
    plan, x = kerntune.Plan("reduce_sum shape=1024x1024"), np.ones((1024, 1024), np.float32)
    go, ran = threading.Event(), []
    interval = sys.getswitchinterval()
    # The other thread then runs only if this one lets go of its own accord.
    sys.setswitchinterval(1000)
    try:
        threading.Thread(target=lambda: ran.append(go.wait())).start()
        go.set()
        assert any(plan(x) is not None and ran for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: kerntune.Plan("reduce_sum shape=2x3")(np.ones((3, 2), np.float32)),
            r"shape \(3, 2\), and the workload needs \(2, 3\)",
        ),
        (lambda: kerntune.Plan("reduce_sum shape=2")(np.ones(2, complex)), "holds complex128"),
        (lambda: kerntune.Plan("reduce_sum shape=2")(np.ma.array([1, 2], np.float32, mask=[0, 1])), "masked"),
        (lambda: kerntune.Plan("reduce_sum shape=2 dtype=i8")(np.uint8([1, 200])), "int8 can't hold"),
        (lambda: kerntune.Plan("reduce_sum shape=2 dtype=i8")([0.5, 1]), "holds float64"),
        (lambda: kerntune.Plan("reduce_sum shape=2x2 axes=0")(np.ones((2, 2)), out=np.ones(2)), "out must be"),
        (lambda: kerntune.Plan("reduce_sum shape=2")(), "takes input"),
        (lambda: kerntune.Plan("reduce_sum shape=2..9"), "range"),
        (lambda: kerntune.Plan("reduce_sum shape=2", weights=[1]), "takes no weights"),
        (lambda: kerntune.Plan(CONV), r"needs weights, of the shape \(3, 3, 4, 3\)"),
        (lambda: kerntune.Plan("reduce_sum shpae=2"), "shape"),
    ],
)
def test_bad_usage(call, message):
    with pytest.raises(kerntune.UsageError, match=message):
        call()


def test_an_8_bit_product_takes_one_scale_and_zero_points():
    rng = np.random.default_rng(0)
    x, w = rng.integers(0, 256, (5, 40), np.uint8), rng.integers(-128, 128, (40, 9), np.int8)
    zeros = np.arange(-4, 5)
    plan = kerntune.Plan("nn:matmul shape=5x40 n=9 dtype=u8 in_zero=3 output=f32", weights=w, scales=0.5, zero_points=zeros)
    assert np.array_equal(plan(x), (x.astype(int) - 3) @ (w - zeros) / 2)
