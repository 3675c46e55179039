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
    while (left_heads == 0 && left > own_word - MARGIN / WARP) {
        left_heads = heads[--left];
    }
    int right = own_word;
    uint32_t right_heads = heads[right] & ~up_to_own;
    while (right_heads == 0 && right < own_word + MARGIN / WARP) {
        right_heads = heads[++right];
    }
    return {left * WARP + WARP - 1 - __clz(static_cast<int>(left_heads)),
            right * WARP + __clz(static_cast<int>(__brev(right_heads)))};
}

template <class Item>
__global__ __launch_bounds__(FINISH_THREADS, 4) void finish_groups(const uint64_t *keys, const Item *cargo, uint64_t n,
                                                                StableOrder<uint64_t> order, Results<uint64_t> results,
                                                                Plan *plan) {
    constexpr int LOADS = WINDOW / FINISH_THREADS;
    __shared__ uint64_t codes[WINDOW];
    __shared__ uint64_t tagged[WINDOW];
    __shared__ uint32_t heads[WINDOW / WARP];
    const uint32_t low_bits = 8 * plan->lowest_sorted;
    if (low_bits == 0) {
        return;
    }
        // A thread loads its own keys and then one of the margins. Places before 0 wrap round, to beyond n.
        const uint64_t window = uint64_t(blockIdx.x) * FINISH_TILE - MARGIN;
        const auto index_of = [](int i) { return (MARGIN + i * FINISH_THREADS + static_cast<int>(threadIdx.x)) % WINDOW; };
        uint64_t key[LOADS];
        Item item[FINISH_ITEMS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            key[i] = window + index_of(i) < n ? keys[window + index_of(i)] : 0;
        }
#pragma unroll
        for (int i = 0; i < FINISH_ITEMS; i++) {
            item[i] = cargo != nullptr && window + index_of(i) < n ? cargo[window + index_of(i)] : 0;
        }
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            const uint64_t code = order.encode(key[i]);
            codes[index_of(i)] = code;
            tagged[index_of(i)] = code << INDEX_BITS | index_of(i);
        }
        __syncthreads();

#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            const int index = index_of(i);
            const bool at_edge = window + index == 0 || window + index >= n;
            const bool is_head = at_edge || (codes[index] ^ codes[max(index - 1, 0)]) >> low_bits != 0;
            const uint32_t word = __ballot_sync(ALL_LANES, is_head);
            if (lane_index() == 0) {
                heads[index / WARP] = word;
            }
        }
        __syncthreads();

#pragma unroll
        for (int i = 0; i < FINISH_ITEMS; i++) {
            const int index = index_of(i);
            if (window + index >= n) {
                break;
            }
            const Group group = group_of(index, heads);
            const uint64_t own = tagged[index];
            int place = index;
            if (group.end - group.begin <= MARGIN) {
                place = group.begin;
#pragma unroll 2
                for (int other = group.begin; other < group.end; other++) {
                    place += tagged[other] < own ? 1 : 0;
                }
            } else if (index > group.begin && own < tagged[index - 1]) {
                plan->retry.length = plan->retry_length;
            }
            results.put(window + place, key[i], item[i]);
        }
}

} // namespace gpuk::radix
