"""Time the schedules tuned for several threads against those tuned for one, in turns.

    python3 benchmarks/threads.py depthwise --db t.ron --threads 2

The database must hold both. The ratio is one thread's time over that of several.
The lowest ratios are then timed again, with three times the rounds.
"""

import argparse
import json
import subprocess
from statistics import geometric_mean, median

ROUNDS = 5
AGAIN = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--kerntune", default="target/release/kerntune")
    parser.add_argument("--db", default="kerntune.ron")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    def output(*words: str) -> str:
        return subprocess.run([args.kerntune, *words], check=True, stdout=subprocess.PIPE, text=True).stdout

    def time(line: str, threads: int) -> float:
        flags = ["--db", args.db, "--threads", str(threads), "--budget", "10ms", "--json"]
        return json.loads(output("bench", line, *flags))["median_us"]

    def compare(lines: list[str], rounds: int) -> dict[str, float]:
        ratios = {}
        for line in lines:
            ratios[line] = median(time(line, 1) / time(line, args.threads) for _ in range(rounds))
            print(f"{ratios[line]:.2f} {line}", flush=True)
        print(f"# geomean {geometric_mean(ratios.values()):.2f} min {min(ratios.values()):.2f} of {len(ratios)}")
        return ratios

    ratios = compare(output("workloads", *args.workloads).splitlines(), ROUNDS)
    compare(sorted(ratios, key=ratios.__getitem__)[:AGAIN], 3 * ROUNDS)


if __name__ == "__main__":
    main()
