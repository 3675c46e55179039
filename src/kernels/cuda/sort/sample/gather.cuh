// Reads a bucket's keys, which lie in runs all over the array.
#pragma once

#include "kernels/cuda/sort/sample/steps.cuh"

namespace gpuk::sample {

// One step of the search for the run that holds a bucket's key `index`: of `count` runs, count - count / 2 remain.
__device__ inline const Run *narrow_down(const Run *runs, uint32_t count, uint32_t index) {
    return runs + (runs[count / 2 - 1].end <= index ? count / 2 : 0);
}

// Tells one thread where a bucket's keys lie, if asked in rising order.
class RunWalker {
public:
    __device__ RunWalker(const Run *runs, uint32_t count, uint32_t first_index) : at(runs) {
        for (; count > 1; count -= count / 2)
            at = narrow_down(at, count, first_index);
        run = *at;
    }

    // With `further`, the place of a key that much later, as far as the same run goes.
    __device__ uint32_t place_of(uint32_t index, uint32_t further = 0) {
        while (index >= run.end)
            run = *++at;
        return min(index + further, run.end - 1) + run.offset;
    }

private:
    const Run *at;
    Run run;
};

// Lets a block read up to MOST keys with no search and no branch, however short the runs. For each row of 32 keys
// it notes the run of the first key, and marks the keys that start another. A lane counts the marks up to its own.
template <uint32_t MOST>
struct RunMap {
    struct alignas(8) Row {
        uint32_t first_run;
        uint32_t marks;
    };
    Row rows[MOST / WARP];
    int32_t offsets[MOST];

    // A barrier must come between this and build().
    __device__ void clear() {
        static_assert(MOST / WARP <= THREADS);
        if (threadIdx.x < MOST / WARP)
            rows[threadIdx.x] = {};
    }

    // The whole block maps the bucket's keys first .. first + count - 1, which the given runs cover.
    __device__ void build(const Run *runs, uint32_t run_count, uint32_t first, uint32_t count) {
#pragma unroll 1
        for (uint32_t r = threadIdx.x; r < run_count; r += THREADS) {
            const Run run = runs[r];
            const uint32_t begin = r == 0 ? 0 : runs[r - 1].end - first;
            offsets[r] = run.offset + int32_t(first);
            note_run(r, begin, min(run.end - first, count));
        }
        __syncthreads();
    }

    // The offset of this lane's key in a row.
    __device__ int32_t offset_in(uint32_t row) const {
        const uint32_t up_to_this_lane = ALL_LANES >> (WARP - 1 - lane_index());
        const Row found = rows[row];
        return offsets[found.first_run + __popc(found.marks & up_to_this_lane)];
    }

private:
    __device__ void note_run(uint32_t run, uint32_t begin, uint32_t end) {
        if (begin % WARP != 0)
            atomicOr(&rows[begin / WARP].marks, 1U << begin % WARP);
#pragma unroll 1
        for (uint32_t row = ceil_div(begin, WARP); row * WARP < end; row++)
            rows[row].first_run = run;
    }
};

} // namespace gpuk::sample
