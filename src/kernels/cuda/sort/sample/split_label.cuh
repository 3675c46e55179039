// Finds the child of each key of a tile, by even cuts or by a search among the children's bounds, and counts them.
#pragma once

#include "kernels/cuda/sort/sample/split_tile.cuh"

namespace gpuk::sample {

__device__ inline uint32_t tree_depth(uint32_t fan) {
    return 32 - __clz(static_cast<int>(fan - 1));
}

// The child whose upper bound stands at a node of the search tree. Node 1 is the root, and node i has 2i and 2i + 1
// below it.
__device__ inline uint32_t child_at_node(uint32_t node, uint32_t depth) {
    const uint32_t height = depth - (32 - __clz(static_cast<int>(node)));
    return ((2 * node + 1) << height) - (1U << depth) - 1;
}

template <class Code>
__device__ void search_tree(uint32_t (&labels)[BATCH], const Code *keys, const Code *tree, uint32_t depth) {
    constexpr uint32_t STRIDE = sizeof(Code);
    uint32_t nodes[BATCH]; // in bytes, which saves an instruction a step
#pragma unroll
    for (uint32_t i = 0; i < BATCH; i++)
        nodes[i] = precedes(tree[1], keys[i]) ? 3 * STRIDE : 2 * STRIDE;
#pragma unroll 1
    for (uint32_t step = 1; step < depth; step++) {
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++) {
            const Code bound = *reinterpret_cast<const Code *>(reinterpret_cast<const char *>(tree) + nodes[i]);
            nodes[i] *= 2;
            if (precedes(bound, keys[i]))
                nodes[i] += STRIDE;
        }
    }
#pragma unroll
    for (uint32_t i = 0; i < BATCH; i++)
        labels[i] = nodes[i] / STRIDE - (1U << depth);
}

// Copies the plan to shared memory. Returns the depth of the search tree, or 0 if the cuts are even.
template <class Code>
__device__ uint32_t load_plan(const Plan<Code> &plan, const Code *highs, SplitMemory<Code> &memory) {
    const uint32_t depth = plan.even ? 0 : tree_depth(plan.fan);
    if (threadIdx.x == THREADS - 1) {
        // Field by field, since the ruler's padding was never written.
        const Ruler<Code> &ruler = plan.cuts.ruler;
        memory.cuts = {{ruler.low, ruler.high, ruler.stretch, ruler.origin, ruler.zeros, ruler.scale}};
    }
    if (threadIdx.x > 0 && threadIdx.x < 1U << depth)
        memory.tree[threadIdx.x] = highs[child_at_node(threadIdx.x, depth)];
    return depth;
}

template <class Code>
__device__ void label_and_count(Hand<Code> &hand, uint32_t size, uint32_t depth, SplitMemory<Code> &memory) {
    const uint32_t held = held_of(size);
    const uint32_t column = memory.own_column();
#pragma unroll
    for (uint32_t first = 0; first < Hand<Code>::ITEMS; first += BATCH) {
        if (first * THREADS >= size)
            break;
        uint32_t labels[BATCH];
        if (depth == 0) {
            const EvenCuts<Code> cuts = memory.cuts;
#pragma unroll
            for (uint32_t i = 0; i < BATCH; i++)
                labels[i] = cuts.child_of(hand.keys[first + i]);
        } else {
            search_tree(labels, hand.keys + first, memory.tree, depth);
        }
        if ((first + BATCH) * THREADS > size) {
#pragma unroll
            for (uint32_t i = 0; i < BATCH; i++)
                labels[i] = first + i < held ? labels[i] : MAX_FAN;
        }
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++)
            atomicAdd(memory.counter(labels[i], column), 1);
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i += 4) {
            hand.labels[(first + i) / 4] =
                labels[i] + (labels[i + 1] << 8) + (labels[i + 2] << 16) + (labels[i + 3] << 24);
        }
    }
}

} // namespace gpuk::sample
