// What a warpgroup (four warps) does with one tile of a single-pass scan; scan.cu has the overview. The tile lies in
// shared memory or in registers, and each thread owns some consecutive items:
//
//     1. prepare     pad the tile, and flag the heads of segments
//     2. reduce      each thread sums its items, and the group scans those sums
//     3. look back   publish the tile's total, and learn the sum of all earlier tiles
//     4. scan        each thread goes over its items again, starting from all that lies before them
//     5. store       the whole tile; or, for a segmented reduction, only the last result of each segment
#pragma once

#include "kernels/cuda/ptx/tma.cuh"
#include "kernels/cuda/scan/look_back.cuh"
#include "kernels/scan.h"

namespace gpuk::scan {

constexpr int GROUP_WARPS = 4;
constexpr int GROUP_THREADS = GROUP_WARPS * WARP;
constexpr int MAX_VECS = 15; // for a thread; always odd, so that neighbouring threads start in different banks

struct Warpgroup {
    int index, rank; // in the block, and of this thread in the group

    __device__ int warp() const { return rank / WARP; }
    __device__ bool leads() const { return rank == 0; }
    __device__ bool is_last() const { return rank == GROUP_THREADS - 1; }
    __device__ void sync() const { __barrier_sync_count(index + 1, GROUP_THREADS); }
};

// ---- Tiles. A slot is a place in one. They start on cache lines of the input, so the first may have empty slots. ----

struct Slots {
    int begin, end;

    __device__ bool holds(int64_t slot) const { return slot >= begin && slot < end; }
    __device__ int size() const { return end - begin; }
    __device__ Slots within(int low, int high) const { return {max(begin, low), max(min(end, high), max(begin, low))}; }
    template <class T>
    __device__ Slots whole_vecs() const {
        return within(round_up(begin, Vec<T>::SIZE), end - end % Vec<T>::SIZE);
    }
};

struct Tile {
    int64_t origin; // the array index of slot 0, which may be negative
    Slots filled;
};

struct Tiling {
    size_t n;
    int skew; // empty slots before the first element
    int vecs_per_thread, slots;
    uint32_t tiles;

    // n, past the last tile.
    __device__ size_t first_element(uint32_t tile) const { return tile == 0 ? 0 : min(size_t(tile) * slots - skew, n); }

    __device__ Tile operator[](uint32_t tile) const {
        const int64_t origin = int64_t(tile) * slots - skew;
        return {origin, {tile == 0 ? skew : 0, tile == tiles - 1 ? int(int64_t(n) - origin) : slots}};
    }
};

// ---- Segments. Offsets come unchecked: bad ones give wrong results and a fault, but never lead outside an array. ----

struct SegmentRange {
    size_t begin, end;
};

struct Segments : gpuk_segments {
    size_t length;         // of each, if there are no offsets
    size_t chunk_first;    // where this launch's input lies in the whole array
    size_t *first_of_tile; // with offsets: the segment that holds each tile's first element, from index_segments

    __device__ size_t start(size_t segment) const { return offsets ? offsets[segment] : segment * length; }

    // Those that start or end in the tile are among these.
    __device__ SegmentRange touching(const Tiling &tiling, uint32_t tile) const {
        if (count == 1)
            return {0, 1};
        if (offsets)
            return {first_of_tile[tile], min(first_of_tile[tile + 1] + 1, count)};
        const size_t last_element = tiling.first_element(tile + 1) - 1;
        return {(chunk_first + tiling.first_element(tile)) / length, (chunk_first + last_element) / length + 1};
    }

    // Calls visit(segment, slot of its first element, slot of its last) for each that is not empty. Either slot may
    // lie outside the tile.
    template <class Visit>
    __device__ void for_each(Warpgroup group, SegmentRange range, Tile tile, Visit visit) const {
        constexpr int IN_FLIGHT = 2;
        const size_t origin = chunk_first + size_t(tile.origin);
        for (size_t first = range.begin + group.rank; first < range.end; first += IN_FLIGHT * GROUP_THREADS) {
            size_t starts[IN_FLIGHT];
            size_t ends[IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++) {
                const size_t segment = first + size_t(i * GROUP_THREADS);
                starts[i] = start(min(segment, range.end));
                ends[i] = start(min(segment + 1, range.end));
            }
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++)
                if (starts[i] < ends[i])
                    visit(first + i * GROUP_THREADS, int64_t(starts[i] - origin), int64_t(ends[i] - 1 - origin));

            // Millions of empty segments may lie at one place, so gallop over them.
            if (starts[0] == ends[IN_FLIGHT - 1]) {
                size_t leap = IN_FLIGHT * GROUP_THREADS;
                while (first + 2 * leap <= range.end && start(first + 2 * leap) == starts[0])
                    leap *= 2;
                first += leap - IN_FLIGHT * GROUP_THREADS;
            }
        }
    }
};

// ---- What the phases share ----

// The sum of the earlier chunks of a host array, with what their many additions rounded away (compensated summation).
template <class T>
struct Carry {
    T sum, error;
};

template <class Op, class T = typename Op::Value>
struct Job {
    static_assert(sizeof(Carry<T>) <= SCAN_CARRY_BYTES);
    Op op;
    scan_output output;
    const T *in;
    T *out;
    const Carry<T> *carry_in;
    Carry<T> *carry_out;
    Tiling tiling;
    Segments segments;
    Tree tree;
};

// A warpgroup's shared memory, apart from its tile.
template <class T>
struct GroupState {
    static_assert(MAX_VECS * Vec<T>::SIZE <= 64, "a thread's head flags fit one word");
    static constexpr int FLAG_WORDS = GROUP_THREADS * MAX_VECS * Vec<T>::SIZE / 32 + 2; // heads_from reads on

    Ticket ticket;
    Aggregate<T> warp_totals[GROUP_WARPS], level_totals[LEVELS];
    uint32_t head_flags[FLAG_WORDS]; // a bit for each slot

    // For a group that takes one tile.
    __device__ void draw_ticket(Warpgroup group, const Tree &tree) {
        if (group.leads()) {
            ticket = tree.draw();
            tree.prefetch_leaf(ticket);
        }
        group.sync();
    }

    __device__ void clear_heads(Warpgroup group) {
        for (int i = group.rank; i < FLAG_WORDS; i += GROUP_THREADS)
            head_flags[i] = 0;
    }

    // The flags of 64 slots.
    __device__ uint64_t heads_from(int slot) const {
        const uint32_t *word = &head_flags[slot / 32];
        return uint64_t(__funnelshift_r(word[1], word[2], slot)) << 32 | __funnelshift_r(word[0], word[1], slot);
    }
};

template <class T>
struct ThreadItems {
    Vec<T> *vecs;
    int vec_count;
    uint64_t heads;
};

// ---- 1. Prepare ----

// The kernel loads the tile's whole vectors, and this fills the other slots. Returns the segments that touch the tile.
template <class Op, class T>
__device__ SegmentRange prepare_tile(const Job<Op> &job, Warpgroup group, GroupState<T> &state, Tile tile, T *slots) {
    const Slots loaded = tile.filled.whole_vecs<T>();
#pragma unroll 1
    for (int i = group.rank; i < job.tiling.slots - loaded.size(); i += GROUP_THREADS) {
        const int slot = i < loaded.begin ? i : i + loaded.size();
        slots[slot] = tile.filled.holds(slot) ? job.in[tile.origin + slot] : job.op.lower(job.op.neutral);
    }
    const SegmentRange range = job.segments.touching(job.tiling, state.ticket.tile());
    if (job.segments.count > 1)
        job.segments.for_each(group, range, tile, [&](size_t, int64_t head, int64_t) {
            if (tile.filled.holds(head))
                atomicOr(&state.head_flags[int(head) / 32], 1U << (int(head) % 32));
        });
    group.sync();
    return range;
}

// ---- 2. Reduce ----

template <int UNROLL = 3, class Op, class T>
__device__ Aggregate<T> reduce_items(const Op &op, ThreadItems<T> items) {
    Aggregate<T> mine = {op.neutral, false};
#pragma unroll UNROLL
    for (int i = 0; i < items.vec_count; i++) {
        const Vec<T> vec = items.vecs[i];
        const auto heads = uint32_t(items.heads >> (i * Vec<T>::SIZE));
#pragma unroll
        for (int j = 0; j < Vec<T>::SIZE; j++)
            mine = join(op, mine, {op.lift(vec[j]), (heads >> j & 1) != 0});
    }
    return mine;
}

// Returns this thread's prefix in the tile, and sets the tile's total.
template <class Op, class T>
__device__ Prefix<T> scan_group(const Op &op, Warpgroup group, GroupState<T> &state, Aggregate<T> mine,
                                Aggregate<T> &total) {
    const Prefix<T> in_warp = scan_warp(op, mine);
    if (lane_index() == WARP - 1)
        state.warp_totals[group.warp()] = in_warp.inclusive;
    group.sync();
    Aggregate<T> earlier_warps = total = {op.neutral, false};
#pragma unroll
    for (int warp = 0; warp < GROUP_WARPS; warp++) {
        if (warp == group.warp())
            earlier_warps = total;
        total = join(op, total, state.warp_totals[warp]);
    }
    return prepend(op, earlier_warps, in_warp);
}

// ---- 3. Look back ----

// Extends a thread's prefix over all earlier tiles. Each warp reads a level of the tree, so their waits overlap.
template <class Op, class T>
__device__ Prefix<T> look_back(const Op &op, const Tree &tree, Warpgroup group, GroupState<T> &state, Ticket ticket,
                               Aggregate<T> total, Prefix<T> prefix) {
    const int levels = ceil_div(32 - __clz(int(ticket.tile() | 1)), LEVEL_BITS); // above them it has no left siblings
    if (group.leads())
        tree.publish(ticket, 0, total);
#pragma unroll 1
    for (int level = group.warp(); level < levels; level += GROUP_WARPS) {
        const Aggregate<T> siblings = tree.join_left_siblings(op, ticket, level);
        if (lane_index() == 0)
            state.level_totals[level] = siblings;
        // If this waited for the barrier below, each node of level 1 would wait for the one before it.
        if (group.leads() && level == 0 && ticket.is_last_under_ancestor(1))
            tree.publish(ticket, 1, join(op, siblings, total));
    }
    group.sync();

    prefix = prepend(op, state.level_totals[0], prefix);
#pragma unroll 1
    for (int level = 1; level < levels; level++) {
        prefix = prepend(op, state.level_totals[level], prefix);
        if (group.is_last() && ticket.is_last_under_ancestor(level + 1))
            tree.publish(ticket, level + 1, prefix.inclusive);
    }
    return prefix;
}

// Kahan's summation over the chunks. A carry's error is at most half a unit in the last place of its sum, so the next
// chunk starts from that very sum.
template <class Op, class T>
__device__ Carry<T> add_earlier_chunks(const Job<Op> &job, Aggregate<T> in_chunk) {
    if (!job.carry_in || in_chunk.has_head)
        return {in_chunk.value, job.op.neutral};
    const T added = job.op(job.carry_in->error, in_chunk.value);
    return {job.op(job.carry_in->sum, added), job.op.rounding_error(job.carry_in->sum, added)};
}

// ---- 4. Scan ----

// `start` sums all that lies before the items, and `local` the items. Keeping them apart costs each result one
// rounding at the size of `start`, and not one for each element on the way.
//
// `end` is the next thread's start, and `last` is the same prefix as this thread rounds it. A float sum would fall
// where `last` is the greater, so results between the two become `end`. That moves them only within their rounding
// error, whatever the elements' signs.
template <int UNROLL = 3, class Op, class T>
__device__ void scan_items(const Op &op, ThreadItems<T> items, T start, T last, T end, bool exclusive) {
    T local = op.neutral;
#pragma unroll UNROLL
    for (int i = 0; i < items.vec_count; i++) {
        Vec<T> vec = items.vecs[i];
        const auto heads = uint32_t(items.heads >> (i * Vec<T>::SIZE));
#pragma unroll
        for (int j = 0; j < Vec<T>::SIZE; j++) {
            if (heads >> j & 1)
                start = local = op.neutral;
            const T before = local;
            local = op(local, op.lift(vec[j]));
            const T result = op(start, exclusive ? before : local);
            vec[j] = op.lower(Op::IS_FLOAT_SUM && result > end && result <= last ? end : result);
        }
        items.vecs[i] = vec;
    }
}

// ---- 5. Store ----

// Each warp stores the slots that it wrote itself, so it need not wait for the others. It stores elements singly, a
// whole cache line at a time, so the output may have any alignment.
template <class T>
__device__ void store_tile(Warpgroup group, const T *slots, int slot_count, Tile tile, T *out) {
    const int share = slot_count / GROUP_WARPS;
    const Slots mine = tile.filled.within(group.warp() * share, (group.warp() + 1) * share);
    __syncwarp();
    T *to = out + tile.origin;
    const int first = mine.begin - place_in_line(to + mine.begin) + lane_index();
#pragma unroll 4
    for (int slot = first < mine.begin ? first + WARP : first; slot < mine.end; slot += WARP)
        to[slot] = slots[slot];
}

// Phases 2 to 5, for a tile that has arrived. With TMA, a later load refills the slots.
template <bool TMA, class Op, class T>
__device__ void scan_tile(const Job<Op> &job, Warpgroup group, GroupState<T> &state, Tile tile, SegmentRange range,
                          T *slots) {
    const Ticket ticket = state.ticket;
    const int first_slot = group.rank * job.tiling.vecs_per_thread * Vec<T>::SIZE;
    const ThreadItems<T> items = {reinterpret_cast<Vec<T> *>(slots + first_slot), job.tiling.vecs_per_thread,
                                  state.heads_from(first_slot)};
    // Most warps have no heads. Their flags are then a constant, which compiles to loops without the tests.
    const bool has_heads = __any_sync(ALL_LANES, items.heads != 0);
    const ThreadItems<T> headless = {items.vecs, items.vec_count, 0};
    const Aggregate<T> mine = has_heads ? reduce_items(job.op, items) : reduce_items(job.op, headless);
    Aggregate<T> total;
    const Prefix<T> in_tile = scan_group(job.op, group, state, mine, total);
    state.clear_heads(group); // for the group's next tile

    const Prefix<T> prefix = look_back(job.op, job.tree, group, state, ticket, total, in_tile);
    if (job.carry_out && group.is_last() && ticket.tile() == job.tiling.tiles - 1)
        *job.carry_out = add_earlier_chunks(job, prefix.inclusive);

    const T start = add_earlier_chunks(job, prefix.exclusive).sum;
    const T last = mine.has_head ? mine.value : job.op(start, mine.value);
    const T end = add_earlier_chunks(job, prefix.inclusive).sum;
    if (has_heads)
        scan_items(job.op, items, start, last, end, job.output == SCAN_EXCLUSIVE);
    else
        scan_items(job.op, headless, start, last, end, job.output == SCAN_EXCLUSIVE);
    if constexpr (TMA)
        fence_proxy_async();

    if (job.output != SCAN_TOTALS)
        return store_tile(group, slots, job.tiling.slots, tile, job.out);
    group.sync();
    job.segments.for_each(group, range, tile, [&](size_t segment, int64_t, int64_t last) {
        if (tile.filled.holds(last))
            job.out[segment] = slots[last];
    });
}

} // namespace gpuk::scan
