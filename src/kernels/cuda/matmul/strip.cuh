// A strip of LINES lines by DEPTH of k in shared memory, and the loader that fills it one element at a time. Single
// elements need no alignment and can land anywhere, so the strip has the same layout however the operand is stored.
#pragma once

#include "kernels/cuda/matmul/tile_kernel.cuh"

namespace gpuk::matmul {

// The padding spreads neighbouring k over different banks.
template <class Sum, int LINES, int DEPTH>
struct alignas(16) Strip {
    static constexpr int PITCH = LINES + 16 / sizeof(Sum);
    Sum at[DEPTH][PITCH];
};

// With one copy per thread, the block covers a patch of a few lines at full depth. Within it, neighbouring threads take
// neighbours in global memory.
template <class T, int LINES, int DEPTH>
class StripLoader {
    using Target = Strip<SumOf<T>, LINES, DEPTH>;
    static constexpr int PATCH_LINES = TILE_THREADS / DEPTH;
    static constexpr int PATCHES = LINES / PATCH_LINES;
    static_assert(LINES % PATCH_LINES == 0, "a strip is a whole number of patches");

    const char *from;
    size_t bytes_to_next_patch, bytes_to_next_strip;
    int to, lines_left, k_left;

public:
    __device__ StripLoader(const Operand<T> &operand, size_t batch, size_t first_line, KRange range) {
#if KRUN
        const int line = operand.k_is_contiguous ? threadIdx.x / 8 % PATCH_LINES : threadIdx.x % PATCH_LINES;
        const int k =
            operand.k_is_contiguous ? threadIdx.x % 8 + threadIdx.x / (8 * PATCH_LINES) * 8 : threadIdx.x / PATCH_LINES;
#else
        const int line = operand.k_is_contiguous ? threadIdx.x / DEPTH : threadIdx.x % PATCH_LINES;
        const int k = operand.k_is_contiguous ? threadIdx.x % DEPTH : threadIdx.x / PATCH_LINES;
#endif
        from = reinterpret_cast<const char *>(operand.at(batch, first_line + line, range.first + k));
        bytes_to_next_patch = PATCH_LINES * operand.line_stride * sizeof(T);
        bytes_to_next_strip = DEPTH * operand.k_stride * sizeof(T) - PATCHES * bytes_to_next_patch;
        to = k * Target::PITCH + line;
        k_left = range.depth - k;
        lines_left = k_left > 0 ? at_most(operand.lines - first_line, LINES) - line : 0;
    }

    // Starts share `round` of ROUNDS of a strip. What lies outside the operand becomes zero.
    template <int ROUNDS>
    __device__ __forceinline__ void copy(Target &strip, int round) {
        constexpr int SHARE = (PATCHES + ROUNDS - 1) / ROUNDS;
        if (PATCHES < ROUNDS && round >= PATCHES)
            return;
#pragma unroll
        for (int i = 0; i < SHARE; i++) {
            const int line = (round * SHARE + i) * PATCH_LINES;
            copy_element_async(&strip.at[0][0] + to + line, reinterpret_cast<const T *>(from), line < lines_left);
            from += bytes_to_next_patch;
            // Hides the sum from the compiler, which would otherwise spend registers on every multiple of the step.
            asm volatile("" : "+l"(from));
        }
    }

    __device__ __forceinline__ void next_strip() {
        from += bytes_to_next_strip;
        k_left -= DEPTH;
        lines_left = k_left > 0 ? lines_left : 0;
    }
};

} // namespace gpuk::matmul
