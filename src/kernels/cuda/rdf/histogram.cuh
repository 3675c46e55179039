// Turns squared distances into counts. No branch guards an atomic: a pair that does not count goes to a spare bin.
//
// A block counts in shared memory, where each bin has several interleaved copies. With 32, every lane has a bank to
// itself; each halving costs about one more pass per atomic. Most pairs are far apart, so where memory is short a
// second table gives just the outer bins twice the copies:
//
//     outer            |################|      32 copies, for atoms that are all far enough from the tile
//     whole    |-------------------------|     1 copy, for the rest
//              0                       r_max
#pragma once

#include "kernels/cuda/rdf/frames.cuh"
#include "kernels/cuda/rdf/roots.cuh"

namespace gpuk::rdf {

enum class Method {
    PLAIN,    // shared memory; one species, no molecules, r_min 0
    LABELLED, // shared memory, with a row of bins for each ordered pair of species
    GLOBAL    // for far more counters than shared memory holds
};

// Counters for the slots from `first_slot` on; a slot is a bin of a row, and each row ends in the spare bin.
struct Table {
    int offset, first_slot, copies;
};

template <class Real>
struct Binning {
    int first_bin, bins; // those of this pass
    int all_bins, species;
    Real r_min, bins_per_length;
    Table whole, outer;  // the same, if there is only one
    int counters;        // of both
    float outer_square;  // a pair at least this far apart is surely in `outer`; 0 with one table
    float slope, origin; // take r to a float just under 1, for Histogram::add
    unsigned long long *counts;
};

// a * b + c, rounded toward zero and clamped to [0, 1].
__device__ inline float fma_saturated(float a, float b, float c) {
    float result;
    asm("fma.rz.sat.f32 %0, %1, %2, %3;" : "=f"(result) : "f"(a), "f"(b), "f"(c));
    return result;
}

// With a constant 1, lanes that share an address merge at no cost.
__device__ inline void increment_shared(unsigned address) {
    asm volatile("red.shared.add.u32 [%0], 1;" ::"r"(address));
}

// Hides how a value was made, so that the compiler keeps it instead of working it out again at each use.
__device__ inline unsigned kept(unsigned value) {
    asm volatile("" : "+r"(value));
    return value;
}

// floor(x * scale) plus a constant, or far from that if it is out of range. From 2^23 on, floats are the whole numbers.
__device__ inline unsigned floor_bits(float x, float scale) {
    return __float_as_uint(__fmaf_rd(x, scale, 0x1p23F));
}

__device__ inline unsigned floor_bits(double x, double scale) {
    const double sum = __fma_rd(x, scale, 0x1p52);
    return __double2hiint(sum) == __double2hiint(0x1p52) ? __double2loint(sum) : ~0U;
}

__device__ inline unsigned long long take_slot(const Table &table, unsigned *counters, int slot) {
    unsigned long long sum = 0;
    unsigned *copies = counters + table.offset + (slot - table.first_slot) * table.copies;
    for (int copy = 0; copy < table.copies; copy++)
        sum += atomicExch(copies + ((slot + copy) & (table.copies - 1)), 0);
    return sum;
}

// Moves the shared counters into the result. Other warps may go on counting meanwhile.
template <class Real>
__device__ __noinline__ void flush_counters(const Binning<Real> &binning, unsigned *counters, int first, int step) {
    const int row_length = binning.bins + 1;
    for (int slot = first; slot < binning.species * binning.species * row_length; slot += step) {
        unsigned long long sum = take_slot(binning.whole, counters, slot);
        if (binning.outer.first_slot > 0 && slot >= binning.outer.first_slot)
            sum += take_slot(binning.outer, counters, slot);
        const int row = slot / row_length;
        const int bin = slot % row_length;
        const size_t pair = rdf_pair_index(binning.species, row / binning.species, row % binning.species);
        if (sum > 0 && bin < binning.bins)
            atomicAdd(binning.counts + pair * binning.all_bins + binning.first_bin + bin, sum);
    }
}

// One lane's handle on the histogram.
template <class Real, Method METHOD>
class Histogram {
public:
    static constexpr bool LABELLED = METHOD != Method::PLAIN;
    static constexpr bool SATURATES = METHOD == Method::PLAIN && std::is_same_v<Real, float>;

    // This lane's copy of a table, as addresses in shared memory.
    struct Copy {
        unsigned base, stride;
    };

    __device__ Histogram(const Binning<Real> &binning, unsigned *counters)
        : binning(binning), counters(counters), whole(copy_of(binning.whole)), outer(copy_of(binning.outer)),
          minus_first(kept(-floor_bits(Real(binning.first_bin), Real(1)))) {}

    __device__ float outer_square() const { return SATURATES ? binning.outer_square : 0; }
    __device__ Copy copy_for(bool all_outer) const { return SATURATES && all_outer ? outer : whole; }

    // Each atom's species becomes its share of the address of a pair's row, so that a pair costs one addition.
    __device__ Label as_first(Label label) const {
        if constexpr (METHOD == Method::LABELLED)
            label.species = int(kept(whole.base + label.species * binning.species * row_bytes()));
        return label;
    }

    __device__ Label as_second(Label label) const {
        if constexpr (METHOD == Method::LABELLED)
            label.species = int(kept(label.species * row_bytes()));
        return label;
    }

    __device__ void add(Copy copy, Real square, Label first, Label second) const {
        const Real r = root(LABELLED && first.molecule == second.molecule ? FAR_SQUARE : square);
        if constexpr (SATURATES) {
            // Floats just under 1 are 2^-24 apart. With a bin to each, one FMA scales, floors and clamps.
            const float bin = fma_saturated(r, binning.slope, binning.origin);
            increment_shared(__float_as_uint(bin) * copy.stride + copy.base);
        } else {
            const unsigned bins = binning.bins;
            const unsigned bin = min(floor_bits(r - binning.r_min, binning.bins_per_length) + minus_first, bins);
            if constexpr (METHOD != Method::GLOBAL) {
                increment_shared(bin * copy.stride + (LABELLED ? first.species + second.species : copy.base));
            } else if (bin < bins) {
                const size_t pair = rdf_pair_index(binning.species, first.species, second.species);
                atomicAdd(binning.counts + pair * bins + bin, 1);
            }
        }
    }

    // The warp reports the pairs that it adds. It empties the counters so often that, even with every warp of the
    // block on one counter, 32 bits never wrap.
    __device__ void spend(int pairs) {
        allowance -= METHOD == Method::GLOBAL ? 0 : pairs;
        if (allowance < 0) {
            flush_counters(binning, counters, lane_index(), WARP);
            allowance = PAIRS_PER_FLUSH;
        }
    }

private:
    static constexpr int PAIRS_PER_FLUSH = 1 << 26;

    __device__ unsigned row_bytes() const { return (binning.bins + 1) * whole.stride; }

    __device__ Copy copy_of(const Table &table) const {
        const unsigned stride = sizeof(unsigned) * table.copies;
        const unsigned first = table.first_slot + (SATURATES ? __float_as_uint(binning.origin) : 0);
        const unsigned address = shared_address(counters + table.offset + (lane_index() & (table.copies - 1)));
        return {kept(address - first * stride), kept(stride)};
    }

    const Binning<Real> &binning;
    unsigned *counters;
    Copy whole, outer;
    unsigned minus_first;
    int allowance = PAIRS_PER_FLUSH;
};

} // namespace gpuk::rdf
