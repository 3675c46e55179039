// The last pass: a block gathers a leaf, sorts it in shared memory, and writes it to its place in the output.
#pragma once

#include "kernels/cuda/sort/sample/block_sort.cuh"

namespace gpuk::sample {

template <class Code>
constexpr int RESIDENT_LEAVES = sizeof(Code) == 4 ? 3 : 2;
constexpr uint32_t LEAF_PREFETCH_BYTES = 4 << 20;

// Sorts two pieces of `codes` together: the smaller keys go to the first, which is a whole one.
template <class Code>
__device__ void sort_two_pieces(Code *codes, const Bucket<Code> &leaf, uint32_t first, uint32_t second,
                                SortMemory<Code> &memory) {
    constexpr uint32_t PIECE = CAPACITY / 2;
    const uint32_t count = PIECE + min(leaf.size - second * PIECE, PIECE);
    const auto place = [&](uint32_t i) { return i + (i < PIECE ? first : second - 1) * PIECE; };
    Code keys[SPAN] = {};
    for_each_batch(count, [&](uint32_t slot, uint32_t row, uint32_t rows) {
#pragma unroll
        for (uint32_t i = 0; i < rows; i++) {
            keys[slot + i] = codes[place((row + i) * WARP + lane_index())];
        }
    });
    memory.clear_bins();
    sort_in_block(keys, count, range_of(keys, count), memory);
    for (uint32_t i = threadIdx.x; i < count; i += THREADS) {
        codes[place(i)] = memory.sorted[i];
    }
    __syncthreads();
}

// An unlucky sample leaves a leaf too large. Its block sorts it in the output, by a bitonic network over pieces.
template <class Code>
__device__ __noinline__ void sort_large_leaf(const Buckets<Code> &leaves, const KeyOrder<Code> &order, Code *sorted) {
    const Bucket<Code> leaf = leaves.table[blockIdx.x];
    Code *codes = sorted + leaf.begin;
    RunWalker walker(leaves.runs + leaf.first_run, leaf.run_count, threadIdx.x);
    for (uint32_t i = threadIdx.x; i < leaf.size; i += THREADS) {
        codes[i] = leaves.keys[walker.place_of(i)];
    }
    __syncthreads();

    const uint32_t pieces = (leaf.size - 1) / (CAPACITY / 2) + 1;
    for (uint32_t width = 1; width < pieces; width *= 2) {
        for (uint32_t step = width; step > 0; step /= 2) {
            for (uint32_t piece = 0; piece < pieces; piece++) {
                const uint32_t partner = piece ^ (step == width ? 2 * width - 1 : step);
                if (piece < partner && partner < pieces) {
                    sort_two_pieces(codes, leaf, piece, partner, dynamic_shared<SortMemory<Code>>());
                }
            }
        }
    }
    write_lines(codes, leaf.size, [&](uint32_t i) { return order.decode(codes[i]); });
}

template <class Code>
__global__ __launch_bounds__(THREADS,
                             RESIDENT_LEAVES<Code>) void sort_leaves(const __grid_constant__ Buckets<Code> leaves,
                                                                     const __grid_constant__ KeyOrder<Code> order,
                                                                     Code *sorted) {
    auto &memory = dynamic_shared<SortMemory<Code>>();
    follow_previous_kernel();
    const Bucket<Code> leaf = leaves.table[blockIdx.x];
    Code *to = sorted + leaf.begin;
    if (leaf.size == 0 || leaf.low == leaf.high) {
        write_lines(to, leaf.size, [&](uint32_t) { return order.decode(leaf.low); });
        return;
    }
    if (leaf.size > CAPACITY) {
        sort_large_leaf(leaves, order, sorted);
        return;
    }
    // A parent's leaves gather from the place that they will fill, so a stretch further on serves a later parent.
    if (threadIdx.x == THREADS - 1) {
        prefetch_keys(leaves, leaf.begin + LEAF_PREFETCH_BYTES / sizeof(Code), leaf.size);
    }
    memory.map.clear();
    memory.clear_bins();
    __syncthreads();
    Code keys[SPAN] = {};
    memory.map.build(leaves.runs + leaf.first_run, leaf.run_count, 0, leaf.size);
    for_each_batch(leaf.size, [&](uint32_t slot, uint32_t row, uint32_t rows) {
        const Code *from = pinned(leaves.keys + (row * WARP + lane_index()));
#pragma unroll
        for (uint32_t i = 0; i < rows; i++) {
            keys[slot + i] = __ldg(from + memory.map.offset_in(row + i) + i * WARP);
        }
    });
    Code *stage = memory.sorted + place_in_pack(to);
    // The outermost leaves reach to the ends of all codes, which may be far from their keys.
    const bool outermost = leaf.low == 0 || leaf.high == LAST_CODE<Code>;
    const Range<Code> range = outermost ? range_of(keys, leaf.size) : Range<Code>{leaf.low, leaf.high};
    sort_in_block(keys, leaf.size, range, memory, place_in_pack(to));
    if (changes_nothing(order)) {
        start_writing(to, stage, leaf.size);
        finish_writing();
    } else {
        write_lines(to, leaf.size, [&](uint32_t i) { return order.decode(stage[i]); });
    }
}

} // namespace gpuk::sample
