// The first kernel of FP16x3. It scales each line so that its largest value is near the top of float16's range, splits
// the values into hi and lo, and writes them as the tiles that the tensor cores read.
//
// No value can be scaled before its whole line has been seen. So the blocks of a cluster share out a few lines along
// k and hold them in registers while they agree on the ranges: the input is read once. A line too long for that, as
// on GPUs without clusters, takes several rounds, and all but the last are read twice.
#pragma once

#include <cuda/std/bit>

#include "kernels/cuda/matmul/fp16x3/packed.cuh"

namespace gpuk::matmul::fp16x3 {

constexpr int MAX_PACK_THREADS = 512;
constexpr int MAX_PACK_CLUSTER = 8;
constexpr int PACK_OCTETS = 4;       // a thread holds this many runs of eight values along k
constexpr int PACK_QUAD_DEPTH = 128; // and so four threads hold this much of a line
constexpr int OCTET_STEP = 4 * 8;    // they take its octets in turn

// How much of k a block holds if it takes `lines` lines.
__host__ __device__ constexpr int pack_depth(int threads, int lines) {
    return threads / lines * PACK_OCTETS * 8;
}

struct alignas(16) Octet {
    float at[8];
};

// The magnitudes on a line, as twice their bits: as integers these sort like the values, with NaN above infinity.
struct alignas(16) Range {
    unsigned largest = 0;
    unsigned below_smallest = ~0U; // one less than the smallest that is not zero; zero wraps round and drops out
    LineSummary summary;

    __device__ void include(float value) {
        const unsigned magnitude = 2 * __float_as_uint(value);
        include({magnitude, magnitude - 1, {}});
    }

    // Takes octets that start OCTET_STEP apart, from k on, and lie in one run of LineSummary::SUPPORT_DEPTH.
    __device__ void include(const Octet (&octets)[PACK_OCTETS], int k) {
        Range own;
#pragma unroll
        for (int i = 0; i < PACK_OCTETS * 8; i++)
            own.include(octets[i / 8].at[i % 8]);
        own.summary.support = own.largest != 0 ? 1U << (k / LineSummary::SUPPORT_DEPTH) : 0;
        include(own);
#pragma unroll
        for (int i = 0; i < PACK_OCTETS * 2; i++) {
            if (!summary.is_whole())
                break;
            const float *four = &octets[i / 2].at[i % 2 * 4];
            summary.include({four[0], four[1], four[2], four[3]}, k + i / 2 * OCTET_STEP + i % 2 * 4);
        }
    }

    __device__ void include(Range other) {
        largest = max(largest, other.largest);
        below_smallest = min(below_smallest, other.below_smallest);
        summary.bits |= other.summary.bits;
        summary.support |= other.summary.support;
    }

    // Dividing by 2 to this power puts the largest in [2^13, 2^15). It is even, so that the scale has an exact square
    // root.
    __device__ int scale_exponent() const { return max(exponent(largest) - 13, -126) & ~1; }

    __device__ bool is_finite() const { return exponent(largest) < 128; }

    // Whether the line holds an infinity, a NaN, or a value that scales to below float16's normal range.
    __device__ bool is_wide() const {
        const bool subnormal = exponent(below_smallest) == -127;
        return !is_finite() || subnormal || exponent(below_smallest) - scale_exponent() < -14;
    }

private:
    __device__ static int exponent(unsigned magnitude) { return int(magnitude >> 24) - 127; }
};

__device__ inline float power_of_two(int exponent) {
    return __int_as_float((exponent + 127) << 23);
}

// The first `count` values come from memory, `stride` apart; the rest are zeros.
__device__ inline Octet load_octet(const float *from, size_t stride, int count, bool vectors) {
    Octet octet;
    if (vectors && count >= 8) {
        reinterpret_cast<float4 *>(octet.at)[0] = reinterpret_cast<const float4 *>(from)[0];
        reinterpret_cast<float4 *>(octet.at)[1] = reinterpret_cast<const float4 *>(from)[1];
        return octet;
    }
#pragma unroll
    for (int i = 0; i < 8; i++, from += stride)
        octet.at[i] = i < count ? *from : 0.0F;
    return octet;
}

// Splits and writes the octet that starts at `k` on a line of the stack.
template <bool FAST>
__device__ inline void store_hi_and_lo(const PackedOperand &packed, int line, int k, const Octet &octet, float scale) {
    alignas(16) __half2 hi[4];
    alignas(16) __half2 lo[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const float x = octet.at[2 * i] * scale;
        const float y = octet.at[2 * i + 1] * scale;
        hi[i] = __floats2half2_rn(x, y);
        lo[i] = __floats2half2_rn((x - __low2float(hi[i])) * LO_SCALE, (y - __high2float(hi[i])) * LO_SCALE);
    }
    uint4 *step = packed.chunks + unsigned(k) / row_depth(FAST) * packed.chunks_per_step();
    const int chunk = unsigned(k) % row_depth(FAST) / 8;
    step[swizzled(line, chunk)] = *reinterpret_cast<const uint4 *>(hi);
    if (!FAST)
        step[swizzled(line, LO_CHUNK + chunk)] = *reinterpret_cast<const uint4 *>(lo);
}

// The shared memory in which a cluster's blocks agree on their lines' ranges. Each sends its own to all the others,
// which needs no fence, unlike reading theirs after a barrier. The whole block calls each function once.
template <int LINES>
struct Agreement {
    Range own[LINES];
    Range received[MAX_PACK_CLUSTER][LINES];
    Mbarrier landed;

    __device__ void prepare([[maybe_unused]] int blocks) {
        if (threadIdx.x < LINES)
            own[threadIdx.x] = Range{};
#if GPUK_SM90
        if (blocks > 1) {
            if (threadIdx.x == 0) {
                landed.init(1);
                fence_mbarrier_init();
            }
            cluster_arrive();
        }
#endif
        __syncthreads();
    }

    // From the range of a thread's part of a line to that of all of it.
    __device__ Range agree(Range range, int line, [[maybe_unused]] int blocks) {
        atomicMax(&own[line].largest, range.largest);
        atomicMin(&own[line].below_smallest, range.below_smallest);
        atomicOr(&own[line].summary.bits, range.summary.bits);
        atomicOr(&own[line].summary.support, range.summary.support);
        __syncthreads();
#if GPUK_SM90
        if (blocks > 1) {
            if (threadIdx.x == 0)
                landed.arrive_expect_tx(blocks * sizeof own);
            cluster_wait(); // every block has started
            for (int i = threadIdx.x; i < blocks * LINES; i += blockDim.x)
                store_in_block(&received[blockIdx.x % blocks][i % LINES], cuda::std::bit_cast<uint4>(own[i % LINES]),
                               landed, i / LINES);
            landed.wait(0);
#pragma unroll 1
            for (int block = 0; block < blocks; block++)
                range.include(received[block][line]);
            return range;
        }
#endif
        return own[line];
    }
};

// Where the `index`-th line to be packed lies. A's go before B's. If both have a batch, that holds for each matrix,
// from the last: a short last slice then starts early, and L2 ends up with what is multiplied first.
struct LinePlace {
    bool is_a;
    int matrix, line;

    __device__ LinePlace(const PackedOperand &a, const PackedOperand &b, unsigned index) {
        if (a.matrices == b.matrices) {
            const unsigned both = a.padded_lines + b.padded_lines;
            matrix = a.matrices - 1 - int(index / both);
            is_a = int(index % both) < a.padded_lines;
            line = int(index % both) - (is_a ? 0 : a.padded_lines);
        } else {
            is_a = int(index) < a.stacked_lines();
            const unsigned stacked = index - (is_a ? 0 : a.stacked_lines());
            matrix = int(stacked / (is_a ? a : b).padded_lines);
            line = int(stacked % (is_a ? a : b).padded_lines);
        }
    }
};

// A cluster of `blocks` blocks takes LINES lines.
template <int LINES, bool FAST>
__global__ void __launch_bounds__(MAX_PACK_THREADS, 2)
    pack_lines(const __grid_constant__ PackedProduct product, int blocks) {
    __shared__ uint4 agreement_memory[sizeof(Agreement<LINES>) / sizeof(uint4)];
    auto &agreement = *reinterpret_cast<Agreement<LINES> *>(agreement_memory);
    agreement.prepare(blocks);

    const LinePlace first(product.a, product.b, blockIdx.x / blocks * LINES);
    const Operand<float> &operand = first.is_a ? product.original.a : product.original.b;
    const PackedOperand &packed = first.is_a ? product.a : product.b;
    const int my_line = threadIdx.x / 4 % LINES;
    const int line = first.line + my_line;
    const int stacked_line = first.matrix * packed.padded_lines + line;
    const float *values = operand.at(first.matrix, line, 0);
    const int length = line < int(operand.lines) ? product.depth_of(first.matrix) : 0;
    const bool vectors = operand.k_is_contiguous && operand.is_aligned();

    Octet held[PACK_OCTETS];
    const auto load = [&](int k) {
#pragma unroll
        for (int i = 0; i < PACK_OCTETS; i++, k += OCTET_STEP)
            held[i] = load_octet(values + k * operand.k_stride, operand.k_stride, length - k, vectors);
    };
    const int depth = pack_depth(blockDim.x, LINES);
    const int round_depth = blocks * depth;
    const int padded_length = product.steps_of(first.matrix) * row_depth(FAST);
    const int first_k = blockIdx.x % blocks * depth + threadIdx.x / (4 * LINES) * PACK_QUAD_DEPTH + threadIdx.x % 4 * 8;
    pdl_wait();
    pdl_launch_dependents();

    // Forwards along k, to find the range.
    Range range;
    range.summary.bits = FAST ? FINITE : ZEROS; // FAST promises no exactness
    int k = first_k;
    for (;; k += round_depth) {
        load(k);
        range.include(held, k);
        if (k + round_depth >= padded_length)
            break;
    }
    range = agreement.agree(range, my_line, blocks);

    // And back, starting with the values that are still held.
    const float scale = power_of_two(-range.scale_exponent());
    for (;; load(k)) {
#pragma unroll
        for (int i = 0; i < PACK_OCTETS; i++)
            if (k + i * OCTET_STEP < padded_length)
                store_hi_and_lo<FAST>(packed, stacked_line, k + i * OCTET_STEP, held[i], scale);
        if (k == first_k)
            break;
        k -= round_depth;
    }

    // What the guard needs.
    if (first_k == 0) {
        const float sqrt_scale = range.largest == 0 ? 0 : power_of_two(range.scale_exponent() / 2);
        packed.sqrt_scales[stacked_line] = range.is_wide() ? -sqrt_scale : sqrt_scale;
        packed.summaries[stacked_line] = {range.is_finite() ? range.summary.bits : ANY, range.summary.support};
        if (range.summary.kind() == WHOLE_23_BITS)
            (first.is_a ? product.long_whole_lines->in_a : product.long_whole_lines->in_b) = true;
    }
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        *product.flagged_elements.count = 0;
        *product.flagged_tiles.count = 0;
    }
}

} // namespace gpuk::matmul::fp16x3
