// Lays a grid over each frame. A block sorts a sample of the frame's atoms along each axis, and puts the planes at
// its quantiles.
#pragma once

#include "kernels/cuda/rdf/frames.cuh"

namespace gpuk::rdf {

constexpr int MAX_SAMPLES = 1024; // one per thread, and at least a warp
constexpr int ATOMS_PER_SAMPLE = 16;
constexpr int ATOMS_PER_SLICE = 4;

// The atoms that take part, in rising order. Without species that is all, and there is no list.
struct Members {
    const int *list, *listed;
    int n;

    __device__ int count() const { return list ? *listed : n; }
    __device__ int operator[](int k) const { return list ? list[k] : k; }
};

// One member from each thread's share of them, at a scrambled place so that a crystal's order cannot beat with it.
__device__ inline void read_sample(const rdf_problem &problem, Members members, double point[3]) {
    const uint64_t count = members.count();
    const uint32_t mixed = threadIdx.x * 0x9e3779b1U;
    const uint32_t scrambled = (mixed ^ mixed >> 15) * 0x85ebca6bU;
    const auto member = int((threadIdx.x * count + (scrambled * count >> 32)) / blockDim.x);
    if (count == 0 || rdf_read(&problem, blockIdx.x, members[member], point) != 0)
        point[0] = point[1] = point[2] = 0;
}

// The mean of the samples' places in the cell, taken as angles. A brick round it keeps a droplet in one piece.
__device__ inline void find_centre(const rdf_cell &cell, const double point[3], double centre[3]) {
    __shared__ int sines[3];
    __shared__ int cosines[3];
    if (threadIdx.x < 3)
        sines[threadIdx.x] = cosines[threadIdx.x] = 0;
    __syncthreads();
    double rest[3] = {point[0], point[1], point[2]};
    for (int k = 2; k >= 0; k--) {
        const double turns = cell.vectors[k][k] > 0 ? rest[k] / cell.vectors[k][k] : 0;
        for (int j = 0; j < k; j++)
            rest[j] -= turns * cell.vectors[k][j];
        const float angle = 2 * float(M_PI) * float(turns - rint(turns));
        const int sine = warp_sum(int(1024 * __sinf(angle))); // Integers add up the same in any order.
        const int cosine = warp_sum(int(1024 * __cosf(angle)));
        if (lane_index() == 0) {
            atomicAdd(sines + k, sine);
            atomicAdd(cosines + k, cosine);
        }
    }
    __syncthreads();
    centre[0] = centre[1] = centre[2] = 0;
    for (int k = 0; k < 3; k++) {
        const double turns = atan2f(float(sines[k]), float(cosines[k])) / (2 * float(M_PI));
        for (int j = 0; j <= k; j++)
            centre[j] += turns * cell.vectors[k][j];
    }
}

// A bitonic sort of one value per thread on each axis. Only partners in different warps go through shared memory.
template <class Real>
__device__ void sort_samples(Real mine[3], Real samples[3][MAX_SAMPLES]) {
    for (unsigned run = 2; run <= blockDim.x; run *= 2) {
        for (unsigned distance = run / 2; distance > 0; distance /= 2) {
            const bool keeps_lower = ((threadIdx.x & run) == 0) == ((threadIdx.x & distance) == 0);
            if (distance >= WARP) {
                __syncthreads();
                for (int k = 0; k < 3; k++)
                    samples[k][threadIdx.x] = mine[k];
                __syncthreads();
            }
            for (int k = 0; k < 3; k++) {
                const Real other = distance >= WARP ? samples[k][threadIdx.x ^ distance]
                                                    : __shfl_xor_sync(ALL_LANES, mine[k], int(distance));
                mine[k] = keeps_lower ? fmin(mine[k], other) : fmax(mine[k], other);
            }
        }
    }
    __syncthreads();
    for (int k = 0; k < 3; k++)
        samples[k][threadIdx.x] = mine[k];
    __syncthreads();
}

// How long an axis is where its atoms are: eight times the median span of an eighth of them. Gaps and strays widen
// only the spans that they fall in.
template <class Real>
__device__ double occupied_length(const Real *sorted) {
    const int eighth = lane_index() % 8;
    const int step = int(blockDim.x) / 8;
    const Real span = sorted[min((eighth + 1) * step, int(blockDim.x) - 1)] - sorted[eighth * step];
    int shorter = 0;
    for (int other = 0; other < 8; other++)
        shorter += __shfl_sync(ALL_LANES, span, other) < span;
    return 8 * double(warp_reduce(shorter <= 4 ? span : Real(0), [](Real a, Real b) { return fmax(a, b); }));
}

// Columns are as wide as a cube that holds a tile; or a square or a segment, if the atoms lie flat or in a line.
__device__ inline void choose_pieces(const double length[3], int atoms, int pieces[3]) {
    const double share = double(TILE) / max(atoms, TILE);
    const double longest = fmax(length[0], fmax(length[1], length[2]));
    const double widest = fmax(length[0] * length[1], fmax(length[0], length[1]) * length[2]);
    const double side =
        fmax(cbrt(share * length[0] * length[1] * length[2]), fmax(sqrt(share * widest), share * longest));
    for (int k = 1; k < 3; k++)
        pieces[k] = length[k] > side ? int(fmin(rint(length[k] / side), double(blockDim.x))) : 1;
    pieces[0] = min(max(atoms / (ATOMS_PER_SLICE * pieces[1] * pieces[2]), 1), int(blockDim.x));
}

// Rounding up twice gives fewer than 2 * atoms / TILE columns, so the slices decide.
inline int most_slices(int atoms) {
    static_assert(2 * ATOMS_PER_SLICE <= TILE);
    return atoms / ATOMS_PER_SLICE + 1;
}

// `edges` has room for blockDim.x + 1 planes on each axis of each frame.
template <class Real>
__global__ void __launch_bounds__(MAX_SAMPLES)
    plan_grids(const __grid_constant__ rdf_problem problem, Members members, Grid<Real> *grids, Real *edges) {
    __shared__ Real samples[3][MAX_SAMPLES];
    const rdf_cell &cell = *rdf_cell_of(&problem, blockIdx.x);
    Grid<Real> grid;
    double point[3];
    read_sample(problem, members, point);
    find_centre(cell, point, grid.centre);
    if (!rdf_wrap(&cell, grid.centre, point))
        point[0] = point[1] = point[2] = 0;
    Real mine[3] = {Real(point[0]), Real(point[1]), Real(point[2])};
    sort_samples(mine, samples);
    if (warp_index() > 0)
        return;

    const double length[3] = {occupied_length(samples[0]), occupied_length(samples[1]), occupied_length(samples[2])};
    int pieces[3];
    choose_pieces(length, members.count(), pieces);
    for (int k = 0; k < 3; k++) {
        const double period = cell.vectors[k][k];
        const double half = period > 0 ? period / 2 : INFINITY;
        Real *planes = edges + (3 * size_t(blockIdx.x) + k) * (blockDim.x + 1);
        for (int plane = lane_index(); plane <= pieces[k]; plane += WARP)
            planes[plane] = plane == 0           ? Real(grid.centre[k] - half)
                            : plane == pieces[k] ? Real(grid.centre[k] + half)
                                                 : samples[k][plane * blockDim.x / pieces[k]];
        grid.axes[k] = {planes, pieces[k], Real(period), Real(period > 0 ? 1 / period : 0)};
    }
    grid.bx = Real(cell.vectors[1][0]);
    grid.cx = Real(cell.vectors[2][0]);
    grid.cy = Real(cell.vectors[2][1]);
    if (threadIdx.x == 0)
        grids[blockIdx.x] = grid;
}

} // namespace gpuk::rdf
