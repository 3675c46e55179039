// The main kernel of FP16x3 (see fp16x3.cu) with wgmma, on the pipeline of common/pipeline_sm90.cuh. The two blocks of
// a cluster usually have tiles one above the other, and then share B.
//
// Tensor cores truncate as they add, which would bias a long sum. So they sum hi hi' over only 64 of k, and ordinary
// additions, which round, collect those parts. The cross terms are 2^11 times smaller and need no such care.
#pragma once

#include "kernels/cuda/matmul/fp16x3/guard.cuh"

namespace gpuk::matmul::fp16x3 {

// Two ways to keep more SMs busy, of which a launch takes one at most.
struct Schedule {
    // A last wave that would leave half the blocks idle is cut finer. Its tiles take two numbers each, one for each
    // half, and a half is the work of a block's first warpgroup alone.
    unsigned halved_tiles;
    // So many blocks take one tile each, and the others share the tiles of a short last slice.
    unsigned single_blocks;
};

// Tiles are numbered down the columns of a band of rows, and a pair of blocks takes two consecutive numbers. If their
// count is odd, the last block has none, but must keep in step with its partner: it repeats the last tile.
template <int ROWS>
struct TileScheduler {
    TileOrder order;
    unsigned whole, count, stride;

    __device__ TileScheduler(const PackedProduct &product, Schedule schedule)
        : order{unsigned(product.b.padded_lines / COLUMNS), unsigned(product.a.padded_lines / ROWS)},
          whole(order.down * order.across * unsigned(product.original.batch) - schedule.halved_tiles),
          count(whole + 2 * schedule.halved_tiles),
          stride(blockIdx.x < schedule.single_blocks ? count : gridDim.x - schedule.single_blocks) {}

    __device__ bool has_work_for_pair(unsigned number) const { return number - number % PAIR < count; }
    __device__ bool is_half(unsigned number) const { return ROWS > WARPGROUP_ROWS && min(number, count - 1) >= whole; }

    __device__ Coord<int> corner(unsigned number) const {
        number = min(number, count - 1);
        const unsigned halves_before = is_half(number) ? number - whole : 0;
        const unsigned index = number - halves_before + halves_before / 2;
        const unsigned per_matrix = order.down * order.across;
        const uint2 tile = order.tile(index % per_matrix);
        return {int(index / per_matrix), int(tile.x * ROWS + halves_before % 2 * WARPGROUP_ROWS),
                int(tile.y * COLUMNS)};
    }
};

template <class Pipe>
__device__ __forceinline__ void produce(const PackedProduct &product, Schedule schedule, Pipe &pipe) {
    const int my_half = blockIdx.x % PAIR * (COLUMNS / PAIR * ROW_CHUNKS);
    const TileScheduler<Pipe::ROWS> tiles(product, schedule);
    PipelineCursor cursor(pipe);
    for (unsigned number = blockIdx.x; tiles.has_work_for_pair(number); number += tiles.stride) {
        const Coord<int> corner = tiles.corner(number);
        const Coord<int> partner = tiles.corner(number ^ 1);
        const bool same_columns = corner.batch == partner.batch && corner.column == partner.column;
        const uint4 *a = product.a.first_row(corner.batch, corner.row);
        const uint4 *b = product.b.first_row(corner.batch, corner.column);
        const uint32_t a_bytes = sizeof(Pipe::Stage::a) / (tiles.is_half(number) ? 2 : 1);
        const auto copy = [&](auto &stage, Mbarrier &full) {
            tma_load(stage.a, a, a_bytes, full);
            if (same_columns)
                tma_load_multicast<PAIR>(stage.b + my_half, b + my_half, sizeof(stage.b) / PAIR, full);
            else
                tma_load(stage.b, b, sizeof(stage.b), full);
        };
        pdl_wait();
        for (int step = product.steps_of(corner.batch); step > 0; step--) {
            cursor.fill(copy, a_bytes + sizeof(Pipe::Stage::b));
            a += product.a.chunks_per_step();
            b += product.b.chunks_per_step();
        }
    }
}

// The tensor cores would idle if both warpgroups stored their tiles at once. So the second waits while the first runs
// its last LEAD stages, and catches up during the first one's epilogue. Meanwhile the ring must hold those stages and
// the one before. It must also be shorter than two tiles, or the first could arrive at the barrier twice.
struct Stagger {
    static constexpr int LEAD = 4;
    static constexpr int BARRIER = 3; // warpgroup_count has 1 and 2
    int waits_at, lets_go_at;         // steps, or negative for never

    __device__ Stagger(bool has_two_groups, int group, int steps)
        : waits_at(has_two_groups && group == 1 ? steps - LEAD : -1),
          lets_go_at(has_two_groups && group == 0 && steps >= LEAD ? steps - 1 : -1) {}

    __device__ void before(int step) const {
        if (step == waits_at)
            asm volatile("barrier.sync %0, %1;" ::"n"(BARRIER), "n"(2 * WARPGROUP) : "memory");
    }

    __device__ void after(int step) const {
        if (step == lets_go_at)
            asm volatile("barrier.arrive %0, %1;" ::"n"(BARRIER), "n"(2 * WARPGROUP) : "memory");
    }
};

// Starts a stage's two groups of products: hi hi', then the cross terms. A wgmma takes two chunks of each row.
__device__ __forceinline__ void start_products(ulonglong2 descriptors, float (&part)[ITEMS], bool add_to_part,
                                               float (&cross)[ITEMS], bool add_to_cross) {
    const auto [a, b] = descriptors;
    wgmma_fence_operands(part);
    wgmma_fence();
    wgmma_k16<__half>(part, a, b, add_to_part);
    wgmma_k16<__half>(part, a + 2, b + 2, true);
    wgmma_commit_group();
    wgmma_k16<__half>(cross, a, b + LO_CHUNK, add_to_cross);
    wgmma_k16<__half>(cross, a + 2, b + LO_CHUNK + 2, true);
    wgmma_k16<__half>(cross, a + LO_CHUNK, b, true);
    wgmma_k16<__half>(cross, a + LO_CHUNK + 2, b + 2, true);
    wgmma_commit_group();
}

// acc += weight part, once the products in `part` are done.
__device__ __forceinline__ void collect(float (&part)[ITEMS], float weight, float (&acc)[ITEMS]) {
    wgmma_fence_operands(part);
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        acc[i] += weight * part[i];
}

template <class Pipe>
__device__ __forceinline__ void three_products(PipelineCursor<Pipe> &cursor, float (&acc)[ITEMS], int steps, int group,
                                               bool is_half) {
    static_assert(Pipe::ROWS == WARPGROUP_ROWS || (Pipe::STAGES > Stagger::LEAD && Pipe::STAGES < 2 * Stagger::LEAD));
    const Stagger stagger(Pipe::ROWS > WARPGROUP_ROWS && !is_half, group, steps);
    float part[ITEMS];
    float cross[ITEMS];
    for (int step = 0; step < steps; step += 2) {
        stagger.before(step);
        start_products(cursor.wait_full(group), part, false, cross, step > 0);
        wgmma_wait_group<2>();
        cursor.release_previous();
        start_products(cursor.wait_full(group), part, true, cross, true);
        stagger.after(step + 1);
        wgmma_wait_group<1>(); // the last cross terms keep the tensor cores busy during these additions
        cursor.release_previous();
        collect(part, 1, acc);
    }
    cursor.drain(cross);
    collect(cross, 1 / LO_SCALE, acc);
}

// The same with lo lo', for whole numbers of over 11 bits in both factors.
template <class Pipe>
__device__ __forceinline__ void four_products(PipelineCursor<Pipe> &cursor, float (&acc)[ITEMS], int steps, int group) {
    float part[ITEMS];
    float cross[ITEMS];
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        const ulonglong2 stage = cursor.wait_full(group);
        wgmma_fence_operands(part);
        wgmma_fence();
        wgmma_k16<__half>(part, stage.x + LO_CHUNK, stage.y + LO_CHUNK, false);
        wgmma_k16<__half>(part, stage.x + LO_CHUNK + 2, stage.y + LO_CHUNK + 2, true);
        wgmma_commit_group();
        wgmma_wait_group<0>();
        cursor.release_previous();
        collect(part, 1 / (LO_SCALE * LO_SCALE), acc);
        start_products(stage, part, false, cross, step > 0);
        wgmma_wait_group<1>();
        collect(part, 1, acc);
    }
    cursor.drain(cross);
    collect(cross, 1 / LO_SCALE, acc);
}

template <bool FAST, class Pipe>
__device__ __forceinline__ void consume(const PackedProduct &product, Schedule schedule, Pipe &pipe, int group) {
    const TileScheduler<Pipe::ROWS> tiles(product, schedule);
    const LongWholeLines long_lines = *product.long_whole_lines;
    // The shuffle tells the compiler that the lanes agree, which keeps the descriptors in uniform registers.
    const bool has_fourth_product = !FAST && __shfl_sync(ALL_LANES, long_lines.in_a && long_lines.in_b, 0) != 0;
    PipelineCursor cursor(pipe);
    for (unsigned number = blockIdx.x; tiles.has_work_for_pair(number); number += tiles.stride) {
        Coord<int> corner = tiles.corner(number);
        const int steps = product.steps_of(corner.batch);
        if (group == 1 && tiles.is_half(number)) {
            cursor.skip(steps);
            continue;
        }
        corner.row += group * WARPGROUP_ROWS;
        prefetch_for_epilogue(product, corner);
        float acc[ITEMS] = {};
        if (FAST)
            cursor.template multiply<__half>(acc, steps, group);
        else if (has_fourth_product)
            four_products(cursor, acc, steps, group);
        else
            three_products(cursor, acc, steps, group, tiles.is_half(number));
        if (number < tiles.count)
            guarded_epilogue(product, corner, acc, has_fourth_product, pipe.buffers[warp_index()]);
    }
}

template <int GROUPS, bool FAST, class Pipe = Pipeline<GROUPS, COLUMNS>>
__global__ void __launch_bounds__(Pipe::THREADS, 1)
    multiply_by_wgmma(const __grid_constant__ PackedProduct product, Schedule schedule) {
#if GPUK_WGMMA
    run_pipeline<Pipe>([&](Pipe &pipe) { produce(product, schedule, pipe); },
                       [&](Pipe &pipe, int warp) { consume<FAST>(product, schedule, pipe, warp / 4); });
#endif
}

} // namespace gpuk::matmul::fp16x3
