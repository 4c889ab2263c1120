"""Time tuned GPU reductions beside PyTorch's CUDA kernels and a device-to-device copy. Prints CSV, in microseconds.

Workloads that the database lacks are tuned first. Then the three take turns, and each ratio is the median over rounds.
PyTorch's calls are replayed from a CUDA graph between two events, so its times hold no Python and no launch from the host.
"""

import argparse
import csv
import json
import math
import subprocess
import sys
from collections.abc import Callable
from statistics import geometric_mean, median
from typing import Any

import torch
from contenders import Timer, Workload, looped, read_lines

BATCH_SECONDS = 0.002
MOST_CALLS = 512
BATCHES = 9
DTYPES = {"f32": torch.float32, "f16": torch.float16}
Sampler = Callable[[], float]  # one turn -> microseconds


def cuda_timer(call: Callable[[], object]) -> Timer:
    call()  # a kernel's first call loads it, which no graph may hold
    graphs: dict[int, torch.cuda.CUDAGraph] = {}

    def seconds(calls: int) -> float:
        if calls not in graphs:
            graphs[calls] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graphs[calls]):
                for _ in range(calls):
                    call()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graphs[calls].replay()  # the device is still busy with this one while the next is launched
        start.record()
        graphs[calls].replay()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3

    return seconds


def sampler(timer: Timer) -> Sampler:
    calls = min(MOST_CALLS, math.ceil(BATCH_SECONDS / timer(1)))
    return lambda: median(timer(calls) / calls for _ in range(BATCHES)) * 1e6


def kerntune(args: argparse.Namespace, *words: str) -> list[Any]:
    """The JSON lines of a command. Messages are shown only if it fails, or is the long wait of tuning."""
    command = [args.kerntune, *words, "--device", "gpu", "--db", args.db, "--json"]
    ran = subprocess.run(command, stdout=subprocess.PIPE, stderr=None if words[0] == "tune" else subprocess.PIPE,
                         text=True, check=False)
    if ran.returncode:
        sys.exit(f"{ran.stderr or ''}kerntune {words[0]} ended with status {ran.returncode}")
    return [json.loads(line) for line in ran.stdout.splitlines()]


def race(args: argparse.Namespace, line: str) -> dict[str, float]:
    workload = Workload.parse(line)
    source = torch.rand(workload.shape, dtype=DTYPES[workload.dtype], device=args.torch_device)
    copy = torch.empty_like(source)
    reduce = torch.mean if workload.rule == "reduce_mean" else torch.sum
    axes = workload.axes or tuple(range(source.ndim))
    result = reduce(source, axes)
    timer = cuda_timer if source.is_cuda else looped
    samplers: dict[str, Sampler] = {
        "pytorch": sampler(timer(lambda: reduce(source, axes, out=result))),
        "copy": sampler(timer(lambda: copy.copy_(source))),
        "kerntune": lambda: kerntune(args, "bench", line, "--budget", "100ms")[0]["median_us"],
    }
    rounds = [{name: sample() for name, sample in samplers.items()} for _ in range(args.rounds)]
    # A copy moves the tensor twice: it reads and writes it.
    moved = (source.nbytes + result.nbytes) / (2 * source.nbytes)
    return {name: median(times[name] for times in rounds) for name in samplers} | {
        "speedup": median(times["pytorch"] / times["kerntune"] for times in rounds),
        "of_copy": median(moved * times["copy"] / times["kerntune"] for times in rounds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", help="a file with one sum or mean a line")
    parser.add_argument("--kerntune", default="kerntune", help="the binary")
    parser.add_argument("--db", default="kerntune.ron")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--torch-device", default="cuda", choices=["cuda", "cpu"],
                        help="cpu tries this script where there is no card; its ratios mean nothing")
    args = parser.parse_args()
    is_cuda = args.torch_device == "cuda"
    if is_cuda and not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device; install a build of it for CUDA, on a machine with an NVIDIA card")
    lines = read_lines(args.workloads)
    if others := [line for line in lines if line.split()[0] not in ("reduce_sum", "reduce_mean") or ".." in line]:
        sys.exit(f"only sums and means of one shape can be timed, not `{others[0]}`")

    adapter = kerntune(args, "space", lines[0])[0]["target"]["gpu"]
    if is_cuda and adapter["software"]:
        sys.exit(f"kerntune finds only the software adapter {adapter['adapter']}; install the card's Vulkan driver")
    if untuned := [found["workload"] for found in kerntune(args, "lookup", *lines) if found["match"] != "exact"]:
        kerntune(args, "tune", *untuned)

    print(f"# kerntune on {adapter['adapter']}, PyTorch on {torch.cuda.get_device_name() if is_cuda else 'the CPU'}")
    out = csv.DictWriter(sys.stdout, ["workload", "pytorch", "copy", "kerntune", "speedup", "of_copy"], lineterminator="\n")
    out.writeheader()
    rows = []
    for line in lines:
        rows.append(race(args, line))
        torch.cuda.empty_cache()
        out.writerow({"workload": line} | {name: f"{figure:.3g}" if figure < 1 else f"{figure:.2f}"
                                           for name, figure in rows[-1].items()})
        sys.stdout.flush()
    for column in "speedup", "of_copy":
        ratios = [row[column] for row in rows]
        print(f"# {column}: geomean {geometric_mean(ratios):.2f} min {min(ratios):.2f} of {len(ratios)}")


if __name__ == "__main__":
    main()
