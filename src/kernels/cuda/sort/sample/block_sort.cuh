// One block sorts up to CAPACITY keys in shared memory, by the cheapest of three ways that works.
//
// 1. A narrow slice of a smooth distribution is nearly flat. So one counting pass, with about a bin a key, leaves only
//    tiny groups out of order, and a few exchanges between neighbours put those right.
// 2. If some bins are crowded, a second count shares out the bins by what the first one found.
// 3. Keys in tight clusters defeat both, and a merge sort carries on from there.
#pragma once

#include "kernels/cuda/sort/sample/block_count.cuh"
#include "kernels/cuda/sort/sample/block_exchange.cuh"
#include "kernels/cuda/sort/sample/block_merge.cuh"

namespace gpuk::sample {

// Exchanges cannot sort a crowded bin, but keys alone may crowd one and yet be in order, by being equal.
template <class Code>
constexpr bool ALL_DIFFER = std::is_same_v<Code, WideCode>;

// Orders `count` keys within `range`, held as for_each_batch() says, into memory.sorted. The bins must
// be clear. Returns false if bins were crowded, and sort_crowded() must go on.
template <class Code>
__device__ bool try_sort_in_block(const Code (&keys)[SPAN<Code>], uint32_t count, Range<Code> range,
                                  SortMemory<Code> &memory) {
    if (threadIdx.x == 0)
        memory.range = range;
    auto ruler = Ruler<Code>::over(range.low, range.high, BINS);
    const bool exact = ruler.gives_each_code(1);
    // With bins to spare, equal keys spread over several, so that their atomics need not queue.
    ruler.spread_lanes();
    const bool crowded = order_by_bin(keys, count, memory, ruler,
                                      [&](uint32_t slot, const Ruler<Code> &by) { return by.slice(keys[slot]); });
    // A grid that runs all at once lasts as long as its slowest block, which then should not try in vain.
    const bool hopeless = crowded && (ALL_DIFFER<Code> || gridDim.x <= LABELS);
    return exact || (!hopeless && exchange_neighbours(memory.sorted, count));
}

template <class Code>
__device__ void sort_crowded(uint32_t count) {
    auto &memory = dynamic_shared<SortMemory<Code>>();
    const auto ruler = Ruler<Code>::over(memory.range.low, memory.range.high, BINS);
    const bool crowded = order_by_finer_bin(count, ruler, memory);
    if ((crowded && ALL_DIFFER<Code>) || !exchange_neighbours(memory.sorted, count))
        merge_sort(memory.sorted, count);
}

template <class Code>
__device__ void sort_in_block(const Code (&keys)[SPAN<Code>], uint32_t count, Range<Code> range,
                              SortMemory<Code> &memory) {
    if (!try_sort_in_block(keys, count, range, memory))
        sort_crowded<Code>(count);
}

} // namespace gpuk::sample
