/* Zeroes a matrix's odd columns, in memory on the device. A column is scattered through memory, but after a transpose
 * it is a row: one stretch, which pointer arithmetic finds without touching the data. */
#include "example.h"

enum { ROWS = 4, COLS = 7 };

int main(void) {
    int32_t matrix[ROWS][COLS];
    for (int row = 0; row < ROWS; row++)
        for (int col = 0; col < COLS; col++)
            matrix[row][col] = 1 + row * COLS + col;

    void *columns = NULL;
    const int32_t zero = 0;
    check(gpuk_malloc(NULL, sizeof matrix, &columns));
    check(gpuk_transpose(NULL, GPUK_I32, ROWS, COLS, matrix, columns));
    for (int col = 1; col < COLS; col += 2)
        check(gpuk_fill(NULL, GPUK_I32, ROWS, &zero, (int32_t *)columns + col * ROWS));
    check(gpuk_transpose(NULL, GPUK_I32, COLS, ROWS, columns, matrix));
    check(gpuk_free(NULL, columns));

    bool right = true;
    for (int row = 0; row < ROWS; row++) {
        for (int col = 0; col < COLS; col++) {
            printf("%3d", matrix[row][col]);
            right = right && matrix[row][col] == (col % 2 ? 0 : 1 + row * COLS + col);
        }
        putchar('\n');
    }
    return verdict(right);
}
