// The textbook RDF kernel. A thread keeps one atom, and meets tiles of later atoms in shared memory.
#include "peers/rdf.h"
#include "peers/common.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int ATOMS_PER_BLOCK = 2048;

template <class Real>
struct Cell {
    Real ax, bx, by, cx, cy, cz;
};

template <class Real>
struct alignas(16) Fraction {
    Real x, y, z;
};

template <class Real>
__device__ Fraction<Real> fraction_of(const Real *r, Cell<Real> cell) {
    const Real z = r[2] / cell.cz;
    const Real y = (r[1] - z * cell.cy) / cell.by;
    return {(r[0] - y * cell.bx - z * cell.cx) / cell.ax, y, z};
}

// In a cube, distances stay in units of its side.
template <class Real, bool CUBE>
__global__ void all_pairs(const Real *positions, int n, Cell<Real> cell, int bins, Real bins_per_length,
                          unsigned long long *counts) {
    extern __shared__ unsigned histogram[];
    __shared__ Fraction<Real> tile[THREADS];
    const int first = int(blockIdx.x) * THREADS;
    const int end = min(int(blockIdx.y + 1) * ATOMS_PER_BLOCK, n);
    if (end <= first)
        return;
    positions += size_t(blockIdx.z) * n * 3;
    for (int bin = int(threadIdx.x); bin < bins; bin += THREADS)
        histogram[bin] = 0;
    const int i = first + int(threadIdx.x);
    const Fraction<Real> mine = fraction_of(positions + 3 * min(i, n - 1), cell);
    const Real scale = CUBE ? bins_per_length * cell.ax : bins_per_length;
    for (int base = max(int(blockIdx.y) * ATOMS_PER_BLOCK, first); base < end; base += THREADS) {
        tile[threadIdx.x] = fraction_of(positions + 3 * min(base + int(threadIdx.x), n - 1), cell);
        __syncthreads();
#pragma unroll 8
        for (int j = 0; j < min(THREADS, end - base); j++) {
            Fraction<Real> d = {mine.x - tile[j].x, mine.y - tile[j].y, mine.z - tile[j].z};
            d = {d.x - rint(d.x), d.y - rint(d.y), d.z - rint(d.z)};
            if (!CUBE)
                d = {d.x * cell.ax + d.y * cell.bx + d.z * cell.cx, d.y * cell.by + d.z * cell.cy, d.z * cell.cz};
            const int bin = int(sqrt(d.x * d.x + d.y * d.y + d.z * d.z) * scale);
            if (bin < bins && base + j > i)
                atomicAdd(histogram + bin, 1);
        }
        __syncthreads();
    }
    for (int bin = int(threadIdx.x); bin < bins; bin += THREADS)
        atomicAdd(counts + bin, histogram[bin]);
}

template <class Real>
void run(const bench *b, const rdf_frames &system) {
    const double *c = system.cell;
    const Cell<Real> cell = {Real(c[0]), Real(c[3]), Real(c[4]), Real(c[6]), Real(c[7]), Real(c[8])};
    const bool cube = c[3] == 0 && c[6] == 0 && c[7] == 0 && c[0] == c[4] && c[0] == c[8];
    const dim3 blocks((system.n + THREADS - 1) / THREADS, (system.n + ATOMS_PER_BLOCK - 1) / ATOMS_PER_BLOCK,
                      system.frames);
    const auto kernel = cube ? all_pairs<Real, true> : all_pairs<Real, false>;
    kernel<<<blocks, THREADS, system.bins * sizeof(unsigned), stream_of(b)>>>(
        static_cast<const Real *>(system.positions), int(system.n), cell, int(system.bins),
        Real(double(system.bins) / system.r_max), reinterpret_cast<unsigned long long *>(system.counts));
    PEER_CHECK(cudaGetLastError());
}

} // namespace

void peer_rdf_all_pairs(const bench *b, const rdf_frames *system) {
    PEER_CHECK(cudaMemsetAsync(system->counts, 0, system->bins * sizeof(uint64_t), stream_of(b)));
    if (system->type == GPUK_F32)
        run<float>(b, *system);
    else
        run<double>(b, *system);
}
