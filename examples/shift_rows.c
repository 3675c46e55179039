/* Moves each row of a matrix down by one, and times that. To time the kernel alone, keep the arrays on the device and
 * leave out the first call, which also loads the code. */
#include "example.h"

enum { ROWS = 2048, COLS = 2048 };

int main(void) {
    static int32_t matrix[ROWS][COLS];
    for (int row = 0; row < ROWS; row++)
        for (int col = 0; col < COLS; col++)
            matrix[row][col] = row * COLS + col;

    void *in = NULL;
    void *out = NULL;
    check(gpuk_malloc(NULL, sizeof matrix, &in));
    check(gpuk_malloc(NULL, sizeof matrix, &out));
    check(gpuk_copy(NULL, sizeof matrix, matrix, in));
    for (int call = 1; call <= 2; call++) {
        double seconds = 0;
        check(gpuk_timer_start(NULL));
        check(gpuk_roll(NULL, GPUK_I32, ROWS, COLS, 1, 0, in, out));
        check(gpuk_timer_stop(NULL, &seconds));
        printf("call %d: %.3f ms, %.0f GB/s read and written\n", call, 1e3 * seconds, 2e-9 * sizeof matrix / seconds);
    }
    check(gpuk_copy(NULL, sizeof matrix, out, matrix));
    check(gpuk_free(NULL, in));
    check(gpuk_free(NULL, out));

    bool right = true;
    for (int row = 0; row < ROWS; row++)
        for (int col = 0; col < COLS; col++)
            right = right && matrix[(row + 1) % ROWS][col] == row * COLS + col;
    return verdict(right);
}
