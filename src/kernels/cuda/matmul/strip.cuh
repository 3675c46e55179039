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

// The strip is cut into panes of up to 32 lines, and each pane into patches of one element per thread. Patches are long
// in the direction that is contiguous in global memory: a few lines at full depth, or else all the lines and a few k.
template <class T, int LINES, int DEPTH>
class StripLoader {
    using Target = Strip<SumOf<T>, LINES, DEPTH>;
    static constexpr int PANE = LINES < 32 ? LINES : 32;
    static constexpr int PANES = LINES / PANE;
    static constexpr int PATCHES = PANE * DEPTH / TILE_THREADS;
    static constexpr int COPIES = PANES * PATCHES;
    static_assert(LINES % PANE == 0 && PANE * DEPTH % TILE_THREADS == 0, "a strip is a whole number of patches");

    const int line_step, k_step; // from one patch to the next; one of them is 0
    const char *from;
    // How `from` moves on: through the panes, then back to the first pane for the next patch or the next strip.
    size_t to_next_pane, to_next_patch, to_next_strip;
    int to, lines_left, k_left;

public:
    __device__ StripLoader(const Operand<T> &operand, size_t batch, size_t first_line, KRange range)
        : line_step(operand.k_is_contiguous ? PANE / PATCHES : 0),
          k_step(operand.k_is_contiguous ? 0 : DEPTH / PATCHES) {
        const int line = operand.k_is_contiguous ? threadIdx.x / DEPTH : threadIdx.x % PANE;
        const int k = operand.k_is_contiguous ? threadIdx.x % DEPTH : threadIdx.x / PANE;
        from = reinterpret_cast<const char *>(operand.at(batch, first_line + line, range.first + k));
        to = k * Target::PITCH + line;
        lines_left = at_most(operand.lines - first_line, LINES) - line;
        k_left = range.depth - k;

        const size_t patch_bytes = (line_step * operand.line_stride + k_step * operand.k_stride) * sizeof(T);
        to_next_pane = PANE * operand.line_stride * sizeof(T);
        to_next_patch = patch_bytes - (PANES - 1) * to_next_pane;
        to_next_strip = to_next_patch - PATCHES * patch_bytes + DEPTH * operand.k_stride * sizeof(T);
    }

    // Starts one of the SHARES shares of a strip, which come in order. What lies outside the operand becomes zero.
    template <int SHARES>
    __device__ __forceinline__ void copy(Target &strip, int share) {
#pragma unroll
        for (int i = share * COPIES / SHARES; i < (share + 1) * COPIES / SHARES; i++) {
            const int patch = i / PANES;
            const int pane = i % PANES;
            const int lines = patch * k_step < k_left ? lines_left - patch * line_step : 0;
            SumOf<T> *element = &strip.at[0][pane * PANE] + to + patch * (k_step * Target::PITCH + line_step);
            copy_element_async(element, reinterpret_cast<const T *>(from), pane * PANE < lines);
            from += pane < PANES - 1 ? to_next_pane : patch < PATCHES - 1 ? to_next_patch : to_next_strip;
            hide_from_compiler(from);
        }
        if (share == SHARES - 1)
            k_left -= DEPTH;
    }
};

} // namespace gpuk::matmul
