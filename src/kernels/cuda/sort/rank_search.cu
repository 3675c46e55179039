// A rank sort that counts for 128 keys at once.
//
// Each block owns 128 keys, and first sorts them among themselves. Then every other key finds, by binary search, the
// gap between those that it falls in, and adds one to that gap's counter. The keys before an owned key are those in
// the gaps before it:
//
//     owned, sorted       12    40    77
//     others in gap     3     5     0
//     place               0+3   1+8   2+8
//
// Seven steps stand in for 128 comparisons, and still no block waits for another.
#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/common/warp.cuh"
#include "kernels/cuda/sort/methods.cuh"

namespace gpuk {
namespace {

constexpr int THREADS = 1024;
constexpr int OWNED = 128;
constexpr int HELPERS = THREADS / OWNED; // neighbouring lanes that work for one owned key
constexpr int BATCH = 4;                 // searches that a thread interleaves

// A spare slot after every 32 puts the keys that one step of the search reads in different banks.
__host__ __device__ constexpr int padded(int index) {
    return index + index / WARP;
}

// Sums term(j) over all owned keys j, with the helpers of one key sharing the work.
template <class Term>
__device__ uint32_t sum_over_owned(Term term) {
    uint32_t sum = 0;
#pragma unroll
    for (uint32_t j = 0; j < OWNED; j += HELPERS) {
        sum += term(j + threadIdx.x % HELPERS);
    }
#pragma unroll
    for (int distance = 1; distance < HELPERS; distance *= 2) {
        sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    }
    return sum;
}

template <class Bits>
struct Batch {
    Bits keys[BATCH];

    __device__ Batch(const Bits *from, uint32_t first, uint32_t end) {
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            keys[i] = from[min(first + i * THREADS, end - 1)];
        }
    }
};

// Keys from `first_owned` on go after owned keys that they tie with, so they search as if they were one larger.
template <class Bits>
__device__ void count_in_gaps(const Batch<Bits> &batch, uint32_t first, uint32_t end, uint32_t first_owned,
                              StableOrder<Bits> order, const Bits *sorted, uint32_t *gaps) {
    const Bits largest = sorted[padded(OWNED - 1)];
    Bits probe[BATCH];
    bool counts[BATCH];
    const Bits *gap[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++) {
        const uint32_t index = first + i * THREADS;
        const Bits code = order.encode(batch.keys[i]);
        const bool earlier = index < first_owned;
        counts[i] = earlier ? code <= largest : code < largest && index >= first_owned + OWNED && index < end;
        probe[i] = earlier ? code : code + 1;
        gap[i] = sorted;
    }
#pragma unroll
    for (int step = OWNED / 2; step > 0; step /= 2) {
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            if (gap[i][padded(step - 1)] < probe[i]) {
                gap[i] += padded(step);
            }
        }
    }
#pragma unroll
    for (int i = 0; i < BATCH; i++) {
        if (counts[i]) {
            atomicAdd(&gaps[gap[i] - sorted], 1);
        }
    }
}

// Sorts each run of `run_length` keys, a multiple of OWNED, on its own. If `codes` is given, the sorted codes go there
// too, with LAST_CODE from n to the end of the grid.
template <class Bits>
__global__ __launch_bounds__(THREADS) void rank_by_searching(const Bits *keys, uint32_t n, uint32_t run_length,
                                                StableOrder<Bits> order, Results<Bits> results, Bits *codes) {
    __shared__ Bits unsorted[OWNED];
    __shared__ Bits sorted[padded(OWNED)];
    __shared__ uint32_t gaps[padded(OWNED)];
    const uint32_t first_owned = blockIdx.x * OWNED;
    const uint32_t begin = first_owned / run_length * run_length;
    const uint32_t end = min(begin + run_length, n);
    const uint32_t own = threadIdx.x / HELPERS;
    const bool exists = first_owned + own < n;
    const bool leads = threadIdx.x % HELPERS == 0;

    const Bits key = keys[min(first_owned + own, n - 1)];
    const uint64_t item = exists && leads ? results.cargo.fetch(first_owned + own) : 0;
    Batch<Bits> next(keys, begin + threadIdx.x, end);
    const Bits code = exists ? order.encode(key) : LAST_CODE<Bits>;
    if (leads) {
        unsorted[own] = code;
        gaps[padded(own)] = 0;
    }
    __syncthreads();

    const uint32_t rank = sum_over_owned([&](uint32_t j) { return j < own ? unsorted[j] <= code : unsorted[j] < code; });
    if (leads) {
        sorted[padded(rank)] = code;
    }
    __syncthreads();

    for (uint32_t first = begin + threadIdx.x; first < end; first += BATCH * THREADS) {
        const Batch<Bits> batch = next;
        next = Batch<Bits>(keys, first + BATCH * THREADS, end);
        count_in_gaps(batch, first, end, first_owned, order, sorted, gaps);
    }
    __syncthreads();

    const uint32_t others = sum_over_owned([&](uint32_t j) { return j <= rank ? gaps[padded(j)] : 0; });
    const uint32_t place = exists ? begin + rank + others : first_owned + own;
    if (leads && exists) {
        results.put(place, key, item);
    }
    if (leads && codes != nullptr) {
        codes[place] = code;
    }
}

} // namespace

void sort_runs_by_searching(Queue &queue, const sort_problem &problem, size_t run_length, void *codes) {
    with_key_bits(problem, [&](auto zero) {
        using Bits = decltype(zero);
        launch(queue, rank_by_searching<Bits>, Shape(round_up(problem.n, run_length) / OWNED, THREADS),
               static_cast<const Bits *>(problem.keys), uint32_t(problem.n), uint32_t(run_length),
               stable_order<Bits>(problem.type, problem.descending), results_of<Bits>(problem),
               static_cast<Bits *>(codes));
    });
}

void sort_by_searching(Queue &queue, const sort_problem &problem) {
    sort_runs_by_searching(queue, problem, round_up(problem.n, OWNED), nullptr);
}

} // namespace gpuk
