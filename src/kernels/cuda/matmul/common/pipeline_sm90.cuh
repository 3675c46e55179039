// The warp-specialised pipeline of the wgmma kernels, as described in CUTLASS's "Efficient GEMM in CUDA".
//
// A persistent block takes tile after tile of C. One thread, the producer, has the TMA copy operand tiles into a ring
// of stages in shared memory; GROUPS warpgroups, the consumers, multiply them, 64 rows each. Each stage has two
// mbarriers: consumers read it only after `full`, and the producer refills it only after `empty`.
//
// Blocks run in clusters of two, on tiles with an operand in common. Each fetches half of it, and the TMA multicasts
// that to both. So a stage is empty only when the consumers of both blocks have finished with it.
#pragma once

#include "kernels/cuda/matmul/common/epilogue.cuh"
#include "kernels/cuda/ptx/cluster.cuh"
#include "kernels/cuda/ptx/wgmma.cuh"
#include "kernels/cuda/runtime/launch.cuh"

namespace gpuk::matmul {

constexpr int PAIR = 2;       // blocks in a cluster
constexpr int ROW_CHUNKS = 8; // a row of an operand tile is 128 bytes, in chunks of 16
constexpr int GROUP_CHUNKS = WARPGROUP_ROWS * ROW_CHUNKS;

// Where a chunk lies in the swizzle that wgmma_descriptor describes.
__device__ inline int swizzled(int row, int chunk) {
    return row * ROW_CHUNKS + (chunk ^ (row % 8));
}

template <int GROUPS, int TILE_COLUMNS>
struct Pipeline {
    static constexpr int ROWS = GROUPS * WARPGROUP_ROWS;
    static constexpr int COLUMNS = TILE_COLUMNS;
    static constexpr int CONSUMER_WARPS = GROUPS * WARPGROUP / WARP;
    static constexpr int THREADS = (GROUPS + 1) * WARPGROUP;

    struct Stage {
        uint4 a[ROWS * ROW_CHUNKS];
        uint4 b[COLUMNS * ROW_CHUNKS];
    };
    static_assert(sizeof(Stage) % 1024 == 0 && sizeof(EpilogueBuffer) % 1024 == 0, "the swizzle repeats every 1 KB");
    static constexpr int STAGES = (192 << 10) / sizeof(Stage);

    Stage stages[STAGES];
    EpilogueBuffer buffers[CONSUMER_WARPS];
    Mbarrier full[STAGES], empty[STAGES];

    // One block to an SM, as far as there is work for them.
    static Shape shape(const Device &device, size_t pairs_of_tiles) {
        const size_t clusters = std::min<size_t>(pairs_of_tiles, device.multiprocessors / PAIR);
        return Shape(PAIR * clusters, THREADS).shared(sizeof(Pipeline)).cluster(PAIR).pdl();
    }
};

// One role's way round the ring. An mbarrier's phase flips with each lap.
template <class Pipe>
class PipelineCursor {
public:
    __device__ explicit PipelineCursor(Pipe &pipe) : pipe(pipe) {}

    // The producer's step: waits for the next stage to be empty, and calls copy(stage, full) to put `bytes` in it.
    template <class Copy>
    __device__ __forceinline__ void fill(Copy copy, uint32_t bytes = sizeof(typename Pipe::Stage)) {
        pipe.empty[stage].wait(phase ^ 1); // passes at once on the first lap
        pipe.full[stage].arrive_expect_tx(bytes);
        copy(pipe.stages[stage], pipe.full[stage]);
        advance();
    }

    // A consumer waits for the next stage, and gets the descriptors of its rows of A and of B.
    __device__ __forceinline__ ulonglong2 wait_full(int group) {
        const uint64_t a = wgmma_descriptor(pipe.stages[stage].a + group * GROUP_CHUNKS, GROUP_CHUNKS * sizeof(uint4));
        const uint64_t b = wgmma_descriptor(pipe.stages[stage].b, GROUP_CHUNKS * sizeof(uint4));
        pipe.full[stage].wait(phase);
        return {a, b};
    }

    // It calls this when it has started on that stage, and the products of the stage before are done.
    __device__ __forceinline__ void release_previous() {
        release(previous);
        previous = stage;
        advance();
    }

    // And this at the end of a tile, to wait for the last products.
    template <class Acc, int COUNT>
    __device__ __forceinline__ void drain(Acc (&acc)[COUNT]) {
        wgmma_wait_group<0>();
        wgmma_fence_operands(acc);
        release(previous);
        previous = NONE;
    }

    // A consumer with no part in a tile must still let its stages go.
    __device__ __forceinline__ void skip(int steps) {
#pragma unroll 1
        for (int step = 0; step < steps; step++) {
            pipe.full[stage].wait(phase);
            __syncwarp();
            release(stage);
            advance();
        }
    }

    // A consumer's whole mainloop for a plain product of 16-bit floats, whose stages are 64 deep, or of bytes.
    template <class T, bool A_ALONG_K = true, bool B_ALONG_K = true, class Acc, int COUNT>
    __device__ __forceinline__ void multiply(Acc (&acc)[COUNT], int steps, int group) {
        // 16 of k is two chunks along a row, or else 16 rows.
        constexpr int A_STEP = A_ALONG_K ? 2 : 16 * ROW_CHUNKS;
        constexpr int B_STEP = B_ALONG_K ? 2 : 16 * ROW_CHUNKS;
#pragma unroll 1
        for (int step = 0; step < steps; step++) {
            const auto [a, b] = wait_full(group);
            wgmma_fence();
#pragma unroll
            for (int i = 0; i < 4; i++) {
                if constexpr (std::is_same_v<T, uint8_t>)
                    wgmma_m64n256k32(acc, a + i * A_STEP, b + i * B_STEP, step > 0 || i > 0);
                else
                    wgmma_k16<T, A_ALONG_K, B_ALONG_K>(acc, a + i * A_STEP, b + i * B_STEP, step > 0 || i > 0);
            }
            wgmma_commit_group();
            wgmma_wait_group<1>();
            release_previous();
        }
        drain(acc);
    }

private:
    static constexpr int NONE = -1;
    Pipe &pipe;
    int stage = 0, previous = NONE;
    unsigned phase = 0;

    __device__ void advance() {
        if (++stage == Pipe::STAGES) {
            stage = 0;
            phase ^= 1;
        }
    }

    // Lane b tells block b of the pair.
    __device__ __forceinline__ void release(int done) {
        const unsigned lane = lane_index();
        if (done != NONE && lane < PAIR)
            arrive_in_block(pipe.empty[done], lane);
    }
};

// The body of a kernel: runs produce(pipe) in one thread, and consume(pipe, warp) in the consumers' warps. The
// producer calls pdl_wait itself, once it has worked out where its first tile lies.
template <class Pipe, class Produce, class Consume>
__device__ __forceinline__ void run_pipeline(Produce produce, Consume consume) {
    extern __shared__ __align__(1024) uint4 pipeline_memory[];
    auto &pipe = *reinterpret_cast<Pipe *>(pipeline_memory);
    if (threadIdx.x < Pipe::STAGES) {
        pipe.full[threadIdx.x].init(1);
        pipe.empty[threadIdx.x].init(Pipe::CONSUMER_WARPS * PAIR);
        fence_proxy_async();
        fence_mbarrier_init();
    }
    __syncthreads();
    cluster_arrive();
    cluster_wait();

    // With two consumers the registers run short, and the producer's warpgroup hands over most of its own.
    constexpr bool MOVES_REGISTERS = Pipe::ROWS > WARPGROUP_ROWS;
    const int warp = __shfl_sync(ALL_LANES, warp_index(), 0); // tells the compiler that the lanes agree
    if (warp >= Pipe::CONSUMER_WARPS) {
        if (MOVES_REGISTERS)
            setmaxnreg_dec<40>();
        if (threadIdx.x == Pipe::CONSUMER_WARPS * WARP)
            produce(pipe);
    } else {
        if (MOVES_REGISTERS)
            setmaxnreg_inc<232>();
        pdl_wait();
        consume(pipe, warp);
    }
    pdl_launch_dependents();
    // The other block may still be signalling this one's mbarriers.
    __syncwarp();
    cluster_arrive();
    cluster_wait();
}

} // namespace gpuk::matmul
