// A tile of F16 or BF16 on the tensor cores, by mma.sync. Compute 8.0 and up.
//
// Strips are copied in pieces of 16 bytes, so they keep the operand's own layout, and ldmatrix transposes those that
// need it on the way to the registers. Unless the operands are ALIGNED, a thread gathers each piece by itself.
#pragma once

#include "kernels/cuda/matmul/warp_sums.cuh"

namespace gpuk::matmul {

constexpr int PIECE = 8; // 16-bit elements in 16 bytes

// The first `count` elements at any address, then zeros.
template <class T>
__device__ __forceinline__ uint4 gather_piece(const T *from, int count) {
    uint32_t pairs[PIECE / 2] = {};
#pragma unroll
    for (int i = 0; i < PIECE; i++) {
        const uint32_t bits = i < count ? __ldg(reinterpret_cast<const uint16_t *>(from) + i) : 0;
        pairs[i / 2] |= bits << (i % 2 * 16);
    }
    return {pairs[0], pairs[1], pairs[2], pairs[3]};
}

// Fills and reads strips of one operand. A strip is stored as rows: lines if k is contiguous, else values of k. Each
// row has a piece of padding, which puts the eight rows of a block in different banks.
template <class T, int LINES, int DEPTH, bool ALIGNED>
class HalfStrips {
    static constexpr int COPIES = LINES * DEPTH / PIECE / TILE_THREADS;
    static_assert(LINES >= DEPTH && COPIES >= 1, "the size below, and at least one piece per thread");

    const bool k_is_contiguous;
    const int row_length = k_is_contiguous ? DEPTH : LINES;
    const int pitch = row_length + PIECE;
    const int rows_per_copy = TILE_THREADS * PIECE / row_length;
    const T *from;
    size_t step_down, step_along;
    int to, rows_left, columns_left;
    int lane_row; // where the row lies that this lane names to ldmatrix, from the corner of the four blocks

public:
    struct alignas(16) Strip {
        T at[LINES * (DEPTH + PIECE)];
    };

    __device__ HalfStrips(const Operand<T> &operand, size_t batch, size_t first_line, KRange range)
        : k_is_contiguous(operand.k_is_contiguous) {
        const int row = threadIdx.x * PIECE / row_length;
        const int column = threadIdx.x * PIECE % row_length;
        const int lines = at_most(operand.lines - first_line, LINES);
        from = operand.at(batch, first_line, range.first) + row * operand.pitch() + column;
        step_down = rows_per_copy * operand.pitch();
        step_along = DEPTH * operand.k_stride;
        to = row * pitch + column;
        rows_left = (k_is_contiguous ? lines : range.depth) - row;
        columns_left = (k_is_contiguous ? range.depth : lines) - column;

        const int lane = lane_index();
        const int line = lane / 8 % 2 * 8;
        const int k = lane / 16 * 8;
        lane_row = lane % 8 * pitch + (k_is_contiguous ? line * pitch + k : k * pitch + line);
    }

    // Starts to copy a strip. What lies outside the operand becomes zero.
    template <int SHARES>
    __device__ __forceinline__ void copy(Strip &strip, int /*share*/) {
        static_assert(SHARES == 1, "there are too few pieces to share out");
#pragma unroll
        for (int i = 0; i < COPIES; i++) {
            const int count = i * rows_per_copy < rows_left ? max(0, min(columns_left, PIECE)) : 0;
            T *piece = &strip.at[to + i * rows_per_copy * pitch];
            if constexpr (ALIGNED)
                copy_16_bytes_async(piece, from + i * step_down, count * sizeof(T));
            else
                *reinterpret_cast<uint4 *>(piece) = gather_piece(from + i * step_down, count);
        }
        from += step_along;
        columns_left -= k_is_contiguous ? DEPTH : 0;
        rows_left -= k_is_contiguous ? 0 : DEPTH;
    }

    // Reads 16 lines by 16 of k, in the order of blocks that mma_16_bit takes for A.
    __device__ __forceinline__ void read(uint32_t (&blocks)[4], const Strip &strip, int first_line, int first_k) const {
        if (k_is_contiguous)
            load_blocks(blocks, &strip.at[lane_row + first_line * (DEPTH + PIECE) + first_k]);
        else
            load_blocks_transposed(blocks, &strip.at[lane_row + first_k * (LINES + PIECE) + first_line]);
    }
};

template <class T, int TILE_ROWS, int TILE_COLUMNS, int TILE_DEPTH, bool ALIGNED, int RING = 4>
class HalfTile {
    using Warp = WarpSums<float, TILE_ROWS, TILE_COLUMNS>;
    using StripsOfA = HalfStrips<T, TILE_ROWS, TILE_DEPTH, ALIGNED>;
    using StripsOfB = HalfStrips<T, TILE_COLUMNS, TILE_DEPTH, ALIGNED>;

public:
    using Input = T;
    static constexpr int ROWS = TILE_ROWS;
    static constexpr int COLUMNS = TILE_COLUMNS;
    static constexpr int DEPTH = TILE_DEPTH;
    static constexpr int STEPS = DEPTH / 16;
    static constexpr int SHARES = 1;
    static constexpr int COPY_STEP = 0;
    static constexpr int STAGES = RING;
    static constexpr int BLOCKS_PER_SM = ROWS * COLUMNS > 64 * 128 ? 1 : 2;
    static constexpr bool TENSOR_CORES = true;

    using Sums = TileSums<float, ROWS, COLUMNS, 1>;
    struct Stage {
        typename StripsOfA::Strip a;
        typename StripsOfB::Strip b;
    };
    struct Fragment {
        uint32_t a[Warp::DOWN][4], b[Warp::ACROSS / 2][4];
    };

    StripsOfA a;
    StripsOfB b;

    __device__ HalfTile(const Product<T> &product, const Place &place)
        : a(product.a, place.batch, place.row, place.k), b(product.b, place.batch, place.column, place.k) {}

    __device__ __forceinline__ Fragment read(const Stage &stage, int step) const {
        Fragment fragment;
#pragma unroll
        for (int i = 0; i < Warp::DOWN; i++)
            a.read(fragment.a[i], stage.a, sums.first_row + 16 * i, 16 * step);
#pragma unroll
        for (int j = 0; j < Warp::ACROSS / 2; j++)
            b.read(fragment.b[j], stage.b, sums.first_column + 16 * j, 16 * step);
        return fragment;
    }

    __device__ __forceinline__ void multiply(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < Warp::DOWN; i++) {
#pragma unroll
            for (int j = 0; j < Warp::ACROSS; j++)
                mma_16_bit<T>(sums.at[i][j], fragment.a[i], fragment.b[j / 2][j % 2], fragment.b[j / 2][j % 2 + 2]);
        }
    }

    __device__ __forceinline__ void write(Sums &tile) const { sums.write(tile); }

private:
    Warp sums;
};

} // namespace gpuk::matmul
