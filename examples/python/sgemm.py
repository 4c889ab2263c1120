"""Tunes the matrix product in sgemm.c. Run it in this folder."""

import kerntune
import numpy as np

a, b = np.random.default_rng(0).standard_normal((2, 384, 384), np.float32)
knobs = {"MR": [1, 2, 3, 4, 6, 8], "NR": [8, 16, 32, 48, 64], "WIDTH": [4, 8, 16], "KC": [32, 64, 128, 384], "MC": [24, 96, 384]}
args, answer, where = [384, a, b, np.zeros_like(a)], [None, None, None, a @ b], "NR % WIDTH == 0"

if __name__ == "__main__":
    print(kerntune.tune_source("sgemm n=384", "sgemm.c", "sgemm", knobs, args=args, answer=answer, where=where, trials=20))
