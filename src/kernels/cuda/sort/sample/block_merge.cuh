// A merge sort of a block's keys in shared memory, which takes any keys, and skips what is already in order.
#pragma once

#include "kernels/cuda/sort/sample/block_exchange.cuh"

namespace gpuk::sample {

// Merges pairs of sorted stretches, each `width` windows long. A thread finds by bisection where its window starts in
// the two stretches, and then takes the smaller head SPAN times.
template <class Code>
__device__ void merge_round(Code *sorted, uint32_t count, uint32_t width) {
    const uint32_t first = threadIdx.x * SPAN<Code>;
    const uint32_t begin = (threadIdx.x & ~(2 * width - 1)) * SPAN<Code>;
    const uint32_t middle = begin + width * SPAN<Code>;
    const uint32_t end = min(middle + width * SPAN<Code>, count);
    const bool changes =
        first < count && middle < count && sorted[min(first + SPAN<Code>, middle) - 1] > sorted[max(first, middle)];
    Window<Code> window = {};
    if (changes) {
        const uint32_t sum = first + middle; // of the places of the two heads
        uint32_t left = max(begin + end, sum) - end;
        for (uint32_t limit = min(first, middle); left < limit;) {
            const uint32_t probe = (left + limit) / 2;
            const bool taken = !precedes(sorted[sum - 1 - probe], sorted[probe]);
            left = taken ? probe + 1 : left;
            limit = taken ? limit : probe;
        }
        uint32_t right = sum - left;
        Code left_head = left < middle ? sorted[left] : LAST_CODE<Code>;
        Code right_head = right < end ? sorted[right] : LAST_CODE<Code>;
#pragma unroll
        for (Code &key : window.keys) {
            const bool from_left = !precedes(right_head, left_head);
            key = from_left ? left_head : right_head;
            const uint32_t next = from_left ? ++left : ++right;
            const Code fresh = next < (from_left ? middle : end) ? sorted[next] : LAST_CODE<Code>;
            left_head = from_left ? fresh : left_head;
            right_head = from_left ? right_head : fresh;
        }
    }
    __syncthreads();
    if (changes)
        window.store(sorted);
    __syncthreads();
}

template <class Code>
__device__ void merge_sort(Code *sorted, uint32_t count) {
    const uint32_t first = threadIdx.x * SPAN<Code>;
    if (first < count) {
        Window<Code> window;
        window.load(sorted);
        while (!window.exchange()) {
        }
        window.store(sorted);
    }
    __syncthreads();
    const bool has_seam = first > 0 && first < count;
    for (uint32_t width = 1; __syncthreads_or(has_seam && sorted[first - 1] > sorted[first]); width *= 2)
        merge_round(sorted, count, width);
}

} // namespace gpuk::sample
