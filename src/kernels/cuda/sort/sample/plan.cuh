// The step before a split: a block for each parent chooses its children's bounds, and cuts it into tiles.
//
// A random sample of the parent decides. If it is spread evenly, the children are slices of equal width, which cost
// a multiplication a key. Otherwise their bounds are the sample's quantiles, which suit any keys but cost a search.
#pragma once

#include "kernels/cuda/sort/sample/block_sort.cuh"

namespace gpuk::sample {

constexpr uint32_t SAMPLES_PER_CHILD = 32;
constexpr float UNEVEN_DEVIATIONS = 3; // how far from even a sample may look by chance

// ---- Tiles

template <class Code>
__device__ void cut_into_tiles(const Level<Code> &level, const Bucket<Code> &parent, Slots tiles) {
    const Run *runs = level.parents.runs + parent.first_run;
    const uint32_t stored = parent.low == parent.high ? 0 : parent.size;
    const uint32_t run_count = stored == 0 ? 0 : parent.run_count;
    for (uint32_t i = threadIdx.x; i < tiles.count; i += THREADS) {
        const uint32_t first = min(i * level.tile_size, stored);
        const uint32_t size = min(stored - first, level.tile_size);
        const Run *first_run = runs;
        const Run *last_run = runs;
        for (uint32_t left = run_count; left > 1; left -= left / 2) {
            first_run = narrow_down(first_run, left, first);
            last_run = narrow_down(last_run, left, first + size - 1);
        }
        level.tiles[tiles.first + i] = {blockIdx.x,
                                        first,
                                        size,
                                        parent.begin + first,
                                        uint32_t(first_run - level.parents.runs),
                                        uint32_t(last_run - first_run) + 1};
    }
}

// ---- The sample

__device__ inline uint32_t scramble(uint32_t bits) {
    bits = (bits ^ bits >> 16) * 0x7feb352dU;
    bits = (bits ^ bits >> 15) * 0x846ca68bU;
    return bits ^ bits >> 16;
}

// A random place in each of `count` equal stretches. The seed is the cycle counter, so no input can be built against
// it, not even for a graph that is replayed. The sort's result does not depend on it.
class RandomPlaces {
public:
    __device__ RandomPlaces(uint32_t count, uint32_t key_count, long long cycles)
        : seed(scramble(uint32_t(cycles))), stretch(UINT32_MAX / count), size(key_count) {}

    __device__ uint32_t operator[](uint32_t number) const {
        return __umulhi(number * stretch + __umulhi(scramble(seed + number), stretch), size);
    }

private:
    uint32_t seed;
    uint32_t stretch; // as a fraction of the size, out of 2^32
    uint32_t size;
};

// Each thread draws `held` keys, a whole number of batches.
template <class Code, class Format>
__device__ void sample_root(Code (&sample)[SPAN<Code>], uint32_t held, const Format &format, uint32_t n) {
    const RandomPlaces places(held * THREADS, n, clock64());
#pragma unroll
    for (uint32_t i = 0; i < SPAN<Code> - 1; i++)
        sample[i] = i < held ? format.load(places[i * THREADS + threadIdx.x]) : 0;
#pragma unroll
    for (uint32_t i = 0; i < SPAN<Code> - 1; i++)
        sample[i] = format.encode(sample[i], places[i * THREADS + threadIdx.x]);
}

// Deeper levels draw millions of keys, so each random read fetches a batch. Regrouping has parted keys that were
// neighbours in the input; were a batch all alike, the sample would be smaller, but still random.
template <class Code>
__device__ void sample_runs(Code (&sample)[SPAN<Code>], uint32_t held, const Buckets<Code> &parents,
                            const Bucket<Code> &parent) {
    const uint32_t batches = held / LEAF_BATCH;
    const RandomPlaces places(batches * THREADS, parent.size, clock64());
    RunWalker walker(parents.runs + parent.first_run, parent.run_count, places[threadIdx.x * batches]);
#pragma unroll
    for (uint32_t i = 0; i < SPAN<Code> - 1; i++)
        if (i < held)
            sample[i] = parents.keys[walker.place_of(places[threadIdx.x * batches + i / LEAF_BATCH], i % LEAF_BATCH)];
}

// Pearson's chi-squared test: do even slices share the sample equally, but for chance?
template <class Code>
__device__ bool looks_even(const Code (&sample)[SPAN<Code>], uint32_t held, const EvenCuts<Code> &cuts, uint32_t slices,
                           uint32_t *counts) {
    if (threadIdx.x < LABELS)
        counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (uint32_t i = 0; i < SPAN<Code>; i++)
        if (i < held)
            atomicAdd(&counts[cuts.child_of(sample[i])], 1);
    __syncthreads();
    uint32_t squares = 0;
    for (uint32_t slice = lane_index(); slice < slices; slice += WARP)
        squares += counts[slice] * counts[slice];
    const auto samples = static_cast<float>(held * THREADS);
    const auto by_chance = static_cast<float>(slices);
    const float chi_squared = static_cast<float>(sum_over_warp(squares)) * by_chance / samples - samples;
    return chi_squared <= by_chance + UNEVEN_DEVIATIONS * sqrtf(2 * by_chance);
}

// The upper bound of a child, from the sorted sample. Where a value is the quantile of several children, the first of
// them stops short of it. The second then holds that value alone, and needs no sorting.
template <class Code>
__device__ Code bound_by_quantile(const Code *sorted, uint32_t count, uint32_t child, uint32_t fan,
                                  const Bucket<Code> &parent) {
    const auto quantile = [&](uint32_t c) { return c + 1 < fan ? sorted[(c + 1) * count / fan] : parent.high; };
    const Code value = quantile(child);
    const Code previous = child == 0 ? parent.low : quantile(child - 1);
    const bool first_of_several = child + 1 < fan && previous < value && value == quantile(child + 1);
    return first_of_several ? value - 1 : value;
}

template <class Format, class Code = typename Format::Code>
__global__ __launch_bounds__(THREADS, 2) void plan_splits(const __grid_constant__ Level<Code> level,
                                                          const __grid_constant__ Format format) {
    auto &memory = dynamic_shared<SortMemory<Code>>();
    follow_previous_kernel();
    const Bucket<Code> parent = level.parents[blockIdx.x];
    const Slots tiles = slots_of(parent, blockIdx.x, level.tile_size);
    const uint32_t child = threadIdx.x;
    const uint32_t fan = min(slots_of(parent, blockIdx.x, level.child_size).count, MAX_FAN);

    // A parent with no more values than children needs no sample, nor does one with a single child.
    Plan<Code> plan = {parent.low, EvenCuts<Code>::over(parent.low, parent.high, fan), 1, fan, tiles.first * LABELS,
                       tiles.count};
    Code high = plan.cuts.high_of(child, parent.high);
    if (fan > 1 && !plan.cuts.parts_all_codes()) {
        const uint32_t held =
            min(ceil_div(level.samples_per_child * fan, THREADS * LEAF_BATCH) * LEAF_BATCH, SPAN<Code> - 1);
        Code sample[SPAN<Code>] = {};
        if (level.parents.is_root())
            sample_root(sample, held, format, parent.size);
        else
            sample_runs(sample, held, level.parents, parent);
        memory.clear_bins();
        const Range<Code> range = range_of(sample, held * THREADS);

        const uint32_t slices = level.fills_leaves ? min(parent.size / EVEN_LEAF<Code> + 1, fan) : fan;
        plan.cuts = EvenCuts<Code>::over(range.low, range.high, slices);
        plan.even = looks_even(sample, held, plan.cuts, slices, memory.slice_counts);
        if (plan.even) {
            plan.fan = slices;
            high = plan.cuts.high_of(child, parent.high);
        } else {
            sort_in_block(sample, held * THREADS, range, memory);
            high = bound_by_quantile(memory.sorted, held * THREADS, child, fan, parent);
        }
    }

    if (child < LABELS) {
        // No tile will count a parent of one value, so its first child inherits the count.
        const bool inherits = child == 0 && parent.low == parent.high;
        level.highs[blockIdx.x * LABELS + child] = high;
        level.tallies[blockIdx.x * LABELS + child] = tally_of(inherits ? parent.size : 0, 0);
    }
    if (child == 0)
        level.plans[blockIdx.x] = plan;
    if (!level.parents.is_root())
        cut_into_tiles(level, parent, tiles);
}

} // namespace gpuk::sample
