// How a block holds a tile while it splits it, and how it reads one.
#pragma once

#include "kernels/cuda/sort/sample/gather.cuh"

namespace gpuk::sample {

// Each child has this many counters, and a lane always uses the same one, so that few atomics meet in a bank, whatever
// the keys. More would take shared memory from the L1 cache, which holds the loads in flight.
template <class Code>
constexpr uint32_t COPIES = sizeof(Code) == 4 ? 16 : 8;
constexpr uint32_t TILE_PREFETCH_BYTES = 2 << 20;
constexpr uint32_t BATCH = 8; // keys whose steps a thread interleaves, to hide their latency
static_assert(THREADS == 2 * LABELS, "two threads add up each child's counters");

template <class Code>
struct SplitMemory {
    alignas(16) uint32_t counters[LABELS * COPIES<Code>];
    uint32_t staged; // how many keys are in `stage`
    EvenCuts<Code> cuts;
    Code tree[LABELS]; // the children's bounds by depth, from index 1, so that searches seldom meet in a bank
    union {
        RunMap<MAX_TILE<Code>> map;
        alignas(16) Code stage[MAX_TILE<Code>];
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

    __device__ void clear_counters() {
#pragma unroll
        for (uint32_t i = 0; i < OWN_VECTORS; i++)
            own_counters(i) = {};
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
    if (!level.parents.is_root())
        return level.tiles[blockIdx.x];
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
            for (uint32_t i = first; i < first + BATCH; i++)
                hand.keys[i] = read(i);
        } else {
#pragma unroll
            for (uint32_t i = first; i < first + BATCH; i++)
                hand.keys[i] = i < held_of(size) ? read(i) : 0;
        }
    }
}

template <class Code>
__device__ void gather_tile(Hand<Code> &hand, const Buckets<Code> &parents, const Tile &tile,
                            SplitMemory<Code> &memory) {
    memory.map.clear();
    __syncthreads();
    memory.map.build(parents.runs + tile.first_run, tile.run_count, tile.first, tile.size);
    const Code *from = pinned(parents.keys + threadIdx.x);
    fill_hand(hand, tile.size, [&](uint32_t i) {
        return load_read_only(from + memory.map.offset_in(i * WARPS + warp_index()) + i * THREADS);
    });
}

template <class Code, class Format>
__device__ void load_root_tile(Hand<Code> &hand, const Format &format, const Tile &tile, uint32_t n) {
    if (threadIdx.x == 0)
        format.prefetch(tile.first + TILE_PREFETCH_BYTES / sizeof(Code), tile.size, n);
    const size_t first = tile.first + threadIdx.x;
    fill_hand(hand, tile.size, [&](uint32_t i) { return format.load(first + i * THREADS); });
}

template <class Code, class Format>
__device__ void encode_root_tile(Hand<Code> &hand, const Format &format, const Tile &tile) {
#pragma unroll
    for (uint32_t i = 0; i < Hand<Code>::ITEMS; i++) {
        const uint32_t index = tile.first + i * THREADS + threadIdx.x;
        if (i < held_of(tile.size))
            format.keep_lost_bits(hand.keys[i], index);
        hand.keys[i] = format.encode(hand.keys[i], index);
    }
}

} // namespace gpuk::sample
