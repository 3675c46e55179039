// The method "half-wgmma": F16 and BF16 on the pipeline of common/pipeline_sm90.cuh, in tiles of 128 rows by 64 to 256
// columns. The TMA reads the operands where they lie, through tensor maps, and pads their edges with zeros.
#pragma once

#include <cuda/std/bit>

#include "kernels/cuda/matmul/common/pipeline_sm90.cuh"
#include "kernels/cuda/ptx/tensor_map.cuh"

namespace gpuk::matmul::half {

constexpr int BOX = 64; // the TMA moves boxes this many elements wide: the 128 bytes of a swizzled row
constexpr int WGMMA_ROWS = 2 * WARPGROUP_ROWS;

// What the two blocks of a pair have in common.
enum class Sharing {
    B,      // one tile is above the other
    A,      // they are side by side
    NOTHING // they are any two, which wastes no block where the tiles of a matrix do not pair off
};

// A tile of C, and a slice of k for it. Slices are numbered as in common/reduce_slices.cuh.
struct WgmmaTask {
    Coord<int> corner;
    int matrix_of_c, first_k;
};

template <class T>
struct WgmmaJob {
    TensorMap a, b, c;
    Product<T> product;
    Sharing sharing;
    TileOrder order; // of pairs of tiles, or of tiles if they share nothing
    unsigned pairs;  // in the whole batch
    unsigned slices;
    int steps; // stages per slice; the last may run on past k, into zeros
    bool c_has_map;

    // This block's half of the pair's work. It may lie outside C.
    __device__ WgmmaTask task(unsigned pair, int columns) const {
        const unsigned rank = blockIdx.x % PAIR;
        const unsigned number = sharing == Sharing::NOTHING ? pair * PAIR + rank : pair;
        const unsigned per_matrix = order.down * order.across;
        const unsigned matrix_of_c = number / per_matrix;
        const uint2 index = order.tile(number % per_matrix);
        const unsigned y = sharing == Sharing::B ? index.y * PAIR + rank : index.y;
        const unsigned x = sharing == Sharing::A ? index.x * PAIR + rank : index.x;
        return {{int(matrix_of_c / slices), int(y * WGMMA_ROWS), int(x * columns)},
                int(matrix_of_c),
                int(matrix_of_c % slices) * steps * BOX};
    }
};

// The rows of an operand's boxes. The TMA is slow to make up zeros, so boxes have none beyond a short operand, and
// those wholly outside it are not fetched. What then lies in the tile reaches only sums that are never stored.
template <class T>
__host__ __device__ int box_rows(const Operand<T> &operand) {
    return operand.k_is_contiguous ? at_most(operand.lines, BOX) : BOX;
}

// The boxes that hold some of the `lines` lines from `first` on.
template <class T>
__device__ int boxes_with_lines(const Operand<T> &operand, int first, int lines) {
    return ceil_div(max(0, min(int(operand.lines) - first, lines)), BOX);
}

// Fetches an operand tile as boxes of 64 lines by 64 of k. If it is `shared`, each block fetches every other box.
template <class T, int CHUNKS>
__device__ __forceinline__ void fetch(uint4 (&tile)[CHUNKS], const Operand<T> &operand, const TensorMap &map, int batch,
                                      int line, int boxes, int k, bool shared, Mbarrier &full) {
    const int matrix = operand.batch_stride == 0 ? 0 : batch;
#pragma unroll
    for (int box = 0; box < CHUNKS / GROUP_CHUNKS && box < boxes; box++, line += BOX) {
        const int3 corner = operand.k_is_contiguous ? int3{k, line, matrix} : int3{line, k, matrix};
        if (!shared)
            tma_load_box(tile + box * GROUP_CHUNKS, map, corner, full);
        else if (box % PAIR == blockIdx.x % PAIR)
            tma_load_box_multicast<PAIR>(tile + box * GROUP_CHUNKS, map, corner, full);
    }
}

template <class T, class Pipe>
__device__ __forceinline__ void produce(const WgmmaJob<T> &job, Pipe &pipe) {
    const Operand<T> &a = job.product.a;
    const Operand<T> &b = job.product.b;
    PipelineCursor cursor(pipe);
    for (unsigned pair = blockIdx.x / PAIR; pair < job.pairs; pair += gridDim.x / PAIR) {
        const WgmmaTask task = job.task(pair, Pipe::COLUMNS);
        const Coord<int> corner = task.corner;
        const int boxes_of_a = boxes_with_lines(a, corner.row, Pipe::ROWS);
        const int boxes_of_b = boxes_with_lines(b, corner.column, Pipe::COLUMNS);
        const unsigned bytes = (boxes_of_a * box_rows(a) + boxes_of_b * box_rows(b)) * BOX * sizeof(T);
        pdl_wait();
        for (int k = task.first_k; k < task.first_k + job.steps * BOX; k += BOX) {
            const auto copy = [&](auto &stage, Mbarrier &full) {
                fetch(stage.a, a, job.a, corner.batch, corner.row, boxes_of_a, k, job.sharing == Sharing::A, full);
                fetch(stage.b, b, job.b, corner.batch, corner.column, boxes_of_b, k, job.sharing == Sharing::B, full);
            };
            cursor.fill(copy, bytes);
        }
    }
}

template <class T>
__device__ __forceinline__ uint32_t round_pair(float low, float high) {
    if constexpr (std::is_same_v<T, __half>)
        return cuda::std::bit_cast<uint32_t>(static_cast<__half2_raw>(__floats2half2_rn(low, high)));
    else
        return cuda::std::bit_cast<uint32_t>(static_cast<__nv_bfloat162_raw>(__floats2bfloat162_rn(low, high)));
}

// The quick epilogue: the TMA stores a warp's rows while the warp goes on. The warp's buffer holds two boxes of rounded
// values, which take turns. value(i) is what becomes of acc[i].
template <class T, int COUNT, class Value>
__device__ __forceinline__ void store_by_tma(Value value, const TensorMap &map, Coord<int> corner,
                                             EpilogueBuffer &buffer, int &turn) {
    const int lane = lane_index();
#pragma unroll
    for (int box = 0; box < COUNT / EpilogueBuffer::ITEMS; box++) {
        uint4 *rounded = reinterpret_cast<uint4 *>(&buffer) + turn * WARP_ROWS * ROW_CHUNKS;
        turn ^= 1;
        tma_store_wait_read<1>();
        __syncwarp();
#pragma unroll
        for (int sixteen = 0; sixteen < BOX / 16; sixteen++) {
            uint32_t fragment[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int first = EpilogueBuffer::ITEMS * box + 8 * sixteen + 2 * i;
                fragment[i] = round_pair<T>(value(first), value(first + 1));
            }
            stmatrix_x4(rounded + swizzled(lane % 16, 2 * sixteen + lane / 16), fragment);
        }
        fence_proxy_async();
        __syncwarp();
        if (lane == 0) {
            tma_store_box(map, {corner.column + box * BOX, corner.row, corner.batch}, rounded);
            tma_store_commit();
        }
    }
}

// Partial sums go straight from the registers, since their rows are padded and they need no arithmetic.
template <class T, int COUNT>
__device__ __forceinline__ void store_partial_sums(const float (&acc)[COUNT], const Product<T> &product,
                                                   Coord<int> corner) {
    const int row = corner.row + thread_row();
    const int column = corner.column + thread_column();
    float *first = static_cast<float *>(product.c.data) + product.c.offset(corner.batch, row, column);
#pragma unroll
    for (int i = 0; i < COUNT; i += 2) {
        if (row + row_of_acc(i) < int(product.a.lines) && column + column_of_acc(i) < int(product.b.lines))
            *reinterpret_cast<float2 *>(first + row_of_acc(i) * product.c.row_stride + column_of_acc(i)) = {acc[i],
                                                                                                            acc[i + 1]};
    }
}

// The bias for a thread's accumulators, in a C of type T.
template <class T>
class ThreadBias {
    const T *first;
    int columns_left = 0;
    float of_row[2] = {};

public:
    __device__ ThreadBias(const Product<T> &product, Coord<int> corner) {
        const int row = corner.row + thread_row();
        const int column = corner.column + thread_column();
        first = static_cast<const T *>(product.c.bias) + (product.c.bias_per_row ? row : column);
        if (product.c.bias_per_row) {
            for (int i = 0; i < 2; i++)
                of_row[i] = row + row_of_acc(2 * i) < int(product.a.lines) ? float(first[row_of_acc(2 * i)]) : 0;
        } else {
            columns_left = int(product.b.lines) - column;
        }
    }

    __device__ float of_acc(int i) const {
        return column_of_acc(i) < columns_left ? float(first[column_of_acc(i)]) : of_row[i / 2 % 2];
    }
};

template <class T, class Pipe>
__device__ __forceinline__ void consume(const WgmmaJob<T> &job, Pipe &pipe, int warp) {
    PipelineCursor cursor(pipe);
    int turn = 0;
    for (unsigned pair = blockIdx.x / PAIR; pair < job.pairs; pair += gridDim.x / PAIR) {
        float acc[Pipe::COLUMNS / 2];
        // On a path with no steps the accumulators would be undefined, and ptxas would then run one wgmma at a time.
        __builtin_assume(job.steps > 0);
        // The operands' layouts are part of the instruction.
        if (job.product.a.k_is_contiguous && job.product.b.k_is_contiguous)
            cursor.template multiply<T, true, true>(acc, job.steps, warp / 4);
        else if (job.product.a.k_is_contiguous)
            cursor.template multiply<T, true, false>(acc, job.steps, warp / 4);
        else if (job.product.b.k_is_contiguous)
            cursor.template multiply<T, false, true>(acc, job.steps, warp / 4);
        else
            cursor.template multiply<T, false, false>(acc, job.steps, warp / 4);

        const WgmmaTask task = job.task(pair, Pipe::COLUMNS);
        const Coord<int> corner = {task.matrix_of_c, task.corner.row + warp * WARP_ROWS, task.corner.column};
        if (size_t(task.corner.batch) >= job.product.batch || size_t(corner.row) >= job.product.a.lines)
            continue;
        const float alpha = job.product.c.alpha;
        const auto store = [&](auto value) {
            store_by_tma<T, Pipe::COLUMNS / 2>(value, job.c, corner, pipe.buffers[warp], turn);
        };
        if (job.slices > 1) {
            store_partial_sums(acc, job.product, corner);
        } else if (!job.c_has_map) {
            pipe.buffers[warp].store(acc, job.product,
                                     {size_t(corner.batch), size_t(corner.row), size_t(corner.column)});
        } else if (job.product.c.bias) {
            const ThreadBias<T> bias(job.product, corner);
            store([&](int i) { return fmaf(alpha, acc[i], bias.of_acc(i)); });
        } else {
            store([&](int i) { return alpha * acc[i]; });
        }
    }
    tma_store_wait_read<0>();
}

template <class T, int COLUMNS, class Pipe = Pipeline<2, COLUMNS>>
__global__ void __launch_bounds__(Pipe::THREADS, 1) multiply_by_wgmma(const __grid_constant__ WgmmaJob<T> job) {
#if GPUK_WGMMA
    if (threadIdx.x == Pipe::THREADS - 1) {
        tma_prefetch_map(job.a);
        tma_prefetch_map(job.b);
        if (job.c_has_map)
            tma_prefetch_map(job.c);
    }
    pdl_launch_dependents();
    run_pipeline<Pipe>([&](Pipe &pipe) { produce(job, pipe); },
                       [&](Pipe &pipe, int warp) { consume(job, pipe, warp); });
#endif
}

} // namespace gpuk::matmul::half
