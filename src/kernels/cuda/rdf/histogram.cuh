// Turns squared distances into counts. No branch guards an atomic: a pair that does not count goes to a spare bin.
#pragma once

#include "kernels/cuda/rdf/frames.cuh"
#include "kernels/cuda/rdf/roots.cuh"

#include <cuda/std/type_traits>

namespace gpuk::rdf {

enum class Method {
    PLAIN,    // shared memory; one species, no molecules, r_min 0
    LABELLED, // shared memory; any options
    GLOBAL    // for more counters than shared memory holds
};

// In shared memory each ordered pair of species has a row of bins + 1 counters, and each counter has `copies`
// interleaved copies, which keep the lanes of a warp in different banks.
template <class Real>
struct Binning {
    int bins, species, copies;
    Real r_min, bins_per_length;
    unsigned long long *counts;

    __host__ __device__ size_t shared_counters() const { return size_t(species) * species * (bins + 1) * copies; }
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

// Hides how a value was made, so that the compiler keeps it whole instead of redoing the sum at each use.
__device__ inline unsigned opaque(unsigned value) {
    asm("" : "+r"(value));
    return value;
}

// floor(x * scale), or something huge if that is out of range. From 2^23 on, floats are the whole numbers.
__device__ inline unsigned floor_product(float x, float scale) {
    return __float_as_uint(__fmaf_rd(x, scale, 0x1p23F)) - __float_as_uint(0x1p23F);
}

__device__ inline unsigned floor_product(double x, double scale) {
    const double sum = __fma_rd(x, scale, 0x1p52);
    return __double2hiint(sum) == __double2hiint(0x1p52) ? __double2loint(sum) : ~0U;
}

// Moves the shared counters into the result while other warps go on counting.
template <class Real>
__device__ __noinline__ void flush_counters(Binning<Real> binning, unsigned *counters, int first, int step) {
    const int row_length = binning.bins + 1;
    for (int slot = first; slot < binning.species * binning.species * row_length; slot += step) {
        unsigned long long sum = 0;
        for (int copy = 0; copy < binning.copies; copy++) {
            sum += atomicExch(counters + slot * binning.copies + ((slot + copy) & (binning.copies - 1)), 0);
        }
        const int row = slot / row_length;
        const int bin = slot % row_length;
        if (sum > 0 && bin < binning.bins) {
            const size_t pair = rdf_pair_index(binning.species, row / binning.species, row % binning.species);
            atomicAdd(binning.counts + pair * binning.bins + bin, sum);
        }
    }
}

// One lane's handle on the histogram.
template <class Real, Method METHOD>
class Histogram {
public:
    static constexpr bool LABELLED = METHOD != Method::PLAIN;

    __device__ Histogram(const Binning<Real> &binning, unsigned *counters) : binning(binning), counters(counters) {
        const unsigned copy = METHOD == Method::GLOBAL ? 0 : threadIdx.x & (binning.copies - 1);
        const auto address = unsigned(__cvta_generic_to_shared(counters + copy));
        bin_bytes = opaque(sizeof(unsigned) * binning.copies);
        base = opaque(SATURATES ? address - __float_as_uint(first_bin()) * bin_bytes : address);
    }

    __device__ void add(Real square, Label a, Label b) const {
        const Real r = root(square);
        if constexpr (SATURATES) {
            // Floats just under 1 are 2^-24 apart, so one FMA scales, floors and clamps.
            const float bin = fma_saturated(r, binning.bins_per_length * 0x1p-24F, first_bin());
            increment_shared(__float_as_uint(bin) * bin_bytes + base);
        } else {
            const unsigned bins = binning.bins;
            const unsigned by_distance = min(floor_product(r - binning.r_min, binning.bins_per_length), bins);
            const unsigned bin = LABELLED && a.molecule == b.molecule ? bins : by_distance;
            if constexpr (METHOD != Method::GLOBAL) {
                const unsigned row_bytes = LABELLED ? (bins + 1) * bin_bytes : 0;
                const unsigned first_row = base + a.species * binning.species * row_bytes;
                increment_shared(bin * bin_bytes + (b.species * row_bytes + first_row));
            } else if (bin < bins) {
                atomicAdd(binning.counts + rdf_pair_index(binning.species, a.species, b.species) * bins + bin, 1);
            }
        }
    }

    // The warp reports the pairs that it adds. It empties the counters so often that, even with every warp of the
    // block on one counter, 32 bits never wrap.
    __device__ void spend(int pairs) {
        if constexpr (METHOD != Method::GLOBAL) {
            allowance -= pairs;
            if (allowance < 0) {
                flush_counters(binning, counters, lane_index(), 32);
                allowance = PAIRS_PER_FLUSH;
            }
        }
    }

private:
    static constexpr bool SATURATES = METHOD == Method::PLAIN && cuda::std::is_same_v<Real, float>;
    static constexpr int PAIRS_PER_FLUSH = 1 << 26;

    __device__ float first_bin() const { return 1 - float(binning.bins) * 0x1p-24F; }

    const Binning<Real> &binning;
    unsigned *counters;
    unsigned bin_bytes, base;
    int allowance = PAIRS_PER_FLUSH;
};

} // namespace gpuk::rdf
