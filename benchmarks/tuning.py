"""Measure how good the tuner's picks are on this machine. Each figure compares schedules timed in turns.

    python3 benchmarks/tuning.py exhaustive depthwise
    python3 benchmarks/tuning.py longer nn:resnet18
    python3 benchmarks/tuning.py repeat mobilenet_v2
    python3 benchmarks/tuning.py range 'reduce_sum shape=200..400x500..1000 axes=1'
    python3 benchmarks/tuning.py budget mobilenet_v2 --seconds 1
"""

import argparse
import json
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any

Line = dict[str, Any]


class Lab:
    """The binary, the workloads, and a folder for databases."""

    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder

    def run(self, *words: object) -> list[Line]:
        command = [self.args.kerntune, *map(str, words), "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def tune(self, db: str, *words: object) -> list[Line]:
        return self.run("tune", *words, "--db", self.folder / db)

    def compare(self, before: str, after: str) -> dict[str, Line]:
        """With a threshold of zero, each row uses its time unless the difference is certain."""
        paths = [self.folder / before, self.folder / after]
        rows = max(len(self.run("db", "list", "--db", path)) for path in paths)
        lines = self.run("compare", *paths, "--threshold", 0, "--budget", f"{rows * self.args.row_ms}ms")
        return {line["workload"]: line for line in lines}


def report(what: str, percents: dict[str, float]) -> None:
    worst = max(percents, key=percents.__getitem__)
    print(f"{what}: {mean(percents.values()):+.2f}% on average, {percents[worst]:+.1f}% at worst ({worst})")


def exhaustive(lab: Lab) -> None:
    """The default search against trying every schedule."""
    began = time.monotonic()
    lines = lab.tune("default.ron", *lab.args.workloads)
    seconds, peak = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    tried, size = (sum(line[field] for line in lines) for field in ("trials", "space_size"))
    print(f"{len(lines)} workloads in {seconds:.1f} s and {peak:.0f} MiB a process, trying {tried} of {size} schedules")
    lab.tune("all.ron", *lab.args.workloads, "--strategy", "exhaustive")
    rows = lab.compare("all.ron", "default.ron")
    report("the pick against exhaustive's", {workload: row["diff_percent"] for workload, row in rows.items()})


def longer(lab: Lab) -> None:
    """The default search against one that has ten times as long."""
    began = time.monotonic()
    lines = lab.tune("default.ron", *lab.args.workloads)
    seconds = time.monotonic() - began
    longer_lines = lab.tune("longer.ron", *lab.args.workloads, "--budget", f"{seconds * 1e4:.0f}ms")
    tried, more = (sum(line["trials"] for line in run) for run in (lines, longer_lines))
    print(f"{len(lines)} workloads in {seconds:.1f} s, trying {tried} schedules, and {more} in ten times as long")
    rows = lab.compare("longer.ron", "default.ron")
    report("the pick against the longer search's", {workload: row["diff_percent"] for workload, row in rows.items()})


def repeat(lab: Lab) -> None:
    """Ten runs, the last three beside a busy process, against each layer's best pick."""
    for run in range(10):
        busy = subprocess.Popen([sys.executable, "-c", "while True: pass"]) if run >= 7 else None
        try:
            lab.tune(f"{run}.ron", *lab.args.workloads)
        finally:
            if busy:
                busy.kill()
                busy.wait()
    runs = [lab.compare("0.ron", f"{run}.ron") for run in range(10)]
    times = {workload: [100 + run[workload]["diff_percent"] for run in runs] for workload in runs[0]}
    report("a layer's picks against its best", {name: 100 * (mean(own) / min(own) - 1) for name, own in times.items()})


def ranges(lab: Lab) -> None:
    """One schedule for a range against tuning shapes drawn from it, each alone."""
    rng = random.Random(0)
    lines = [line["workload"] for line in lab.tune("range.ron", *lab.args.workloads)]
    shapes = [
        re.sub(r"(\d+)\.\.(\d+)", lambda ends: str(rng.randint(int(ends[1]), int(ends[2]))), line)
        for line in lines
        for _ in range(lab.args.shapes)
    ]
    alone = [line["workload"] for line in lab.tune("alone.ron", *shapes)]
    rows = lab.compare("alone.ron", "range.ron")
    report("the range's schedule against each shape's own", {shape: rows[shape]["diff_percent"] for shape in alone})


def budget(lab: Lab) -> None:
    """Half a budget, shared, against the whole of it split evenly among runs of one layer each."""
    for index, model in enumerate(lab.args.workloads):
        counts = {line["workload"]: line["count"] for line in lab.run("workloads", model)}
        changes, kept = [], []
        for run in range(lab.args.runs):
            even, shared = f"even-{index}-{run}", f"shared-{index}-{run}.ron"
            for layer, workload in enumerate(counts):
                lab.tune(f"{even}-{layer}.ron", workload, "--budget", f"{lab.args.seconds * 1e6 / len(counts):.0f}us")
            parts = [lab.folder / f"{even}-{layer}.ron" for layer in range(len(counts))]
            lab.run("db", "merge", *parts, "--db", lab.folder / f"{even}.ron")
            began = time.monotonic()
            lab.tune(shared, model, "--budget", f"{lab.args.seconds * 500:.0f}ms")
            kept.append((time.monotonic() - began) / (lab.args.seconds / 2))
            rows = lab.compare(f"{even}.ron", shared)
            before, after = (sum(counts[name] * row[side] for name, row in rows.items()) for side in ("before_us", "after_us"))
            changes.append(100 * (after / before - 1))
        print(f"{model}: total time {mean(changes):+.2f}% with half the budget, of which it took {min(kept):.0%} to {max(kept):.0%}")


FIGURES: dict[str, Callable[[Lab], None]] = {
    "exhaustive": exhaustive, "longer": longer, "repeat": repeat, "range": ranges, "budget": budget}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figure", choices=FIGURES)
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--kerntune", default="target/release/kerntune")
    parser.add_argument("--row-ms", type=int, default=200, help="the time to compare one workload")
    parser.add_argument("--shapes", type=int, default=6, help="range: the shapes to draw from each")
    parser.add_argument("--seconds", type=float, default=1, help="budget: the whole budget of a model")
    parser.add_argument("--runs", type=int, default=3, help="budget: the runs of each model")
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the databases and logs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        FIGURES[args.figure](Lab(args, args.keep or Path(folder)))


if __name__ == "__main__":
    main()
