// The products of bytes in the modular method (see modular.cu), by wgmma and by mma.sync.
//
// An engine multiplies each plane's rows by its columns, for the tiles that are `wanted`. A task is one tile of one
// plane, and a pair of blocks takes its upper and its lower half. Each of the tile's sixteen warps ends with 16 rows of
// sums, laid out as common/epilogue.cuh shows, and calls finish(task, which warp it is, sums).
#pragma once

#include "kernels/cuda/matmul/modular/workspace.cuh"
#include "kernels/cuda/ptx/cp_async.cuh"

namespace gpuk::matmul::modular {

using Pipe = Pipeline<2, TILE>;
constexpr int SUMS = WARP_ROWS * TILE / WARP; // of a thread
constexpr int HALF_CHUNKS = TILE / PAIR * ROW_CHUNKS;

// Tasks are numbered plane by plane, so that those in work at one time share their operands in L2.
struct Task {
    uint2 tile;
    int plane;

    __device__ Task(const Workspace &work, int number)
        : tile(TileOrder{unsigned(work.down), unsigned(work.across)}.tile(number % work.tiles())),
          plane(number / work.tiles()) {}

    // Its operands at the first step.
    __device__ const uint4 *rows(const Planes &planes) const {
        return planes.step_at(plane, 0) + tile.y * TILE * ROW_CHUNKS;
    }
    __device__ const uint4 *columns(const Workspace &work, const Planes &planes) const {
        return planes.step_at(plane, 0) + (work.first_of_b() + tile.x * TILE) * ROW_CHUNKS;
    }
};

// On the pipeline of common/pipeline_sm90.cuh. The two blocks share the columns.
struct WgmmaEngine {
    static constexpr int THREADS = Pipe::THREADS;

    static Shape shape(const Device &device, size_t tasks) { return Pipe::shape(device, tasks); }

    template <class Wanted, class Finish>
    __device__ __forceinline__ static void multiply(const Workspace &work, const Planes &planes, Wanted wanted,
                                                    Finish finish) {
#if GPUK_WGMMA
        const int half = blockIdx.x % PAIR;
        const int tasks = planes.count * work.tiles();
        const auto produce = [&](Pipe &pipe) {
            pdl_wait();
            PipelineCursor cursor(pipe);
            for (int number = blockIdx.x / PAIR; number < tasks; number += gridDim.x / PAIR) {
                const Task task(work, number);
                if (!wanted(task))
                    continue;
                const uint4 *a = task.rows(planes) + half * HALF_CHUNKS;
                const uint4 *b = task.columns(work, planes) + half * HALF_CHUNKS;
                for (int step = 0; step < planes.steps; step++) {
                    cursor.fill([&](Pipe::Stage &stage, Mbarrier &full) {
                        tma_load_multicast<PAIR>(stage.b + half * HALF_CHUNKS, b, sizeof(stage.b) / PAIR, full);
                        tma_load(stage.a, a, sizeof(stage.a), full);
                    });
                    a += planes.chunks_per_step();
                    b += planes.chunks_per_step();
                }
            }
        };
        const auto consume = [&](Pipe &pipe, int warp) {
            PipelineCursor cursor(pipe);
            for (int number = blockIdx.x / PAIR; number < tasks; number += gridDim.x / PAIR) {
                const Task task(work, number);
                if (!__any_sync(ALL_LANES, wanted(task))) // the vote tells the compiler that the lanes agree
                    continue;
                uint32_t sums[SUMS];
                cursor.template multiply<uint8_t>(sums, planes.steps, warp / 4);
                finish(task, half * Pipe::CONSUMER_WARPS + warp, sums);
            }
        };
        run_pipeline<Pipe>(produce, consume);
#endif
    }
};

// From compute 8.0. All threads copy the next stage while the warps multiply this one.
struct MmaEngine {
    static constexpr int THREADS = Pipe::CONSUMER_WARPS * WARP;
    using Stages = Pipe::Stage[2]; // 96 KiB, which every such GPU has

    static Shape shape(const Device &, size_t tasks) { return Shape(PAIR * tasks, THREADS).shared(sizeof(Stages)); }

    template <class Wanted, class Finish>
    __device__ __forceinline__ static void multiply(const Workspace &work, const Planes &planes, Wanted wanted,
                                                    Finish finish) {
#if GPUK_SM80
        auto &stages = dynamic_shared<Stages>();
        const int half = blockIdx.x % PAIR;
        const Task task(work, blockIdx.x / PAIR);
        if (!wanted(task))
            return;
        const auto start_copy = [&](int step) {
            const size_t offset = step * planes.chunks_per_step();
            copy(stages[step % 2].a, task.rows(planes) + half * HALF_CHUNKS + offset);
            copy(stages[step % 2].b, task.columns(work, planes) + offset);
            cp_async_commit_group();
        };

        uint32_t sums[SUMS] = {};
        start_copy(0);
        for (int step = 0; step < planes.steps; step++) {
            cp_async_wait_group<0>();
            __syncthreads(); // this step's stage is whole, and nobody still reads the other
            if (step + 1 < planes.steps)
                start_copy(step + 1);
            multiply_stage(stages[step % 2], sums);
        }
        finish(task, half * Pipe::CONSUMER_WARPS + warp_index(), sums);
#endif
    }

private:
    template <int CHUNKS>
    __device__ __forceinline__ static void copy(uint4 (&to)[CHUNKS], const uint4 *from) {
#pragma unroll
        for (int i = 0; i < CHUNKS; i += THREADS)
            cp_async_16(to + i + threadIdx.x, from + i + threadIdx.x, sizeof(uint4));
    }

    // One ldmatrix brings two chunks of 16 lines: a fragment of A, or two of B.
    __device__ __forceinline__ static void multiply_stage(const Pipe::Stage &stage, uint32_t (&sums)[SUMS]) {
#pragma unroll
        for (int chunk = 0; chunk < ROW_CHUNKS; chunk += 2) {
            const int place = swizzled(lane_index() % 16, chunk + lane_index() / 16);
            uint32_t rows[4];
            ldmatrix_x4(rows, &stage.a[warp_index() * WARP_ROWS * ROW_CHUNKS + place]);
#pragma unroll
            for (int first = 0; first < TILE; first += 16) {
                uint32_t columns[4];
                ldmatrix_x4(columns, &stage.b[first * ROW_CHUNKS + place]);
                mma_m16n8k32(&sums[first / 2], rows, columns[0], columns[2]);
                mma_m16n8k32(&sums[first / 2 + 4], rows, columns[1], columns[3]);
            }
        }
    }
};

} // namespace gpuk::matmul::modular
