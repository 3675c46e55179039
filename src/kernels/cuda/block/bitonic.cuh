// Bitonic sort in registers (Batcher, "Sorting networks and their applications", 1968), of up to 8,192 items.
//
// A group of 1, 2, 4, ... or 512 threads holds the items, 16 a thread. Each thread first sorts its own. Then sorted
// runs merge in pairs until one is left. To merge two, compare each item with its mirror image in the other run. That
// puts the smaller items in the first half, and leaves each half bitonic: it rises and falls, or the reverse. Comparing
// items half its length apart splits a bitonic sequence in the same way, so do that, down to neighbours:
//
//     a0 a1 a2 a3 | b0 b1 b2 b3      mirror: a0-b3 a1-b2 a2-b1 a3-b0      then 0-2 1-3      then 0-1 2-3
//
// Which items meet does not depend on the data, so nothing diverges, and every input takes the same time. Distances
// under 16 stay inside a thread, those under 512 inside a warp; only the longest go through shared memory.
#pragma once

#include <cuda/std/array>

#include "kernels/cuda/block/warp.cuh"
#include "kernels/cuda/ptx/imad.cuh"

namespace gpuk::bitonic {

constexpr int ITEMS = 16;
constexpr int MAX_GROUP = 512;
constexpr int SLOTS = ITEMS + 1; // a thread's words of shared memory: odd, against bank conflicts

// An unsigned number of one to four words, the least significant first.
template <int WORDS>
struct Item {
    uint32_t word[WORDS];
};

template <int WORDS>
using Items = cuda::std::array<Item<WORDS>, ITEMS>;

template <int WORDS>
__device__ bool less(const Item<WORDS> &a, const Item<WORDS> &b) {
    std::conditional_t<WORDS == 2, uint64_t, __uint128_t> number_a = 0;
    decltype(number_a) number_b = 0;
#pragma unroll
    for (int w = WORDS - 1; w >= 0; w--) {
        number_a = number_a << 32 | a.word[w];
        number_b = number_b << 32 | b.word[w];
    }
    return number_a < number_b;
}

template <int WORDS>
__device__ Item<WORDS> smaller_or_larger(bool want_smaller, const Item<WORDS> &a, const Item<WORDS> &b) {
    if constexpr (WORDS == 1) {
        return {imad_min_or_max(want_smaller, a.word[0], b.word[0])};
    } else {
        const bool take_b = less(b, a) == want_smaller;
        Item<WORDS> chosen;
#pragma unroll
        for (int w = 0; w < WORDS; w++)
            chosen.word[w] = take_b ? b.word[w] : a.word[w];
        return chosen;
    }
}

// BY_SUM finds the larger word as the sum less the smaller. That takes an instruction more, but on a pipe that is
// otherwise idle, so it pays for some of the comparisons.
template <bool BY_SUM, int WORDS>
__device__ void compare_exchange(Item<WORDS> &first, Item<WORDS> &second) {
    if constexpr (WORDS == 1) {
        const uint32_t a = first.word[0];
        const uint32_t b = second.word[0];
        first = {min(a, b)};
        second = {BY_SUM ? imad_add_subtract(a, b, min(a, b)) : max(a, b)};
    } else {
        const Item<WORDS> smaller = smaller_or_larger(true, first, second);
        second = smaller_or_larger(false, first, second);
        first = smaller;
    }
}

// Batcher's odd-even merge sort, which needs 63 comparisons for 16 items where the bitonic network needs 80.
template <int WORDS>
__device__ __forceinline__ void sort_own_items(Items<WORDS> &items) {
#pragma unroll
    for (int level = 0; 1 << level < ITEMS; level++) {
#pragma unroll
        for (int step = level; step >= 0; step--) {
#pragma unroll
            for (int i = 0; i < ITEMS; i++) {
                const int other = i + (1 << step);
                const bool same_merge = i >> (level + 1) == other >> (level + 1);
                if (same_merge && (i >> step & 1) == (step < level ? 1 : 0))
                    compare_exchange<true>(items[i], items[other]);
            }
        }
    }
}

// The end of a merge: distances 8, 4, 2 and 1.
template <int WORDS>
__device__ __forceinline__ void merge_own_items(Items<WORDS> &items) {
#pragma unroll
    for (int distance = ITEMS / 2; distance > 0; distance /= 2) {
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if (distance == ITEMS / 2 && i < distance)
                compare_exchange<true>(items[i], items[i + distance]);
            else if ((i & distance) == 0)
                compare_exchange<false>(items[i], items[i + distance]);
        }
    }
}

// The items of thread `threadIdx.x ^ partner_mask`, in this warp.
template <int WORDS>
__device__ __forceinline__ Items<WORDS> fetch_by_shuffle(const Items<WORDS> &items, int partner_mask) {
    Items<WORDS> theirs;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
#pragma unroll
        for (int w = 0; w < WORDS; w++)
            theirs[i].word[w] = __shfl_xor_sync(ALL_LANES, items[i].word[w], partner_mask);
    }
    return theirs;
}

// The same for a thread of another warp. One word at a time, so that wide items need no more shared memory.
template <int WORDS>
__device__ __forceinline__ Items<WORDS> fetch_by_slots(const Items<WORDS> &items, int partner_mask, uint32_t *slots) {
    Items<WORDS> theirs;
#pragma unroll
    for (int w = 0; w < WORDS; w++) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            slots[threadIdx.x * SLOTS + i] = items[i].word[w];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            theirs[i].word[w] = slots[(threadIdx.x ^ partner_mask) * SLOTS + i];
    }
    return theirs;
}

// Of each pair of items, the earlier thread keeps the smaller and the later thread the larger.
template <bool MIRROR, int WORDS>
__device__ __forceinline__ void keep_own_half(Items<WORDS> &items, const Items<WORDS> &theirs, int distance) {
    const bool earlier = (threadIdx.x & distance) == 0;
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        items[i] = smaller_or_larger(earlier, items[i], theirs[MIRROR ? ITEMS - 1 - i : i]);
}

// `distance` counts threads.
template <bool MIRROR, int WORDS>
__device__ __forceinline__ void compare_threads(Items<WORDS> &items, int distance, uint32_t *slots) {
    const int partner_mask = MIRROR ? 2 * distance - 1 : distance;
    if (distance < WARP)
        keep_own_half<MIRROR>(items, fetch_by_shuffle(items, partner_mask), distance);
    else
        keep_own_half<MIRROR>(items, fetch_by_slots(items, partner_mask, slots), distance);
}

// Afterwards thread t of a group holds places 16 t to 16 t + 15. Every thread of the warp must call this, and of the
// block if a group spans several warps. `slots` is shared memory, SLOTS words for each thread. Size is int, or an
// integral_constant, which unrolls the whole network.
template <int WORDS, class Size>
__device__ __forceinline__ void sort(Items<WORDS> &items, Size group_size, uint32_t *slots) {
    constexpr int UNROLL = std::is_same_v<Size, int> ? 1 : WARP;
    sort_own_items(items);
#pragma unroll UNROLL
    for (int run = 1; run < group_size; run *= 2) {
        compare_threads<true>(items, run, slots);
#pragma unroll UNROLL
        for (int distance = run / 2; distance > 0; distance /= 2)
            compare_threads<false>(items, distance, slots);
        merge_own_items(items);
    }
}

} // namespace gpuk::bitonic
