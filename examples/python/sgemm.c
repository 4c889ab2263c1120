/* c = a b, for square matrices. A tile of MR rows and NR columns is summed in registers, KC terms at a time. */
typedef float Vector __attribute__((vector_size(WIDTH * sizeof(float)), aligned(sizeof(float))));

static inline void tile(int n, const float *a, const float *b, float *c, int is_first) {
    Vector sums[MR][NR / WIDTH];
    for (int i = 0; i < MR; i++)
        for (int j = 0; j < NR / WIDTH; j++) sums[i][j] = is_first ? (Vector){0} : ((Vector *)(c + i * n))[j];
    for (int k = 0; k < KC; k++)
        for (int i = 0; i < MR; i++)
            for (int j = 0; j < NR / WIDTH; j++) sums[i][j] += a[i * n + k] * ((const Vector *)(b + k * n))[j];
    for (int i = 0; i < MR; i++)
        for (int j = 0; j < NR / WIDTH; j++) ((Vector *)(c + i * n))[j] = sums[i][j];
}

void sgemm(int n, const float *a, const float *b, float *c) {
    for (int k = 0; k < n; k += KC)
        for (int top = 0; top < n; top += MC)
            for (int j = 0; j < n; j += NR)
                for (int i = top; i < top + MC; i += MR) tile(n, a + i * n + k, b + k * n + j, c + i * n + j, k == 0);
}
