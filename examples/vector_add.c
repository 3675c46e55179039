/* Gauss's sum: 1..n added to its own reverse is n + 1 everywhere.
 * Ordinary arrays and a NULL context are all that a call needs. The library copies to the GPU and back. */
#include "example.h"

enum { N = 100 };

int main(void) {
    int32_t rising[N];
    int32_t falling[N];
    int32_t sums[N];
    for (int i = 0; i < N; i++)
        rising[i] = i + 1;

    check(gpuk_reverse(NULL, GPUK_I32, N, rising, falling));
    check(gpuk_vadd(NULL, GPUK_I32, N, rising, falling, sums));

    printf("%d + %d = %d, %d + %d = %d, ...\n", rising[0], falling[0], sums[0], rising[1], falling[1], sums[1]);
    bool right = true;
    for (int i = 0; i < N; i++)
        right = right && sums[i] == N + 1;
    return verdict(right);
}
