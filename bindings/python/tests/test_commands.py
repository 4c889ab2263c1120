"""`tune`, `lookup`, ask and tell, the command, and what shows on a screen."""

import os
import pickle
import pty
import subprocess
import sys
import types

import pytest

import kerntune

POOL = "pool_max shape=1x8x8x16 kernel=3"


def test_a_result_has_the_commands_fields(command, folder):
    (folder / "kerntune.py").write_text("raise SystemExit('the worker must not import this')")
    (result,) = kerntune.tune([POOL], trials=2, seed=1, tag={"site": "a b"}, db=folder / "our.ron", budget=30)
    (folder / "kerntune.py").unlink()
    assert result.to_dict().keys() == command("tune", POOL, "--trials", 1)[0].keys()
    assert command("lookup", POOL, "--db", "our.ron", "--tag", "site=a b", "--strict")[0]["schedule"] == result.schedule
    assert kerntune.trials(result.log) == command("trials", result.log)
    assert len(kerntune.trials(result, top=1)) == 1
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_a_program_is_tuned_as_by_the_command():
    knobs = {"t": [3, 1, 2], "word": ["a,b"]}
    (result,) = kerntune.tune("echo", knobs=knobs, where=["t != 1"], run="echo size={t} {word}", minimize="size")
    assert result.schedule == {"t": 2, "word": "a,b"}


def test_errors_have_the_commands_words():
    said = subprocess.run(
        [sys.executable, "-m", "kerntune", "tune", "pool_max kernal=3"], capture_output=True, text=True, check=False
    )
    with pytest.raises(kerntune.UsageError) as caught:
        kerntune.tune("pool_max kernal=3")
    assert (said.returncode, said.stderr) == (2, f"error: {caught.value}\n")
    with pytest.raises(kerntune.UsageError, match="no database at absent.ron"):
        kerntune.lookup(POOL, db="absent.ron")
    with pytest.raises(kerntune.UsageError, match="takes one workload"):
        kerntune.lookup("pooling")
    assert kerntune.lookup(POOL).match == "default"


def test_the_command_needs_no_numpy():
    subprocess.run([sys.executable, "-c", "import sys, kerntune.__main__; sys.exit('numpy' in sys.modules)"], check=True)


@pytest.mark.filterwarnings("ignore::kerntune.TuningWarning")
def test_ask_and_tell():
    with kerntune.Tuner(
        "remote n=4", {"t": range(1, 9)}, where=lambda t, n: t <= n, require="watts < 4", tag={"board": "x"}
    ) as tuner:
        assert tuner.ask() == tuner.ask() == {"t": 1}
        for schedule in tuner:
            if schedule["t"] == 2:
                tuner.fail("the board hung")
            else:
                tuner.tell(100 / schedule["t"], watts=schedule["t"])
    with pytest.raises(kerntune.UsageError, match="ask"):
        tuner.tell(1)
    assert (tuner.result.schedule, tuner.result.confirmed, tuner.ask()) == ({"t": 3}, True, None)
    assert {row["t"]: row["status"] for row in kerntune.trials(tuner.log)} == {1: "ok", 2: "crash", 3: "ok", 4: "unmet"}


def test_a_loop_that_was_left_goes_on_where_it_stopped():
    def asked(most, **flags):
        schedules = []
        with kerntune.Tuner("remote", {"t": range(1, 7)}, log="run.log", **flags) as tuner:
            while len(schedules) < most and (schedule := tuner.ask()):
                schedules.append(schedule["t"])
                tuner.tell(10 - schedule["t"])
        return schedules

    first = asked(4, seed=1)
    assert asked(1, resume=True)[0] not in first
    asked(10_000, resume=True)
    assert kerntune.lookup("remote", strict=True).schedule == {"t": 6}


SCRIPT = """
import kerntune, time
print(kerntune.tune_function("nap", lambda t: time.sleep(0.05), {"t": range(8)}, budget="1s"))"""


def test_progress_shows_on_a_terminal_and_nowhere_else():
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", SCRIPT], stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    shown = os.read(ours, 1 << 16).decode()
    assert "\r" in shown and "░" in shown and "tuned 1 workload" in shown
    piped = subprocess.run([sys.executable, "-Wignore", "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert piped.stderr == "" and piped.stdout.split()[:2] == ["workload", "schedule"]


def test_a_notebook_gets_one_bar_and_a_table(monkeypatch):
    shown = []
    handle = types.SimpleNamespace(update=lambda data, raw: shown.append(data["text/plain"]))
    display = types.SimpleNamespace(display=lambda data, raw, display_id: shown.append("new") or handle)
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: types.SimpleNamespace(kernel=1)))
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    result = kerntune.tune_function("case", lambda t: 0, {"t": ["<script>"]}, timer=lambda call: 1500.0)
    assert (shown[0], shown.count("new"), shown[-1]) == ("new", 1, "")
    page = result._repr_html_()
    assert page.startswith("<table>") and "t=&lt;script&gt;" in page and "1.5 ms" in page
