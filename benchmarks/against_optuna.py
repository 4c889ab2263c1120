"""Scores the search beside Optuna's samplers: on two objectives, and on 200 switches of which 10 matter.

usage: against_optuna.py TABLED RECORDED_FOLDER fronts|switches SEARCH=RUNS...

TABLED is the built example of that name in `tuner/`. A SEARCH is kerntune, random, tpe, nsga2 or gp.
"""

import gzip
import itertools
import json
import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np

Costs = list[float] | None
Table = dict[tuple[int, ...], Costs]
PAIRS = [
    ("convolution_milo-a100", "convolution_milo-mi250x"),
    ("convolution_milo-a4000", "convolution_milo-w6600"),
    ("pnpoly-rtx2080ti", "pnpoly-rtx3060laptop"),
    ("gemm-rtx2080ti", "gemm-rtx3090"),
]


@dataclass
class Problem:
    """What `tabled` reads."""

    knobs: list[tuple[str, list[int]]]
    by: list[str]
    rows: list[tuple[tuple[int, ...], Costs]]
    noise: float = 0.0


def times(folder: Path, name: str) -> dict[tuple[tuple[str, int], ...], float | None]:
    data = json.loads(gzip.decompress(next(folder.glob(f"{name}.*.gz")).read_bytes()))
    if "cache" in data:
        rows = [({key: row[key] for key in data["tune_params_keys"]}, row["time"]) for row in data["cache"].values()]
    else:
        rows = [(row["configuration"], row["measurements"][0]["value"]) for row in data["results"]]
    varied = sorted(key for key in rows[0][0] if len({knobs[key] for knobs, _ in rows}) > 1)
    return {tuple((key, knobs[key]) for key in varied): None if isinstance(time, str) else time for knobs, time in rows}


def fronts(folder: Path) -> Iterator[tuple[str, Problem]]:
    """One schedule for two GPUs: its time on each."""
    for first, second in PAIRS:
        ours, theirs = times(folder, first), times(folder, second)
        pairs = {knobs: (ours[knobs], theirs[knobs]) for knobs in sorted(ours)}
        rows = [(tuple(value for _, value in knobs), [a, b] if a and b else None) for knobs, (a, b) in pairs.items()]
        by = [name for name, _ in next(iter(ours))]
        knobs = [(name, sorted({values[at] for values, _ in rows})) for at, name in enumerate(by)]
        yield f"{first}, {second.split('-')[1]}", Problem(knobs, by, rows)


def switches(_: Path) -> Iterator[tuple[str, Problem]]:
    """Each of ten switches changes the cost by 3 to 25%, and so does each of some pairs of them."""
    for name, pairs, noise in [("independent", 0, 0.0), ("10 pairs interact", 10, 0.0), ("5 pairs, 3% noise", 5, 0.03)]:
        rng = random.Random(name)
        names = [f"k{number}" for number in range(200)]
        groups = [[at] for at in range(10)] + [rng.sample(range(10), 2) for _ in range(pairs)]
        effects = [(group, rng.choice([-1, 1]) * rng.uniform(0.03, 0.25)) for group in groups]
        rows: list[tuple[tuple[int, ...], Costs]] = [
            (values, [math.exp(sum(size for group, size in effects if sum(values[at] for at in group) % 2))])
            for values in itertools.product((0, 1), repeat=10)
        ]
        yield name, Problem([(name, [0, 1]) for name in names], rng.sample(names, 10), rows, noise)


def volume(costs: list[Costs], best: list[float]) -> float:
    """The volume that the trials dominate, with each objective as the best cost over theirs."""
    points = sorted(([least / own for least, own in zip(best, row)] for row in costs if row), reverse=True)
    total = height = 0.0
    for point in points:
        top = point[1] if len(point) > 1 else 1.0
        total, height = total + point[0] * max(top - height, 0.0), max(top, height)
    return total


def by_kerntune(tabled: str, problem: Problem, trials: int, runs: int) -> list[list[Costs]]:
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(asdict(problem), file)
        file.flush()
        output = subprocess.run([tabled, file.name, str(trials), str(runs)], check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in output.splitlines()]


def by_optuna(search: str, problem: Problem, best: list[float], trials: int, seed: int) -> list[Costs]:
    """It maximises just what is scored. An invalid or repeated proposal moves to the nearest untried schedule."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    samplers: dict[str, Callable[..., Any]] = {
        "tpe": optuna.samplers.TPESampler,
        "nsga2": lambda seed: optuna.samplers.NSGAIISampler(population_size=10, seed=seed),
        "gp": optuna.samplers.GPSampler,
    }
    study = optuna.create_study(directions=["maximize"] * len(best), sampler=samplers[search](seed=seed))
    values, rng, costs = dict(problem.knobs), random.Random(seed), []
    scales = np.array([len(values[name]) - 1 for name in problem.by])
    places = np.array([[values[name].index(value) for name, value in zip(problem.by, row)] for row, _ in problem.rows])
    penalty = np.zeros(len(places))
    for _ in range(trials):
        trial = study.ask()
        proposal = {
            name: trial.suggest_categorical(name, [0, 1]) if len(own) == 2 else trial.suggest_int(name, 0, len(own) - 1)
            for name, own in problem.knobs
        }
        nearest = np.argmin((abs(places - [proposal[name] for name in problem.by]) / scales).sum(1) + penalty)
        penalty[nearest] = math.inf if len(problem.by) == len(values) else 0.0
        row = problem.rows[nearest][1]
        costs.append(row)
        noise = math.exp(rng.gauss(0, problem.noise))
        study.tell(trial, [least / own * noise for least, own in zip(best, row)] if row else [0.0] * len(best))
    return costs


def main() -> None:
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    _, tabled, folder, kind, *searches = sys.argv
    problems, counts = {"fronts": (fronts, (50, 100)), "switches": (switches, (50, 100, 200))}[kind]
    print("| problem | search | runs | " + " | ".join(map(str, counts)) + " |\n|---|---|--:|" + "--:|" * len(counts))
    for name, problem in problems(Path(folder)):
        everything, trials = [costs for _, costs in problem.rows], counts[-1]
        best = [min(column) for column in zip(*filter(None, everything))]
        whole = volume(everything, best)
        for search, runs in (text.split("=") for text in searches):
            seeds = range(int(runs))
            if search == "kerntune":
                results = by_kerntune(tabled, problem, trials, len(seeds))
            elif search == "random":
                results = [random.Random(seed).choices(everything, k=trials) for seed in seeds]
            else:
                results = [by_optuna(search, problem, best, trials, seed) for seed in seeds]
            shares = [[volume(costs[:count], best) / whole for costs in results] for count in counts]
            errors = [stdev(own) / len(own) ** 0.5 if len(own) > 1 else math.nan for own in shares]
            cells = " | ".join(f"{mean(own):.3f} ± {error:.3f}" for own, error in zip(shares, errors))
            print(f"| {name} | {search} | {runs} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
