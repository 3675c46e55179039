// A counting sort of a block's keys, which orders them by bin and leaves each bin's own keys in any order.
#pragma once

#include "kernels/cuda/sort/sample/block_keys.cuh"

namespace gpuk::sample {

constexpr uint32_t CROWD = 64; // too many keys for the bins of one thread, which usually hold under 15

// Returns how many keys this thread's bins hold.
template <class Code>
__device__ uint32_t turn_counts_into_starts(SortMemory<Code> &memory) {
    uint32_t total = 0;
#pragma unroll
    for (uint32_t i = 0; i < BIN_VECTORS; i++)
        total += sum_of(memory.own_bins()[i]);
    uint32_t next = sum_of_earlier_threads(total);
#pragma unroll
    for (uint32_t i = 0; i < BIN_VECTORS; i++)
        memory.own_bins()[i] = starts_of(memory.own_bins()[i], next);
    return total;
}

// Places the keys in memory.sorted in the order of their bins. Each bin is left holding its end.
// Returns whether some bins are crowded.
template <class Code, class BinOf>
__device__ bool order_by_bin(const Code (&keys)[SPAN<Code>], uint32_t count, SortMemory<Code> &memory,
                             Ruler<Code> ruler, BinOf bin_of) {
    for_each_batch<Code>(count, [&](uint32_t slot, uint32_t, uint32_t rows) {
#pragma unroll
        for (uint32_t i = 0; i < rows; i++)
            atomicAdd(&memory.bins[bin_of(slot + i, ruler)], 1);
    });
    __syncthreads();
    const uint32_t own_keys = turn_counts_into_starts(memory);
    const bool crowded = __syncthreads_or(own_keys > CROWD);
    ruler.origin = opaque(ruler.origin); // finding the bins again costs less than keeping them
    for_each_batch<Code>(count, [&](uint32_t slot, uint32_t, uint32_t rows) {
        uint32_t places[LEAF_BATCH];
#pragma unroll
        for (uint32_t i = 0; i < rows; i++)
            places[i] = atomicAdd(&memory.bins[bin_of(slot + i, ruler)], 1);
#pragma unroll
        for (uint32_t i = 0; i < rows; i++)
            memory.sorted[places[i]] = keys[slot + i];
    });
    // The last warp's windows are filled up with the largest code.
#pragma unroll 1
    for (uint32_t i = count + threadIdx.x; i < round_up(count, WARP_SPAN<Code>); i += THREADS)
        memory.sorted[i] = LAST_CODE<Code>;
    __syncthreads();
    return crowded;
}

// A guess at how far into its bin a key belongs, out of 2^32. A wrong one costs time, and nothing else.
template <class Code>
__device__ uint32_t place_in_bin(Code key, const Code *bin, uint32_t size, const Ruler<Code> &ruler) {
    // In a stable sort, a crowded bin mostly holds equal keys, which their indices tell apart.
    if constexpr (std::is_same_v<Code, WideCode>) {
        if (upper_half(bin[0]) == upper_half(bin[size - 1]))
            return uint32_t(key >> 32);
    }
    return ruler.fraction(key);
}

// Counts again, after a first count that left crowded bins. Each old bin gets new bins in proportion to its keys.
template <class Code>
__device__ bool order_by_finer_bin(uint32_t count, const Ruler<Code> &ruler, SortMemory<Code> &memory) {
    const uint32_t bins_per_key = (BINS << 16) / count; // in fixed point
    Code keys[SPAN<Code>] = {};
    uint32_t bins[SPAN<Code>] = {};
    for_each_batch<Code>(count, [&](uint32_t slot, uint32_t row, uint32_t rows) {
#pragma unroll
        for (uint32_t i = 0; i < rows; i++) {
            const Code key = memory.sorted[(row + i) * WARP + lane_index()];
            const uint32_t old = ruler.slice(key);
            const uint32_t begin = old == 0 ? 0 : memory.bins[old - 1];
            const uint32_t size = memory.bins[old] - begin;
            const uint32_t fraction = place_in_bin(key, memory.sorted + begin, size, ruler);
            keys[slot + i] = key;
            bins[slot + i] = (begin + __umulhi(fraction, size)) * bins_per_key >> 16;
        }
    });
    __syncthreads();
    memory.clear_bins();
    __syncthreads();
    return order_by_bin(keys, count, memory, ruler, [&](uint32_t slot, const Ruler<Code> &) { return bins[slot]; });
}

} // namespace gpuk::sample
