// Stream compaction: of flagged elements, or of the first key of each run. A warp has a tile of 1,024 elements.
//
//   1. Mark    one bit for each kept element; bit b of lane l's mask is element 32 l + b of the tile
//   2. Place   the counts of all earlier tiles give this one's place in the output
//   3. Copy    the warp lists its kept elements, and copies them in whole cache lines
//
// Flags are small, so they get a pass of their own, and then no warp waits for another: reduce-then-scan (Billeter,
// Olsson and Assarsson, "Efficient stream compaction on wide SIMD many-core architectures", HPG 2009). Runs show only
// in the keys themselves, so one kernel does all three steps, with the scan's decoupled look-back. A warp that waits
// there holds its marks and not its keys, which lets enough tiles be under way to keep memory busy.
#include "kernels/cuda/arch/tunings.cuh"
#include "kernels/cuda/block/device_scan.cuh"
#include "kernels/cuda/block/word.cuh"
#include "kernels/cuda/runtime/launch.cuh"
#include "kernels/cuda/scan/tile.cuh"
#include "kernels/cuda/select/quick_order.cuh"
#include "kernels/cuda/vector/operators.cuh"
#include "kernels/select.h"

namespace gpuk::select {
namespace {

constexpr int THREADS = scan::GROUP_THREADS;
constexpr int BLOCKS_PER_SM = 10;
constexpr int TILE = WARP * WARP;

// Lists the places in the tile of the kept elements, in order. The work from here on goes with their number.
class KeptList {
public:
    __device__ explicit KeptList(uint32_t mask) {
        __shared__ uint16_t lists[THREADS / WARP][TILE + 2 * WARP];
        list = lists[warp_index()];
        int end = warp_inclusive_sum(__popc(mask));
        count = __shfl_sync(ALL_LANES, end, WARP - 1);
        while (mask != 0) {
            const int bit = 31 - __clz(int(mask));
            (*this)[--end] = uint16_t(WARP * lane_index() + bit);
            mask ^= 1U << bit;
        }
        __syncwarp();
    }
    __device__ uint16_t &operator[](int i) const { return list[i + i / WARP * 2]; } // padded against bank conflicts
    int count;

private:
    uint16_t *list;
};

// to[i] = element(i) for i below `count`. The lanes start so that each store of the warp begins a cache line.
template <class Word, class Element>
__device__ void write_in_lines(Word *to, int count, Element element) {
    constexpr int BATCH = sizeof(Word) > 4 ? 4 : 8;
    for (int first = lane_index() - place_in_line(to); first < count; first += BATCH * WARP) {
        Word words[BATCH];
#pragma unroll
        for (int b = 0; b < BATCH; b++)
            if (unsigned(first + b * WARP) < unsigned(count))
                words[b] = element(first + b * WARP);
#pragma unroll
        for (int b = 0; b < BATCH; b++)
            if (unsigned(first + b * WARP) < unsigned(count))
                to[first + b * WARP] = words[b];
    }
}

// Copies a tile's kept elements, but for the first `done`, to place `start` of the output, and writes all their
// indices.
template <class Word>
__device__ void copy_kept(const compact_problem &problem, size_t tile, const KeptList &kept, int done, size_t start) {
    const Word *in = static_cast<const Word *>(problem.in) + tile * TILE;
    if (problem.out && kept.count > done)
        write_in_lines(static_cast<Word *>(problem.out) + start + done, kept.count - done,
                       [&](int i) { return in[kept[done + i]]; });
    if (problem.indices)
        write_in_lines(problem.indices + start, kept.count, [&](int i) { return tile * TILE + kept[i]; });
}

// ---- By flags ----

struct Marks {
    uint32_t *masks;  // a word for each lane of each tile
    uint64_t *counts; // of each tile; then their inclusive sums
    size_t tiles;
};

// One bit for each of the word's four bytes that is not 0. The product adds the four into its top byte.
__device__ uint32_t nonzero_bytes(uint32_t word) {
    return (__vcmpne4(word, 0) & 0x08040201) * 0x01010101 >> 24;
}

__global__ void __launch_bounds__(THREADS) mark_flags(const uint8_t *flags, size_t n, Marks marks) {
    const size_t tile = grid_thread_index() / WARP;
    const size_t first = grid_thread_index() * WARP;
    if (tile >= marks.tiles)
        return;
    uint32_t mask = 0;
    if (is_aligned(flags, sizeof(uint4)) && first + WARP <= n) {
        const auto *vectors = reinterpret_cast<const Vec<uint32_t> *>(flags + first);
        const Vec<uint32_t> words[] = {vectors[0], vectors[1]};
#pragma unroll
        for (int w = 0; w < 8; w++)
            mask |= nonzero_bytes(words[w / 4][w % 4]) << 4 * w;
    } else {
#pragma unroll 8
        for (int b = 0; b < WARP; b++)
            mask |= uint32_t(first + b < n && flags[first + b] != 0) << b;
    }
    marks.masks[grid_thread_index()] = mask;
    const int count = warp_sum(__popc(mask));
    if (lane_index() == 0)
        marks.counts[tile] = count;
}

template <class Word>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) copy_flagged(compact_problem problem, Marks marks) {
    constexpr size_t AHEAD = 16384; // tiles: more than are resident
    pdl_wait();
    if (grid_thread_index() / WARP >= marks.tiles)
        return;
    const size_t tile = marks.tiles - 1 - grid_thread_index() / WARP; // backwards: the last masks may still be in L2
    const uint32_t mask = marks.masks[tile * WARP + lane_index()];
    const uint64_t end = marks.counts[tile];
    if (tile >= AHEAD && lane_index() % 16 == 0)
        prefetch_to_l2(&marks.masks[(tile - AHEAD) * WARP + lane_index()]);

    const KeptList kept(mask);
    copy_kept<Word>(problem, tile, kept, 0, end - kept.count);
    if (tile + 1 == marks.tiles && lane_index() == 0)
        *problem.count = end;
}

void compact_by_flags(Queue &queue, const compact_problem &problem, size_t tiles, Shape shape) {
    const Marks marks = {scratch<uint32_t>(queue, tiles * WARP), scratch<uint64_t>(queue, tiles), tiles};
    launch(queue, mark_flags, shape, problem.flags, problem.n, marks);
    if (tiles > 1)
        device_prefix_sum(queue, SCAN_INCLUSIVE, tiles, marks.counts, marks.counts);
    with_word(gpuk_type_size(problem.type), problem.in, problem.out,
              [&](auto zero) { launch(queue, copy_flagged<decltype(zero)>, shape.pdl(), problem, marks); });
}

// ---- By runs ----

// The warp reads its tile, which starts at key `first`, in rows of 32. Lane r keeps the marks of row r.
template <class Bits>
__device__ uint32_t mark_runs(const Bits *keys, size_t n, size_t first, QuickOrder<Bits> order) {
    constexpr int ROWS_IN_FLIGHT = 64 / sizeof(Bits);
    if (first >= n)
        return 0;
    const int lane = lane_index();
    const int length = int(min(n - first, size_t{TILE}));
    keys += first;
    // The first key of all differs from whatever stands before it here.
    Bits row_above = first > 0 ? order.canonical(keys[-1]) : ~order.canonical(keys[0]);
    uint32_t mask = 0;
#pragma unroll 1
    for (int first_row = 0; first_row < WARP; first_row += ROWS_IN_FLIGHT) {
        const int place = first_row * WARP + lane;
        Bits mine[ROWS_IN_FLIGHT];
#pragma unroll
        for (int r = 0; r < ROWS_IN_FLIGHT; r++)
            mine[r] = r * WARP < length - place ? (keys + place)[r * WARP] : 0;
#pragma unroll
        for (int r = 0; r < ROWS_IN_FLIGHT; r++) {
            const Bits key = order.canonical(mine[r]);
            const Bits left = __shfl_sync(ALL_LANES, lane == WARP - 1 ? row_above : key, lane + WARP - 1);
            const uint32_t row_mask = __ballot_sync(ALL_LANES, key != left);
            mask = lane - first_row == r ? row_mask : mask;
            row_above = key;
        }
    }
    const int in_row = length - lane * WARP;
    return in_row < WARP ? mask & ((1U << max(in_row, 0)) - 1) : mask;
}

using AddCounts = vector::Arithmetic<ADD, uint64_t>;

// A block's four tiles are one leaf of the look-back's tree. Keys are prefetched into L2 `ahead` of their tile.
template <class Bits>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    copy_runs(const __grid_constant__ compact_problem problem, QuickOrder<Bits> order, size_t ahead, AddCounts add,
              const __grid_constant__ scan::Tree tree) {
    constexpr int EARLY = 4; // kept keys that a lane fetches before it waits, while its tile is still in L2
    __shared__ scan::GroupState<uint64_t> state;
    const scan::Warpgroup group = {0, int(threadIdx.x)};
    state.draw_ticket(group, tree);

    // Mark.
    const int lane = lane_index();
    const size_t tile = size_t{state.ticket.tile()} * scan::GROUP_WARPS + group.warp();
    const Bits *keys = static_cast<const Bits *>(problem.in);
    if (tile * TILE + ahead + TILE <= problem.n) {
#pragma unroll
        for (int i = 0; i < WARP; i += LINE_BYTES / sizeof(Bits))
            prefetch_to_l2(keys + tile * TILE + ahead + lane * WARP + i);
    }
    const uint32_t mask = mark_runs(keys, problem.n, tile * TILE, order);
    const KeptList kept(mask);
    Bits early[EARLY];
#pragma unroll
    for (int e = 0; e < EARLY; e++)
        early[e] = problem.out && e * WARP + lane < kept.count ? keys[tile * TILE + kept[e * WARP + lane]] : 0;

    // Place.
    scan::Aggregate<uint64_t> total;
    const scan::Prefix<uint64_t> in_block = scan::scan_group(add, group, state, {uint64_t(__popc(mask)), false}, total);
    const scan::Prefix<uint64_t> in_all = scan::look_back(add, tree, group, state, state.ticket, total, in_block);
    const uint64_t start = __shfl_sync(ALL_LANES, in_all.exclusive.value, 0);

    // Copy.
#pragma unroll
    for (int e = 0; e < EARLY; e++)
        if (problem.out && e * WARP + lane < kept.count)
            static_cast<Bits *>(problem.out)[start + e * WARP + lane] = early[e];
    copy_kept<Bits>(problem, tile, kept, EARLY * WARP, start);
    if (state.ticket.tile() == gridDim.x - 1 && group.is_last()) {
        *problem.count = start + kept.count;
        if (problem.indices)
            problem.indices[start + kept.count] = problem.n;
    }
}

void compact_by_runs(Queue &queue, const compact_problem &problem, Shape shape) {
    const AddCounts add(integer_sum<uint64_t>());
    const scan::Tree tree(queue, shape.blocks.x, shape.blocks.x);
    sort::with_key_bits(problem.type, [&](auto zero) {
        using Bits = decltype(zero);
        launch(queue, copy_runs<Bits>, shape, problem, QuickOrder<Bits>(problem.type, false),
               queue.device.tuned->unique_prefetch_bytes / sizeof(Bits), add, tree);
    });
}

void compact(Queue &queue, const compact_problem &problem) {
    const size_t tiles = problem.n > 0 ? ceil_div(problem.n, TILE) : 1;
    const Shape shape(ceil_div(tiles * WARP, THREADS), THREADS);
    if (problem.finds_runs)
        compact_by_runs(queue, problem, shape);
    else
        compact_by_flags(queue, problem, tiles, shape);
    queue.method = "default";
}

} // namespace
} // namespace gpuk::select

gpuk_status cuda_compact(backend_queue *base, const compact_problem *problem) {
    return gpuk::guarded(base, [&](gpuk::Queue &queue) { gpuk::select::compact(queue, *problem); });
}
