"""`tune_source`."""

import os
import sys

import numpy as np
import pytest

import kerntune

pytestmark = pytest.mark.filterwarnings("ignore::kerntune.TuningWarning")


def tune(source, knobs, args, function="f", **flags):
    """The result, and each trial by its first knob's value. The objective never varies, so few samples are taken."""
    result = kerntune.tune_source("case", source, function, knobs, args=args, **{"minimize": "exe_bytes", **flags})
    return result, {row[next(iter(knobs))]: row for row in kerntune.trials(result)}


def test_each_kind_of_failure_costs_one_trial():
    source = """#include <stdio.h>
    #include <stdlib.h>
    void missing(void);
    void f(float *x, int n, float by) {
        for (int i = 0; i < n - (FAULT == 1) + (FAULT == 2) + 100000 * (FAULT == 3); i++) x[i] *= by;
        if (FAULT == 4) for (volatile int spin = 1; spin;) {}
        if (FAULT == 5) { fputs("giving up", stderr); exit(0); }
        if (FAULT == 6) missing();
    #if FAULT == 7
        nonsense;
    #endif
        puts("chatter");
    }"""
    x = np.arange(1, 11, dtype=np.float32)
    result, rows = tune(source, {"FAULT": range(9)}, [x, 10, 2], answer=[2 * x, None, None], timeout="2s")
    wanted = [
        ("ok", ""),
        ("wrong_result", "args[0][9] is 10.0, not 20.0"),
        ("crash", "it wrote outside args[0]"),
        ("crash", "Segmentation fault"),
        ("timeout", "no answer"),
        ("crash", "giving up"),
        ("build", "missing"),
        ("build", "source:10:"),
        ("ok", ""),
    ]
    for fault, (status, words) in enumerate(wanted):
        assert rows[fault]["status"] == status and words in (rows[fault]["error"] or ""), rows[fault]
    assert result.failed == 7 and (x == np.arange(1, 11)).all()


def test_the_faster_schedule_wins_and_each_call_has_fresh_arguments(command):
    source = "void f(int *x) { if (x[0]++) __builtin_trap(); for (volatile int i = 0; i < WORK; i++) {} }"
    result = kerntune.tune_source(
        "spin", source, "f", {"WORK": [200_000, 100]}, args=[np.zeros(1, np.int32)], budget="10s", trials=2
    )
    assert (result.schedule, result.failed, result.unchecked) == ({"WORK": 100}, 0, False)
    command("replay", result.log, "--db", "again.ron", "--verify")


@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize(
    ("kind", "value"), [("int", -3), ("long", -(2**40)), ("unsigned", 2**32 - 1), ("float", 0.5), ("double", 0.1)]
)
def test_a_returned_value_is_checked(language, kind, value):
    source = f"static {kind} f({kind} x) {{ return x - WRONG; }}"
    _, rows = tune(source, {"WRONG": [False, True]}, [value], language=language, metrics={"got": lambda result: result})
    assert (rows[False]["got"], rows[True]["status"]) == (pytest.approx(value), "wrong_result")


def test_a_template_and_arrays_in_any_layout():
    source = "template <int By, class T> void f(const T *x, T *y, long n) { for (long i = 0; i < n; i++) y[i] = x[i] + By; }"
    x = np.arange(12, dtype=">f8").reshape(3, 4).T
    _, rows = tune(source, {"T_": [1, 2]}, [x, np.zeros((4, 3)), np.int8(12)], "f<T_, double>", answer=[None, x + 1, None])
    assert [rows[by]["status"] for by in (1, 2)] == ["ok", "wrong_result"]


def test_an_array_keeps_its_place_in_a_page():
    x = np.zeros(64, np.float32)[3:]
    _, rows = tune("long f(float *x) { return (long)x % 4096; }", {"T": [1]}, [x], metrics={"at": lambda result: result})
    assert rows[1]["at"] == x.ctypes.data % 4096


def test_an_answer_that_is_there_before_the_call_checks_nothing():
    result, _ = tune("void f(float *x) {}", {"T": [1]}, [np.ones(2, np.float32)], answer=[np.ones(2)])
    assert result.unchecked


def test_an_array_that_is_given_twice_is_one_array():
    x = np.zeros(1, np.int32)
    result, _ = tune("void f(int *a, int *b) { *a += 1; *b += 1; }", {"T": [1]}, [x, x], answer=[[2], None])
    assert result.failed == 0


def test_builds_overlap_and_are_cached_until_a_header_changes(folder):
    compiler = folder / "my cc"
    compiler.write_text(f"""#!{sys.executable} -S
import os, sys, time
if "-MMD" in sys.argv and "-shared" in sys.argv:
    open(f"began-{{os.getpid()}}", "w").close()
    while sum(name.startswith("began") for name in os.listdir()) % 2:
        time.sleep(0.01)
os.execvp("cc", ["cc", *sys.argv[1:]])""")
    compiler.chmod(0o755)
    (folder / "a folder").mkdir()
    source, header = folder / "a folder/f.c", folder / "a folder/value.h"
    source.write_bytes(b'\xef\xbb\xbf#include "value.h"\r\n/* caf\xe9 */ void f(int *x) { *x = VALUE + EXTRA; }\r\n')

    def builds(value):
        header.write_text(f"#define VALUE {value}")
        flags = {"compiler": compiler, "flags": "-DEXTRA=10", "jobs": 2, "timeout": "30s"}
        result, _ = tune(source, {"T": [1, 2]}, [np.zeros(1, np.int32)], answer=[value + 10], **flags)
        assert result.failed == 0
        return sum(name.startswith("began") for name in os.listdir())

    assert [builds(1), builds(1), builds(2)] == [2, 2, 4]
    assert kerntune.lookup("case", minimize="exe_bytes").match == "exact"
    header.write_text("")
    assert kerntune.lookup("case", minimize="exe_bytes").match != "exact"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"args": [np.ones(2), 2]}, r"args\[0\] is an array of float64, and f takes `float \*restrict x`"),
        ({"args": [np.ones(2, np.float32), 2.5]}, "takes `int n`"),
        ({"args": [[1.0], 1]}, "is a list"),
        ({"answer": [None]}, "each of the 2 arguments"),
        ({"answer": [np.ones(3), None]}, "its answer"),
        ({"compiler": "no-such-cc"}, "there is no compiler"),
        ({"language": "CUDA"}, "c or c"),
        ({"source": "absent.c"}, "cannot read absent.c"),
        ({"jobs": 0}, "jobs"),
    ],
)
def test_bad_usage(change, message):
    with pytest.raises(kerntune.UsageError, match=message):
        tune(
            **{
                "source": "void f(float *restrict x, int n) {}",
                "knobs": {"T": [1]},
                "args": [np.ones(2, np.float32), 2],
                **change,
            }
        )
