"""Time two builds of kerntune in turns on the same stored schedules. Prints the new one's time over the old one's.

    old/kerntune tune depthwise --db t.ron
    python3 benchmarks/releases.py depthwise --old old/kerntune --db t.ron
"""

import argparse
import json
import subprocess
from statistics import geometric_mean, median


def bench(binary: str, workload: str, args: argparse.Namespace) -> float:
    command = [binary, "bench", workload, "--db", args.db, "--threads", str(args.threads), "--budget", "10ms", "--json"]
    return float(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["median_us"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="+")
    parser.add_argument("--old", required=True)
    parser.add_argument("--new", default="target/release/kerntune")
    parser.add_argument("--db", required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    for suite in args.suites:
        lines = subprocess.run([args.old, "workloads", suite, "--json"], check=True, stdout=subprocess.PIPE).stdout
        ratios: dict[str, float] = {}
        for workload in (json.loads(line)["workload"] for line in lines.splitlines()):
            rounds = []
            for number in range(args.rounds):
                order = [args.old, args.new] if number % 2 else [args.new, args.old]
                times = {binary: bench(binary, workload, args) for binary in order}
                rounds.append(times[args.new] / times[args.old])
            ratios[workload] = median(rounds)
        worst = max(ratios, key=ratios.__getitem__)
        print(f"{suite}: {geometric_mean(ratios.values()):.3f} of {len(ratios)}, at worst {ratios[worst]:.2f} ({worst})")


if __name__ == "__main__":
    main()
