"""Tunes a Numba stencil on its first call. A second run of this script finds the schedule in the database."""

import functools
from collections.abc import Callable

import kerntune
import numba
import numpy as np

knobs = {"rows": [1, 2, 4, 8], "columns": [16, 64, 256, 2048]}


@functools.cache
def compiled(rows: int, columns: int) -> Callable[[np.ndarray, np.ndarray], None]:
    """The knobs are constants to the compiler."""

    @numba.njit
    def kernel(grid: np.ndarray, out: np.ndarray) -> None:
        height, width = out.shape
        for top in range(0, height, rows):
            for left in range(0, width, columns):
                for i in range(top, min(top + rows, height)):
                    above, here, below, result = grid[i, left:], grid[i + 1, left:], grid[i + 2, left:], out[i, left:]
                    for j in range(min(columns, width - left)):
                        result[j] = np.float32(0.25) * (above[j + 1] + below[j + 1] + here[j] + here[j + 2])

    return kernel


def stencil(grid: np.ndarray, out: np.ndarray, rows: int, columns: int) -> None:
    compiled(rows, columns)(grid, out)


def reference(grid: np.ndarray, out: np.ndarray) -> np.ndarray:
    return 0.25 * (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:])


grid = np.random.default_rng(0).random((1402, 1402), np.float32)
out = np.zeros((1400, 1400), np.float32)

if __name__ == "__main__":
    tuned = kerntune.autotune(knobs, key=lambda grid, out: {"shape": out.shape}, reference=reference)(stencil)
    tuned(grid, out)
    np.testing.assert_allclose(out, reference(grid, out), rtol=1e-6)
    print(*tuned.results.values())
