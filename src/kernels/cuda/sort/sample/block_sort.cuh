// One block sorts up to CAPACITY<Code> keys in shared memory.
//
// A narrow slice of a smooth distribution is nearly flat. So one counting pass, with about a bin a key, leaves only
// tiny groups out of order, and a few exchanges between neighbours, in registers, put those right. Clustered keys
// defeat that; a merge sort then carries on from wherever the exchanges got to.
#pragma once

#include "kernels/cuda/sort/sample/gather.cuh"

namespace gpuk::sample {

constexpr uint32_t BIN_VECTORS = 3; // Of four bins, for each thread. Odd, against bank conflicts.
constexpr uint32_t BINS = THREADS * BIN_VECTORS * 4;
constexpr uint32_t EXCHANGE_ROUNDS = 8; // Each moves a key up to two places.
constexpr uint32_t CROWD = 48; // Keys in one thread's bins.
constexpr uint32_t LEAF_BATCH = 4;
template <class Code>
constexpr uint32_t WARP_SPAN = WARP * SPAN<Code>;

template <class Code>
struct Range {
    Code low;
    Code high;
};

template <class Code>
struct SortMemory {
    Range<Code> range;
    alignas(16) uint32_t bins[BINS];
    union {
        RunMap<CAPACITY<Code>> map;
        uint32_t slice_counts[LABELS];
        alignas(16) Code sorted[CAPACITY<Code> + Pack<Code>::SIZE];
    };

    __device__ uint4 *own_bins() { return reinterpret_cast<uint4 *>(bins) + threadIdx.x * BIN_VECTORS; }

    __device__ void clear_bins() {
#pragma unroll
        for (uint32_t i = 0; i < BIN_VECTORS; i++) {
            own_bins()[i] = {};
        }
    }
};

// Says which of `count` keys a thread holds, by calls of visit(slot, row, rows): its keys[slot + i] is its lane of row
// `row + i`, for i < rows. Warps take whole batches of rows, in which no key needs a test and all steps can overlap.
// What is left over goes in the last slot.
template <class Code, class Visit>
__device__ void for_each_batch(uint32_t count, Visit visit) {
    const uint32_t whole_rows = min(count / (WARP * LEAF_BATCH) * LEAF_BATCH, (SPAN<Code> - 1) * WARPS);
#pragma unroll
    for (uint32_t slot = 0; slot < SPAN<Code> - 1; slot += LEAF_BATCH) {
        const uint32_t row = slot * WARPS + warp_index() * LEAF_BATCH;
        if (row < whole_rows) {
            visit(slot, row, LEAF_BATCH);
        }
    }
    if (whole_rows * WARP + threadIdx.x < count) {
        visit(SPAN<Code> - 1, whole_rows + warp_index(), 1);
    }
}

template <class Code>
__device__ Range<Code> range_over_warp(Range<Code> range) {
#pragma unroll
    for (int step = WARP / 2; step > 0; step /= 2) {
        range.low = lesser(range.low, from_lane(range.low, lane_index() ^ step));
        range.high = greater(range.high, from_lane(range.high, lane_index() ^ step));
    }
    return range;
}

template <class Code>
__device__ Range<Code> range_of(const Code (&keys)[SPAN<Code>], uint32_t count) {
    __shared__ Range<Code> of_warp[WARPS];
    Range<Code> range = {LAST_CODE<Code>, 0};
    for_each_batch<Code>(count, [&](uint32_t slot, uint32_t, uint32_t rows) {
#pragma unroll
        for (uint32_t i = slot; i < slot + rows; i++) {
            range = {lesser(range.low, keys[i]), greater(range.high, keys[i])};
        }
    });
    range = range_over_warp(range);
    if (lane_index() == 0) {
        of_warp[warp_index()] = range;
    }
    __syncthreads();
    return range_over_warp(of_warp[lane_index() % WARPS]);
}

// ---- Counting

// Returns how many keys this thread's bins hold.
template <class Code>
__device__ uint32_t turn_counts_into_starts(SortMemory<Code> &memory, uint32_t lead) {
    uint32_t total = 0;
#pragma unroll
    for (uint32_t i = 0; i < BIN_VECTORS; i++) {
        total += sum_of(memory.own_bins()[i]);
    }
    uint32_t next = lead + sum_of_earlier_threads(total);
#pragma unroll
    for (uint32_t i = 0; i < BIN_VECTORS; i++) {
        memory.own_bins()[i] = starts_of(memory.own_bins()[i], next);
    }
    return total;
}

// Places the keys in memory.sorted, from `lead` on, in the order of their bins. Each bin is left holding its end.
// Returns false if exchanges cannot finish the work.
template <class Code, class BinOf>
__device__ bool order_by_bin(const Code (&keys)[SPAN<Code>], uint32_t count, SortMemory<Code> &memory, uint32_t lead,
                             Ruler<Code> ruler, BinOf bin_of) {
    for_each_batch<Code>(count, [&](uint32_t slot, uint32_t, uint32_t rows) {
#pragma unroll
        for (uint32_t i = 0; i < rows; i++) {
            atomicAdd(&memory.bins[bin_of(slot + i, ruler)], 1);
        }
    });
    __syncthreads();
    const uint32_t own_keys = turn_counts_into_starts(memory, lead);
    // Keys alone may crowd a bin and yet be in order, by being equal. Wide codes all differ.
    const bool hopeless = __syncthreads_or(std::is_same_v<Code, WideCode> && own_keys > CROWD);
    ruler.origin = opaque(ruler.origin);
    for_each_batch<Code>(count, [&](uint32_t slot, uint32_t, uint32_t rows) {
        uint32_t places[LEAF_BATCH];
#pragma unroll
        for (uint32_t i = 0; i < rows; i++) {
            places[i] = atomicAdd(&memory.bins[bin_of(slot + i, ruler)], 1);
        }
#pragma unroll
        for (uint32_t i = 0; i < rows; i++) {
            memory.sorted[places[i]] = keys[slot + i];
        }
    });
    // The last warp's windows are filled up with the largest code.
#pragma unroll 1
    for (uint32_t i = count + threadIdx.x; i < (count + WARP_SPAN<Code> - 1) / WARP_SPAN<Code> * WARP_SPAN<Code>; i += THREADS) {
        memory.sorted[lead + i] = LAST_CODE<Code>;
    }
    __syncthreads();
    return !hopeless;
}

// ---- Exchanges between neighbours

// A thread's SPAN<Code> consecutive keys.
template <class Code>
struct Window {
    Code keys[SPAN<Code>];

    __device__ void load(const Code *sorted) {
#pragma unroll
        for (uint32_t i = 0; i < SPAN<Code>; i++) {
            keys[i] = sorted[threadIdx.x * SPAN<Code> + i];
        }
    }

    __device__ void store(Code *sorted) const {
#pragma unroll
        for (uint32_t i = 0; i < SPAN<Code>; i++) {
            sorted[threadIdx.x * SPAN<Code> + i] = keys[i];
        }
    }

    // A round of odd-even transposition. Returns whether the window is now in order.
    __device__ bool exchange() {
        order_pairs_from<0>();
        order_pairs_from<1>();
        bool ordered = true;
#pragma unroll
        for (uint32_t i = 0; i + 1 < SPAN<Code>; i += 2) {
            ordered &= !precedes(keys[i + 1], keys[i]);
        }
        return ordered;
    }

private:
    template <uint32_t FIRST>
    __device__ void order_pairs_from() {
#pragma unroll
        for (uint32_t i = FIRST; i + 1 < SPAN<Code>; i += 2) {
            const Code a = keys[i];
            const Code b = keys[i + 1];
            keys[i] = lesser(a, b);
            keys[i + 1] = greater(a, b);
        }
    }
};

// Returns whether the warp's windows, taken together, came into order.
template <class Code>
__device__ bool exchange_within_warp(Code *sorted) {
    const int lane = lane_index();
    Window<Code> window;
    window.load(sorted);
    Code &head = window.keys[0];
    Code &tail = window.keys[SPAN<Code> - 1];
    bool ordered = false;
#pragma unroll 1
    for (uint32_t round = 0; round < EXCHANGE_ROUNDS && !ordered; round++) {
        const bool ordered_inside = window.exchange();
        const Code before = from_lane(tail, lane - 1);
        const Code after = from_lane(head, lane + 1);
        const bool swap_head = lane > 0 && precedes(head, before);
        const bool swap_tail = lane < WARP - 1 && precedes(after, tail);
        head = swap_head ? before : head;
        tail = swap_tail ? after : tail;
        ordered = __all_sync(ALL_LANES, ordered_inside && !swap_head);
    }
    window.store(sorted);
    return ordered;
}

// A group may lie across the seam between two warps' keys. One warp merges the 16 keys from either side, by a bitonic
// network. Returns whether that was wide enough, as it is if the outermost two stay in place.
template <class Code>
__device__ bool mend_seam(Code *seam) {
    constexpr int HALF = WARP / 2;
    const int lane = lane_index();
    Code *keys = seam - HALF;
    const Code was = keys[lane];
    Code key = was;
#pragma unroll
    for (int step = HALF; step > 0; step /= 2) {
        const Code other = from_lane(key, lane ^ (step == HALF ? WARP - 1 : step));
        key = precedes(other, key) == ((lane & step) == 0) ? other : key;
    }
    keys[lane] = key;
    return key == was || (lane != 0 && lane != WARP - 1);
}

// Returns whether all keys came into order.
template <class Code>
__device__ bool exchange_neighbours(Code *sorted, uint32_t count) {
    const uint32_t warp_first = warp_index() * WARP_SPAN<Code>;
    bool ordered = warp_first >= count || exchange_within_warp(sorted);
    __syncthreads();
    if (warp_first > 0 && warp_first < count) {
        ordered &= mend_seam(sorted + warp_first);
    }
    return __syncthreads_and(ordered);
}

// ---- Merging

// Merges pairs of sorted stretches, each `width` windows long. A thread finds by bisection where its window starts in
// the two stretches, and then takes the smaller head SPAN<Code> times.
template <class Code>
__device__ void merge_round(Code *sorted, uint32_t count, uint32_t width) {
    const uint32_t first = threadIdx.x * SPAN<Code>;
    const uint32_t begin = (threadIdx.x & ~(2 * width - 1)) * SPAN<Code>;
    const uint32_t middle = begin + width * SPAN<Code>;
    const uint32_t end = min(middle + width * SPAN<Code>, count);
    const bool changes =
        first < count && middle < count && sorted[min(first + SPAN<Code>, middle) - 1] > sorted[max(first, middle)];
    Window<Code> window = {};
    if (changes) {
        const uint32_t sum = first + middle; // Of the places of the two heads.
        uint32_t left = max(begin + end, sum) - end;
        for (uint32_t limit = min(first, middle); left < limit;) {
            const uint32_t probe = (left + limit) / 2;
            const bool taken = !precedes(sorted[sum - 1 - probe], sorted[probe]);
            left = taken ? probe + 1 : left;
            limit = taken ? limit : probe;
        }
        uint32_t right = sum - left;
        Code left_head = left < middle ? sorted[left] : LAST_CODE<Code>;
        Code right_head = right < end ? sorted[right] : LAST_CODE<Code>;
#pragma unroll
        for (Code &key : window.keys) {
            const bool from_left = !precedes(right_head, left_head);
            key = from_left ? left_head : right_head;
            const uint32_t next = from_left ? ++left : ++right;
            const Code fresh = next < (from_left ? middle : end) ? sorted[next] : LAST_CODE<Code>;
            left_head = from_left ? fresh : left_head;
            right_head = from_left ? right_head : fresh;
        }
    }
    __syncthreads();
    if (changes) {
        window.store(sorted);
    }
    __syncthreads();
}

template <class Code>
__device__ void merge_sort(Code *sorted, uint32_t count) {
    const uint32_t first = threadIdx.x * SPAN<Code>;
    if (first < count) {
        Window<Code> window;
        window.load(sorted);
        while (!window.exchange()) {
        }
        window.store(sorted);
    }
    __syncthreads();
    const bool has_seam = first > 0 && first < count;
    for (uint32_t width = 1; __syncthreads_or(has_seam && sorted[first - 1] > sorted[first]); width *= 2) {
        merge_round(sorted, count, width);
    }
}

// A guess at how far into its bin a key belongs, out of 2^32. A wrong one costs time, and nothing else.
template <class Code>
__device__ uint32_t place_in_bin(Code key, const Code *bin, uint32_t size, const Ruler<Code> &ruler) {
    // In a stable sort, a crowded bin mostly holds equal keys, which their indices tell apart.
    if constexpr (std::is_same_v<Code, WideCode>) {
        if (upper_half(bin[0]) == upper_half(bin[size - 1])) {
            return uint32_t(key >> 32);
        }
    }
    return ruler.fraction(key);
}

// Counts again, after a first count that left crowded bins. Each old bin gets new bins in proportion to its keys.
template <class Code>
__device__ bool order_by_finer_bin(uint32_t count, const Ruler<Code> &ruler, SortMemory<Code> &memory, uint32_t lead) {
    const uint32_t bins_per_key = (BINS << 16) / count; // In fixed point.
    Code keys[SPAN<Code>] = {};
    uint32_t bins[SPAN<Code>] = {};
    for_each_batch<Code>(count, [&](uint32_t slot, uint32_t row, uint32_t rows) {
#pragma unroll
        for (uint32_t i = 0; i < rows; i++) {
            const Code key = memory.sorted[lead + (row + i) * WARP + lane_index()];
            const uint32_t old = ruler.slice(key);
            const uint32_t begin = old == 0 ? 0 : memory.bins[old - 1] - lead;
            const uint32_t size = memory.bins[old] - lead - begin;
            keys[slot + i] = key;
            bins[slot + i] = (begin + __umulhi(place_in_bin(key, memory.sorted + lead + begin, size, ruler), size)) * bins_per_key >> 16;
        }
    });
    __syncthreads();
    memory.clear_bins();
    __syncthreads();
    return order_by_bin(keys, count, memory, lead, ruler, [&](uint32_t slot, const Ruler<Code> &) { return bins[slot]; });
}

// Orders `count` keys within `range`, held as for_each_batch() says, into memory.sorted from `lead` on. The bins must be
// clear. Returns false if bins were crowded, and sort_crowded() must go on.
template <class Code>
__device__ bool try_sort_in_block(const Code (&keys)[SPAN<Code>], uint32_t count, Range<Code> range,
                                  SortMemory<Code> &memory, uint32_t lead = 0) {
    if (threadIdx.x == 0) {
        memory.range = range;
    }
    auto ruler = Ruler<Code>::over(range.low, range.high, BINS);
    const bool exact = ruler.gives_each_code(1);
    // With bins to spare, equal keys spread over several, so that their atomics need not queue.
    ruler.spread_lanes();
    const bool spread = order_by_bin(keys, count, memory, lead, ruler,
                 [&](uint32_t slot, const Ruler<Code> &by) { return by.slice(keys[slot]); });
    return exact || (spread && exchange_neighbours(memory.sorted + lead, count));
}

// Not inlined, so that its registers do not count against the usual case.
template <class Code>
__device__ __noinline__ void sort_crowded(uint32_t count, uint32_t lead) {
    auto &memory = dynamic_shared<SortMemory<Code>>();
    const bool spread = order_by_finer_bin(count, Ruler<Code>::over(memory.range.low, memory.range.high, BINS), memory, lead);
    if (!spread || !exchange_neighbours(memory.sorted + lead, count)) {
        merge_sort(memory.sorted + lead, count);
    }
}

template <class Code>
__device__ void sort_in_block(const Code (&keys)[SPAN<Code>], uint32_t count, Range<Code> range, SortMemory<Code> &memory) {
    if (!try_sort_in_block(keys, count, range, memory)) {
        sort_crowded<Code>(count, 0);
    }
}

} // namespace gpuk::sample
