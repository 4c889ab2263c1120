"""The decorator, and what makes its records stale."""

import subprocess
import sys
import threading

import numpy as np
import pytest

import kerntune

KNOBS = {"t": [3, 1, 2]}
#: The call's result says nothing of its schedule, so the timer reads that from the call.
FLAGS = {"timer": lambda call: float(call.keywords["t"])}


def test_each_key_is_tuned_once_and_the_callers_array_sees_one_call():
    seen = []

    @kerntune.autotune(KNOBS, key=lambda array: {"shape": array.shape, "dtype": array.dtype}, **FLAGS)
    def bump(x, by=1, *, t):
        """Adds."""
        seen.append(t)
        x += by
        return x

    x = np.zeros((2, 3), np.float32)
    assert bump(x, by=2) is x and (x == 2).all()
    seen.clear()
    bump(x), bump(x=x), bump(x, t=2)
    assert (seen, bump.__doc__, x[0, 0]) == ([1, 1, 2], "Adds.", 5)
    bump(np.zeros(4))
    assert list(bump.results) == ["bump dtype=float32 shape=2x3", "bump dtype=float64 shape=4"]
    assert kerntune.lookup("bump shape=2x3 dtype=float32", strict=True).schedule == {"t": 1}


def test_a_method_keys_of_any_text_and_a_built_in_rules_name():
    class Grid:
        def __init__(self):
            self.cells = np.zeros(3)

        @kerntune.autotune(KNOBS, key=lambda self, mode: {"mode": mode, "sizes": [1, 2]}, **FLAGS)
        def reduce_sum(self, mode, t):
            self.cells += 1

    grid = Grid()
    for mode in ("a = b", "1..2", "", "a = b"):
        grid.reduce_sum(mode)
    assert (grid.cells == 4).all() and len(Grid.reduce_sum.results) == 3


def test_threads_share_one_search():
    tuned = kerntune.autotune(KNOBS, key=lambda n: {"n": n}, **FLAGS)(lambda n, t: n)
    answers = []
    threads = [threading.Thread(target=lambda: answers.append(tuned(5))) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    (result,) = tuned.results.values()
    assert answers == [5] * 4 and len(list(result.log.parent.iterdir())) == 1


CELL = """
import functools
import numpy as np
SCALE, calls, CACHE = 2, 0, {}
def helper(x):
    return x * SCALE
def factory(t):
    return lambda x: x + 0
class Table:
    def get(self):
        return 7
STEPS = {"only": lambda x: x - 1}
def work(x, t, offset=0):
    global calls
    calls += 1
    return helper(CACHE.setdefault(t, factory(t))(x)) + Table().get() + STEPS["only"](x) + np.abs(x) + (x in {"a", "b", "c"})
"""


def is_tuned_anew(cell):
    """Runs the text as a notebook does, with no file behind it."""
    space = {"__name__": "__main__"}
    exec(compile(cell, "<cell>", "exec"), space)  # noqa: S102
    tuned = kerntune.autotune(KNOBS, key=lambda x: {"n": x}, **FLAGS)(space["work"])
    tuned(1), tuned(2)
    (answer,) = {result.match is None for result in tuned.results.values()}
    return answer


@pytest.mark.parametrize(
    ("old", "new", "is_stale"),
    [
        ("def work", "\n\n# A comment.\ndef work", False),
        ("calls, CACHE = 2, 0", "calls, CACHE = 2, 5", False),
        ("np.abs", "np.negative", True),
        ("x * SCALE", "x + SCALE", True),
        ("= 2, 0", "= 3, 0", True),
        ("x + 0", "x + 1", True),
        ("return 7", "return 8", True),
        ("x - 1", "x - 2", True),
        ("offset=0", "offset=1", True),
    ],
)
def test_an_edit_makes_records_stale(old, new, is_stale):
    assert is_tuned_anew(CELL)
    assert is_tuned_anew(CELL.replace(old, new)) == is_stale


def test_an_edit_of_an_arguments_method_makes_records_stale():
    def match(answer):
        space = {"__name__": "__main__"}
        exec(f"class Grid:\n def size(self): return {answer}", space)  # noqa: S102
        tuned = kerntune.autotune(KNOBS, key=lambda grid: {}, name="grid", **FLAGS)(lambda grid, t: grid.size())
        tuned(space["Grid"]())
        return tuned.results["grid"].match

    assert [match(1), match(1), match(2)] == [None, "exact", None]


def test_another_process_reuses_the_record_until_a_module_changes(folder):
    pytest.importorskip("numba")
    (folder / "kernels.py").write_text("import numba\n@numba.njit(fastmath={'nnan', 'ninf'})\ndef inner(x): return x + 1\n")
    script = """
import kerntune, kernels
@kerntune.autotune({"t": [1, 2]}, key=lambda x: {"n": x}, timer=lambda call: 1.0)
def work(x, t): return kernels.inner.py_func(x) + (x in {"a", "b", "c"})
work(1)
print(work.results["work n=1"].match)"""

    def match():
        return subprocess.check_output([sys.executable, "-B", "-c", script], text=True).strip()

    assert [match(), match()] == ["None", "exact"]
    (folder / "kernels.py").write_text("import numba\n@numba.njit(fastmath=False)\ndef inner(x): return x + 1\n")
    assert match() == "None"


@pytest.mark.parametrize(("key", "message"), [(lambda x: len(x), "must give a dict"), (lambda x: {"x": x}, "its shape")])
def test_bad_keys(key, message):
    with pytest.raises(kerntune.UsageError, match=message):
        kerntune.autotune(KNOBS, key=key)(lambda x, t: x)(np.ones(3))
