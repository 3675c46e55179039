// Decoupled look-back (Merrill and Garland, "Single-pass Parallel Prefix Scan with Decoupled Look-back", 2016): each
// tile publishes its total in global memory, and reads those of earlier tiles to learn the sum of all before it.
//
// The paper's tiles add up whichever results happen to be ready, so float sums vary from run to run. New here: the
// totals are the leaves of a fixed tree with 32 children to a node, and the last tile under a node publishes that node
// too. What lies before a tile is, on each level, the left siblings of its ancestor. For tile 67:
//
//     level 1   [   0-31   ] [  32-63   ]
//     level 0                              [64] [65] [66]  67
//
// A tile waits only for earlier ones, which are running or done, so there is no deadlock. "Sum" stands for whichever
// operator is in use.
//
// Every prefix is computed as one and the same tree of additions, with the later elements left out. Rounding is
// monotone, so with no negative element a longer prefix is never smaller. That is why sums are always joined from the
// inside out: a thread's prefix in its warp, then the earlier warps, then level 0, level 1 and so on.
#pragma once

#include <cstring>

#include "kernels/cuda/block/warp.cuh"
#include "kernels/cuda/ptx/atomic_b128.cuh"
#include "kernels/cuda/ptx/prefetch.cuh"

namespace gpuk::scan {

// Some consecutive elements, summed up. A head is the first element of a segment, and `value` covers only the elements
// from the last head on. Joining such pairs is associative, which makes a segmented scan an ordinary one (Sengupta and
// others, "Scan Primitives for GPU Computing", 2007).
template <class T>
struct Aggregate {
    T value;
    bool has_head;
};

template <class Op, class T>
__device__ Aggregate<T> join(const Op &op, Aggregate<T> left, Aggregate<T> right) {
    return {right.has_head ? right.value : op(left.value, right.value), left.has_head || right.has_head};
}

// A thread's prefix, without and with its own elements.
template <class T>
struct Prefix {
    Aggregate<T> exclusive, inclusive;
};

template <class Op, class T>
__device__ Prefix<T> prepend(const Op &op, Aggregate<T> earlier, Prefix<T> prefix) {
    return {join(op, earlier, prefix.exclusive), join(op, earlier, prefix.inclusive)};
}

// Sklansky's scan, as in basic.cu, in which no lane adds from beyond the nearest head.
template <class Op, class T>
__device__ Prefix<T> scan_warp(const Op &op, Aggregate<T> mine) {
    const int lane = lane_index();
    const unsigned heads_up_to_me = __ballot_sync(ALL_LANES, mine.has_head) << (WARP - 1 - lane);
    const int first_lane = heads_up_to_me ? lane - __clz(int(heads_up_to_me)) : 0;

    T sum = mine.value;
#pragma unroll
    for (int half = 1; half < WARP; half *= 2) {
        const int last_of_left_run = (lane & -half) - 1;
        const T left = __shfl_sync(ALL_LANES, sum, last_of_left_run);
        if ((lane & half) != 0 && last_of_left_run >= first_lane)
            sum = op(left, sum);
    }
    const T below = __shfl_up_sync(ALL_LANES, sum, 1);
    return {{lane > 0 ? below : op.neutral, heads_up_to_me << 1 != 0}, {sum, heads_up_to_me != 0}};
}

// Joins the first 31 lanes' values. A float sum goes from left to right: only then is the prefix at the end of one
// child, which is its left siblings plus its total, the very sum that the next child starts from.
template <class Op, class T>
__device__ Aggregate<T> join_lanes(const Op &op, Aggregate<T> mine) {
    const unsigned heads = __ballot_sync(ALL_LANES, mine.has_head);
    const T value = heads >> lane_index() > 1 ? op.neutral : mine.value; // nothing counts before the last head
    if (!Op::IS_FLOAT_SUM)
        return {warp_reduce(value, op), heads != 0};
    T sum = __shfl_sync(ALL_LANES, value, 0);
#pragma unroll
    for (int lane = 1; lane < WARP - 1; lane++)
        sum = op(sum, __shfl_sync(ALL_LANES, value, lane));
    return {sum, heads != 0};
}

constexpr int LEVEL_BITS = 5; // a warp reads a node's children, one to a lane
constexpr int TILE_BITS = 28;
constexpr int LEVELS = ceil_div(TILE_BITS, LEVEL_BITS);

// Blocks start in no promised order, so they draw their tiles' indices from a counter. Its high bits count the
// launches: that is the epoch. Nodes carry their epoch, so stale ones are ignored and the tree needs no clearing.
struct Ticket {
    static constexpr uint64_t TILE_MASK = (uint64_t(1) << TILE_BITS) - 1;
    uint64_t word;

    __device__ uint32_t tile() const { return uint32_t(word & TILE_MASK); }
    __device__ uint64_t epoch() const { return (word >> TILE_BITS) + 1; } // never 0, as in a fresh node
    __device__ uint32_t ancestor(int level) const { return tile() >> (LEVEL_BITS * level); }
    __device__ bool is_last_under_ancestor(int level) const { return (tile() + 1) % (1U << (LEVEL_BITS * level)) == 0; }
};

// Both words travel in one atomic access, so neither side needs a fence.
struct alignas(16) Node {
    uint64_t epoch_and_head;
    uint64_t value;
};

struct Tree {
    unsigned long long *counter;
    Node *levels[LEVELS];
    uint32_t draws; // how many tickets this launch draws in all

    // Epochs work only in memory that nothing else writes to. A context keeps one such block for each power of two
    // that it has needed, since a captured graph may still use a smaller one.
    //
    // A block that draws one ticket may do so before pdl_wait, if it lets the next kernel start only afterwards.
    // Launches that draw more than they have tiles go on drawing to their end, so they have counters of their own.
    Tree(Queue &queue, uint32_t tiles, uint32_t all_draws) : draws(all_draws) {
        static const char keys[2][TILE_BITS + 1] = {};
        constexpr size_t COUNTER_NODES = 32; // the counter gets cache lines of its own
        int log2_nodes = 13;
        while (size_t(1) << log2_nodes < COUNTER_NODES + tiles + tiles / (WARP - 1) + LEVELS * WARP)
            log2_nodes++;
        auto *nodes = static_cast<Node *>(
            persistent_bytes(queue, &keys[all_draws > tiles][log2_nodes], sizeof(Node) << log2_nodes));
        counter = reinterpret_cast<unsigned long long *>(nodes);
        levels[0] = nodes + COUNTER_NODES;
        for (int level = 1; level < LEVELS; level++)
            levels[level] = levels[level - 1] + round_up(tiles >> (LEVEL_BITS * (level - 1)), WARP);
    }

    // These three are for one thread.
    __device__ Ticket draw() const {
        const Ticket ticket = {atomicAdd(counter, 1)};
        if (ticket.tile() == draws - 1) { // the last draw opens the next epoch
            atomicExch(counter, (ticket.word | Ticket::TILE_MASK) + 1);
            __threadfence();
        }
        return ticket;
    }

    // A leaf is less than an L2 sector. If it is written while not in L2, its first reader waits for memory.
    __device__ void prefetch_leaf(Ticket ticket) const { prefetch_to_l2(levels[0] + ticket.tile()); }

    template <class T>
    __device__ void publish(Ticket ticket, int level, Aggregate<T> total) const {
        Node node = {ticket.epoch() * 2 + total.has_head, 0};
        memcpy(&node.value, &total.value, sizeof(T));
        store_b128(levels[level] + ticket.ancestor(level), node);
    }

    // For a whole warp. Waits until they are all published.
    template <class Op, class T = typename Op::Value>
    __device__ Aggregate<T> join_left_siblings(const Op &op, Ticket ticket, int level) const {
        const uint32_t siblings = ticket.ancestor(level) % WARP;
        Aggregate<T> sibling = {op.neutral, false};
        if (siblings == 0)
            return sibling;
        if (uint32_t(lane_index()) < siblings) {
            const Node *address = levels[level] + ticket.ancestor(level) - siblings + lane_index();
            Node node = load_b128(address);
            while (node.epoch_and_head / 2 != ticket.epoch())
                node = load_b128(address);
            sibling.has_head = node.epoch_and_head % 2 != 0;
            memcpy(&sibling.value, &node.value, sizeof(T));
        }
        return join_lanes(op, sibling);
    }
};

} // namespace gpuk::scan
