// The pass that moves the keys. A block reads a tile of one parent, groups its keys by child in shared memory, writes
// it out whole, and appends one run to each child's list. So no pass has to count the keys first, no write is
// scattered, and no bucket can overflow. Keys of a child that holds one value are counted and dropped.
#pragma once

#include "kernels/cuda/sort/sample/gather.cuh"

namespace gpuk::sample {

// Each child has this many counters, and a lane always uses the same one, so that few atomics meet in a bank, whatever
// the keys. More would take shared memory from the L1 cache, which holds the loads in flight.
template <class Code>
constexpr uint32_t COPIES = sizeof(Code) == 4 ? 16 : 8;
constexpr uint32_t TILE_PREFETCH_BYTES = 2 << 20;
constexpr uint32_t BATCH = 8;          // Keys whose steps a thread interleaves, to hide their latency.
constexpr uint32_t DROPPED = 1U << 30; // A place beyond any tile.
static_assert(THREADS == 2 * LABELS, "two threads add up each child's counters");

template <class Code>
struct SplitMemory {
    alignas(16) uint32_t counters[LABELS * COPIES<Code>];
    EvenCuts<Code> cuts;
    Code tree[LABELS]; // The children's bounds by depth, from index 1, so that searches seldom meet in a bank.
    union {
        RunMap<MAX_TILE<Code>> map;
        alignas(16) Code stage[MAX_TILE<Code> + Pack<Code>::SIZE];
    };

    // Addresses are in bytes, so that one instruction forms each.
    __device__ static uint32_t own_column() { return opaque(uint32_t(threadIdx.x % COPIES<Code> * sizeof(uint32_t))); }
    __device__ uint32_t *counter(uint32_t label, uint32_t column) {
        constexpr uint32_t ROW = COPIES<Code> * sizeof(uint32_t);
        return reinterpret_cast<uint32_t *>(reinterpret_cast<char *>(counters) + (label * ROW + column));
    }

    // A thread adds up half of a child's counters. Neighbours start at different ones, against bank conflicts.
    static constexpr uint32_t OWN_VECTORS = COPIES<Code> / 8;
    __device__ uint4 &own_counters(uint32_t i) {
        const uint32_t turned = (i + threadIdx.x * OWN_VECTORS / 8) % OWN_VECTORS;
        return reinterpret_cast<uint4 *>(counters)[threadIdx.x * OWN_VECTORS + turned];
    }
};

// A thread's keys, and the child of each in a byte, which spares registers.
template <class Code>
struct Hand {
    static constexpr uint32_t ITEMS = MAX_TILE<Code> / THREADS;
    Code keys[ITEMS];
    uint32_t labels[ITEMS / 4];

    __device__ uint32_t label(uint32_t i) const { return __byte_perm(labels[i / 4], 0, 0x4440 + i % 4); }
};

template <class Code>
__device__ Tile tile_of_block(const Level<Code> &level) {
    if (!level.parents.is_root()) {
        return level.tiles[blockIdx.x];
    }
    const uint32_t first = blockIdx.x * level.tile_size;
    return {0, first, min(level.parents.key_count - first, level.tile_size), first, 0, 0};
}

// Sets keys[i] = read(i) for the keys that this thread holds. Only a tile's last batch needs a test for each key.
template <class Code, class Read>
__device__ void fill_hand(Hand<Code> &hand, uint32_t size, Read read) {
#pragma unroll
    for (uint32_t first = 0; first < Hand<Code>::ITEMS; first += BATCH) {
        if ((first + BATCH) * THREADS <= size) {
#pragma unroll
            for (uint32_t i = first; i < first + BATCH; i++) {
                hand.keys[i] = read(i);
            }
        } else {
#pragma unroll
            for (uint32_t i = first; i < first + BATCH; i++) {
                hand.keys[i] = i < held_of(size) ? read(i) : 0;
            }
        }
    }
}

template <class Code>
__device__ void gather_tile(Hand<Code> &hand, const Buckets<Code> &parents, const Tile &tile, SplitMemory<Code> &memory) {
    memory.map.clear();
    __syncthreads();
    memory.map.build(parents.runs + tile.first_run, tile.run_count, tile.first, tile.size);
    const Code *from = pinned(parents.keys + threadIdx.x);
    fill_hand(hand, tile.size, [&](uint32_t i) {
        return load_constant(from + memory.map.offset_in(i * WARPS + warp_index()) + i * THREADS);
    });
}

template <class Code, class Format>
__device__ void load_root_tile(Hand<Code> &hand, const Format &format, const Tile &tile, uint32_t n) {
    if (threadIdx.x == 0) {
        format.prefetch(tile.first + TILE_PREFETCH_BYTES / sizeof(Code), tile.size, n);
    }
    const size_t first = tile.first + threadIdx.x;
    fill_hand(hand, tile.size, [&](uint32_t i) { return format.load(first + i * THREADS); });
}

template <class Code, class Format>
__device__ void encode_root_tile(Hand<Code> &hand, const Format &format, const Tile &tile) {
#pragma unroll
    for (uint32_t i = 0; i < Hand<Code>::ITEMS; i++) {
        const uint32_t index = tile.first + i * THREADS + threadIdx.x;
        if (i < held_of(tile.size)) {
            format.keep_lost_bits(hand.keys[i], index);
        }
        hand.keys[i] = format.encode(hand.keys[i], index);
    }
}

// ---- Finding each key's child

__device__ inline uint32_t tree_depth(uint32_t fan) {
    return 32 - __clz(static_cast<int>(fan - 1));
}

// The child whose upper bound stands at a node of the search tree.
__device__ inline uint32_t child_at_node(uint32_t node, uint32_t depth) {
    const uint32_t height = depth - (32 - __clz(static_cast<int>(node)));
    return ((2 * node + 1) << height) - (1U << depth) - 1;
}

template <class Code>
__device__ void search_tree(uint32_t (&labels)[BATCH], const Code *keys, const Code *tree, uint32_t depth) {
    constexpr uint32_t STRIDE = sizeof(Code);
    uint32_t nodes[BATCH]; // In bytes, which saves an instruction a step.
#pragma unroll
    for (uint32_t i = 0; i < BATCH; i++) {
        nodes[i] = precedes(tree[1], keys[i]) ? 3 * STRIDE : 2 * STRIDE;
    }
#pragma unroll 1
    for (uint32_t step = 1; step < depth; step++) {
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++) {
            const Code bound = *reinterpret_cast<const Code *>(reinterpret_cast<const char *>(tree) + nodes[i]);
            nodes[i] *= 2;
            if (precedes(bound, keys[i])) {
                nodes[i] += STRIDE;
            }
        }
    }
#pragma unroll
    for (uint32_t i = 0; i < BATCH; i++) {
        labels[i] = nodes[i] / STRIDE - (1U << depth);
    }
}

// Copies the plan to shared memory. Returns the depth of the search tree, or 0 if the cuts are even.
template <class Code>
__device__ uint32_t load_plan(const Plan<Code> &plan, const Code *highs, SplitMemory<Code> &memory) {
    const uint32_t depth = plan.even ? 0 : tree_depth(plan.fan);
    if (threadIdx.x == THREADS - 1) {
        memory.cuts = plan.cuts;
    }
    if (threadIdx.x > 0 && threadIdx.x < 1U << depth) {
        memory.tree[threadIdx.x] = highs[child_at_node(threadIdx.x, depth)];
    }
    return depth;
}

template <class Code>
__device__ void label_and_count(Hand<Code> &hand, uint32_t size, uint32_t depth,
                                SplitMemory<Code> &memory) {
    const uint32_t held = held_of(size);
    const uint32_t column = memory.own_column();
#pragma unroll
    for (uint32_t first = 0; first < Hand<Code>::ITEMS; first += BATCH) {
        if (first * THREADS >= size) {
            break;
        }
        uint32_t labels[BATCH];
        if (depth == 0) {
            const EvenCuts<Code> cuts = memory.cuts;
#pragma unroll
            for (uint32_t i = 0; i < BATCH; i++) {
                labels[i] = cuts.child_of(hand.keys[first + i]);
            }
        } else {
            search_tree(labels, hand.keys + first, memory.tree, depth);
        }
        if ((first + BATCH) * THREADS > size) {
#pragma unroll
            for (uint32_t i = 0; i < BATCH; i++) {
                labels[i] = first + i < held ? labels[i] : MAX_FAN;
            }
        }
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++) {
            atomicAdd(memory.counter(labels[i], column), 1);
        }
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i += 4) {
            hand.labels[(first + i) / 4] =
                labels[i] + (labels[i + 1] << 8) + (labels[i + 2] << 16) + (labels[i + 3] << 24);
        }
    }
}

// ---- Regrouping

template <class Code>
__device__ uint32_t own_count(SplitMemory<Code> &memory) {
    uint32_t count = 0;
#pragma unroll
    for (uint32_t i = 0; i < SplitMemory<Code>::OWN_VECTORS; i++) {
        count += sum_of(memory.own_counters(i));
    }
    return count;
}

template <class Code>
__device__ void start_own_counters(SplitMemory<Code> &memory, uint32_t next) {
#pragma unroll
    for (uint32_t i = 0; i < SplitMemory<Code>::OWN_VECTORS; i++) {
        memory.own_counters(i) = starts_of(memory.own_counters(i), next);
    }
}

template <class Code>
__device__ void stage_by_child(const Hand<Code> &hand, uint32_t size, SplitMemory<Code> &memory) {
    const uint32_t column = memory.own_column();
#pragma unroll
    for (uint32_t first = 0; first < Hand<Code>::ITEMS; first += BATCH) {
        if (first * THREADS >= size) {
            break;
        }
        uint32_t places[BATCH];
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++) {
            places[i] = atomicAdd(memory.counter(hand.label(first + i), column), 1);
        }
#pragma unroll
        for (uint32_t i = 0; i < BATCH; i++) {
            if (places[i] < DROPPED) {
                memory.stage[places[i]] = hand.keys[first + i];
            }
        }
    }
}

// For a tile whose keys all go to one child, as with sorted input. Counters would send all lanes to one bank.
template <class Code>
__device__ void stage_unchanged(const Hand<Code> &hand, Code *stage) {
#pragma unroll
    for (uint32_t i = 0; i < Hand<Code>::ITEMS; i++) {
        stage[i * THREADS + threadIdx.x] = hand.keys[i];
    }
}

template <class Format, class Code = typename Format::Code>
__global__ __launch_bounds__(THREADS, 2) void split_tiles(const __grid_constant__ Level<Code> level, const __grid_constant__ Format format) {
    auto &memory = dynamic_shared<SplitMemory<Code>>();
    __shared__ uint32_t staged;
    // The root's keys are older than the plan, so they can be read while it is made.
    if (!level.parents.is_root()) {
        follow_previous_kernel();
    }
    const Tile tile = tile_of_block(level);
    if (tile.size == 0) {
        return;
    }
#pragma unroll
    for (uint32_t i = 0; i < SplitMemory<Code>::OWN_VECTORS; i++) {
        memory.own_counters(i) = {};
    }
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
    if (level.parents.is_root() && !format.keys_are_codes()) {
        encode_root_tile(hand, format, tile);
    }
    __syncthreads();
    label_and_count(hand, tile.size, depth, memory);
    __syncthreads();

    Code *to = level.child_keys + tile.begin;
    const uint32_t half = own_count(memory);
    const uint32_t count = half + __shfl_xor_sync(ALL_LANES, half, 1);
    const uint32_t start = sum_of_earlier_threads(kept ? half : 0);
    start_own_counters(memory, kept ? place_in_pack(to) + start : DROPPED);
    if (threadIdx.x == THREADS - 1) {
        staged = start; // The last label is never kept.
    }
    if (__syncthreads_or(kept && count == tile.size)) {
        stage_unchanged(hand, memory.stage + place_in_pack(to));
    } else if (staged > 0) {
        stage_by_child(hand, tile.size, memory);
    }

    start_writing(to, memory.stage + place_in_pack(to), staged);
    const bool reports = threadIdx.x % 2 == 0 && child < MAX_FAN && count > 0;
    const Tally before = reports ? atomicAdd(&level.tallies[tile.parent * LABELS + child], tally_of(count, 1)) : 0;
    const uint32_t list = plan.first_run + child * plan.list_room;
    if (reports && kept) {
        level.child_runs[list + runs_in(before)] = {keys_in(before) + count,
                                                    int32_t(tile.begin + start - keys_in(before))};
    }
    finish_writing();
}

} // namespace gpuk::sample
