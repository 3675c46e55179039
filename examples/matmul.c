/* C = A B for row-major matrices. The kernel works in tiles, but the sizes need not be multiples of anything. */
#include "example.h"

#include <math.h>

enum { M = 150, N = 70, K = 333 };

int main(void) {
    static float a[M][K];
    static float b[K][N];
    static float c[M][N];
    for (int k = 0; k < K; k++) {
        for (int row = 0; row < M; row++)
            a[row][k] = 1.0F / (float)(1 + row + k);
        for (int col = 0; col < N; col++)
            b[k][col] = sqrtf((float)(1 + k * col));
    }

    check(gpuk_matmul_tiled(NULL, GPUK_F32, M, N, K, a, b, c));

    /* The header promises (K + 16) roundings of |A| |B|, which here is C itself. */
    bool right = true;
    double worst = 0;
    for (int row = 0; row < M; row++) {
        for (int col = 0; col < N; col++) {
            double exact = 0;
            for (int k = 0; k < K; k++)
                exact += (double)a[row][k] * b[k][col];
            double error = fabs(c[row][col] - exact) / exact;
            right = right && error <= (K + 16) * 0x1p-24;
            worst = fmax(worst, error);
        }
    }
    printf("the largest relative error is %.2g\n", worst);
    return verdict(right);
}
