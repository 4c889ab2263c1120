"""Memory stays flat over a long life. Each case is a process of its own, whose heap has no room left by other tests."""

import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest
from builder import small_network
from sessions import LIBRARY, noise, operators, ours

SYMBOLIC = ["n", 8, "h", "w"]


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def sessions():
    """Fixed and symbolic shapes, on one thread and two."""
    models = [small_network(declared_shape=shape).SerializeToString() for shape in (None, SYMBOLIC)]
    feed = {"t0": noise(1, 8, 12, 12)}
    return lambda turn: ours(models[turn % 2], threads=1 + turn // 2 % 2).run(None, feed)


def calls():
    """Most shapes are among the plans that a session keeps, and every twentieth is one of 400 that are not."""
    tested = ours(small_network(declared_shape=SYMBOLIC))
    assert operators(tested, taken=False) == []
    usual = [{"t0": noise(1 + side % 2, 8, side, 3)} for side in range(1, 10)]
    rare = [{"t0": noise(1, 8, height, width)} for height in range(1, 21) for width in range(1, 21)]
    return lambda turn: tested.run(None, usual[turn % len(usual)] if turn % 20 else rare[turn // 20 % len(rare)])


@pytest.mark.parametrize(("case", "turns"), [("sessions", 1000), ("calls", 100_000)])
def test_memory_stays_flat(case, turns):
    growth = int(subprocess.check_output([sys.executable, __file__, case, str(turns)]))
    # The heap takes a megabyte to settle. The rest is 2 kB for each session, and 20 bytes for each call.
    assert growth < 3 << 20


if __name__ == "__main__":
    onnxruntime.register_execution_provider_library("kerntune", str(LIBRARY))
    step, count = globals()[sys.argv[1]](), int(sys.argv[2])
    for turn in range(count // 10):
        step(turn)
    before = resident_bytes()
    for turn in range(count):
        step(turn)
    print(resident_bytes() - before)
