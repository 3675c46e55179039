// A tile of F64 on the tensor cores, which round as IEEE multiply-adds do and are twice as fast. Compute 8.0 and up.
#pragma once

#include "kernels/cuda/matmul/strip.cuh"
#include "kernels/cuda/matmul/warp_sums.cuh"

namespace gpuk::matmul {

template <int TILE_ROWS, int TILE_COLUMNS, int TILE_DEPTH, int RING = 3>
class F64Tile {
    using Warp = WarpSums<double, TILE_ROWS, TILE_COLUMNS>;
    // With one piece, each mma needs the result of the one just before. CUDA 13.0 has compiled such a tile without that
    // wait where the loop over k turns, and an H100 then now and again mixes up the sums within a piece.
    static_assert(Warp::DOWN * Warp::ACROSS >= 4, "keep several independent mma between two that share their sums");

public:
    using Input = double;
    static constexpr int ROWS = TILE_ROWS;
    static constexpr int COLUMNS = TILE_COLUMNS;
    static constexpr int DEPTH = TILE_DEPTH;
    static constexpr int STEPS = DEPTH / 4;
    static constexpr int SHARES = STEPS;
    static constexpr int COPY_STEP = 0;
    static constexpr int STAGES = RING;
    static constexpr int BLOCKS_PER_SM = ROWS * COLUMNS > 64 * 128 ? 1 : 2;
    static constexpr bool TENSOR_CORES = true;

    using Sums = TileSums<double, ROWS, COLUMNS, 1>;
    struct Stage {
        Strip<double, ROWS, DEPTH> a;
        Strip<double, COLUMNS, DEPTH> b;
    };
    struct Fragment {
        double a[Warp::DOWN][2], b[Warp::ACROSS];
    };

    StripLoader<double, ROWS, DEPTH> a;
    StripLoader<double, COLUMNS, DEPTH> b;

    __device__ F64Tile(const Product<double> &product, const Place &place)
        : a(product.a, place.batch, place.row, place.k), b(product.b, place.batch, place.column, place.k) {}

    __device__ __forceinline__ Fragment read(const Stage &stage, int step) const {
        // Of each 8 of k, one step takes the even and the next the odd: then no two lanes read the same bank.
        const int k = step / 2 * 8 + threadIdx.x % 4 * 2 + step % 2;
        const double *rows = &stage.a.at[k][sums.first_row + threadIdx.x % WARP / 4];
        const double *columns = &stage.b.at[k][sums.first_column + threadIdx.x % WARP / 4];
        Fragment fragment;
#pragma unroll
        for (int i = 0; i < Warp::DOWN; i++) {
            fragment.a[i][0] = rows[16 * i];
            fragment.a[i][1] = rows[16 * i + 8];
        }
#pragma unroll
        for (int j = 0; j < Warp::ACROSS; j++)
            fragment.b[j] = columns[8 * j];
        return fragment;
    }

    __device__ __forceinline__ void multiply(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < Warp::DOWN; i++) {
#pragma unroll
            for (int j = 0; j < Warp::ACROSS; j++)
                mma_f64(sums.at[i][j], fragment.a[i], fragment.b[j]);
        }
    }

    __device__ __forceinline__ void write(Sums &tile) const { sums.write(tile); }

private:
    Warp sums;
};

} // namespace gpuk::matmul
