// Sorts keys that are nearly in order, by exchanges between neighbours. Each thread takes a window of consecutive keys
// into registers, and a warp stops as soon as its windows are in order.
#pragma once

#include "kernels/cuda/sort/sample/block_keys.cuh"

namespace gpuk::sample {

constexpr uint32_t EXCHANGE_ROUNDS = 8; // At most. Each moves a key up to two places.

// A thread's SPAN consecutive keys.
template <class Code>
struct Window {
    Code keys[SPAN<Code>];

    __device__ void load(const Code *sorted) {
#pragma unroll
        for (uint32_t i = 0; i < SPAN<Code>; i++)
            keys[i] = sorted[threadIdx.x * SPAN<Code> + i];
    }

    __device__ void store(Code *sorted) const {
#pragma unroll
        for (uint32_t i = 0; i < SPAN<Code>; i++)
            sorted[threadIdx.x * SPAN<Code> + i] = keys[i];
    }

    // A round of odd-even transposition. Returns whether the window is now in order.
    __device__ bool exchange() {
        order_pairs_from<0>();
        order_pairs_from<1>();
        bool ordered = true;
#pragma unroll
        for (uint32_t i = 0; i + 1 < SPAN<Code>; i += 2)
            ordered &= !precedes(keys[i + 1], keys[i]);
        return ordered;
    }

private:
    template <uint32_t FIRST>
    __device__ void order_pairs_from() {
#pragma unroll
        for (uint32_t i = FIRST; i + 1 < SPAN<Code>; i += 2) {
            const Code a = keys[i];
            const Code b = keys[i + 1];
            keys[i] = lesser(a, b);
            keys[i + 1] = greater(a, b);
        }
    }
};

// Returns whether the warp's windows, taken together, came into order.
template <class Code>
__device__ bool exchange_within_warp(Code *sorted) {
    const int lane = lane_index();
    Window<Code> window;
    window.load(sorted);
    Code &head = window.keys[0];
    Code &tail = window.keys[SPAN<Code> - 1];
    bool ordered = false;
#pragma unroll 1
    for (uint32_t round = 0; round < EXCHANGE_ROUNDS && !ordered; round++) {
        const bool ordered_inside = window.exchange();
        const Code before = from_lane(tail, lane - 1);
        const Code after = from_lane(head, lane + 1);
        const bool swap_head = lane > 0 && precedes(head, before);
        const bool swap_tail = lane < WARP - 1 && precedes(after, tail);
        head = swap_head ? before : head;
        tail = swap_tail ? after : tail;
        ordered = __all_sync(ALL_LANES, ordered_inside && !swap_head);
    }
    window.store(sorted);
    return ordered;
}

// A group may lie across the seam between two warps' keys. One warp merges the 16 keys from either side, by a bitonic
// network. Returns whether that was wide enough, as it is if the outermost two stay in place.
template <class Code>
__device__ bool mend_seam(Code *seam) {
    constexpr int HALF = WARP / 2;
    const int lane = lane_index();
    Code *keys = seam - HALF;
    const Code was = keys[lane];
    Code key = was;
#pragma unroll
    for (int step = HALF; step > 0; step /= 2) {
        const Code other = from_lane(key, lane ^ (step == HALF ? WARP - 1 : step));
        key = precedes(other, key) == ((lane & step) == 0) ? other : key;
    }
    keys[lane] = key;
    return key == was || (lane != 0 && lane != WARP - 1);
}

// Returns whether all keys came into order.
template <class Code>
__device__ bool exchange_neighbours(Code *sorted, uint32_t count) {
    const uint32_t warp_first = warp_index() * WARP_SPAN<Code>;
    bool ordered = warp_first >= count || exchange_within_warp(sorted);
    __syncthreads();
    if (warp_first > 0 && warp_first < count)
        ordered &= mend_seam(sorted + warp_first);
    return __syncthreads_and(ordered);
}

} // namespace gpuk::sample
