"""Scores the search on a folder of recorded spaces, alone and with priors.

usage: recorded.py KERNTUNE FOLDER [RUNS]

A file is named KERNEL-DEVICE.*.gz. Its priors are the other files of its kernel.
"""

import gzip
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

TRIALS = (25, 50, 100, 200)


def score(kerntune: str, space: Path, trials: int, runs: int, priors: Sequence[Path]) -> float:
    """The mean fraction of the optimum. The runs are shared among the priors, one at a time."""
    fractions = []
    for flags in [["--prior", str(prior)] for prior in priors] or [[]]:
        share = -(-runs // max(len(priors), 1))
        command = [kerntune, "simulate", str(space), "--json", f"--trials={trials}", f"--runs={share}"]
        output = subprocess.run(command + flags, check=True, stdout=subprocess.PIPE).stdout
        fractions.append(float(json.loads(output)["fraction_of_optimum"]))
    return mean(fractions)


def shuffled(recording: Path, folder: Path) -> Path:
    """A copy in which each time belongs to some other schedule."""
    data = json.loads(gzip.decompress(recording.read_bytes()))
    records: list[dict[str, Any]]
    if "cache" in data:
        records, fields = list(data["cache"].values()), ["time"]
    elif "results" in data:
        records, fields = data["results"], ["invalidity", "measurements"]
    else:
        records, fields = data["Results"], ["Status", "TotalDuration"]
    outcomes = [{field: record[field] for field in fields} for record in records]
    random.Random(0).shuffle(outcomes)
    for record, outcome in zip(records, outcomes):
        record.update(outcome)
    copy = folder / recording.stem
    copy.write_text(json.dumps(data))
    return copy


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    kerntune, spaces = sys.argv[1], sorted(Path(sys.argv[2]).glob("*-*.gz"))
    runs = int(sys.argv[3]) if len(sys.argv) == 4 else 20
    if not spaces:
        sys.exit(f"{sys.argv[2]} has no recorded space")

    def show(name: str, row: Sequence[float]) -> None:
        print(f"| {name} | " + " | ".join(f"{figure:.3f}" for figure in row) + " |", flush=True)

    headings = [*map(str, TRIALS), *(f"{trials}, prior" for trials in TRIALS), "100, shuffled prior"]
    print("| space | " + " | ".join(headings) + " |\n|---|" + "--:|" * len(headings))
    rows = []
    for space in spaces:
        others = [other for other in spaces if other != space and other.name.split("-")[0] == space.name.split("-")[0]]
        row = [score(kerntune, space, trials, runs, priors) for priors in ([], others) for trials in TRIALS]
        with tempfile.TemporaryDirectory() as folder:
            row.append(score(kerntune, space, 100, runs, [shuffled(other, Path(folder)) for other in others[:1]]))
        show(space.name.split(".")[0], row)
        rows.append(row)
    show("mean", [mean(column) for column in zip(*rows)])


if __name__ == "__main__":
    main()
