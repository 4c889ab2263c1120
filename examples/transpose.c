/* Transposes a square matrix in tiles. TILE and UNROLL are the knobs. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void transpose(size_t n, const float *restrict in, float *restrict out) {
    for (size_t top = 0; top < n; top += TILE) {
        size_t bottom = top + TILE < n ? top + TILE : n;
        for (size_t left = 0; left < n; left += TILE) {
            size_t right = left + TILE < n ? left + TILE : n;
            for (size_t i = top; i < bottom; i++) {
                size_t j = left;
                for (; j + UNROLL <= right; j += UNROLL)
                    for (size_t u = 0; u < UNROLL; u++) out[i * n + j + u] = in[(j + u) * n + i];
                for (; j < right; j++) out[i * n + j] = in[j * n + i];
            }
        }
    }
}

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int argc, char **argv) {
    size_t n = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    float *in = calloc(n, n * sizeof *in), *out = calloc(n, n * sizeof *out);
    if (n == 0 || !in || !out) {
        fputs("usage: transpose N, for an N by N matrix that fits in memory\n", stderr);
        return 2;
    }
    for (size_t at = 0; at < n * n; at++) in[at] = at % 1021;

    /* The first call maps the output's pages, so it is not timed. */
    transpose(n, in, out);
    for (int repeat = 0; repeat < 3; repeat++) {
        double start = now_us();
        transpose(n, in, out);
        printf("time_us=%.3f\n", now_us() - start);
    }

    /* The checksum depends on where each element is, so a wrong schedule can't match it. */
    unsigned long long checksum = 0;
    for (size_t at = 0; at < n * n; at++) checksum = checksum * 31 + (unsigned)out[at];
    printf("result=%llu\n", checksum);
    free(in);
    free(out);
    return 0;
}
