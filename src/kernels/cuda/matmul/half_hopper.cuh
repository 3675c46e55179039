// F16 and BF16 on Hopper. A block stays on its SM and works through tiles of 128 x 256. One thread, the producer, has
// the copy engine fill a ring of stages; two warpgroups, the consumers, multiply them with wgmma, 64 rows each.
//
// Blocks run in pairs on neighbouring tiles. Each fetches half of the operand that they have in common, and the copy
// engine delivers it to both.
#pragma once

#include <cuda/std/bit>

#include "kernels/cuda/common/cluster.cuh"
#include "kernels/cuda/common/tensor_map.cuh"
#include "kernels/cuda/matmul/half_wgmma.cuh"
#include "kernels/cuda/matmul/mma.cuh"
#include "kernels/cuda/matmul/operands.cuh"

namespace gpuk::matmul::hopper {

constexpr int ROWS = 128;
constexpr int COLUMNS = 256;
#ifndef HSTAGES
#define HSTAGES 4
#define HBUFFERS 2
#endif
constexpr int STAGES = HSTAGES;
constexpr int STORE_BUFFERS = HBUFFERS;

// The copy engine moves boxes of 64 lines by 64 of k: whichever is contiguous, a row is the 128 bytes of wgmma's
// swizzle.
constexpr int BOX = 64;
constexpr int BOX_BYTES = BOX * BOX * 2;
constexpr int BOXES_OF_A = ROWS / BOX;
constexpr int BOXES = BOXES_OF_A + COLUMNS / BOX;
constexpr int PAIR = 2;
constexpr int CONSUMER_WARPS = 4 * BOXES_OF_A;
constexpr int WARP_ROWS = 16;
constexpr int THREADS = 32 * CONSUMER_WARPS + WARPGROUP_THREADS;

// A warp's sums leave through shared memory, BOX columns at a time.
union Outbox {
    uint4 rounded[STORE_BUFFERS][WARP_ROWS][BOX / 8];
    float sums[WARP_ROWS][BOX];
};

struct Storage {
    char ring[STAGES][BOXES][BOX_BYTES];
    Outbox outboxes[CONSUMER_WARPS];
    Barrier full[STAGES], empty[STAGES];
};
static_assert(sizeof(Outbox) % 1024 == 0, "swizzled tiles start at multiples of 1024 bytes");

struct Corner {
    int batch, row, column;
};

template <class T>
struct Job {
    TensorMap a, b, c;
    Product<T> product;
    TileOrder order;   // of pairs of tiles
    unsigned pairs;    // in the whole batch
    int steps;         // stages per tile
    bool side_by_side; // a pair shares A; else one tile is above the other and they share B
    bool c_has_map;

    __device__ Corner corner(unsigned pair) const {
        const unsigned per_matrix = order.down * order.across;
        const uint2 index = order.tile(pair % per_matrix);
        const unsigned y = side_by_side ? index.y : index.y * PAIR + blockIdx.x % PAIR;
        const unsigned x = side_by_side ? index.x * PAIR + blockIdx.x % PAIR : index.x;
        return {static_cast<int>(pair / per_matrix), static_cast<int>(y * ROWS), static_cast<int>(x * COLUMNS)};
    }
};

using Cursor = RingCursor<STAGES>;

template <class T>
__device__ __forceinline__ void fetch_stage(const Job<T> &job, Corner corner, int k, Storage &storage, int stage) {
    storage.full[stage].arrive_expecting(BOXES * BOX_BYTES);
#pragma unroll
    for (int box = 0; box < BOXES; box++) {
        const bool of_a = box < BOXES_OF_A;
        const Operand<T> &operand = of_a ? job.product.a : job.product.b;
        const int line = of_a ? corner.row + box * BOX : corner.column + (box - BOXES_OF_A) * BOX;
        const int batch = operand.batch_stride == 0 ? 0 : corner.batch;
        const int3 at = operand.k_is_contiguous ? int3{k, line, batch} : int3{line, k, batch};
        if (of_a != job.side_by_side)
            load_box(storage.ring[stage][box], of_a ? job.a : job.b, at, storage.full[stage]);
        else if (box % PAIR == blockIdx.x % PAIR)
            load_box_to_cluster<PAIR>(storage.ring[stage][box], of_a ? job.a : job.b, at, storage.full[stage]);
    }
}

template <class T>
__device__ __forceinline__ void produce(const Job<T> &job, Storage &storage) {
    Cursor cursor;
    for (unsigned pair = blockIdx.x / PAIR; pair < job.pairs; pair += gridDim.x / PAIR) {
        const Corner corner = job.corner(pair);
        for (int step = 0; step < job.steps; step++, cursor.advance()) {
            storage.empty[cursor.stage].wait(cursor.phase ^ 1);
            fetch_stage(job, corner, step * BOX, storage, cursor.stage);
        }
    }
}

// Both producers of the pair write into a stage, so both must hear that it is free.
__device__ __forceinline__ void release(Storage &storage, int stage) {
    if (threadIdx.x % 32 < PAIR)
        arrive_in_block(storage.empty[stage], threadIdx.x % 32);
}

template <class T, bool A_ALONG_K, bool B_ALONG_K>
__device__ __forceinline__ void multiply_tile(float (&sums)[128], Storage &storage, Cursor &cursor, int steps,
                                              int warpgroup) {
    // 16 of k is 32 bytes along a row, or else 16 rows. Descriptors count in units of 16 bytes.
    constexpr int A_STEP = (A_ALONG_K ? 32 : 16 * 128) / 16;
    constexpr int B_STEP = (B_ALONG_K ? 32 : 16 * 128) / 16;
    int previous = 0;
    for (int step = 0; step < steps; step++, cursor.advance()) {
        const uint64_t a = wgmma_descriptor(shared_address(storage.ring[cursor.stage][warpgroup]), BOX_BYTES);
        const uint64_t b = wgmma_descriptor(shared_address(storage.ring[cursor.stage][BOXES_OF_A]), BOX_BYTES);
        storage.full[cursor.stage].wait(cursor.phase);
        wgmma_fence();
#pragma unroll
        for (int i = 0; i < BOX / 16; i++)
            wgmma_64x256<T, A_ALONG_K, B_ALONG_K>(sums, a + i * A_STEP, b + i * B_STEP, step > 0 || i > 0);
        wgmma_commit();
        wgmma_wait<1>();
        if (step > 0)
            release(storage, previous);
        previous = cursor.stage;
    }
    wgmma_wait<0>();
    pin(sums);
    release(storage, previous);
}

template <class T>
__device__ __forceinline__ uint32_t round_pair(float low, float high) {
    if constexpr (std::is_same_v<T, __half>)
        return cuda::std::bit_cast<uint32_t>(static_cast<__half2_raw>(__floats2half2_rn(low, high)));
    else
        return cuda::std::bit_cast<uint32_t>(static_cast<__nv_bfloat162_raw>(__floats2bfloat162_rn(low, high)));
}

// The quick way out: the copy engine stores a warp's rows while the warp starts on its next tile.
template <class T>
__device__ __forceinline__ void store_by_map(const float (&sums)[128], const Job<T> &job, Corner corner,
                                             Outbox &outbox) {
    const int lane = threadIdx.x % 32;
    const float alpha = job.product.c.alpha;
#pragma unroll
    for (int box = 0; box < COLUMNS / BOX; box++) {
        auto &buffer = outbox.rounded[box % STORE_BUFFERS];
        bulk_wait_until_read<STORE_BUFFERS - 1>();
        __syncwarp();
#pragma unroll
        for (int sixteen = 0; sixteen < BOX / 16; sixteen++) {
            uint32_t blocks[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int first = 32 * box + 8 * sixteen + 2 * i;
                blocks[i] = round_pair<T>(alpha * sums[first], alpha * sums[first + 1]);
            }
            store_blocks(&buffer[lane % 16][(2 * sixteen + lane / 16) ^ (lane % 8)], blocks);
        }
        fence_for_copy_engine();
        __syncwarp();
        if (lane == 0) {
            store_box(job.c, {corner.column + box * BOX, corner.row, corner.batch}, buffer);
            bulk_commit();
        }
    }
}

// The way out for any C and beta. Shared memory regroups the sums so that a warp stores along rows.
template <class T>
__device__ __forceinline__ void store_by_threads(const float (&sums)[128], const Product<T> &product, Corner corner,
                                                 Outbox &outbox) {
    const int lane = threadIdx.x % 32;
    const auto slot = [&](int row, int column) -> float & { return outbox.sums[row][column ^ (row % 4 * 8)]; };
#pragma unroll
    for (int box = 0; box < COLUMNS / BOX; box++) {
        __syncwarp();
#pragma unroll
        for (int i = 0; i < 32; i += 2) {
            reinterpret_cast<float2 &>(slot(lane / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane % 4 * 2)) = {
                sums[32 * box + i], sums[32 * box + i + 1]};
        }
        __syncwarp();
        const int first_column = corner.column + box * BOX;
        const int columns = min(BOX, static_cast<int>(product.b.lines) - first_column);
#pragma unroll 1
        for (int column = lane; column < columns; column += 32) {
            float run[WARP_ROWS];
#pragma unroll
            for (int row = 0; row < WARP_ROWS; row++)
                run[row] = slot(row, column);
            product.c.store(corner.batch, corner.row, first_column + column, 1,
                            static_cast<int>(product.a.lines) - corner.row, run);
        }
    }
}

template <class T, bool A_ALONG_K, bool B_ALONG_K>
__device__ __forceinline__ void consume(const Job<T> &job, Storage &storage, int warp) {
    Cursor cursor;
    float sums[128];
    for (unsigned pair = blockIdx.x / PAIR; pair < job.pairs; pair += gridDim.x / PAIR) {
        Corner corner = job.corner(pair);
        corner.row += warp * WARP_ROWS;
        multiply_tile<T, A_ALONG_K, B_ALONG_K>(sums, storage, cursor, job.steps, warp / 4);
        if (job.c_has_map)
            store_by_map(sums, job, corner, storage.outboxes[warp]);
        else
            store_by_threads(sums, job.product, corner, storage.outboxes[warp]);
    }
    bulk_wait_until_read<0>();
}

template <class T, bool A_ALONG_K, bool B_ALONG_K>
__global__ void __launch_bounds__(THREADS, 1) multiply_pairs_of_tiles(const __grid_constant__ Job<T> job) {
#if GPUK_HOPPER
    extern __shared__ __align__(1024) char hopper_memory[];
    auto &storage = *reinterpret_cast<Storage *>(hopper_memory);
    if (threadIdx.x < STAGES) {
        storage.full[threadIdx.x].init(1);
        storage.empty[threadIdx.x].init(CONSUMER_WARPS * PAIR);
        fence_for_copy_engine();
    }
    cluster_sync();
    let_next_kernel_start();
    wait_for_previous_kernel();

    // The shuffle tells the compiler that a whole warp has the same value.
    const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    if (warp >= CONSUMER_WARPS) {
        shrink_registers_to<40>();
        if (threadIdx.x == 32 * CONSUMER_WARPS)
            produce(job, storage);
    } else {
        grow_registers_to<232>();
        consume<T, A_ALONG_K, B_ALONG_K>(job, storage, warp);
    }
    __syncwarp();
    cluster_sync(); // the other block may still signal our barriers
#endif
}

} // namespace gpuk::matmul::hopper
