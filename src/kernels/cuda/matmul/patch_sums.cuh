// Where the tensor cores leave a warpgroup's sums, and how these reach C.
//
// The kernels make B the first operand, so a warp's lanes run along C's rows and its stores fill whole sectors. A warp
// has 16 columns; a thread has two of them, and two rows in every eight:
//
//                column:  lane / 4   lane / 4 + 8
//     row 8 j + 2 (lane % 4)       sums[4 j]      sums[4 j + 2]
//     the row below                sums[4 j + 1]  sums[4 j + 3]
#pragma once

#include "kernels/cuda/matmul/operands.cuh"

namespace gpuk::matmul {

// The place of this thread's sums[0] in its warpgroup's patch...
__device__ inline int thread_row() {
    return threadIdx.x % 4 * 2;
}

__device__ inline int thread_column() {
    return threadIdx.x / 32 % 4 * 16 + threadIdx.x % 32 / 4;
}

// ...and of sums[i] from there.
__device__ constexpr int row_of_sum(int i) {
    return i / 4 * 8 + i % 2;
}

__device__ constexpr int column_of_sum(int i) {
    return i / 2 % 2 * 8;
}

// `row` and `column` are those of sums[0] in C. What lies outside C is dropped.
template <int COUNT>
__device__ __forceinline__ void store_sums(const Product<float> &product, size_t batch, size_t row, size_t column,
                                           const float (&sums)[COUNT]) {
    const int rows_left = row < product.a.lines ? at_most(product.a.lines - row, 2 * COUNT) : 0;
#pragma unroll
    for (int first = 0; first < 4; first++) {
        float run[COUNT / 4];
#pragma unroll
        for (int j = 0; j < COUNT / 4; j++) {
            run[j] = sums[first + 4 * j];
        }
        const bool inside = column + column_of_sum(first) < product.b.lines;
        product.c.store(batch, row + row_of_sum(first), column + column_of_sum(first), 8,
                        inside ? rows_left - row_of_sum(first) : 0, run);
    }
}

} // namespace gpuk::matmul
