// How the triangle of pairs is cut up, and where its partial sums lie.
//
// A chunk is 32 bodies, and a row is a few chunks. A unit of work is a row against one chunk, up to and including
// the row's own. One launch does a band of rows, and each warp an equal, fixed run of the band's units:
//
//     row 0   a a                  The letters are warps. A warp leaves one sum for the chunk of each unit
//     row 1   a a b b              (a column slot), and one for each row that it touches (a row slot).
//     row 2   b b c c c c
#pragma once

#include "kernels/cuda/nbody/body.cuh"

namespace gpuk::nbody {

constexpr int CHUNK = WARP;
constexpr int SLOT = AXES * CHUNK; // The sums of one chunk: 32 of x, then of y, then of z.

struct Band {
    int first_row;
    int end_row;
    int row_chunks;
    int units_per_warp;
    int longer_warps; // The first warps take one unit more.

    __host__ __device__ int row_start(int row) const {
        return (row - first_row) * (row + first_row + 1) / 2 * row_chunks;
    }

    __device__ int row_of(int unit) const {
        int row = first_row;
        while (row_start(row + 1) <= unit)
            row++;
        return row;
    }

    __device__ int warp_start(int warp) const { return warp * units_per_warp + min(warp, longer_warps); }

    __device__ int warp_of(int unit) const {
        if (unit < longer_warps * (units_per_warp + 1))
            return unit / (units_per_warp + 1);
        return (unit - longer_warps) / units_per_warp;
    }
};

// Exponents that many blocks raise with atomicMax, which gives the same result in any order.
struct Measures {
    int longest[2]; // One for this force evaluation, and one being collected for the next.
    int heaviest;
    int lightness;
};

constexpr int UNMEASURED_BYTE = 0x80; // Four of them make an int below every exponent.

template <class T>
struct Workspace {
    Measures *measures;
    Body<T> *bodies; // In the caller's units. Body i lies at i + padding, between bodies without mass.
    T *row_sums;
    T *column_sums;
    double *totals; // What earlier bands have added up.
    int padding;
    int turn; // Which of Measures::longest is current.

    __device__ nbody_extent extent() const {
        return {measures->longest[turn], measures->heaviest, -measures->lightness};
    }

    __device__ void clear_next_longest() const {
        if (blockIdx.x == 0 && threadIdx.x == 0)
            measures->longest[1 - turn] = NBODY_NO_EXPONENT;
    }

    __device__ T *column_slot(int unit) const { return column_sums + size_t(unit) * SLOT; }

    // Warps and rows only ever rise together, so no two that meet have the same warp + row.
    __device__ T *row_slot(const Band &band, int warp, int row) const {
        return row_sums + size_t(warp + row - band.first_row) * band.row_chunks * SLOT;
    }
};

// Called by whole warps.
__device__ inline void raise_measure(int *measure, int exponent) {
    const int largest = warp_largest(exponent);
    if (lane_index() == 0)
        atomicMax(measure, largest);
}

} // namespace gpuk::nbody
