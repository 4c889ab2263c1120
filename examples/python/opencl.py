"""Tunes an OpenCL matrix product through PyOpenCL, on the first device: a GPU, or the CPU through PoCL."""

import functools

import kerntune
import numpy as np
import pyopencl as cl

SOURCE = """
#define JOIN(a, b) a##b
#define SIZED(name, width) JOIN(name, width)

__kernel void matmul(int n, __global const float *a, __global const float *b, __global float *c) {
    int column = get_global_id(0) * WIDTH, top = get_global_id(1) * ROWS;
    SIZED(float, WIDTH) sums[ROWS];
    for (int i = 0; i < ROWS; i++) sums[i] = 0;
    for (int k = 0; k < n; k++)
        for (int i = 0; i < ROWS; i++) sums[i] += a[(top + i) * n + k] * SIZED(vload, WIDTH)(0, b + k * n + column);
    for (int i = 0; i < ROWS; i++) SIZED(vstore, WIDTH)(sums[i], 0, c + (top + i) * n + column);
}
"""
N = 256
knobs = {"ROWS": [1, 2, 4, 8], "WIDTH": [2, 4, 8, 16], "group_x": [1, 4, 16], "group_y": [1, 4, 16]}
queue = cl.CommandQueue(cl.create_some_context(interactive=False))


@functools.cache
def compiled(rows: int, width: int) -> cl.Kernel:
    return cl.Program(queue.context, SOURCE).build([f"-DROWS={rows}", f"-DWIDTH={width}"]).matmul


def matmul(a: cl.Buffer, b: cl.Buffer, c: cl.Buffer, ROWS: int, WIDTH: int, group_x: int, group_y: int) -> cl.Event:
    """It only enqueues the work. kerntune waits for the event."""
    return compiled(ROWS, WIDTH)(queue, (N // WIDTH, N // ROWS), (group_x, group_y), np.int32(N), a, b, c)


a, b = np.random.default_rng(0).standard_normal((2, N, N), np.float32)
args = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=matrix) for matrix in (a, b, np.zeros_like(a))]

if __name__ == "__main__":
    tag = {"device": queue.device.name}
    print(kerntune.tune_function(f"matmul n={N}", matmul, knobs, args=args, reference=a @ b, tag=tag, trials=6))
