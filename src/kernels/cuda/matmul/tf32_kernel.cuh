// Float32 products on Hopper's tensor cores with no packing pass, for shapes where each input is used too few times to
// pay for one: thin, deep or batched. A block splits the values that it has just copied into TF32 halves, hi + lo, and
// adds up hi lo + lo hi + hi hi. TF32 is half as fast as float16, but has float32's range, so lines need no scales.
//
// A block takes 64 rows of C, and 64 columns for each of its GROUPS warpgroups. A's halves go through shared memory,
// since all warps need them; each thread splits its own part of B straight into registers.
#pragma once

#include "kernels/cuda/matmul/patch_sums.cuh"
#include "kernels/cuda/matmul/raw_strip.cuh"
#include "kernels/cuda/matmul/tile_kernel.cuh"
#include "kernels/cuda/matmul/wgmma.cuh"

namespace gpuk::matmul {

constexpr int TF32_ROWS = 64;
constexpr int TF32_GROUP_COLUMNS = 64;
constexpr int TF32_SUMS = TF32_ROWS * TF32_GROUP_COLUMNS / WARPGROUP_THREADS;
constexpr int TF32_GROUPS_PER_SM = 4; // one group's splitting hides behind the others' products

// Every input is multiplied by this, which lifts the last bit of a subnormal into TF32's normal range. The price is an
// overflow for inputs above 2^92 and sums above 2^82. The block notices that, as it does an infinity or a NaN among the
// inputs, by a sum that is not finite, and starts again with plain multiply-adds.
constexpr float TF32_LIFT = 0x1p23F;

template <int GROUPS, bool A_K_IS_CONTIGUOUS, bool B_K_IS_CONTIGUOUS>
struct Tf32Storage {
    static constexpr int THREADS = GROUPS * WARPGROUP_THREADS;
    static constexpr int COLUMNS = GROUPS * TF32_GROUP_COLUMNS;
    static constexpr int STAGES = GROUPS + 1;
    static constexpr int BLOCKS_PER_SM = TF32_GROUPS_PER_SM / GROUPS;

    struct Stage {
        RawStrip<TF32_ROWS, A_K_IS_CONTIGUOUS> a;
        RawStrip<COLUMNS, B_K_IS_CONTIGUOUS> b;
    };
    float4 a_hi[TF32_ROWS][8], a_lo[TF32_ROWS][8]; // in wgmma's swizzle
    Stage ring[STAGES];
};

#if GPUK_HOPPER

// Veltkamp's split: rounding (2^13 + 1) x drops the 13 bits that TF32 lacks. The rest is exact.
__device__ __forceinline__ void split_tf32(float value, float &hi, float &lo) {
    const float rounded = __fmul_rn(value, TF32_LIFT * (0x1p13F + 1));
    hi = fmaf(value, -TF32_LIFT * 0x1p13F, rounded);
    lo = fmaf(value, TF32_LIFT, -hi);
}

// sums = b a' (+ sums if `add`), for 64 lines of each and 8 of k. b[0..3] are this thread's values of b.
__device__ __forceinline__ void wgmma_tf32_64x64(float (&sums)[32], const float *b, uint64_t a, bool add) {
    asm volatile("{ .reg .pred add; setp.ne.b32 add, %37, 0;"
                 "  wgmma.mma_async.sync.aligned.m64n64k8.f32.tf32.tf32 {" GPUK_OPERANDS_0_31
                 "}, {%32, %33, %34, %35}, %36, add, 1, 1; }"
                 : GPUK_BIND_32(sums, 0)
                 : "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])), "r"(__float_as_uint(b[2])),
                   "r"(__float_as_uint(b[3])), "l"(a), "r"(int(add)));
}

// One block's tile of C, over its slice of k.
template <class Storage>
class Tf32Tile {
    using Stage = typename Storage::Stage;
    static constexpr int STEPS = RAW_DEPTH / 8;

public:
    __device__ Tf32Tile(const Product<float> &product, const Place &place, Storage &storage)
        : product(product), storage(storage), a(product.a.at(place.batch, place.row, place.k.first)),
          b(product.b.at(place.batch, place.column, place.k.first)),
          rows(at_most(product.a.lines - place.row, TF32_ROWS)),
          columns(at_most(product.b.lines - place.column, Storage::COLUMNS)), depth(place.k.depth) {}

    // This thread's first column in the tile.
    __device__ static int column() { return threadIdx.x / WARPGROUP_THREADS * TF32_GROUP_COLUMNS + thread_column(); }

    __device__ __forceinline__ void multiply_on_tensor_cores(float (&sums)[TF32_SUMS]) {
#pragma unroll 1
        for (int stage = 0; stage < Storage::STAGES; stage++) {
            start_copy(storage.ring[stage], stage * RAW_DEPTH);
        }
        int turn = 0;
#pragma unroll 1
        for (int k = 0; k < depth; k += RAW_DEPTH) {
            Stage &stage = storage.ring[turn];
            turn = turn + 1 == Storage::STAGES ? 0 : turn + 1;
            wait_for_copies<Storage::STAGES - 1>();
            __syncthreads(); // the stage is whole, and the last products no longer read A's halves

            float b_hi[4 * STEPS];
            float b_lo[4 * STEPS];
            split_a(stage);
            split_b(stage, b_hi, b_lo);
            fence_for_copy_engine();
            __syncthreads(); // A's halves are whole, and the stage is free

            float part[TF32_SUMS];
            start_products(b_hi, b_lo, part);
            start_copy(stage, k + Storage::STAGES * RAW_DEPTH);
            wgmma_wait<0>();
            pin(part);
            pin(b_hi);
            pin(b_lo);
#pragma unroll
            for (int i = 0; i < TF32_SUMS; i++) {
                sums[i] += part[i]; // tensor cores truncate as they add, so the long sum is kept out here
            }
        }
#pragma unroll
        for (float &sum : sums) {
            sum *= 1 / (TF32_LIFT * TF32_LIFT);
        }
    }

    __device__ __forceinline__ void multiply_plainly(float (&sums)[TF32_SUMS]) {
#pragma unroll
        for (float &sum : sums) {
            sum = 0;
        }
        Stage &stage = storage.ring[0];
#pragma unroll 1
        for (int k = 0; k < depth; k += RAW_DEPTH) {
            start_copy(stage, k);
            wait_for_copies<0>();
            __syncthreads();
#pragma unroll 1
            for (int four = 0; four < RAW_DEPTH; four += 4) {
#pragma unroll
                for (int i = 0; i < TF32_SUMS; i++) {
                    const float4 x = stage.a.four_from(thread_row() + row_of_sum(i), four);
                    const float4 y = stage.b.four_from(column() + column_of_sum(i), four);
                    sums[i] = fmaf(x.w, y.w, fmaf(x.z, y.z, fmaf(x.y, y.y, fmaf(x.x, y.x, sums[i]))));
                }
            }
            __syncthreads();
        }
    }

private:
    __device__ __forceinline__ void start_copy(Stage &stage, int k) const {
        if (k < depth) {
            stage.b.template start_copy<Storage::THREADS>(b + k * product.b.k_stride, product.b.pitch(),
                                                          product.b.is_aligned(), columns, depth - k);
            stage.a.template start_copy<Storage::THREADS>(a + k * product.a.k_stride, product.a.pitch(),
                                                          product.a.is_aligned(), rows, depth - k);
        }
        commit_copies();
    }

    __device__ __forceinline__ void split_a(const Stage &stage) {
        const int line = threadIdx.x % TF32_ROWS;
#pragma unroll
        for (int first = 0; first < RAW_DEPTH / 4; first += Storage::THREADS / TF32_ROWS) {
            const int piece = first + threadIdx.x / TF32_ROWS;
            const float4 values = stage.a.four_from(line, 4 * piece);
            float4 hi;
            float4 lo;
            split_tf32(values.x, hi.x, lo.x);
            split_tf32(values.y, hi.y, lo.y);
            split_tf32(values.z, hi.z, lo.z);
            split_tf32(values.w, hi.w, lo.w);
            storage.a_hi[line][piece ^ (line % 8)] = hi;
            storage.a_lo[line][piece ^ (line % 8)] = lo;
        }
    }

    // wgmma wants, from each thread, every fourth k of its two columns.
    __device__ __forceinline__ static void split_b(const Stage &stage, float (&hi)[4 * STEPS], float (&lo)[4 * STEPS]) {
#pragma unroll
        for (int i = 0; i < 4 * STEPS; i++) {
            split_tf32(stage.b.at(column() + i % 2 * 8, threadIdx.x % 4 + i / 2 * 4), hi[i], lo[i]);
        }
    }

    // The light terms go first, while the sum is small and its truncation costs nothing.
    __device__ __forceinline__ void start_products(float (&b_hi)[4 * STEPS], float (&b_lo)[4 * STEPS],
                                                   float (&part)[TF32_SUMS]) const {
        const uint64_t a_hi = wgmma_descriptor(shared_address(storage.a_hi));
        const uint64_t a_lo = wgmma_descriptor(shared_address(storage.a_lo));
        pin(b_hi);
        pin(b_lo);
        wgmma_fence();
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            wgmma_tf32_64x64(part, &b_hi[4 * step], a_lo + 2 * step, step > 0);
            wgmma_tf32_64x64(part, &b_lo[4 * step], a_hi + 2 * step, true);
        }
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            wgmma_tf32_64x64(part, &b_hi[4 * step], a_hi + 2 * step, true);
        }
        wgmma_commit();
    }

    const Product<float> &product;
    Storage &storage;
    const float *const a;
    const float *const b;
    const int rows, columns, depth;
};

__device__ __forceinline__ bool all_finite(const float (&sums)[TF32_SUMS]) {
    bool finite = true;
#pragma unroll
    for (const float sum : sums) {
        finite &= isfinite(sum);
    }
    return finite;
}

#endif

// The grid is tiles x slices of k x matrices of the batch. Slice s stores its sums as if it were matrix
// `batch * slices + s`: with several slices, C is scratch memory, and another kernel adds them up.
template <class Storage>
__global__ void __launch_bounds__(Storage::THREADS, Storage::BLOCKS_PER_SM)
    multiply_tf32(const __grid_constant__ Product<float> product, const TileOrder order, const int slice_depth) {
#if GPUK_HOPPER
    extern __shared__ __align__(1024) uint4 tf32_memory[];
    const uint2 index = order.tile(blockIdx.x);
    const size_t first_k = size_t{blockIdx.y} * slice_depth;
    const Place place = {blockIdx.z,
                         size_t{index.x} * TF32_ROWS,
                         size_t{index.y} * Storage::COLUMNS,
                         {first_k, at_most(product.k - first_k, slice_depth)}};
    Tf32Tile<Storage> tile(product, place, *reinterpret_cast<Storage *>(tf32_memory));
    wait_for_previous_kernel();
    let_next_kernel_start();

    float sums[TF32_SUMS] = {};
    tile.multiply_on_tensor_cores(sums);
    if (__syncthreads_and(all_finite(sums)) == 0) {
        tile.multiply_plainly(sums);
    }
    store_sums(product, place.batch * gridDim.y + blockIdx.y, place.row + thread_row(), place.column + tile.column(),
               sums);
#endif
}

} // namespace gpuk::matmul
