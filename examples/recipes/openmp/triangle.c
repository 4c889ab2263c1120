/* A loop whose rounds take ever longer, so that it matters how OpenMP deals them out. */
#include <omp.h>
#include <stdio.h>

int main(void) {
    enum { N = 2000 };
    unsigned long sum = 0;
    double start = omp_get_wtime();
#pragma omp parallel for schedule(runtime) reduction(+ : sum)
    for (unsigned i = 0; i < N; i++)
        for (unsigned j = 1; j <= i; j++) sum += i % j;
    printf("mops=%.1f result=%lu\n", N * N / 2e6 / (omp_get_wtime() - start), sum);
    return 0;
}
