// Cuts the codes from `low` to `high` into slices of equal width, with two multiplications a key.
#pragma once

#include "kernels/cuda/sort/sample/code.cuh"

namespace gpuk::sample {

template <class Code>
struct Ruler {
    static constexpr uint32_t BITS = 8 * sizeof(Code);

    Code low;
    Code high;
    Code stretch; // 2^zeros: a multiplication and an addition are one instruction, where a shift would need two.
    Code origin;
    uint32_t zeros; // leading zeros of high - low
    uint32_t scale; // slices in 2^32 units of distance

    __device__ static Ruler over(Code low, Code high, uint32_t slices) {
        const uint32_t zeros = leading_zeros((high - low) | 1);
        const uint32_t length = top_word(~(~(high - low) << zeros)); // up to the end of the last code
        constexpr float ROUND_DOWN = 1 - 0x1p-20F;                   // outweighs the errors of float
        const float scale = __fdividef(float(slices) * (0x1p32F * ROUND_DOWN), float(length));
        const Code stretch = pinned(Code{1} << zeros);
        return {low, high, stretch, pinned(0 - low * stretch), zeros, uint32_t(scale)};
    }

    // From `low`, in units such that `high` lies between 2^31 and 2^32.
    __device__ uint32_t distance(Code code) const {
        if constexpr (BITS <= 64)
            return top_word(code * stretch + origin);
        else
            return top_word_after(code - low, zeros);
    }

    __device__ uint32_t slice(Code code) const { return __umulhi(distance(code), scale); }

    // How far into its slice a code lies, out of 2^32.
    __device__ uint32_t fraction(Code code) const { return distance(code) * scale; }

    // Whether each code has at least this many slices to itself.
    __device__ bool gives_each_code(uint32_t slices) const {
        return BITS - zeros < 32 && scale >> (BITS - zeros) >= slices;
    }

    // If there are slices to spare, moves each lane's origin a little, but keeps every code within slices of its own.
    __device__ void spread_lanes() { origin += gives_each_code(2) ? stretch / (2 * WARP) * lane_index() : 0; }

    // The largest code that lies before a slice. If all codes up to `high` do, it is `largest`.
    __device__ Code last_code_before(uint32_t slice, Code largest) const {
        const uint64_t first = ceil_div(uint64_t{slice} << 32, scale);
        return first > distance(high) ? largest : low + (((Code(first) << (BITS - 32)) - 1) >> zeros);
    }

private:
    __device__ static uint32_t top_word(Code code) { return uint32_t(code >> (BITS - 32)); }
};

// Cuts a parent into children. A ruler may leave up to one slice unused, so this one is much finer than the children.
template <class Code>
struct EvenCuts {
    static constexpr uint32_t FINENESS = 256;
    Ruler<Code> ruler;

    __device__ static EvenCuts over(Code low, Code high, uint32_t fan) {
        return {Ruler<Code>::over(low, high, fan * FINENESS)};
    }

    // Codes beyond the ends go with the ends.
    __device__ uint32_t child_of(Code code) const {
        return ruler.slice(lesser(greater(code, ruler.low), ruler.high)) / FINENESS;
    }

    __device__ Code high_of(uint32_t child, Code largest) const {
        return ruler.last_code_before((child + 1) * FINENESS, largest);
    }

    __device__ bool parts_all_codes() const { return ruler.gives_each_code(FINENESS); }
};

} // namespace gpuk::sample
