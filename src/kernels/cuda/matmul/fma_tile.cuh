// A tile computed by plain fused multiply-adds, so every operation is IEEE's. Each thread keeps a small block of sums
// in registers. For one k it reads THREAD_ROWS values of A and THREAD_COLUMNS of B, and multiplies each by each: with
// 8 x 8 that is 64 multiply-adds for four 16-byte reads.
//
// A small tile has too few sums for all the threads. Then they form groups, and group g takes k = g, g + GROUPS, ...
#pragma once

#include "kernels/cuda/matmul/strip.cuh"

namespace gpuk::matmul {

template <class T, int TILE_ROWS, int TILE_COLUMNS, int TILE_DEPTH, int THREAD_ROWS, int THREAD_COLUMNS, int RING = 3>
class FmaTile {
    using Sum = SumOf<T>;
    static constexpr int DOWN = TILE_ROWS / THREAD_ROWS;
    static constexpr int ACROSS = TILE_COLUMNS / THREAD_COLUMNS;
    static constexpr int GROUPS = TILE_THREADS / (DOWN * ACROSS);

    // A thread's lines come in fours, a whole row of threads apart, so that a warp's reads are contiguous.
    struct alignas(16) Four {
        Sum at[4];
    };

public:
    using Input = T;
    static constexpr int ROWS = TILE_ROWS;
    static constexpr int COLUMNS = TILE_COLUMNS;
    static constexpr int DEPTH = TILE_DEPTH;
    static constexpr int STEPS = DEPTH / GROUPS;
    static constexpr int STAGES = RING;
    static constexpr int BLOCKS_PER_SM = THREAD_ROWS * THREAD_COLUMNS * sizeof(Sum) > 256 ? 1 : 2;
    static constexpr bool TENSOR_CORES = false;
    // Copies go in one burst, because each switch from reads to copies costs issue slots. Its step is set by
    // measurement: it changes how the compiler places registers, and with that the speed by up to a tenth.
    static constexpr int SHARES = 1;
    static constexpr int COPY_STEP = BLOCKS_PER_SM == 1 ? STEPS - 2 : 1;

    using Sums = TileSums<Sum, ROWS, COLUMNS, GROUPS, true>;
    struct Stage {
        Strip<Sum, ROWS, DEPTH> a;
        Strip<Sum, COLUMNS, DEPTH> b;
    };
    struct Fragment {
        Four a[THREAD_ROWS / 4], b[THREAD_COLUMNS / 4];
    };

    StripLoader<T, ROWS, DEPTH> a;
    StripLoader<T, COLUMNS, DEPTH> b;

    __device__ FmaTile(const Product<T> &product, const Place &place)
        : a(product.a, place.batch, place.row, place.k), b(product.b, place.batch, place.column, place.k) {}

    __device__ __forceinline__ Fragment read(const Stage &stage, int step) const {
        const int k = step * GROUPS + group;
        Fragment fragment;
#pragma unroll
        for (int i = 0; i < THREAD_ROWS / 4; i++)
            fragment.a[i] = reinterpret_cast<const Four *>(stage.a.at[k])[i * DOWN + y];
#pragma unroll
        for (int j = 0; j < THREAD_COLUMNS / 4; j++)
            fragment.b[j] = reinterpret_cast<const Four *>(stage.b.at[k])[j * ACROSS + x];
        return fragment;
    }

    __device__ __forceinline__ void multiply(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < THREAD_ROWS; i++) {
#pragma unroll
            for (int turn = 0; turn < THREAD_COLUMNS; turn++) {
                // Going to and fro, each instruction shares a factor with the one before, and saves a register read.
                const int j = i % 2 == 0 ? turn : THREAD_COLUMNS - 1 - turn;
                sums[i][j] = fma(fragment.a[i / 4].at[i % 4], fragment.b[j / 4].at[j % 4], sums[i][j]);
            }
        }
    }

    // A 16-byte store ties its sums to particular registers. With each pair swapped, a sum and its factor from B lie in
    // different banks of the register file.
    __device__ __forceinline__ void write(Sums &tile) const {
#pragma unroll
        for (int i = 0; i < THREAD_ROWS; i++) {
            Sum *row = tile.at[group][(i / 4 * DOWN + y) * 4 + i % 4];
#pragma unroll
            for (int j = 0; j < THREAD_COLUMNS; j += 4) {
                reinterpret_cast<Four *>(row)[j / 4 * ACROSS + x] = {sums[i][j + 1], sums[i][j], sums[i][j + 3],
                                                                     sums[i][j + 2]};
            }
        }
    }

private:
    // Four neighbouring threads form a square. Shared memory serves such a warp in half the time.
    const int x = threadIdx.x / 2 % ACROSS;
    const int y = threadIdx.x / (2 * ACROSS) % (DOWN / 2) * 2 + threadIdx.x % 2;
    const int group = GROUPS == 1 ? 0 : threadIdx.x / (DOWN * ACROSS);
    Sum sums[THREAD_ROWS][THREAD_COLUMNS] = {};
};

} // namespace gpuk::matmul
