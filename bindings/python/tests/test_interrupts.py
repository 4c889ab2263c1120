"""Ctrl-C, sent to the whole job as a terminal does."""

import os
import signal
import subprocess
import sys
import time

import pytest

import kerntune

SCRIPT = """
import time, kerntune, numpy as np
kerntune.tune_function("before", lambda t: 0, {{"t": [1]}}, timer=lambda call: 1.0)
def stubborn(t):
    try:
        time.sleep(600 * (t > 1))
    except BaseException:
        pass
try:
    kerntune.{call}, log="run.log")
except KeyboardInterrupt:
    print("interrupted", kerntune.tune("reduce_sum shape=64", trials=1)[0].trials)
"""
HANG = "void f(void) { for (volatile int spin = T > 1; spin;) {} }"


@pytest.mark.parametrize(
    "call",
    [
        "tune('mobilenet_v2', budget='1h'",
        "tune('nap', knobs={'t': [0, 600]}, run='sleep {t}', timeout='1h'",
        "tune_function('nap', lambda t: time.sleep(600 * (t > 1)), {'t': [1, 2]}",
        "tune_function('nap', stubborn, {'t': range(1, 9)}",
        f"tune_source('spin', {HANG!r}, 'f', {{'T': [1, 2]}}, args=[], timeout='1h'",
    ],
)
def test_ctrl_c_raises_loses_nothing_and_leaves_the_next_call_working(call, folder):
    script = [sys.executable, "-c", SCRIPT.format(call=call)]
    with subprocess.Popen(script, stdout=subprocess.PIPE, text=True, start_new_session=True) as job:
        try:
            log = folder / "run.log"
            while not (log.exists() and "Sample" in log.read_text()):
                assert job.poll() is None
                time.sleep(0.05)
            time.sleep(0.2)
            os.killpg(job.pid, signal.SIGINT)
            assert job.communicate(timeout=60)[0] == "interrupted 1\n"
        finally:
            job.kill()
    assert kerntune.lookup("before").match == "exact"
    assert {row["status"] for row in kerntune.trials(log)} == {"ok"}


@pytest.mark.filterwarnings("ignore::kerntune.TuningWarning")
def test_a_resumed_function_is_still_held_against_the_default():
    stops = [3]

    def function(t):
        if t in stops:
            raise KeyboardInterrupt
        return t == 4

    flags = {"timer": lambda call: 10.0 - call.keywords["t"], "strategy": "exhaustive", "log": "run.log"}
    with pytest.raises(KeyboardInterrupt):
        kerntune.tune_function("case", function, {"t": [1, 2, 3, 4]}, **flags)
    stops.clear()
    result = kerntune.tune_function("case", function, {"t": [1, 2, 3, 4]}, resume=True, **flags)
    assert (result.schedule, result.trials, result.failed, result.unchecked) == ({"t": 3}, 4, 1, False)
