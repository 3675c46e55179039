// The radix sort's second kernel turns counts into starting places, and decides which passes to make.
//
// The host never sees the counts, so the choice is made here. A position at which all keys have the same digit needs
// no pass. And if the high digits of 64-bit keys nearly tell them apart, passes on those alone leave only small
// groups of neighbours to be put in order, which radix_finish.cuh does in one more.
#pragma once

#include "kernels/cuda/common/warp.cuh"
#include "kernels/cuda/sort/radix.cuh"

namespace gpuk::radix {

constexpr int PLAN_THREADS = MAX_POSITIONS * WARP;

// When to sort by the high digits alone.
constexpr int MOST_HIGH_PASSES = 4;
constexpr float LARGEST_EXPECTED_GROUP = 20;
// Keys that repeat heavily make large groups, whatever the high digits promise. They show as an uneven lowest digit.
constexpr float NEARLY_EVEN = 1.02F / DIGITS;

struct Position {
    float chance_of_tie; // that two keys drawn at random have the same digit
    bool varies;
};

// The lowest position of a promising sort by high digits, or 0 if there is none.
__device__ inline int choose_lowest_sorted(const Position (&positions)[MAX_POSITIONS], uint32_t varying, uint64_t n) {
    if (varying == 0 || positions[__ffs(static_cast<int>(varying)) - 1].chance_of_tie > NEARLY_EVEN)
        return 0;
    auto expected_group = static_cast<float>(n);
    for (int p = MAX_POSITIONS - 1; p > 0; p--) {
        expected_group *= positions[p].chance_of_tie;
        if (expected_group <= LARGEST_EXPECTED_GROUP && p <= MAX_POSITIONS - 2) {
            const int passes = __popc(varying >> p);
            const int saved = __popc(varying) - passes;
            return passes <= MOST_HIGH_PASSES && saved >= 2 ? p : 0;
        }
    }
    return 0;
}

// Lays out a pass for each position in the mask, lowest first, so that the last one writes the array that it should.
// If the first would then write what it reads, it is made twice, which changes no order. Returns how many there are.
__device__ inline uint32_t lay_route(Route &route, uint32_t positions, const Arrays &arrays, bool from_spare,
                                     bool to_spare, uint32_t first_number) {
    const uint32_t needed = __popc(positions);
    bool into_spare = to_spare == (needed % 2 == 1);
    const bool repeat_first = from_spare ? into_spare : arrays.in_place && !into_spare;
    const uint32_t length = needed + (repeat_first ? 1 : 0);
    into_spare = into_spare != repeat_first;

    const void *keys = from_spare ? arrays.spare_keys : arrays.input_keys;
    const void *cargo = from_spare ? arrays.spare_cargo : arrays.cargo.from;
    for (uint32_t i = 0; i < length; i++) {
        Pass pass = {keys, into_spare ? arrays.spare_keys : arrays.output_keys,
                     Cargo{cargo, into_spare ? arrays.spare_cargo : arrays.output_cargo, arrays.in_flight},
                     static_cast<uint32_t>(__ffs(static_cast<int>(positions)) - 1), first_number + i};
        if (i + 1 == length && !to_spare) {
            pass.keys_to = arrays.sorted;
            pass.cargo = {cargo, arrays.cargo.to, arrays.cargo.delivery};
        }
        route.passes[i] = pass;
        keys = pass.keys_to;
        cargo = pass.cargo.to;
        into_spare = !into_spare;
        if (i > 0 || !repeat_first)
            positions &= positions - 1;
    }
    return length;
}

__device__ inline void make_plan(Plan &plan, const Position (&positions)[MAX_POSITIONS], int key_size,
                                 const Tiling &tiling, const Arrays &arrays) {
    const bool whole_array = tiling.is_whole_array();
    uint32_t varying = 0;
    for (int p = 0; p < key_size; p++)
        varying |= !whole_array || positions[p].varies ? 1U << p : 0;
    const bool may_finish = whole_array && key_size == MAX_POSITIONS;
    const int lowest = may_finish ? choose_lowest_sorted(positions, varying, tiling.segment_length) : 0;
    if (lowest == 0) {
        // Keys that are all equal still need one pass, to reach the output.
        plan.route.length = lay_route(plan.route, varying != 0 ? varying : 1, arrays, false, false, 1);
        return;
    }
    plan.lowest_sorted = lowest;
    plan.route.length = lay_route(plan.route, varying >> lowest << lowest, arrays, false, true, 1);
    plan.retry_length = lay_route(plan.retry, varying, arrays, true, false, 1 + plan.route.length);
}

// A block takes a segment, a warp a position, and a lane eight digits.
__global__ __launch_bounds__(PLAN_THREADS) void plan_passes(uint64_t *counts, int key_size, Tiling tiling,
                                                            Arrays arrays, Plan *plan) {
    constexpr int SHARE = DIGITS / WARP;
    __shared__ Position positions[MAX_POSITIONS];
    if (blockIdx.x >= tiling.totals().segments)
        return;
    const Segment segment = tiling.segment(blockIdx.x);
    uint64_t *mine = counts + size_t{blockIdx.x} * key_size * DIGITS + threadIdx.x * SHARE;
    uint64_t count[SHARE];
    uint64_t sum = 0;
    float squares = 0;
    bool holds_all = false;
#pragma unroll
    for (int i = 0; i < SHARE; i++) {
        count[i] = mine[i];
        sum += count[i];
        squares += static_cast<float>(count[i]) * static_cast<float>(count[i]);
        holds_all = holds_all || count[i] == segment.length;
    }
    uint64_t start = segment.begin + warp_inclusive_sum(sum) - sum;
#pragma unroll
    for (int i = 0; i < SHARE; i++) {
        mine[i] = start;
        start += count[i];
    }

    const auto n = static_cast<float>(segment.length);
    const Position position = {warp_sum(squares) / (n * n), __any_sync(ALL_LANES, holds_all) == 0};
    if (lane_index() == 0)
        positions[warp_index()] = position;
    __syncthreads();
    if (blockIdx.x == 0 && threadIdx.x == 0)
        make_plan(*plan, positions, key_size, tiling, arrays);
}

} // namespace gpuk::radix
