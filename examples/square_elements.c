/* Squares each element of a matrix. To elementwise work a matrix is one long array, and it can be both inputs and
 * the output at once. */
#include "example.h"

enum { ROWS = 3, COLS = 5 };

int main(void) {
    int32_t matrix[ROWS][COLS];
    for (int row = 0; row < ROWS; row++)
        for (int col = 0; col < COLS; col++)
            matrix[row][col] = 10 * row - col;

    check(gpuk_map(NULL, GPUK_I32, ROWS * COLS, GPUK_OP_MUL, matrix, matrix, matrix));

    bool right = true;
    for (int row = 0; row < ROWS; row++) {
        for (int col = 0; col < COLS; col++) {
            printf("%5d", matrix[row][col]);
            right = right && matrix[row][col] == (10 * row - col) * (10 * row - col);
        }
        putchar('\n');
    }
    return verdict(right);
}
