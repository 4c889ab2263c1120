"""`tune_function`. Where a test needs a winner, a timer gives the times, so a busy machine changes nothing."""

import dataclasses
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kerntune

pytestmark = pytest.mark.filterwarnings("ignore::kerntune.TuningWarning")


def tune(function, knobs, **flags):
    """The result, and each trial by its first knob's value."""
    flags.setdefault("timer", lambda call: 10.0)
    result = kerntune.tune_function("case n=64 M=8", function, knobs, **flags)
    return result, {row[next(iter(knobs))]: row for row in kerntune.trials(result)}


def statuses(rows):
    return {value: row["status"] for value, row in rows.items()}


def test_the_best_schedule_wins_and_the_command_reads_the_run(command):
    result, rows = tune(
        lambda t, u: 10 + abs(t - 16) + u, {"t": [4, 8, 16], "u": range(2)}, timer=lambda call: call(), check=False
    )
    assert (result.schedule, result.median_us, result.default_us, result.confirmed) == ({"t": 16, "u": 0}, 10, 22, True)
    assert (result.trials, result.space_size, result.unchecked, set(rows)) == (6, 6, True, {4, 8, 16})
    assert command("lookup", "case n=64 m=8", "--strict")[0]["schedule"] == result.schedule
    command("replay", result.log, "--db", "again.ron", "--verify")
    assert kerntune.lookup("case n=64 m=8", db="again.ron").schedule == result.schedule
    command("report", result.log, "--output", "report.html")


def test_the_first_call_is_not_timed():
    compiled = set()

    def function(t):
        if t not in compiled:
            compiled.add(t)
            return {"time_us": 1e9}
        return {"time_us": t}

    result, _ = tune(function, {"t": [2, 1]}, timer=None, trials=2)
    assert "1000000000" not in result.log.read_text()
    assert (result.schedule, result.timed_by) == ({"t": 1}, "program")


@dataclasses.dataclass
class Holder:
    data: np.ndarray
    lock: object


def test_every_call_starts_from_the_given_arguments_which_stay_as_they_are():
    whole = np.arange(40.0)[::-1].copy()
    strided, overlapping, listed, held = whole[::2], whole[:4], [3, 1, 2], Holder(np.ones(3), threading.Lock())
    seen = []

    def function(strided, overlapping, listed, held, t):
        seen.append((strided[0], strided.strides, tuple(listed), held.data[0]))
        strided.sort()
        listed.sort()
        held.data += 1
        return overlapping[0]

    result, _ = tune(function, {"t": [1, 2, 3]}, args=(strided, overlapping, listed, held), timer=None, budget="300ms")
    assert set(seen) == {(39.0, (16,), (3, 1, 2), 1.0)}
    assert (whole == np.arange(40.0)[::-1]).all() and listed == [3, 1, 2] and (held.data == 1).all()
    assert result.failed == 0
    assert tune(function, {"t": [1]}, args=(strided, overlapping, listed, held), reference=lambda *_: 1.0)[0].failed == 0


def test_an_object_with_hidden_state_starts_afresh_too():
    seen = set()
    args = (Holder(np.ones(1), None), np.random.default_rng(0), iter(range(9)))
    tune(lambda _, random, items, t: seen.add((random.random(), next(items))), {"t": [1, 2]}, args=args)
    assert seen == {(args[1].random(), next(args[2]))}


def test_an_argument_that_cannot_be_copied_is_refused_unless_a_function_makes_it():
    def function(view, t):
        view[0] += 1

    with pytest.raises(kerntune.UsageError, match="memoryview can't be copied"):
        tune(function, {"t": [1, 2]}, args=(memoryview(bytearray(4)),))
    result, _ = tune(function, {"t": [1, 2]}, args=lambda: (memoryview(bytearray(4)),))
    assert (result.failed, result.unchecked) == (0, False)


def test_an_exception_costs_one_trial_and_is_kept(monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2hunter2")

    def function(t):
        if t == 2:
            raise ValueError("no such tile, hunter2hunter2")
        if t == 3:
            raise SystemExit(1)

    with pytest.warns(kerntune.TuningWarning, match="2 schedules .* failed"):
        result, rows = tune(function, {"t": [1, 2, 3]})
    assert statuses(rows) == {1: "ok", 2: "crash", 3: "crash"}
    assert rows[2]["error"].startswith("ValueError: no such tile, $SOME_TOKEN") and "test_functions.py" in rows[2]["error"]
    assert "hunter2" not in result.log.read_text()


def test_when_everything_fails_the_error_has_the_first_exception():
    with pytest.raises(kerntune.TuningError, match="no working schedule.*unexpected keyword argument 'tile'") as caught:
        tune(lambda t=0: 0, {"tile": [1, 2]})
    assert isinstance(caught.value.__cause__, TypeError)
    assert caught.value.results[0].failed == 2


def double(x, out, t):
    out[: len(x) - (t == 2)] = 2 * x[: len(x) - (t == 2)]


X = np.linspace(1, 2, 100, dtype=np.float32)


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (double, None),
        (double, lambda x, out: 2 * x),
        (double, lambda x, out: np.multiply(x, 2, out=out)),
        (double, lambda x, out: out.__setitem__(..., 2 * x)),
        (double, 2.0 * X.astype(np.float64)),
        (lambda x, out, t: (x.sum() + (t == 2), "text"), lambda x, out: [float(x[::-1].sum()), "text"]),
        (lambda x, out, t: {"mean": float(x.mean()) * (1.01 if t == 2 else 1)}, None),
        (lambda x, out, t: 2**70 + (t == 2), None),
        (lambda x, out, t: np.int64(2**60 + (t == 2)), lambda x, out: 2**60),
        (lambda x, out, t: np.where(x > 1.5, np.nan if t == 2 else np.inf, x), None),
        (lambda x, out, t: x[: 99 if t == 2 else 100], lambda x, out: list(x)),
        (lambda x, out, t: None if t == 2 else x, lambda x, out: x),
    ],
)
def test_a_wrong_result_never_wins(function, reference):
    result, rows = tune(function, {"t": [1, 2, 3]}, args=(X, np.zeros_like(X)), reference=reference)
    assert statuses(rows) == {1: "ok", 2: "wrong_result", 3: "ok"}
    assert not result.unchecked


def test_rounding_passes_by_default_and_a_lost_term_does_not():
    a, b = np.random.default_rng(1).standard_normal((2, 64, 2048), np.float32)

    def product(a, b, step):
        return sum(a[:, k : k + step] @ b[:, k : k + step].T for k in range(0, 2048 - step + 1, step))

    _, rows = tune(product, {"step": [2048, 16, 2047]}, args=(a, b), reference=lambda a, b: a.astype(float) @ b.T)
    assert statuses(rows) == {2048: "ok", 16: "ok", 2047: "wrong_result"}
    assert "values differ" in rows[2047]["error"]
    _, rows = tune(lambda e: np.array([0.0, 100.0]) + e, {"e": [0, 0.5, 2]}, atol=1, tolerance=0)
    assert statuses(rows) == {0: "ok", 0.5: "ok", 2: "wrong_result"}


def test_without_a_default_the_majority_is_right():
    _, rows = tune(lambda t: 1 // t * 0 + (t == 2), {"t": range(5)})
    assert statuses(rows) == {0: "crash", 1: "ok", 2: "wrong_result", 3: "ok", 4: "ok"}
    with pytest.raises(kerntune.TuningError, match="at most 1 agree"):
        tune(lambda t: 12 // t, {"t": range(4)})


@pytest.mark.parametrize(
    "where",
    ["t <= n and t != 8", lambda t, n: t <= n and t != 8, lambda p: 8 != p["t"] <= p["n"], ["t <= n", lambda t, M: t != M]],
)
def test_conditions(where):
    result, rows = tune(lambda t: None, {"t": [8, 16, 64, 128]}, where=where)
    assert (set(rows), result.space_size, result.schedule) == ({16, 64}, 2, {"t": 16})


def test_a_knob_has_the_users_own_values():
    knobs = {
        "a": [(2, 3)],
        "b": [np.float32],
        "c": [None],
        "d": ["08"],
        "e": [True],
        "f": [1e-7],
        "g": ["two words"],
        "h": np.arange(1),
    }
    seen = []
    result, _ = tune(lambda **schedule: seen.append(schedule), {**knobs, "i": "divisors(n)"}, trials=1)
    assert seen[0] == result.schedule == {**{name: values[0] for name, values in knobs.items()}, "i": 1}


def test_a_function_reports_metrics():
    text = bytes(range(256)) * 50 + np.random.default_rng(0).integers(0, 4, 20000, np.uint8).tobytes()
    sizes = {level: len(zlib.compress(text, level)) for level in (0, 1, 9)}

    def compress(level):
        packed = zlib.compress(text, level)
        return {"size": len(packed), "time_us": 1 + level, "result": zlib.decompress(packed)}

    result, rows = tune(compress, {"level": [0, 1, 9]}, timer=None, minimize="size")
    assert (result.schedule, result.value, result.unchecked) == ({"level": 9}, sizes[9], False)
    assert {level: row["size"] for level, row in rows.items()} == sizes
    result, rows = tune(compress, {"level": [0, 1, 9]}, timer=None, require=f"size < {sizes[0]}")
    assert (result.schedule, rows[0]["status"]) == ({"level": 1}, "unmet")
    rate = {"rate": lambda n, time_us, size: n / time_us / size}
    result, _ = tune(compress, {"level": [0, 1, 9]}, timer=None, metrics=rate, maximize="rate")
    assert (result.schedule, result.objective) == ({"level": 1}, "rate")
    assert result.value == pytest.approx(32 / sizes[1], rel=1e-3)
    assert "rate" in repr(result)


def test_peak_memory_is_a_metric():
    result, rows = tune(lambda chunk: np.ones(chunk).max(), {"chunk": [1_000_000, 10_000]}, minimize="peak_bytes", budget="1s")
    assert result.schedule == {"chunk": 10_000} and rows[1_000_000]["peak_bytes"] >= 8_000_000


@pytest.mark.parametrize("way", ["future", "sync"])
def test_work_that_ends_later_is_waited_for(way):
    with ThreadPoolExecutor(1) as device:

        def function(out, t):
            future = device.submit(lambda: time.sleep(0.005) or out.fill(1))
            return future if way == "future" else None

        sync = (lambda: device.submit(int).result()) if way == "sync" else None
        result, _ = tune(function, {"t": [1]}, args=(np.zeros(2),), reference=np.ones(2), sync=sync, timer=None, budget="200ms")
    assert result.median_us >= 5000 and result.timed_by == "clock"


def test_tensors_of_pytorch():
    torch = pytest.importorskip("torch")
    x, weight = torch.ones(8, 4, dtype=torch.bfloat16).T, torch.ones(3, requires_grad=True) * 2

    def function(x, weight, t):
        assert not x.is_contiguous() and weight.requires_grad
        return x.add_(1 + (t == 2)).sum(), weight * 2

    _, rows = tune(function, {"t": [1, 2, 3]}, args=(x, weight))
    assert statuses(rows) == {1: "ok", 2: "wrong_result", 3: "ok"} and bool((x == 1).all())


def test_arrays_of_jax_even_if_they_are_donated():
    jax = pytest.importorskip("jax")
    x = jax.numpy.ones(64)
    function = jax.jit(lambda x, t: x + (t == 2), static_argnames="t", donate_argnums=0)
    _, rows = tune(function, {"t": [1, 2, 3]}, args=(x,), reference=lambda x: np.ones(64))
    assert statuses(rows) == {1: "ok", 2: "wrong_result", 3: "ok"} and float(x.sum()) == 64


def test_a_buffer_of_opencl_whose_queue_is_only_in_the_closure():
    cl = pytest.importorskip("pyopencl")
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1 << 20, np.float32))

    def function(buffer, t):
        cl.enqueue_fill_buffer(queue, buffer, np.float32(1 + (t == 2)), 0, buffer.size)

    _, rows = tune(function, {"t": [1, 2, 3]}, args=(buffer,), reference=np.ones(1 << 20, np.float32))
    cl.enqueue_copy(queue, after := np.ones(1 << 20, np.float32), buffer)
    assert statuses(rows) == {1: "ok", 2: "wrong_result", 3: "ok"} and not after.any()

    array = pytest.importorskip("pyopencl.array").to_device(queue, after)
    _, rows = tune(lambda array, t: function(array.data, t), {"t": [1, 2, 3]}, args=(array,))
    assert statuses(rows) == {1: "ok", 2: "wrong_result", 3: "ok"} and not array.get().any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budgte": "1s"}, "--budget"),
        ({"budget": "soon"}, "write a time such as"),
        ({"where": "tile > 1"}, "tile"),
        ({"where": lambda t, tile: True}, "takes `tile`"),
        ({"where": lambda t: False}, "no schedule meets"),
        ({"args": np.ones(3)}, "args is a tuple"),
        ({"atol": -1}, "atol must be"),
        ({"knobs": {"t": []}}, "no values"),
        ({"knobs": {"t": [lambda: 1, lambda: 2]}}, "can't tell"),
        ({"knobs": {"t": range(2000), "u": range(2000)}, "where": lambda t: t}, "as strings"),
        ({"workload": "pool_max n=1"}, "pool_max"),
        ({"reference": lambda: None}, "the reference returned nothing"),
    ],
)
def test_bad_usage(change, message):
    with pytest.raises(kerntune.UsageError, match=message):
        kerntune.tune_function(**{"workload": "case", "function": lambda t: 0, "knobs": {"t": [1]}, **change})


def test_a_first_call_that_outlasts_the_budget_still_gets_its_sample():
    naps = [2.5]
    result, _ = tune(lambda t: time.sleep(naps.pop() if naps else 0), {"t": [1, 2]}, budget="10ms")
    assert (result.schedule, result.trials) == ({"t": 1}, 1)
