// The pass that moves the keys. A block reads a tile of one parent, groups its keys by child in shared memory, writes
// it out whole, and appends one run to each child's list. So no pass has to count the keys first, no write is
// scattered, and no bucket can overflow. Keys of a child that holds one value are counted and dropped.
#pragma once

#include "kernels/cuda/sort/sample/split_label.cuh"

namespace gpuk::sample {

constexpr uint32_t DROPPED = 1U << 30; // a place beyond any tile

template <class Code>
__device__ uint32_t own_count(SplitMemory<Code> &memory) {
    uint32_t count = 0;
#pragma unroll
    for (uint32_t i = 0; i < SplitMemory<Code>::OWN_VECTORS; i++)
        count += sum_of(memory.own_counters(i));
    return count;
}

template <class Code>
__device__ void start_own_counters(SplitMemory<Code> &memory, uint32_t next) {
#pragma unroll
    for (uint32_t i = 0; i < SplitMemory<Code>::OWN_VECTORS; i++)
        memory.own_counters(i) = starts_of(memory.own_counters(i), next);
}

template <class Code>
__device__ void stage_by_child(const Hand<Code> &hand, uint32_t size, SplitMemory<Code> &memory) {
    const uint32_t column = memory.own_column();
#pragma unroll
    for (uint32_t first = 0; first < Hand<Code>::ITEMS; first += BATCH) {
        if (first * THREADS >= size)
            break;
        uint32_t places[BATCH];
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++)
            places[i] = atomicAdd(memory.counter(hand.label(first + i), column), 1);
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++)
            if (places[i] < DROPPED)
                memory.stage[places[i]] = hand.keys[first + i];
    }
}

// For a tile whose keys all go to one child, as with sorted input. Counters would send all lanes to one bank.
template <class Code>
__device__ void stage_unchanged(const Hand<Code> &hand, Code *stage) {
#pragma unroll
    for (uint32_t i = 0; i < Hand<Code>::ITEMS; i++)
        stage[i * THREADS + threadIdx.x] = hand.keys[i];
}

// A tile's keys of one child.
struct Group {
    uint32_t start;
    uint32_t count;
};

// Moves the keys to the stage, child after child. Thread 2c gets the group of child c.
template <class Code>
__device__ Group regroup(const Hand<Code> &hand, uint32_t size, bool kept, SplitMemory<Code> &memory) {
    const uint32_t half = own_count(memory);
    const uint32_t count = half + __shfl_xor_sync(ALL_LANES, half, 1);
    const uint32_t start = sum_of_earlier_threads(kept ? half : 0);
    start_own_counters(memory, kept ? start : DROPPED);
    if (threadIdx.x == THREADS - 1)
        memory.staged = start; // the last label is never kept
    if (__syncthreads_or(kept && count == size))
        stage_unchanged(hand, memory.stage);
    else if (memory.staged > 0)
        stage_by_child(hand, size, memory);
    return {start, count};
}

// Tiles append in any order, which changes where keys lie on the way, but not the result.
template <class Code>
__device__ void append_run(const Level<Code> &level, const Tile &tile, uint32_t child, Group group, bool kept) {
    const uint32_t list = level.plans[tile.parent].list_of(child);
    const Tally before = atomicAdd(&level.tallies[tile.parent * LABELS + child], tally_of(group.count, 1));
    if (kept) {
        const auto offset = int32_t(tile.begin + group.start - keys_in(before));
        level.child_runs[list + runs_in(before)] = {keys_in(before) + group.count, offset};
    }
}

template <class Format, class Code = typename Format::Code>
__global__ __launch_bounds__(THREADS, 2) void split_tiles(const __grid_constant__ Level<Code> level,
                                                          const __grid_constant__ Format format) {
    auto &memory = dynamic_shared<SplitMemory<Code>>();
    // The root's keys are older than the plan, so they can be read while it is made.
    if (!level.parents.is_root())
        follow_previous_kernel();
    const Tile tile = tile_of_block(level);
    if (tile.size == 0)
        return;
    memory.clear_counters();
    Hand<Code> hand;
    if (level.parents.is_root()) {
        load_root_tile(hand, format, tile, level.parents.key_count);
        follow_previous_kernel();
    } else {
        gather_tile(hand, level.parents, tile, memory);
    }

    // The plan is read while the keys are on their way.
    const Plan<Code> &plan = level.plans[tile.parent];
    const Code *highs = level.highs + tile.parent * LABELS;
    const uint32_t child = threadIdx.x / 2;
    const bool kept = low_of(highs, child, plan.low) != highs[child];
    const uint32_t depth = load_plan(plan, highs, memory);
    if (level.parents.is_root() && !format.keys_are_codes())
        encode_root_tile(hand, format, tile);
    __syncthreads();
    label_and_count(hand, tile.size, depth, memory);
    __syncthreads();

    const Group group = regroup(hand, tile.size, kept, memory);
    __syncthreads();
    Code *to = level.child_keys + tile.begin;
    for_each_in_lines(place_in_line(to), memory.staged, [&](uint32_t i) { to[i] = memory.stage[i]; });
    if (threadIdx.x % 2 == 0 && child < MAX_FAN && group.count > 0)
        append_run(level, tile, child, group, kept);
}

} // namespace gpuk::sample
