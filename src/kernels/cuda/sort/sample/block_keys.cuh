// Where a block keeps the keys that it sorts: first in registers, then in shared memory.
#pragma once

#include "kernels/cuda/sort/sample/gather.cuh"

namespace gpuk::sample {

constexpr uint32_t BIN_VECTORS = 3; // Of four bins, for each thread. Odd, against bank conflicts.
constexpr uint32_t BINS = THREADS * BIN_VECTORS * 4;
constexpr uint32_t LEAF_BATCH = 4; // rows of 32 keys whose steps a warp interleaves

// The keys in the windows of one warp.
template <class Code>
constexpr uint32_t WARP_SPAN = WARP * SPAN<Code>;

template <class Code>
struct Range {
    Code low;
    Code high;
};

template <class Code>
struct SortMemory {
    Range<Code> range; // that the bins cover
    alignas(16) uint32_t bins[BINS];
    union {
        RunMap<CAPACITY<Code>> map;    // while a leaf is gathered
        uint32_t slice_counts[LABELS]; // while a sample is tested
        alignas(16) Code sorted[CAPACITY<Code>];
    };

    __device__ uint4 *own_bins() { return reinterpret_cast<uint4 *>(bins) + threadIdx.x * BIN_VECTORS; }

    __device__ void clear_bins() {
#pragma unroll
        for (uint32_t i = 0; i < BIN_VECTORS; i++)
            own_bins()[i] = {};
    }
};

// Says which of `count` keys a thread holds, by calls of visit(slot, row, rows): its keys[slot + i] is its lane of row
// `row + i`, for i < rows. Warps take whole batches of rows, in which no key needs a test and all steps can overlap.
// What is left over goes in the last slot.
template <class Code, class Visit>
__device__ void for_each_batch(uint32_t count, Visit visit) {
    const uint32_t whole_rows = min(count / (WARP * LEAF_BATCH) * LEAF_BATCH, (SPAN<Code> - 1) * WARPS);
#pragma unroll
    for (uint32_t slot = 0; slot < SPAN<Code> - 1; slot += LEAF_BATCH) {
        const uint32_t row = slot * WARPS + warp_index() * LEAF_BATCH;
        if (row < whole_rows)
            visit(slot, row, LEAF_BATCH);
    }
    if (whole_rows * WARP + threadIdx.x < count)
        visit(SPAN<Code> - 1, whole_rows + warp_index(), 1);
}

template <class Code>
__device__ Range<Code> range_over_warp(Range<Code> range) {
#pragma unroll
    for (int step = WARP / 2; step > 0; step /= 2) {
        range.low = lesser(range.low, from_lane(range.low, lane_index() ^ step));
        range.high = greater(range.high, from_lane(range.high, lane_index() ^ step));
    }
    return range;
}

// The least and greatest of the block's keys.
template <class Code>
__device__ Range<Code> range_of(const Code (&keys)[SPAN<Code>], uint32_t count) {
    __shared__ Range<Code> of_warp[WARPS];
    Range<Code> range = {LAST_CODE<Code>, 0};
    for_each_batch<Code>(count, [&](uint32_t slot, uint32_t, uint32_t rows) {
#pragma unroll
        for (uint32_t i = slot; i < slot + rows; i++)
            range = {lesser(range.low, keys[i]), greater(range.high, keys[i])};
    });
    range = range_over_warp(range);
    if (lane_index() == 0)
        of_warp[warp_index()] = range;
    __syncthreads();
    return range_over_warp(of_warp[lane_index() % WARPS]);
}

} // namespace gpuk::sample
