// The step after a split, with a block for each parent and a thread for each child.
#pragma once

#include "kernels/cuda/sort/sample/steps.cuh"

namespace gpuk::sample {

// How many of the first `fan` bounds pass a test that holds up to some point and not after.
template <class Code, class Test>
__device__ uint32_t count_bounds(const Code *highs, uint32_t fan, Test passes) {
    uint32_t count = 0;
#pragma unroll
    for (uint32_t step = LABELS / 2; step > 0; step /= 2)
        count += count + step <= fan && passes(highs[count + step - 1]) ? step : 0;
    return count;
}

// Now that their sizes are known, the children learn where they belong. A child of one value can be of any size, so
// the empty children after it take shares of it, and many blocks will write it out.
template <class Code>
__global__ __launch_bounds__(LABELS) void place_children(const __grid_constant__ Level<Code> level) {
    __shared__ Code highs[LABELS];
    __shared__ uint32_t sizes[LABELS];
    follow_previous_kernel();
    const uint32_t child = threadIdx.x;
    const Bucket<Code> parent = level.parents[blockIdx.x];
    const Plan<Code> plan = level.plans[blockIdx.x];
    const Tally tally = level.tallies[blockIdx.x * LABELS + child];
    const Code high = level.highs[blockIdx.x * LABELS + child];
    highs[child] = high;
    sizes[child] = keys_in(tally);
    __syncthreads();

    uint32_t size = keys_in(tally);
    const uint32_t owner = count_bounds(highs, plan.fan, [&](Code bound) { return bound < high; });
    const uint32_t sharers = count_bounds(highs, plan.fan, [&](Code bound) { return bound <= high; }) - owner;
    if (child < plan.fan && low_of(highs, owner, parent.low) == high)
        size = (sizes[owner] + child - owner) / sharers;
    const uint32_t begin = parent.begin + sum_of_earlier_threads(size);

    const Slots slots = slots_of(parent, blockIdx.x, level.child_size);
    Bucket<Code> *children = level.children + slots.first;
    if (child < plan.fan)
        children[child] = {begin, size, plan.list_of(child), runs_in(tally), low_of(highs, child, parent.low), high};
    for (uint32_t unused = plan.fan + child; unused < slots.count; unused += LABELS)
        children[unused] = {parent.begin + parent.size, 0, 0, 0, parent.high, parent.high};
}

} // namespace gpuk::sample
