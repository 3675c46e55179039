// Any stencil on a grid of any shape, by overlapped tiling (ghost zones: Meng and Skadron, IJPP 2011). A block loads a
// tile into shared memory, and takes several steps there. Each step leaves wrong a border as wide as the taps reach, so
// a tile has a halo of that width for every step, and writes only what lies inside it.
//
// New here: the tile is one flat array, so a tap is just a distance in it, and the tile can be square, one long row or
// a few long columns. Where it holds a whole side of the grid, a halo of one width is enough: the boundary rule renews
// it after each step.
#pragma once

#include "kernels/cuda/grid/divisor.cuh"
#include "kernels/cuda/ptx/cp_async.cuh"
#include "kernels/grid.h"

namespace gpuk::grid {

constexpr int TILE_THREADS = 256;
constexpr int TILE_ITEMS = 16;
constexpr int TILE_CELLS = TILE_THREADS * TILE_ITEMS; // Those computed. The rows above and below them come on top.

// How tiles cover the rows, or the columns.
struct Axis {
    int64_t size;
    int extent; // Of a tile, halos included.
    int halo;

    [[nodiscard]] __host__ __device__ int useful() const { return extent - 2 * halo; }
    [[nodiscard]] size_t tiles() const { return size_t(ceil_div(size, int64_t(useful()))); }
};

struct Tiling {
    Axis down, across;
    SmallDivisor by_width;
    int reach; // The farthest that a tap reads, in the flat array.
    int first_computed;
    unsigned first_tile, tiles_across;
    gpuk_boundary boundary;
};

template <class T, int CAPACITY>
struct Taps {
    int count;
    int distances[CAPACITY];
    T weights[CAPACITY];
};

// One tile's view of an axis, in positions counted from the tile's own start.
struct Span {
    int64_t origin;
    int64_t size;
    int first, end; // What is read from the grid. The boundary rule gives the rest.
    int first_useful, end_useful;
    bool wraps_in_tile;
    bool needs_rule;

    __device__ Span(const Axis &axis, unsigned tile, gpuk_boundary boundary)
        : origin(int64_t(tile) * axis.useful() - axis.halo), size(axis.size), first_useful(axis.halo),
          end_useful(int(min(size - origin, int64_t(axis.extent - axis.halo)))),
          wraps_in_tile(boundary == GPUK_BOUNDARY_WRAP && axis.useful() >= size) {
        const bool wraps_in_memory = boundary == GPUK_BOUNDARY_WRAP && !wraps_in_tile;
        first = wraps_in_memory ? 0 : int(max(-origin, int64_t(0)));
        end = wraps_in_memory ? end_useful + axis.halo : int(min(size - origin, int64_t(axis.extent)));
        needs_rule = !wraps_in_memory && (first > 0 || end < axis.extent);
    }

    __device__ bool leaves_grid() const { return origin + first < 0 || origin + end > size; }
    __device__ bool is_read(int at) const { return at >= first && at < end; }
    __device__ bool is_useful(int at) const { return at >= first_useful && at < end_useful; }

    __device__ int64_t in_grid(int at) const {
        const int64_t index = origin + at;
        return index < 0 ? index + size : index < size ? index : index - size;
    }

    // The position whose value this one takes.
    __device__ int source(int at) const {
        if (!needs_rule || is_read(at))
            return at;
        if (wraps_in_tile)
            return at < first ? at + (end - first) : at - (end - first);
        return at < first ? first : end - 1;
    }
};

struct Cell {
    int row, col;

    __device__ Cell(const Tiling &tiling, int flat)
        : row(tiling.by_width.quotient_of(flat)), col(flat - row * tiling.across.extent) {}

    // From the tile's corner. Neither is negative, which saves widening them.
    __device__ int64_t distance_in_grid(int64_t cols) const { return unsigned(row) * cols + unsigned(col); }
};

// Few tiles wrap round the grid, and the others find their cells with half the instructions.
template <bool WRAPS, class T>
__device__ void read_tile(const Tiling &tiling, const Span &rows, const Span &cols, const T *in, T *tile) {
    const int cells = tiling.down.extent * tiling.across.extent;
    const int64_t corner = rows.origin * cols.size + cols.origin;
#pragma unroll 8
    for (int flat = int(threadIdx.x); flat < cells; flat += TILE_THREADS) {
        const Cell cell(tiling, flat);
        const int64_t index = WRAPS ? rows.in_grid(cell.row) * cols.size + cols.in_grid(cell.col)
                                    : corner + cell.distance_in_grid(cols.size);
        cp_async_element(tile + flat, in + index, rows.is_read(cell.row) && cols.is_read(cell.col));
    }
    cp_async_commit_group();
    cp_async_wait_group<0>();
}

// No cell is both read and written here, since a source is its own source.
template <class T>
__device__ void apply_boundary(const Tiling &tiling, const Span &rows, const Span &cols, T *tile) {
    const int cells = tiling.down.extent * tiling.across.extent;
    for (int flat = int(threadIdx.x); flat < cells; flat += TILE_THREADS) {
        const Cell cell(tiling, flat);
        const int source = rows.source(cell.row) * tiling.across.extent + cols.source(cell.col);
        if (source != flat)
            tile[flat] = tiling.boundary == GPUK_BOUNDARY_ZERO ? T(0) : tile[source];
    }
}

template <class T, int CAPACITY>
__device__ void apply_taps(const Taps<T, CAPACITY> &taps, const T *mine, T (&sums)[TILE_ITEMS]) {
#pragma unroll
    for (T &sum : sums)
        sum = 0;
#pragma unroll 1
    for (int tap = 0; tap < taps.count; tap++) {
        const T *from = mine + taps.distances[tap];
#pragma unroll
        for (int item = 0; item < TILE_ITEMS; item++)
            sums[item] = fma(taps.weights[tap], from[item * TILE_THREADS], sums[item]);
    }
}

template <class T>
__device__ void write_tile(const Tiling &tiling, const Span &rows, const Span &cols, const T (&sums)[TILE_ITEMS],
                           T *out) {
    const int64_t corner = rows.origin * cols.size + cols.origin;
#pragma unroll
    for (int item = 0; item < TILE_ITEMS; item++) {
        const Cell cell(tiling, tiling.first_computed + int(threadIdx.x) + item * TILE_THREADS);
        if (rows.is_useful(cell.row) && cols.is_useful(cell.col))
            out[corner + cell.distance_in_grid(cols.size)] = sums[item];
    }
}

// Shared memory holds TILE_CELLS with `reach` on either side. Loads by cp.async take no registers, so 32 are enough for
// F32, and an SM can hold all its threads.
template <class T, int CAPACITY>
__global__ void __maxnreg__(GPUK_SM80 && sizeof(T) == 4 ? 32 : 64)
    stencil_tiles(Tiling tiling, const __grid_constant__ Taps<T, CAPACITY> taps, int steps, const T *in, T *out) {
    T *computed = &dynamic_shared<T>() + tiling.reach;
    T *tile = computed - tiling.first_computed;
    const unsigned index = tiling.first_tile + blockIdx.x;
    const Span rows(tiling.down, index / tiling.tiles_across, tiling.boundary);
    const Span cols(tiling.across, index % tiling.tiles_across, tiling.boundary);

    if (rows.leaves_grid() || cols.leaves_grid())
        read_tile<true>(tiling, rows, cols, in, tile);
    else
        read_tile<false>(tiling, rows, cols, in, tile);

    T sums[TILE_ITEMS];
    for (int step = 1;; step++) {
        __syncthreads();
        const bool zeros_in_place = step == 1 && tiling.boundary == GPUK_BOUNDARY_ZERO;
        if ((rows.needs_rule || cols.needs_rule) && !zeros_in_place) {
            apply_boundary(tiling, rows, cols, tile);
            __syncthreads();
        }
        apply_taps(taps, computed + threadIdx.x, sums);
        if (step == steps)
            break;
        __syncthreads();
#pragma unroll
        for (int item = 0; item < TILE_ITEMS; item++)
            computed[threadIdx.x + item * TILE_THREADS] = sums[item];
    }
    write_tile(tiling, rows, cols, sums, out);
}

} // namespace gpuk::grid
