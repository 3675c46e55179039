// What the three kernels of FP16x3 hand to each other. fp16x3.cu describes the method.
#pragma once

#include "kernels/cuda/matmul/common/pipeline_sm90.cuh"
#include "kernels/cuda/matmul/fp16x3/exactness.cuh"

namespace gpuk::matmul::fp16x3 {

// A packed row is 128 bytes: hi and then lo for 32 of k, or at the FAST precision hi alone for 64 of k. Its chunks are
// stored swizzled, and the rows of neighbouring lines follow each other, so an operand tile is one plain copy.
constexpr int LO_CHUNK = ROW_CHUNKS / 2;
constexpr float LO_SCALE = 0x1p11F;
constexpr int K_MULTIPLE = 64; // k is padded with zeros to a multiple of this

__host__ __device__ constexpr int row_depth(bool fast) {
    return fast ? 64 : 32;
}

// Its matrices are padded with lines of zeros to whole tiles, and stacked.
struct PackedOperand {
    uint4 *chunks; // [step along k][line of the stack][chunk]
    // Per line, the square root of the factor that undoes its scaling: the product of two such factors might not be a
    // float. It is negative if the line is "wide": it holds a value that hi and lo cannot keep in full. It is 0 if
    // the line is all zeros.
    float *sqrt_scales;
    LineSummary *summaries;
    int padded_lines; // of one matrix
    int matrices;     // 1 if the whole batch shares it

    __host__ __device__ int stacked_lines() const { return padded_lines * matrices; }
    __host__ __device__ size_t chunks_per_step() const { return size_t{ROW_CHUNKS} * stacked_lines(); }
    __device__ int stacked(int batch, int line) const { return (matrices == 1 ? 0 : batch * padded_lines) + line; }
    __device__ const uint4 *first_row(int batch, int line) const { return chunks + stacked(batch, line) * ROW_CHUNKS; }
};

// A warpgroup's tile of C is WARPGROUP_ROWS x COLUMNS, and each of its threads has ITEMS accumulators.
constexpr int COLUMNS = 128;
constexpr int ITEMS = WARPGROUP_ROWS * COLUMNS / WARPGROUP;

// A tile goes to the repair whole if more of its threads than this have flags, or one of them has more flags.
constexpr int MOST_FLAGGED_THREADS = 16;
constexpr int MOST_THREAD_FLAGS = 3;
constexpr int MOST_LONE_ELEMENTS = MOST_FLAGGED_THREADS * MOST_THREAD_FLAGS;

// Work for the repair. The order of a list depends on timing, but the results do not.
struct FlaggedList {
    unsigned *count;
    Coord<int> *entries;

    __device__ void add(Coord<int> entry) const { entries[atomicAdd(count, 1)] = entry; }
};

// Whether a factor has a line of the kind WHOLE_23_BITS. If both do, lo lo' may be needed. Packing sets these, and the
// repair clears them for the next product.
struct LongWholeLines {
    bool in_a, in_b;
};

struct PackedProduct {
    Product<float> original; // under split-K, a batch of the slices
    int last_depth;          // of the batch's last matrix, since the last slice may be short
    PackedOperand a, b;
    int steps;          // packed rows per line
    int last_steps;     // those in use in the batch's last matrix
    float trusted_from; // a scaled sum of this size dwarfs what a wide line loses
    FlaggedList flagged_elements, flagged_tiles;
    LongWholeLines *long_whole_lines;

    __device__ int steps_of(int batch) const { return batch + 1 == int(original.batch) ? last_steps : steps; }
    __device__ int depth_of(int batch) const { return batch + 1 == int(original.batch) ? last_depth : int(original.k); }
};

__device__ inline unsigned warp_or(unsigned bits) {
#if GPUK_SM80
    return __reduce_or_sync(ALL_LANES, bits);
#else
    return warp_reduce(bits, [](unsigned a, unsigned b) { return a | b; });
#endif
}

// The LineKind of all the rows, and of all the columns, of a warpgroup's tile. Whole warps work it out.
struct TileKinds {
    const LineSummary *rows, *columns;
    unsigned of_rows, of_columns;

    __device__ TileKinds(const PackedProduct &product, Coord<int> corner)
        : rows(product.a.summaries + product.a.stacked(corner.batch, corner.row)),
          columns(product.b.summaries + product.b.stacked(corner.batch, corner.column)) {
        unsigned both = 0;
#pragma unroll
        for (int i = 0; i < COLUMNS; i += WARP)
            both |= rows[i % WARPGROUP_ROWS + lane_index()].kind() | columns[i + lane_index()].kind() << 8;
        both = warp_or(both);
        of_rows = both & ANY;
        of_columns = both >> 8;
    }
};

} // namespace gpuk::matmul::fp16x3
