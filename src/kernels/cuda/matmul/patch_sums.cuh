// Where the tensor cores leave a warp's sums, and how these reach C.
//
// A warp has 16 rows. With g = lane / 4 and t = lane % 4, a thread has two of them, and two columns in every eight:
//
//                   column 8 j + 2 t   the next
//     row g         sums[4 j]          sums[4 j + 1]
//     row g + 8     sums[4 j + 2]      sums[4 j + 3]
#pragma once

#include "kernels/cuda/common/warp.cuh"
#include "kernels/cuda/matmul/operands.cuh"

namespace gpuk::matmul {

constexpr int SUM_ROWS = 16;

// The place of this thread's sums[0] in its warp's rows...
__device__ inline int thread_row() {
    return lane_index() / 4;
}

__device__ inline int thread_column() {
    return lane_index() % 4 * 2;
}

// ...and of sums[i] from there.
__device__ constexpr int row_of_sum(int i) {
    return i / 2 % 2 * 8;
}

__device__ constexpr int column_of_sum(int i) {
    return i / 4 * 8 + i % 2;
}

// A warp's piece of shared memory for regrouping its sums. Stored as they lie, they would reach C in runs of 32 bytes,
// which is three times slower when those straddle two sectors.
struct alignas(16) SumBuffer {
    static constexpr int COLUMNS = 64;
    static constexpr int SUMS = SUM_ROWS * COLUMNS / WARP;
    float values[SUM_ROWS][COLUMNS];

    // Neighbouring rows use different banks.
    __device__ float &at(int row, int column) { return values[row][column ^ (row % 4 * 8)]; }

    // The whole warp calls this, with SUMS sums from each thread.
    __device__ __forceinline__ void fill(const float *sums) {
        __syncwarp();
#pragma unroll
        for (int i = 0; i < SUMS; i += 2) {
            float &pair = at(thread_row() + row_of_sum(i), thread_column() + column_of_sum(i));
            reinterpret_cast<float2 &>(pair) = {sums[i], sums[i + 1]};
        }
        __syncwarp();
    }
};

// The warp stores the buffer at `row` and `column` of C, row by row.
// What lies outside C is dropped.
__device__ __forceinline__ void store_rows(const Product<float> &product, size_t batch, size_t row, size_t column,
                                           SumBuffer &buffer) {
    const int rows = row < product.a.lines ? at_most(product.a.lines - row, SUM_ROWS) : 0;
#pragma unroll
    for (int half = 0; half < SumBuffer::COLUMNS; half += WARP) {
        const int mine = half + lane_index();
        float run[SUM_ROWS];
#pragma unroll
        for (int i = 0; i < SUM_ROWS; i++)
            run[i] = buffer.at(i, mine);
        product.c.store(batch, row, column + mine, 1, column + mine < product.b.lines ? rows : 0, run);
    }
}

// The same column by column, for a transposed product, in which C's columns are contiguous.
__device__ __forceinline__ void store_columns(const Product<float> &product, size_t batch, size_t row, size_t column,
                                              SumBuffer &buffer) {
    const int mine = lane_index() % SUM_ROWS;
    const int first = lane_index() / SUM_ROWS;
    float run[SumBuffer::COLUMNS / 2];
#pragma unroll
    for (int i = 0; i < SumBuffer::COLUMNS / 2; i++)
        run[i] = buffer.at(mine, first + 2 * i);
    const int columns = row + mine < product.a.lines ? at_most(product.b.lines - column, SumBuffer::COLUMNS) : 0;
    Output<float> transpose = product.c;
    transpose.row_stride = product.c.column_stride;
    transpose.column_stride = product.c.row_stride;
    transpose.store(batch, column + first, row + mine, 2, columns - first, run);
}

} // namespace gpuk::matmul
