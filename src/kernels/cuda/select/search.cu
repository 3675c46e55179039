// Searching a sorted array through a static B+ tree (as the cache-sensitive search trees of Rao and Ross, VLDB 1999),
// which each call builds. A binary search misses the cache at each of its last steps. Here the array itself is the
// leaves, in nodes of 64 bytes, and each level above holds the last key of every node below. The top level is searched
// in shared memory and the middle ones stay in L2, so a query reads main memory once.
//
// Queries that are sorted, or nearly so, need less. Only the first and the last of each batch go down the tree; if the
// others lie between those two, and their places are close, they are searched for there.
//
// Queries with few distinct values need still less. If a sample of them fits a small hash table, each value in it goes
// down the tree once, and a batch whose queries are all in the table takes their places from there.
//
// Too few queries to pay for the tree take a plain binary search.
#include <algorithm>

#include "kernels/cuda/arch/tunings.cuh"
#include "kernels/cuda/block/warp.cuh"
#include "kernels/cuda/ptx/ld_st.cuh"
#include "kernels/cuda/ptx/prefetch.cuh"
#include "kernels/cuda/runtime/launch.cuh"
#include "kernels/cuda/select/binary_search.cuh"
#include "kernels/cuda/select/quick_order.cuh"
#include "kernels/select.h"

namespace gpuk::select {
namespace {

constexpr int THREADS = 1024;
constexpr int TEAM = 4; // lanes that read one node together
constexpr int MAX_LEVELS = 12;
constexpr int LANE_QUERIES = 4, BATCH = WARP * LANE_QUERIES;
constexpr int MAX_SPAN_BYTES = WARP * LINE_BYTES; // between the places of a batch that goes without the tree
constexpr size_t MAX_TOP_BYTES = 128 << 10;

template <class Bits>
constexpr int FAN_OUT = TEAM * Vec<Bits>::SIZE;

// The sorted array, with `skew` places before it so that its nodes are aligned. Its first and last keys stand in for
// those that are not there, and the place that a search finds is clamped to match.
template <class Bits>
struct Leaves {
    const Bits *keys;
    size_t count, skew;
    QuickOrder<Bits> order;
    Bits *ends; // whole copies of the first node and the last

    __device__ Bits operator[](size_t i) const { return keys[min(max(i, skew) - skew, count - 1)]; }
};

// Level 0 is the leaves. The others hold ordered keys, and are padded to whole nodes.
template <class Bits>
struct Tree {
    Leaves<Bits> leaves;
    int top;
    int top_steps; // of the binary search of the top level
    size_t sizes[MAX_LEVELS];
    Bits *levels[MAX_LEVELS];

    __device__ Bits ordered_key(int level, size_t i) const {
        if (i >= sizes[level])
            return sort::LARGEST<Bits>;
        return level > 0 ? levels[level][i] : leaves.order.encode(leaves[i]);
    }

    // Above other levels the last key is not needed, since the last node takes all that the others do not.
    size_t top_keys() const { return sizes[top] - (top > 0); }
};

template <class Bits>
__global__ void build_level(const __grid_constant__ Tree<Bits> tree, int level) {
    pdl_wait();
    const size_t i = grid_thread_index();
    if (i < round_up(tree.sizes[level], FAN_OUT<Bits>))
        tree.levels[level][i] = tree.ordered_key(level - 1, (i + 1) * FAN_OUT<Bits> - 1);
    if (level == 1 && i < FAN_OUT<Bits>) {
        tree.leaves.ends[i] = tree.leaves[i];
        tree.leaves.ends[FAN_OUT<Bits> + i] = tree.leaves[(tree.sizes[1] - 1) * FAN_OUT<Bits> + i];
    }
}

// This lane's quarter of a node. It has no branch, so that a team's four loads are in flight together.
template <class Bits, bool LEAVES>
__device__ Vec<Bits> load_quarter(const Tree<Bits> &tree, int level, uint32_t node, uint32_t last_node) {
    const Leaves<Bits> &leaves = tree.leaves;
    const Bits *first = (LEAVES ? leaves.keys - leaves.skew : tree.levels[level]) + size_t{node} * FAN_OUT<Bits>;
    if (LEAVES && (node == 0 || node == last_node))
        first = leaves.ends + (node == 0 ? 0 : FAN_OUT<Bits>);
    const uint4 *from = reinterpret_cast<const uint4 *>(first) + lane_index() % TEAM;
    // Leaves must not push the levels out of L2. The levels use L1 too, or tied queries would queue for one line of L2.
    const uint4 bytes = LEAVES ? __ldcs(from) : *from;
    Vec<Bits> keys;
    memcpy(&keys, &bytes, sizeof keys);
    return keys;
}

// For each of the team's queries, a byte that counts the keys below it in its node of `level`.
template <class Bits, bool LEAVES>
__device__ uint32_t search_nodes(const Tree<Bits> &tree, int level, const Bits (&wanted)[TEAM], uint32_t &node) {
    const auto last_node = uint32_t(tree.sizes[level + 1] - 1);
    node = min(node, last_node); // a query may be above all keys
    Vec<Bits> keys[TEAM];
#pragma unroll
    for (int q = 0; q < TEAM; q++)
        keys[q] = load_quarter<Bits, LEAVES>(tree, level, __shfl_sync(ALL_LANES, node, q, TEAM), last_node);
    uint32_t below = 0; // a byte for each query
#pragma unroll
    for (int q = 0; q < TEAM; q++)
#pragma unroll
        for (int k = 0; k < Vec<Bits>::SIZE; k++)
            if ((LEAVES ? tree.leaves.order.encode(keys[q][k]) : keys[q][k]) < wanted[q])
                below += 1U << 8 * q;
    below += __shfl_xor_sync(ALL_LANES, below, 1);
    below += __shfl_xor_sync(ALL_LANES, below, 2);
    return below >> 8 * (lane_index() % TEAM) & 0xff;
}

// The top level as a binary tree in Eytzinger's layout: slot 1 is the root, and slot i has 2 i and 2 i + 1 below it.
template <class Bits>
__device__ void load_top(const Tree<Bits> &tree, Bits *top) {
#pragma unroll 4
    for (uint32_t slot = threadIdx.x + 1; slot < 1U << tree.top_steps; slot += THREADS) {
        const int height = tree.top_steps - (32 - __clz(int(slot)));
        top[slot] = tree.ordered_key(tree.top, ((2 * slot + 1) << height) - (1U << tree.top_steps) - 1);
    }
    __syncthreads();
}

// How many keys are below each lane's ordered key.
template <class Bits>
__device__ size_t descend(const Tree<Bits> &tree, const Bits *top, Bits mine) {
    uint32_t node = 1;
#pragma unroll 2
    for (int step = 0; step < tree.top_steps; step++)
        node = 2 * node + (top[node] < mine);
    node -= 1U << tree.top_steps;
    size_t place = node;
    if (tree.top > 0) {
        Bits wanted[TEAM];
#pragma unroll
        for (int q = 0; q < TEAM; q++)
            wanted[q] = __shfl_sync(ALL_LANES, mine, q, TEAM);
#pragma unroll 1
        for (int level = tree.top - 1; level > 0; level--) {
            const uint32_t below = search_nodes<Bits, false>(tree, level, wanted, node);
            node = node * FAN_OUT<Bits> + below;
        }
        const uint32_t below = search_nodes<Bits, true>(tree, 0, wanted, node);
        place = size_t{node} * FAN_OUT<Bits> + below;
    }
    return min(max(place, tree.leaves.skew) - tree.leaves.skew, tree.leaves.count);
}

// The same for places from `low` to `low + span`. Each lane holds the last key of a 32nd of the span, and a search of
// those leaves a few keys that are in L1 by then.
template <class Bits>
__device__ void search_span(const Leaves<Bits> &leaves, size_t low, uint32_t span, const Bits (&wanted)[LANE_QUERIES],
                            size_t (&places)[LANE_QUERIES]) {
    // The last key stands in for those past the span. Without a branch, a lane's loads are in flight together.
    const Bits *keys = leaves.keys + min(low, leaves.count - 1);
    const auto key_at = [&](uint32_t i) { return leaves.order.encode(keys[min(i, max(span, 1U) - 1)]); };
    const uint32_t part = span / WARP + 1;
    const Bits last_of_part = key_at((lane_index() + 1) * part - 1);
    uint32_t below[LANE_QUERIES] = {};
#pragma unroll
    for (int q = 0; q < LANE_QUERIES; q++) {
#pragma unroll
        for (int half = WARP / 2; half > 0; half /= 2)
            if (__shfl_sync(ALL_LANES, last_of_part, below[q] + half - 1) < wanted[q])
                below[q] += half;
        below[q] *= part;
    }
    for (uint32_t left = part - 1; left > 0; left /= 2) {
#pragma unroll
        for (int q = 0; q < LANE_QUERIES; q++)
            if (key_at(below[q] + left / 2) < wanted[q])
                below[q] += left - left / 2;
    }
#pragma unroll
    for (int q = 0; q < LANE_QUERIES; q++)
        places[q] = low + min(below[q], span);
}

// Asks L2 for a batch's queries, and for the start of its span if that is short. Lanes `pair` and `pair + 1` hold the
// span's ends.
template <class Bits>
__device__ void prefetch_batch(const Leaves<Bits> &leaves, const Bits *queries, size_t bound_place, int pair) {
    if (lane_index() % 8 == 0)
        prefetch_to_l2(queries + lane_index() * LANE_QUERIES);
    const size_t low = __shfl_sync(ALL_LANES, bound_place, pair);
    const size_t span = __shfl_sync(ALL_LANES, bound_place, pair + 1) - low;
    const size_t mine = lane_index() * FAN_OUT<Bits>;
    if (span <= MAX_SPAN_BYTES / sizeof(Bits) && mine < span)
        prefetch_to_l2(leaves.keys + low + mine);
}

// The places of a few ordered keys, by linear probing. A free slot holds key 0, and so the right place for that key.
template <class Bits>
struct KnownPlaces {
    static constexpr int SLOT_BITS = 8, SLOTS = 1 << SLOT_BITS, PROBES = 8;
    using AtomicBits = std::conditional_t<sizeof(Bits) == 4, unsigned, unsigned long long>;
    AtomicBits keys[SLOTS];
    uint32_t places[SLOTS];

    // The whole block calls this, each thread with a key of the sample. False if they do not fit.
    __device__ bool fill(const Tree<Bits> &tree, const Bits *top, Bits key) {
        if (threadIdx.x < SLOTS)
            keys[threadIdx.x] = 0;
        __syncthreads();
        bool placed = key == 0;
#pragma unroll 1
        for (int probe = 0; probe < PROBES && !placed; probe++) {
            const Bits held = atomicCAS(&keys[slot_of(key, probe)], 0, key);
            placed = held == 0 || held == key;
        }
        if (!__syncthreads_and(placed) || tree.leaves.count > UINT32_MAX)
            return false;
        if (threadIdx.x < SLOTS)
            places[threadIdx.x] = uint32_t(descend<Bits>(tree, top, keys[threadIdx.x]));
        __syncthreads();
        return true;
    }

    // For a whole warp. False unless all its keys are here.
    __device__ bool find(const Bits (&wanted)[LANE_QUERIES], size_t (&found)[LANE_QUERIES]) const {
        bool all = true;
#pragma unroll
        for (int q = 0; q < LANE_QUERIES; q++) {
            int probe = 0;
#pragma unroll 1
            while (probe < PROBES && keys[slot_of(wanted[q], probe)] != wanted[q])
                probe++;
            all &= probe < PROBES;
            found[q] = places[slot_of(wanted[q], probe)];
        }
        return __all_sync(ALL_LANES, all);
    }

private:
    // Fibonacci hashing.
    __device__ static uint32_t slot_of(Bits key, int probe) {
        constexpr int WIDTH = 8 * sizeof(Bits);
        return (uint32_t(key * Bits(0x9e3779b97f4a7c15 >> (64 - WIDTH)) >> (WIDTH - SLOT_BITS)) + probe) % SLOTS;
    }
};

// Keys not above a query are those below the next ordered key; if there is none, they are all.
template <class Bits>
__global__ void __launch_bounds__(THREADS, 1)
    search_tree(const __grid_constant__ Tree<Bits> tree, search_problem problem) {
    __shared__ KnownPlaces<Bits> known;
    Bits *top = &dynamic_shared<Bits>();
    const auto *queries = static_cast<const Bits *>(problem.keys);
    const auto wanted_for = [&](Bits key) { return Bits(tree.leaves.order.encode(key) + problem.right); };
    pdl_wait();
    const Bits sampled = queries[problem.n * threadIdx.x / THREADS];
    load_top(tree, top);
    const bool has_few_values = known.fill(tree, top, wanted_for(sampled));
    const int lane = lane_index();
    const size_t stride = grid_thread_count() * LANE_QUERIES;
    for (size_t first = size_t{warp_index() * gridDim.x + blockIdx.x} * BATCH; first < problem.n;) {
        // Each two lanes take the ends of one of the warp's next batches, and the first of them the smaller.
        const Bits end = wanted_for(queries[min(first + lane / 2 * stride + lane % 2 * (BATCH - 1), problem.n - 1)]);
        const Bits other_end = __shfl_xor_sync(ALL_LANES, end, 1);
        const Bits bound = lane % 2 ? max(end, other_end) : min(end, other_end);
        const size_t bound_place = descend(tree, top, bound);
#pragma unroll 1
        for (int pair = 0; pair < WARP && first < problem.n; pair += 2, first += stride) {
            const int left = int(min(problem.n - first, size_t{BATCH})) - lane;
            const Bits least = __shfl_sync(ALL_LANES, bound, pair);
            const Bits most = __shfl_sync(ALL_LANES, bound, pair + 1);
            Bits wanted[LANE_QUERIES];
#pragma unroll
            for (int q = 0; q < LANE_QUERIES; q++)
                wanted[q] = q * WARP < left ? ld_global_cs(queries + first + lane + q * WARP) : 0;
            const size_t low = __shfl_sync(ALL_LANES, bound_place, pair);
            const size_t span = __shfl_sync(ALL_LANES, bound_place, pair + 1) - low;
            if (first + stride + BATCH <= problem.n)
                prefetch_batch(tree.leaves, queries + first + stride, bound_place, pair + 2);
            bool inside = span <= MAX_SPAN_BYTES / sizeof(Bits);
#pragma unroll
            for (Bits &key : wanted) {
                key = wanted_for(key);
                inside &= key - least <= most - least;
            }
            size_t places[LANE_QUERIES];
            const bool are_known = has_few_values && known.find(wanted, places);
            if (!are_known && __all_sync(ALL_LANES, inside)) {
                search_span(tree.leaves, low, uint32_t(span), wanted, places);
            } else if (!are_known) {
#pragma unroll
                for (int q = 0; q < LANE_QUERIES; q++)
                    places[q] = descend(tree, top, wanted[q]);
            }
#pragma unroll
            for (int q = 0; q < LANE_QUERIES; q++)
                if (q * WARP < left)
                    st_global_cs(problem.places + first + lane + q * WARP,
                                 problem.right && wanted[q] == 0 ? problem.sorted_count : places[q]);
        }
    }
}

template <class Bits>
__global__ void search_plainly(search_problem problem, QuickOrder<Bits> order) {
    const size_t i = grid_thread_index();
    if (i >= problem.n)
        return;
    const Bits key = order.encode(static_cast<const Bits *>(problem.keys)[i]);
    problem.places[i] = count_below(problem.sorted_count, [&](size_t at) {
        const Bits other = order.encode(static_cast<const Bits *>(problem.sorted)[at]);
        return other < key || (problem.right && other == key);
    });
}

template <class Bits>
void search(Queue &queue, const search_problem &problem) {
    constexpr int SMALL_BLOCK = 256;
    const QuickOrder<Bits> order(problem.type, false);
    const Tunings &tuned = *queue.device.tuned;
    const bool nodes_fit = problem.sorted_count / FAN_OUT<Bits> < INT32_MAX;
    if (problem.sorted_count == 0 || !nodes_fit ||
        problem.n < std::max(tuned.search_tree_min_queries, problem.sorted_count / tuned.search_tree_keys_per_query)) {
        queue.method = "binary-search";
        return launch(queue, search_plainly<Bits>, Shape(ceil_div(problem.n, SMALL_BLOCK), SMALL_BLOCK), problem,
                      order);
    }

    queue.method = "b-tree";
    const auto *sorted = static_cast<const Bits *>(problem.sorted);
    const size_t skew = place_in_line(sorted) % FAN_OUT<Bits>;
    const Leaves<Bits> leaves = {sorted, problem.sorted_count, skew, order, scratch<Bits>(queue, 2 * FAN_OUT<Bits>)};
    Tree<Bits> tree = {leaves, 0, 0, {leaves.count + skew}, {}};
    size_t top_bytes = MAX_TOP_BYTES;
    while (top_bytes + sizeof(KnownPlaces<Bits>) > queue.device.shared_bytes_per_block)
        top_bytes /= 2;
    while (tree.top_keys() >= top_bytes / sizeof(Bits)) {
        const size_t size = ceil_div(tree.sizes[tree.top], FAN_OUT<Bits>);
        tree.sizes[++tree.top] = size;
        tree.levels[tree.top] = scratch<Bits>(queue, round_up(size, FAN_OUT<Bits>));
    }
    for (int level = 1; level <= tree.top; level++)
        launch(queue, build_level<Bits>, Shape(ceil_div(tree.sizes[level], SMALL_BLOCK), SMALL_BLOCK).pdl(), tree,
               level);
    tree.top_steps = bit_width(tree.top_keys());
    const size_t bytes = sizeof(Bits) << tree.top_steps;
    const size_t blocks =
        std::min<size_t>(resident_blocks(queue, search_tree<Bits>, THREADS, bytes), ceil_div(problem.n, THREADS));
    launch(queue, search_tree<Bits>, Shape(blocks, THREADS).shared(bytes).pdl(), tree, problem);
}

} // namespace
} // namespace gpuk::select

gpuk_status cuda_search(backend_queue *base, const search_problem *problem) {
    using namespace gpuk;
    return guarded(base, [&](Queue &queue) {
        sort::with_key_bits(problem->type, [&](auto zero) { gpuk::select::search<decltype(zero)>(queue, *problem); });
    });
}
