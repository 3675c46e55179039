// A sample sort for one large array of keys alone. It reads and writes the keys three times, where a radix sort needs
// five passes for 32 bits and nine for 64.
//
// Each level splits every bucket into up to 255 children, by bounds taken from a random sample. One, two or three
// levels leave "leaves" that a block can sort in shared memory. docs/sort-large.md has a picture.
//
//     level:   plan_splits -> split_tiles -> place_children      (sample/plan.cuh, split.cuh, place.cuh)
//     last:    sort_leaves                                       (sample/finish.cuh)
//
// This file is the host's part: how many levels, their scratch memory, and the launches. All depend on n alone.
#include <algorithm>
#include <cmath>

#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/sort/methods.cuh"
#include "kernels/cuda/sort/sample/finish.cuh"
#include "kernels/cuda/sort/sample/place.cuh"
#include "kernels/cuda/sort/sample/plan.cuh"
#include "kernels/cuda/sort/sample/split.cuh"

namespace gpuk::sample {
namespace {

constexpr size_t MAX_KEYS = size_t{1} << 31; // A run's offset is a signed 32-bit number.
constexpr uint32_t MOST_FOR_HALF_FAN = 1 << 19;
constexpr int MAX_LEVELS = 3;
constexpr size_t STATIC_SHARED_BYTES = 2048; // At most, in any of the kernels.

// Leaves somewhat fuller than is ideal cost less than another level.
int level_count(uint32_t n) {
    constexpr uint32_t MOST_PER_PARENT = SAMPLED_LEAF * 6 / 5 * MAX_FAN;
    return n <= MOST_PER_PARENT ? 1 : n <= MOST_PER_PARENT * MAX_FAN ? 2 : MAX_LEVELS;
}

// All levels have about the same fan. A lone level makes many leaves however small, to keep the GPU busy.
double fan_for(uint32_t n, int levels) {
    if (levels == 1)
        return n <= MOST_FOR_HALF_FAN ? LABELS / 2 : MAX_FAN;
    return std::min(std::ceil(std::pow(double(n) / SAMPLED_LEAF, 1.0 / levels)), double(MAX_FAN));
}

// Whole batches, and small enough to give every multiprocessor work.
template <class Code>
uint32_t tile_size_for(uint32_t n, const Device &device) {
    const uint32_t share = ceil_div(n, uint32_t(device.multiprocessors));
    return std::min(round_up(share, THREADS * BATCH), MAX_TILE<Code>);
}

// Gives the level its scratch memory, and returns its children.
template <class Code>
Buckets<Code> take_tables(Queue &queue, Level<Code> &level) {
    const uint32_t n = level.parents.key_count;
    const size_t parents = level.parents.count;
    const size_t tiles = slots_in_all(n, level.parents.count, level.tile_size);
    const uint32_t children = slots_in_all(n, level.parents.count, level.child_size);
    level.plans = scratch<Plan<Code>>(queue, parents);
    level.tiles = scratch<Tile>(queue, tiles);
    level.highs = scratch<Code>(queue, parents * LABELS);
    level.tallies = scratch<Tally>(queue, parents * LABELS);
    level.children = scratch<Bucket<Code>>(queue, children);
    level.child_runs = scratch<Run>(queue, tiles * LABELS);
    return {level.child_keys, level.children, level.child_runs, n, children};
}

template <class Code>
void run_level(Queue &queue, const Level<Code> &level) {
    const uint32_t parents = level.parents.count;
    const uint32_t tiles = slots_in_all(level.parents.key_count, parents, level.tile_size);
    launch(queue, plan_splits<Code>, Shape(parents, THREADS).shared(sizeof(SortMemory<Code>)).early(), level);
    launch(queue, split_tiles<Code>, Shape(tiles, THREADS).shared(sizeof(SplitMemory<Code>)).early(), level);
    launch(queue, place_children<Code>, Shape(parents, LABELS).early(), level);
}

template <class Code>
void sort_keys(Queue &queue, const Code *keys, Code *sorted, uint32_t n, KeyOrder<Code> order) {
    const int count = level_count(n);
    const double fan = fan_for(n, count);
    Code *spare = scratch<Code>(queue, n);
    Level<Code> levels[MAX_LEVELS];
    Buckets<Code> buckets = {keys, nullptr, nullptr, n, 1};
    for (int depth = 0; depth < count; depth++) {
        const int to_come = count - 1 - depth;
        Level<Code> &level = levels[depth];
        level.parents = buckets;
        level.order = order;
        level.tile_size = tile_size_for<Code>(n, queue.device);
        level.child_size = to_come == 0 && depth > 0 ? SAMPLED_LEAF : uint32_t(n / std::pow(fan, depth + 1)) + 1;
        level.fills_leaves = to_come == 0 && depth > 0;
        // A lone level's sample is a large part of the time, and small leaves have room for its errors.
        level.samples_per_child = level.child_size < SAMPLED_LEAF ? SAMPLES_PER_CHILD / 2 : SAMPLES_PER_CHILD;
        // Levels take turns so that the last writes to `spare`. The root writes each tile where it read it, so it may
        // work in place.
        level.child_keys = to_come % 2 == 0 ? spare : sorted;
        buckets = take_tables(queue, level);
    }

    for (int depth = 0; depth < count; depth++)
        run_level(queue, levels[depth]);
    launch(queue, sort_leaves<Code>, Shape(buckets.count, THREADS).shared(sizeof(SortMemory<Code>)).early(), buckets,
           order, sorted);
}

} // namespace
} // namespace gpuk::sample

namespace gpuk {

bool sampling_takes(const Queue &queue, const sort_problem &problem) {
    size_t shared_bytes = sample::STATIC_SHARED_BYTES;
    with_key_bits(problem, [&](auto zero) {
        shared_bytes +=
            std::max(sizeof(sample::SortMemory<decltype(zero)>), sizeof(sample::SplitMemory<decltype(zero)>));
    });
    const bool keys_alone = !problem.ranks && !problem.order && !problem.sorted_values;
    return keys_alone && problem.segments.count == 1 && problem.n <= sample::MAX_KEYS &&
           shared_bytes <= queue.device.shared_bytes_per_block;
}

void sort_by_sampling(Queue &queue, const sort_problem &problem) {
    with_key_bits(problem, [&](auto zero) {
        using Code = decltype(zero);
        sample::sort_keys(queue, static_cast<const Code *>(problem.keys), static_cast<Code *>(problem.sorted),
                          uint32_t(problem.n), key_order<Code>(problem.type, problem.descending));
    });
}

} // namespace gpuk
