// Finishes a sort of 64-bit keys that are already in order by their high digits.
//
// Keys with the same high digits form a group of neighbours, and each finds its place by counting those of its group
// that go before it. A block reads a margin on both sides of its tile, so that it sees each of its groups whole.
// A group longer than the margin is left as it is. If that leaves two keys out of order, the full sort is called in.
#pragma once

#include "kernels/cuda/common/warp.cuh"
#include "kernels/cuda/sort/radix.cuh"

namespace gpuk::radix {

constexpr int FINISH_THREADS = 256;
constexpr int FINISH_ITEMS = 8;
constexpr int FINISH_TILE = FINISH_THREADS * FINISH_ITEMS;
constexpr int MARGIN = FINISH_THREADS / 2;
constexpr int WINDOW = MARGIN + FINISH_TILE + MARGIN;

// At least the top 16 bits are the same throughout a group, so they can make way for the index, which breaks ties.
constexpr int INDEX_BITS = 16;
static_assert(WINDOW <= 1 << INDEX_BITS);

struct Group {
    int begin, end;
};

// Bit i of `heads` is set where a group begins. A group that runs out of sight comes back longer than the margin.
__device__ inline Group group_of(int index, const uint32_t *heads) {
    const uint32_t up_to_own = ALL_LANES >> (WARP - 1 - lane_index());
    const int own_word = index / WARP;
    int left = own_word;
    uint32_t left_heads = heads[left] & up_to_own;
    while (left_heads == 0 && left > own_word - MARGIN / WARP)
        left_heads = heads[--left];
    int right = own_word;
    uint32_t right_heads = heads[right] & ~up_to_own;
    while (right_heads == 0 && right < own_word + MARGIN / WARP)
        right_heads = heads[++right];
    return {left * WARP + WARP - 1 - __clz(static_cast<int>(left_heads)),
            right * WARP + __clz(static_cast<int>(__brev(right_heads)))};
}

// The keys that a block sees. Index 0 is MARGIN before its tile; places before the array wrap round to beyond n.
struct Window {
    uint64_t start, n;

    __device__ bool has(int index) const { return start + index < n; }
};

__device__ inline void load_window(const uint64_t *keys, Window window, StableOrder<uint64_t> order, uint32_t low_bits,
                                   uint64_t *tagged, uint32_t *heads) {
    constexpr int LOADS = WINDOW / FINISH_THREADS;
    const int first = warp_index() * WARP * LOADS + lane_index();
    const auto key_at = [&](int index) { return window.has(index) ? __ldg(keys + (window.start + index)) : 0; };
    uint64_t loaded[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; i++)
        loaded[i] = key_at(first + i * WARP);
    uint64_t row_before = order.encode(key_at(first - WARP));
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
        const int index = first + i * WARP;
        const uint64_t code = order.encode(loaded[i]);
        const uint64_t previous = __shfl_sync(ALL_LANES, lane_index() == WARP - 1 ? row_before : code, lane_index() - 1);
        const bool is_head = (code ^ previous) >> low_bits != 0 || !window.has(index) || !window.has(index - 1);
        const uint32_t head_bits = __ballot_sync(ALL_LANES, is_head);
        if (lane_index() == 0)
            heads[index / WARP] = head_bits;
        tagged[index] = code << INDEX_BITS | index;
        row_before = code;
    }
}

template <class Item>
__global__ __launch_bounds__(FINISH_THREADS) void finish_groups(const uint64_t *keys, const Item *cargo, uint64_t n,
                                                                StableOrder<uint64_t> order, Results<uint64_t> results,
                                                                Plan *plan) {
    __shared__ uint64_t tagged[WINDOW];
    __shared__ uint32_t heads[WINDOW / WARP];
    const uint32_t low_bits = 8 * plan->lowest_sorted;
    if (low_bits == 0)
        return;
    const Window window = {uint64_t(blockIdx.x) * FINISH_TILE - MARGIN, n};
    load_window(keys, window, order, low_bits, tagged, heads);
    __syncthreads();

#pragma unroll 1
    for (int index = MARGIN + int(threadIdx.x); index < MARGIN + FINISH_TILE && window.has(index); index += FINISH_THREADS) {
        const uint64_t key = __ldg(keys + (window.start + index));
        const Item item = cargo ? __ldg(cargo + (window.start + index)) : 0;
        const Group group = group_of(index, heads);
        const uint64_t own = tagged[index];
        int place = index;
        if (group.end - group.begin <= MARGIN) {
            place = group.begin;
#pragma unroll 2
            for (int other = group.begin; other < group.end; other++)
                place += tagged[other] < own;
        } else if (index > group.begin && own < tagged[index - 1]) {
            plan->retry.length = plan->retry_length;
        }
        results.put(window.start + place, key, item);
    }
}

} // namespace gpuk::radix
