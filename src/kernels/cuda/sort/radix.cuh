// What the kernels of the radix sort share: how long segments are cut into tiles, and the plan of passes.
#pragma once

#include "kernels/cuda/sort/cargo.cuh"
#include "kernels/cuda/sort/keys.cuh"

namespace gpuk::radix {

// A digit is one byte of a key's code, and its "position" says which: 0 is the least significant.
constexpr int DIGITS = 256;
constexpr int MAX_POSITIONS = 8;

template <class Bits>
__device__ uint32_t digit_of(Bits code, uint32_t position) {
    constexpr uint32_t LOW_BYTE = 0xff;
    if constexpr (sizeof(Bits) == 4)
        return __byte_perm(code, 0, 0x4440 | position);
    else
        return __byte_perm(static_cast<uint32_t>(code), static_cast<uint32_t>(code >> 32), position) & LOW_BYTE;
}

struct Segment {
    uint64_t begin, length;
    uint32_t first_tile;
};

// No tile holds keys of two segments.
struct Tile {
    uint64_t begin;
    uint32_t size, number, segment, first_of_segment;

    __device__ bool opens_segment() const { return number == first_of_segment; }
};

// Side by side, so that one 64-bit atomic reserves both for a segment.
struct alignas(8) Totals {
    uint32_t tiles, segments;
};

// Equal segments, and so a whole array, are cut by arithmetic. Ragged ones are looked up in lists on the device.
struct Tiling {
    uint32_t tile_size;
    uint32_t tiles_per_segment;
    uint64_t segment_length;
    Totals most; // exact for equal segments
    Totals *listed_totals;
    Segment *listed_segments; // nullptr for equal segments
    uint32_t *segment_of_tile;

    __host__ __device__ bool ragged() const { return listed_segments != nullptr; }

    __device__ Totals totals() const { return ragged() ? *listed_totals : most; }

    __device__ Segment segment(uint32_t s) const {
        return ragged() ? listed_segments[s] : Segment{s * segment_length, segment_length, s * tiles_per_segment};
    }

    __device__ Tile tile(uint32_t t) const {
        const uint32_t s = ragged() ? segment_of_tile[t] : t / tiles_per_segment;
        const Segment owner = segment(s);
        const uint64_t skipped = uint64_t{t - owner.first_tile} * tile_size;
        const auto size = static_cast<uint32_t>(min(owner.length - skipped, uint64_t{tile_size}));
        return {owner.begin + skipped, size, t, s, owner.first_tile};
    }
};

// One stable pass, on one digit.
struct Pass {
    const void *keys_from;
    void *keys_to; // may be nullptr in the last pass
    Cargo cargo;
    uint32_t position;
    uint32_t number; // from 1
};

// Made on the device, from the counts of the digits. It starts as zeros.
struct Plan {
    Pass passes[MAX_POSITIONS];
    uint32_t next_ticket[MAX_POSITIONS];
    uint32_t length;
};

// Keys and cargo go back and forth between `spare` and `output`.
struct Arrays {
    const void *input_keys;
    void *spare_keys, *output_keys;
    void *spare_cargo;
    void *sorted;       // the caller's, which may be nullptr; then `output_keys` is scratch memory
    Cargo cargo;        // the caller's
    Delivery in_flight; // how cargo is stored between passes
    bool in_place;
};

} // namespace gpuk::radix
