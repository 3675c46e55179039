// LINES lines of a float32 operand by 32 of k in shared memory, laid out as they are in global memory so that the
// copies can be 16 bytes wide.
#pragma once

#include "kernels/cuda/matmul/async_copy.cuh"
#include "kernels/cuda/matmul/operands.cuh"

namespace gpuk::matmul {

constexpr int RAW_DEPTH = 32;

template <int LINES, bool K_IS_CONTIGUOUS>
struct alignas(16) RawStrip {
    static constexpr int ROWS = K_IS_CONTIGUOUS ? LINES : RAW_DEPTH;
    static constexpr int WIDTH = K_IS_CONTIGUOUS ? RAW_DEPTH : LINES;
    // With this padding, 8 lines by 4 of k fall in 32 different banks.
    static constexpr int PITCH = WIDTH + (K_IS_CONTIGUOUS ? 4 : 8);

    float rows[ROWS][PITCH];

    __device__ float at(int line, int k) const { return K_IS_CONTIGUOUS ? rows[line][k] : rows[k][line]; }

    // k is a multiple of 4.
    __device__ float4 four_from(int line, int k) const {
        if (K_IS_CONTIGUOUS) {
            return *reinterpret_cast<const float4 *>(&rows[line][k]);
        }
        return {at(line, k), at(line, k + 1), at(line, k + 2), at(line, k + 3)};
    }

    // The block starts to copy `lines` lines by `depth` of k from `corner` on, and fills the rest with zeros.
    template <int THREADS>
    __device__ __forceinline__ void start_copy(const float *corner, size_t pitch, bool aligned, int lines, int depth) {
        const int height = K_IS_CONTIGUOUS ? lines : depth;
        const int width = K_IS_CONTIGUOUS ? depth : lines;
        if (aligned) {
            copy_in_runs<THREADS, 4>(corner, pitch, height, width);
        } else {
            copy_in_runs<THREADS, 1>(corner, pitch, height, width);
        }
    }

private:
    template <int THREADS, int RUN>
    __device__ __forceinline__ void copy_in_runs(const float *corner, size_t pitch, int height, int width) {
        constexpr int ACROSS = WIDTH / RUN;
        constexpr int ROW_STEP = THREADS / ACROSS;
        static_assert(THREADS % ACROSS == 0 && ROWS % ROW_STEP == 0, "the block covers whole rows");
        const int row = threadIdx.x / ACROSS;
        const int column = threadIdx.x % ACROSS * RUN;
        const int bytes = min(width - column, RUN) * int(sizeof(float));
        const int rows_left = bytes > 0 ? height - row : 0;
        const float *from = corner + row * pitch + column;
#pragma unroll
        for (int i = 0; i < ROWS; i += ROW_STEP) {
            if (RUN == 1) {
                copy_element_async(&rows[row + i][column], from, i < rows_left);
            } else {
                copy_16_bytes_async(&rows[row + i][column], from, i < rows_left ? bytes : 0);
            }
            from += ROW_STEP * pitch;
            asm volatile("" : "+l"(from)); // or the compiler keeps every multiple of the pitch in registers
        }
    }
};

} // namespace gpuk::matmul
