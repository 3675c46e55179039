// Finding the pieces of a segmented array that touch a tile.
// Offsets come unchecked: bad ones give wrong results and a fault, but never lead outside an array.
#pragma once

#include "kernels/cuda/scan/tile.cuh"

namespace gpuk {

struct PieceRange {
    size_t begin, end;
};

struct Pieces {
    gpuk_segments segments;
    size_t length;             // of each piece, if there are no offsets
    size_t chunk_first;        // where this launch's input lies in the whole array
    size_t *ended_before_tile; // with offsets: count_ended_by(each tile's first element), found by an earlier kernel

    __device__ size_t start(size_t piece) const { return segments.offsets ? segments.offsets[piece] : piece * length; }

    // How many pieces end at or before `position`. That is also the number of the piece that holds it.
    __device__ size_t count_ended_by(size_t position) const {
        size_t low = 0;
        size_t high = segments.count;
        while (low < high) {
            const size_t middle = low + (high - low) / 2;
            if (start(middle + 1) <= position)
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }

    // The pieces that start or end in the tile are among these.
    __device__ PieceRange touching(const Tiling &tiling, uint32_t tile) const {
        if (segments.count == 1)
            return {0, 1};
        if (segments.offsets)
            return {ended_before_tile[tile], min(ended_before_tile[tile + 1] + 1, segments.count)};
        const size_t last_element = tiling.first_element(tile + 1) - 1;
        return {(chunk_first + tiling.first_element(tile)) / length, (chunk_first + last_element) / length + 1};
    }
};

// Calls visit(piece, slot of its first element, slot of its last) for each piece with elements. Either slot may lie
// outside the tile.
template <class Visit>
__device__ void for_each_piece(Team team, const Pieces &pieces, PieceRange range, Tile tile, Visit visit) {
    constexpr int IN_FLIGHT = 2;
    const size_t origin = pieces.chunk_first + size_t(tile.origin);
    for (size_t first = range.begin + team.rank; first < range.end; first += IN_FLIGHT * TEAM_THREADS) {
        size_t starts[IN_FLIGHT];
        size_t ends[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            const size_t piece = first + size_t(i * TEAM_THREADS);
            starts[i] = pieces.start(min(piece, range.end));
            ends[i] = pieces.start(min(piece + 1, range.end));
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            if (starts[i] < ends[i])
                visit(first + size_t(i * TEAM_THREADS), int64_t(starts[i] - origin), int64_t(ends[i] - 1 - origin));

        // Millions of empty pieces may lie at one place, so leap over them.
        if (starts[0] == ends[IN_FLIGHT - 1]) {
            size_t leap = IN_FLIGHT * TEAM_THREADS;
            while (first + 2 * leap <= range.end && pieces.start(first + 2 * leap) == starts[0])
                leap *= 2;
            first += leap - IN_FLIGHT * TEAM_THREADS;
        }
    }
}

// One bit for each slot of a tile, set where a piece starts. It lives in shared memory.
template <int MAX_SLOTS>
struct HeadBits {
    static constexpr int WORDS = MAX_SLOTS / 32 + 2; // from_slot reads past the end
    uint32_t words[WORDS];

    __device__ void clear(Team team) {
        for (int i = team.rank; i < WORDS; i += TEAM_THREADS)
            words[i] = 0;
    }

    __device__ void set(int slot) { atomicOr(&words[slot / 32], 1U << (slot % 32)); }

    // The bits of the next 64 slots.
    __device__ uint64_t from_slot(int slot) const {
        const uint32_t *word = &words[slot / 32];
        const uint32_t low = __funnelshift_r(word[0], word[1], slot);
        const uint32_t high = __funnelshift_r(word[1], word[2], slot);
        return uint64_t(high) << 32 | low;
    }
};

} // namespace gpuk
