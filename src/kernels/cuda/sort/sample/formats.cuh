// How the caller's arrays become codes in the first pass, and are written from codes in the last.
// Loads pass by the L1 cache, which may hold stale lines until follow_previous_kernel() returns.
#pragma once

#include "kernels/cuda/sort/global_memory.cuh"
#include "kernels/cuda/sort/sample/steps.cuh"

namespace gpuk::sample {

// Keys alone: a key's code is as wide as the key.
template <class Bits>
struct PlainKeys {
    using Code = Bits;

    const Bits *keys;
    Bits *sorted;
    KeyOrder<Bits> order;

    // True for unsigned keys in rising order.
    __device__ bool keys_are_codes() const { return (order.negative_flip | order.reverse | order.offset) == 0; }

    __device__ void prefetch(uint32_t first, uint32_t count, uint32_t n) const {
        prefetch_stretch(keys, first, count, n);
    }

    // Loading is apart from encoding, so that no load waits for the one before it.
    __device__ Code load(size_t index) const { return load_past_l1(keys + index); }
    __device__ Code encode(Code loaded, uint32_t /*index*/) const { return order.encode(loaded); }
    __device__ void keep_lost_bits(Code /*loaded*/, uint32_t /*index*/) const {}

    // The block writes code_at(0), code_at(1) and so on to the output, from `begin`.
    template <class CodeAt>
    __device__ void write(uint32_t begin, uint32_t count, CodeAt code_at) const {
        if (keys_are_codes())
            for_each_in_lines(place_in_line(sorted + begin), count,
                              [&](uint32_t i) { sorted[begin + i] = code_at(i); });
        else
            for_each_in_lines(place_in_line(sorted + begin), count,
                              [&](uint32_t i) { sorted[begin + i] = order.decode(code_at(i)); });
    }
};

// A stable sort of 64-bit keys. The index breaks ties, and a 4-byte value rides along below it:
//
//     | the key's stable code: 64 bits | index: 32 | value: 32 |
struct IndexedKeys {
    using Code = WideCode;

    const uint64_t *keys;
    const uint32_t *values;
    uint64_t *sorted; // each output may be nullptr
    uint32_t *sorted_values;
    uint64_t *ranks;
    uint64_t *indices;
    StableOrder<uint64_t> order;
    uint32_t index_shift; // spreads the indices over their 32 bits, so that runs of equal keys look even too

    // Zeros and NaNs share codes, so their bits are fetched by index: from `keys`, or from here in a sort in place.
    uint64_t *kept_bits;

    __device__ bool keys_are_codes() const { return false; }

    __device__ void prefetch(uint32_t first, uint32_t count, uint32_t n) const {
        prefetch_stretch(keys, first, count, n);
        if (values)
            prefetch_stretch(values, first, count, n);
    }

    __device__ Code load(size_t index) const {
        return join(load_past_l1(keys + index), values ? load_past_l1(values + index) : 0);
    }

    __device__ Code encode(Code loaded, uint32_t index) const {
        return join(order.encode(upper_half(loaded)), uint64_t{index << index_shift} << 32 | uint32_t(loaded));
    }

    __device__ void keep_lost_bits(Code loaded, uint32_t index) const {
        if (kept_bits && order.is_shared(order.encode(upper_half(loaded))))
            kept_bits[index] = upper_half(loaded);
    }

    template <class CodeAt>
    __device__ void write(uint32_t begin, uint32_t count, CodeAt code_at) const {
        for_each_in_lines(begin, count, [&](uint32_t i) { write_one(begin + i, code_at(i)); });
    }

private:
    __device__ void write_one(uint32_t place, Code code) const {
        const uint64_t key = upper_half(code);
        const uint32_t index = uint32_t(code >> 32) >> index_shift;
        if (sorted)
            sorted[place] = order.is_shared(key) ? (kept_bits ? kept_bits : keys)[index] : order.decode(key);
        if (sorted_values)
            sorted_values[place] = uint32_t(code);
        if (indices)
            indices[place] = index;
        if (ranks)
            ranks[index] = place;
    }
};

} // namespace gpuk::sample
