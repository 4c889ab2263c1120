"""The Python package beside Kernel Tuner and Optuna, on the spaces of examples/python. Needs a release build of it.

    pip install . kernel_tuner optuna numba pyopencl onnx onnxruntime
    python benchmarks/tuners.py picks sgemm --seconds 6 --seeds 3
    python benchmarks/tuners.py numba
    python benchmarks/tuners.py calls

Each search runs in a new process with empty caches, and its time leaves out the imports. The picks are then timed in turns.
"""

import argparse
import contextlib
import ctypes
import functools
import importlib
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kerntune
import numpy as np

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/python"
sys.path.insert(0, str(EXAMPLES))

Schedule = dict[str, Any]
Call = Callable[[], object]

#: Kernel Tuner times what a C function returns, in milliseconds.
TIMED_SGEMM = """
#include <chrono>
extern "C" float timed(int n, const float *a, const float *b, float *c) {
    auto start = std::chrono::steady_clock::now();
    sgemm(n, a, b, c);
    return std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count();
}"""


class Case:
    """An example's space, and how each tuner searches it. Kernel Tuner has no back end for Python functions."""

    tuners: tuple[str, ...] = ("kerntune", "optuna")

    def __init__(self) -> None:
        self.example = importlib.import_module(type(self).__name__.lower())
        self.knobs = getattr(self.example, "knobs", {})

    def call(self, schedule: Schedule) -> Call | None:
        """None for a schedule that breaks a condition."""
        raise NotImplementedError

    def kerntune(self, **flags: Any) -> Schedule:
        raise NotImplementedError

    def kernel_tuner(self, **flags: Any) -> list[Schedule]:
        raise NotImplementedError

    def optuna(self, seconds: float, seed: int) -> Schedule:
        """The default sampler, on the median of five calls after one that is not timed. No schedule is built twice."""
        import optuna

        def objective(trial: optuna.Trial) -> float:
            call = ready(**{knob: suggest(trial, knob, values) for knob, values in self.knobs.items()})
            if call is None:
                raise optuna.TrialPruned
            return statistics.median(timeit.repeat(call, number=1, repeat=6)[1:])

        def suggest(trial: optuna.Trial, knob: str, values: list[Any]) -> Any:
            return trial.suggest_categorical(knob, values)

        ready = functools.cache(lambda **schedule: self.call(schedule))
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(objective, timeout=seconds)
        return study.best_params


class Sgemm(Case):
    tuners = ("kerntune", "optuna", "kernel_tuner", "kernel_tuner:bayes_opt")

    def call(self, schedule: Schedule) -> Call | None:
        if schedule["NR"] % schedule["WIDTH"]:
            return None
        library = Path("-".join(map(str, schedule.values())) + ".so").absolute()
        defines = [f"-D{knob}={value}" for knob, value in schedule.items()]
        if not library.exists():
            subprocess.run(
                ["cc", "-O3", "-march=native", "-shared", "-fPIC", *defines, EXAMPLES / "sgemm.c", "-o", library], check=True
            )
        n, *arrays = self.example.args
        return functools.partial(ctypes.CDLL(str(library)).sgemm, n, *(ctypes.c_void_p(array.ctypes.data) for array in arrays))

    def kerntune(self, **flags: Any) -> Schedule:
        flags |= {"args": self.example.args, "answer": self.example.answer, "where": self.example.where}
        return kerntune.tune_source("sgemm", EXAMPLES / "sgemm.c", "sgemm", self.knobs, **flags).schedule

    def kernel_tuner(self, **flags: Any) -> list[Schedule]:
        import kernel_tuner

        (n, *arrays), source = self.example.args, (EXAMPLES / "sgemm.c").read_text() + TIMED_SGEMM
        flags |= {
            "answer": self.example.answer,
            "restrictions": [self.example.where],
            "compiler_options": ["-O3", "-march=native"],
        }
        return kernel_tuner.tune_kernel("timed", source, 1, [np.int32(n), *arrays], self.knobs, lang="C", **flags)[0]


class Stencil(Case):
    def call(self, schedule: Schedule) -> Call:
        return functools.partial(self.example.stencil, self.example.grid, self.example.out, **schedule)

    def kerntune(self, **flags: Any) -> Schedule:
        return self.result(**flags).schedule

    def result(self, **flags: Any) -> Any:
        args = (self.example.grid, self.example.out)
        return kerntune.tune_function(
            "stencil", self.example.stencil, self.knobs, args=args, reference=self.example.reference, **flags
        )


class OpenCL(Case):
    tuners = Sgemm.tuners

    def call(self, schedule: Schedule) -> Call:
        return lambda: self.example.matmul(*self.example.args, **schedule).wait()

    def kerntune(self, **flags: Any) -> Schedule:
        own = self.example
        return kerntune.tune_function("matmul", own.matmul, self.knobs, args=own.args, reference=own.a @ own.b, **flags).schedule

    def kernel_tuner(self, **flags: Any) -> list[Schedule]:
        import kernel_tuner

        own = self.example
        args = [np.int32(own.N), own.a, own.b, np.zeros_like(own.a)]
        flags |= {
            "grid_div_x": ["group_x", "WIDTH"],
            "grid_div_y": ["group_y", "ROWS"],
            "block_size_names": ["group_x", "group_y"],
        }
        flags |= {"answer": [None, None, None, own.a @ own.b], "lang": "OpenCL"}
        return kernel_tuner.tune_kernel("matmul", own.SOURCE, (own.N, own.N), args, self.knobs, **flags)[0]


class Model(Case):
    """The layer that has four fifths of the model's work. Optuna reaches its schedules through `Plan`."""

    LAYER = "nn:conv shape=1x28x28x32 filters=64 kernel=3 pad=1 activation=relu"

    def __init__(self) -> None:
        super().__init__()
        listed = subprocess.check_output([sys.executable, "-m", "kerntune", "space", self.LAYER, "--list", "--json"])
        schedules = [json.loads(line) for line in listed.splitlines()]
        self.knobs = {knob: list(dict.fromkeys(schedule[knob] for schedule in schedules)) for knob in schedules[0]}
        self.valid = {frozenset(schedule.items()) for schedule in schedules}
        self.x, self.out, self.weights = (
            self.example.random.random(shape, np.float32) for shape in [(1, 28, 28, 32), (1, 28, 28, 64), (3, 3, 32, 64)]
        )

    def call(self, schedule: Schedule) -> Call | None:
        if frozenset(schedule.items()) not in self.valid:
            return None
        return functools.partial(kerntune.Plan(self.LAYER, weights=self.weights, schedule=schedule), self.x, out=self.out)

    def kerntune(self, **flags: Any) -> Schedule:
        return kerntune.tune(self.LAYER, **flags)[0].schedule


CASES = {case.__name__.lower(): case for case in (Sgemm, Stencil, OpenCL, Model)}


def search(name: str, tuner: str, seconds: float, seed: int) -> None:
    case, (package, _, strategy) = CASES[name](), tuner.partition(":")
    importlib.import_module("kernel_tuner.strategies.bayes_opt" if strategy else package)
    warnings.simplefilter("ignore")
    began = time.perf_counter()
    if package == "kerntune":
        pick = case.kerntune(budget=seconds, seed=seed)
    elif package == "optuna":
        pick = case.optuna(seconds, seed)
    else:
        options = {"time_limit": seconds, "max_fevals": 10**6}
        with contextlib.redirect_stdout(io.StringIO()):
            rows = case.kernel_tuner(
                strategy=strategy or "genetic_algorithm", strategy_options=options, seed=seed, atol=1e-2, quiet=True
            )
        best = min((row for row in rows if isinstance(row.get("time"), float | np.floating)), key=lambda row: row["time"])
        pick = {knob: int(best[knob]) for knob in case.knobs}
    print(json.dumps([pick, time.perf_counter() - began]))


def afresh(*words: object) -> Any:
    """Runs this script in a new process and folder, and gives its last line."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "XDG_CACHE_HOME": folder, "KERNTUNE_CACHE": folder, "KERNTUNE_DB": f"{folder}/db.ron"}
        Path(folder, "db.ron").touch()
        output = subprocess.check_output(
            [sys.executable, os.path.abspath(__file__), *map(str, words)], cwd=folder, env=environment
        )
    return json.loads(output.splitlines()[-1])


def in_turns(calls: dict[Any, Call], number: int = 1, rounds: int = 60) -> dict[Any, float]:
    """The median microseconds of each."""
    times: dict[Any, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            times[name].append(timeit.repeat(call, number=number, repeat=2)[1] / number * 1e6)
    return {name: statistics.median(samples) for name, samples in times.items()}


def picks(name: str, seconds: float, seeds: int, only: str | None) -> None:
    case = CASES[name]()
    case.tuners = ("kerntune", only) if only else case.tuners
    runs = {
        (tuner, seed): afresh("search", name, "--tuner", tuner, "--seconds", seconds, "--seeds", seed)
        for seed in range(seeds)
        for tuner in case.tuners
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        calls = {json.dumps(pick): case.call(pick) for pick, _ in runs.values()}
        times = in_turns({pick: call for pick, call in calls.items() if call})
    for tuner in case.tuners:
        own = [times[json.dumps(runs[tuner, seed][0])] for seed in range(seeds)]
        took = statistics.mean(runs[tuner, seed][1] for seed in range(seeds))
        print(
            f"{name:8} {tuner:24} {took:4.1f} s  {statistics.geometric_mean(own):7.1f} us  ({', '.join(f'{us:.0f}' for us in own)})"
        )


def numba() -> None:
    """The stencil's 16 schedules with no limit. Numba compiles in each one's first call, mostly under its compiler's lock."""
    from numba.core import event

    case = Stencil()
    firsts: dict[tuple[int, ...], float] = {}
    stencil = case.example.stencil

    def timed(*args: np.ndarray, **schedule: int) -> None:
        start = time.perf_counter()
        stencil(*args, **schedule)
        firsts.setdefault(tuple(schedule.values()), time.perf_counter() - start)

    vars(case.example)["stencil"], began = timed, time.perf_counter()
    with event.install_listener("numba:compiler_lock", event.TimingListener()) as locked:
        result = case.result()
    took, first = time.perf_counter() - began, sum(firsts.values())
    figures = f"{took:.2f} s: {first:.2f} s of first calls ({locked.duration:.2f} s under the lock) and {took - first:.2f} s more"
    print(json.dumps(f"{figures}; {result.default_us:.0f} to {result.median_us:.0f} us, confirmed: {result.confirmed}"))


def calls() -> None:
    """Whole calls that do next to no work."""

    def function(x: np.ndarray, tile: int) -> None: ...

    x, out = np.ones((1, 4), np.float32), np.ones(1, np.float32)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        tuned = kerntune.autotune({"tile": [1, 2]}, key=lambda x: {"shape": x.shape, "dtype": x.dtype})(function)
        plan = kerntune.Plan("reduce_sum shape=1x4 axes=1")
        tuned(x)
    each: dict[str, Call] = {
        "function(x, tile=1)": lambda: function(x, tile=1),
        "tuned(x)": lambda: tuned(x),
        "tuned(x=x)": lambda: tuned(x=x),
        "plan(x)": lambda: plan(x),
        "plan(x, out=out)": lambda: plan(x, out=out),
    }
    for name, us in in_turns(each, number=1000).items():
        print(f"{name:20} {us:.2f} us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figure", choices=["picks", "numba", "calls", "search", "numba-once"])
    parser.add_argument("example", nargs="?", choices=CASES, default="sgemm")
    parser.add_argument("--seconds", type=float, default=6)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tuner", help="the one peer to run")
    args = parser.parse_args()
    figures: dict[str, Call] = {
        "picks": lambda: picks(args.example, args.seconds, args.seeds, args.tuner),
        "numba": lambda: print(*(afresh("numba-once") for _ in range(args.seeds)), sep="\n"),
        "calls": calls,
        "search": lambda: search(args.example, args.tuner, args.seconds, args.seeds),
        "numba-once": numba,
    }
    figures[args.figure]()


if __name__ == "__main__":
    main()
