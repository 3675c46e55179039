// FP16x3, or error-corrected FP16 GEMM: float32 accuracy from three products on the float16 tensor cores (Ootomo and
// Yokota, "Recovering single precision accuracy from Tensor Cores while surpassing the FP32 theoretical peak
// performance", IJHPCA 36(4), 2022). Two float16 hold all but the last bit of a float32: x = hi + lo / 2^11, where hi
// is x rounded, and lo is the remainder, scaled up against underflow. A line is a row of A or a column of B. All the
// terms of an element of C come from the same two lines, so a scale for each line can be undone after the sum.
//
//   1. pack      (pack.cuh)             scales each line by a power of two, and splits its values into hi and lo
//   2. multiply  (wgmma.cuh, mma.cuh)   adds up hi hi' + (hi lo' + lo hi') / 2^11, and drops the tiny lo lo'
//      guard     (guard.cuh)            flags the elements that it cannot trust
//   3. repair    (repair.cu)            computes those again from the original inputs; usually there are none
//
// The paper's FP16 method serves a limited range of exponents. What is new here is the scale for each line, the guard
// and the repair, which keep the error bound for every input, and selections and whole numbers exact.
// docs/internals/matmul.md derives both.
//
// GPUK_PRECISION_FAST keeps only hi. This file cuts a product into panels, parts that fit the scratch memory, and
// launches the kernels for each. Depth is length along k, the dimension that is summed over. When C has too few tiles
// to occupy the GPU, slices of k become a batch of products, each with its own scales, and a fourth kernel adds them
// up.
#include "kernels/cuda/arch/tunings.cuh"
#include "kernels/cuda/matmul/common/reduce_slices.cuh"
#include "kernels/cuda/matmul/fp16x3/mma.cuh"
#include "kernels/cuda/matmul/fp16x3/pack.cuh"
#include "kernels/cuda/matmul/fp16x3/repair.cuh"
#include "kernels/cuda/matmul/fp16x3/wgmma.cuh"
#include "kernels/cuda/matmul/methods.cuh"

namespace gpuk::matmul::fp16x3 {
namespace {

constexpr size_t MAX_SCRATCH_BYTES = size_t{640} << 20;
constexpr size_t MAX_PANEL_DEPTH = MAX_PACK_CLUSTER * pack_depth(MAX_PACK_THREADS, 16); // a cluster holds it
static_assert(MAX_PANEL_DEPTH <= LineSummary::K_MASK + 1);
constexpr size_t MIN_SLICE_DEPTH = 256;
constexpr int MOST_SLICED_WAVES = 3;

// Times on an H100. The last two are what one SM takes for a value.
constexpr double NANOSECONDS_PER_CLOCK = 0.62;
constexpr double LAUNCHES_NANOSECONDS = 6000;
constexpr double TILE_NANOSECONDS = 2500; // to start and store a tile of two warpgroups
constexpr double REDUCTION_NANOSECONDS = 2000;
constexpr double PARTIAL_SUM_NANOSECONDS = 0.2;
constexpr double PACKING_NANOSECONDS = 0.4;

// The sizes of a panel once it is padded to whole tiles of `groups` warpgroups (of four warps each).
struct Padded {
    size_t rows, columns, steps, lines, warpgroup_tiles;

    Padded(Panel panel, size_t depth, int groups, bool fast)
        : rows(round_up(panel.rows, groups * WARPGROUP_ROWS)), columns(round_up(panel.columns, COLUMNS)),
          steps(round_up(depth, K_MULTIPLE) / row_depth(fast)), lines(panel.batch * (rows + columns)),
          warpgroup_tiles(panel.batch * (rows / WARPGROUP_ROWS) * (columns / COLUMNS)) {}

    size_t scratch_bytes() const {
        return lines * (steps * ROW_CHUNKS * sizeof(uint4) + sizeof(float) + sizeof(LineSummary)) +
               warpgroup_tiles * (MOST_LONE_ELEMENTS + 1) * sizeof(Coord<int>);
    }
};

// How many tiles of two warpgroups the wgmma kernel cuts in half (see TileScheduler).
size_t halved_tiles(const Device &device, size_t tiles) {
    const size_t blocks = device.multiprocessors / PAIR * PAIR;
    return device.has.wgmma && tiles > blocks && 2 * (tiles % blocks) <= blocks ? tiles % blocks : 0;
}

// How a panel is shared out among the SMs. A wave of equal slices may leave many SMs idle. Those can take one more
// slice that is half as deep, two tiles each.
struct Tiling {
    int groups;
    bool has_half_slice;
    size_t slices, slice_depth;
    double nanoseconds; // to multiply, and to add up the slices

    Tiling(const Device &device, Panel panel, size_t depth, bool fast, int groups, size_t whole_slices,
           bool and_a_half = false)
        : groups(groups), slice_depth(round_up(ceil_div(2 * depth, 2 * whole_slices + and_a_half), K_MULTIPLE)) {
        const Tunings &tuned = *device.tuned;
        slices = ceil_div(depth, slice_depth);
        has_half_slice = slices > whole_slices;
        const size_t tiles = tiles_in(panel, groups) * (slices - has_half_slice);
        const double all_waves = double(ceil_div(tiles, device.multiprocessors));
        const double small_waves = groups == 1 ? all_waves : halved_tiles(device, tiles) > 0 ? 1 : 0;
        const double waves = all_waves - small_waves * (1 - tuned.matmul_fp16x3_small_tile_cost);
        const double per_k =
            (fast ? 1 : 3) * NANOSECONDS_PER_CLOCK * 2 * WARPGROUP_ROWS * COLUMNS / device.rates.f16_mma;
        const double per_tile = (1 + has_half_slice) * TILE_NANOSECONDS + double(slice_depth) * per_k;
        const double partial_sums = double(slices * panel.rows * panel.columns);
        nanoseconds =
            waves * per_tile +
            (slices > 1 ? REDUCTION_NANOSECONDS + partial_sums * PARTIAL_SUM_NANOSECONDS / device.multiprocessors : 0);
    }

    static size_t tiles_in(Panel panel, int groups) {
        return panel.batch * ceil_div(panel.rows, groups * WARPGROUP_ROWS) * ceil_div(panel.columns, COLUMNS);
    }
};

// Tiles of one warpgroup are slower than tiles of two, but may leave fewer SMs idle in the last wave. So may the slice
// counts that just fill one wave, or a few.
Tiling choose_tiling(const Device &device, Panel panel, size_t depth, bool fast, bool may_slice) {
    Tiling best(device, panel, depth, fast, 2, 1);
    for (int groups = device.has.wgmma ? 1 : 2; groups <= 2; groups++) {
        for (size_t waves = 0; waves <= (may_slice ? MOST_SLICED_WAVES : 0); waves++) {
            const size_t slices =
                std::min(waves * device.multiprocessors / Tiling::tiles_in(panel, groups), depth / MIN_SLICE_DEPTH);
            if (waves > 0 && slices < 2)
                continue;
            const Tiling tiling(device, panel, depth, fast, groups, std::max<size_t>(slices, 1));
            best = tiling.nanoseconds < best.nanoseconds ? tiling : best;
        }
    }
    // The two blocks of a pair keep in step, so their tiles must be of one slice.
    const size_t tiles = Tiling::tiles_in(panel, 2);
    const size_t blocks = device.multiprocessors / PAIR * PAIR;
    if (may_slice && device.has.wgmma && tiles % PAIR == 0 && tiles < blocks && 2 * (blocks % tiles) >= tiles &&
        depth > (blocks / tiles + 1) * MIN_SLICE_DEPTH) {
        const Tiling tiling(device, panel, depth, fast, 2, blocks / tiles, true);
        best = tiling.nanoseconds < best.nanoseconds ? tiling : best;
    }
    return best;
}

struct Plan {
    size_t depth; // of a panel
    Panel panel;
    Tiling tiling;
    Padded padded; // with its slices as a batch

    Plan(const Device &device, const Product<float> &whole, bool fast)
        : depth(round_up(ceil_div(whole.k, ceil_div(whole.k, MAX_PANEL_DEPTH)), K_MULTIPLE)),
          panel(whole.largest_panel(
              COLUMNS, [&](Panel p) { return Padded(p, depth, 2, fast).scratch_bytes() <= MAX_SCRATCH_BYTES; })),
          tiling(choose_tiling(device, panel, depth, fast,
                               whole.batch == 1 && panel.rows == whole.a.lines && panel.columns == whole.b.lines)),
          padded({panel.batch * tiling.slices, panel.rows, panel.columns}, tiling.slice_depth, tiling.groups, fast) {}
};

// Takes the scratch memory for the largest panel.
PackedProduct allocate(Queue &queue, const Padded &largest) {
    PackedProduct product = {};
    product.a.chunks = scratch<uint4>(queue, largest.lines * largest.steps * ROW_CHUNKS);
    product.a.sqrt_scales = scratch<float>(queue, largest.lines);
    product.a.summaries = scratch<LineSummary>(queue, largest.lines);
    unsigned *counts = scratch<unsigned>(queue, 2);
    product.flagged_elements = {&counts[0], scratch<Coord<int>>(queue, largest.warpgroup_tiles * MOST_LONE_ELEMENTS)};
    product.flagged_tiles = {&counts[1], scratch<Coord<int>>(queue, largest.warpgroup_tiles)};
    product.long_whole_lines = persistent<LongWholeLines>(queue);
    return product;
}

// Lays out `part` in that memory, B after A.
void lay_out(PackedProduct &product, const Product<float> &part, size_t last_depth, const Tiling &tiling, bool fast) {
    const Padded padded({part.batch, part.a.lines, part.b.lines}, part.k, tiling.groups, fast);
    PackedOperand &a = product.a;
    a = {a.chunks, a.sqrt_scales, a.summaries, int(padded.rows), int(part.a.matrices(part.batch))};
    product.b = {a.chunks + padded.steps * a.chunks_per_step(), a.sqrt_scales + a.stacked_lines(),
                 a.summaries + a.stacked_lines(), int(padded.columns), int(part.b.matrices(part.batch))};
    product.original = part;
    product.last_depth = int(last_depth);
    product.steps = int(padded.steps);
    product.last_steps =
        tiling.has_half_slice ? int(round_up(last_depth, K_MULTIPLE) / row_depth(fast)) : product.steps;
    // A line is wide if its values span more range than float16 has. Each of its k terms may then be off by 2^-20, in
    // scaled units, which in all is at most k 2^-26 of a sum of 2^6 or more. Without lo a term may be off by 2^-10,
    // which in all is at most 2^-11 of a sum of 2 k or more. The guard flags a wide line's smaller sums.
    product.trusted_from = fast ? 2 * float(part.k) : 0x1p6F;
}

// Small blocks overlap their loads and stores best, so only a k that fills the cluster gets larger ones. A cluster
// takes more lines if they are short. But a few small blocks would land unevenly on the SMs. So where one block for
// each SM can take everything, it does, and asks for enough shared memory to keep a second one away.
template <bool FAST>
void pack(Queue &queue, const PackedProduct &product) {
    constexpr int SMALL_BLOCK = 128;
    const Device &device = queue.device;
    const size_t k = product.original.k;
    const int lines = k <= pack_depth(MAX_PACK_THREADS, 32) ? 32 : 16;
    const size_t clusters = (product.a.stacked_lines() + product.b.stacked_lines()) / lines;
    const auto kernel = lines == 32 ? pack_lines<32, FAST> : pack_lines<16, FAST>;
    const auto threads_for = [&](size_t blocks) { return ceil_div(k, blocks * PACK_QUAD_DEPTH) * 4 * lines; };
    if (clusters <= size_t(device.multiprocessors) && threads_for(1) <= MAX_PACK_THREADS)
        return launch(queue, kernel, Shape(clusters, threads_for(1)).shared(device.shared_bytes_per_sm() / 2).pdl(),
                      product, 1);

    const size_t most_blocks =
        std::min<size_t>(ceil_div(k, pack_depth(SMALL_BLOCK, lines)), device.has.clusters ? MAX_PACK_CLUSTER : 1);
    const size_t threads = std::min<size_t>(threads_for(most_blocks), MAX_PACK_THREADS);
    const size_t blocks = std::min(ceil_div(k, pack_depth(int(threads), lines)), most_blocks);
    launch(queue, kernel, Shape(clusters * blocks, threads).cluster(unsigned(blocks)).pdl(), product, int(blocks));
}

template <bool FAST>
void multiply(Queue &queue, const PackedProduct &product, const Tiling &tiling) {
    const size_t batch = product.original.batch;
    const size_t tiles =
        size_t(product.a.padded_lines / WARPGROUP_ROWS / tiling.groups) * (product.b.padded_lines / COLUMNS);
    const size_t pairs = ceil_div(tiles * batch, PAIR);
    const Schedule schedule = tiling.has_half_slice ? Schedule{0, unsigned(tiles * (batch - 1))}
                                                    : Schedule{unsigned(halved_tiles(queue.device, tiles * batch)), 0};
    if (!queue.device.has.wgmma)
        launch(queue, multiply_by_mma<FAST>, Shape(dim3(tiles, batch), MMA_THREADS).shared(MMA_BYTES), product);
    else if (tiling.groups == 1)
        launch(queue, multiply_by_wgmma<1, FAST>, Pipeline<1, COLUMNS>::shape(queue.device, pairs), product, {});
    else
        launch(queue, multiply_by_wgmma<2, FAST>, Pipeline<2, COLUMNS>::shape(queue.device, pairs), product, schedule);
}

// The slices of a single product, as a batch. The last one may reach past the end of k.
Product<float> as_slices(Product<float> product, size_t slice_depth, const Output<float> &partial) {
    product.batch = ceil_div(product.k, slice_depth);
    product.k = slice_depth;
    product.a.batch_stride = slice_depth * product.a.k_stride;
    product.b.batch_stride = slice_depth * product.b.k_stride;
    product.c = partial;
    return product;
}

Estimate estimate(const Device &device, const Product<float> &whole, bool fast) {
    const auto [depth, panel, tiling, padded] = Plan(device, whole, fast);
    const double panels = double(ceil_div(whole.batch, panel.batch) * ceil_div(whole.a.lines, panel.rows) *
                                 ceil_div(whole.b.lines, panel.columns) * ceil_div(whole.k, depth));
    const double packing = double(padded.lines * tiling.slice_depth) * PACKING_NANOSECONDS / device.multiprocessors;
    return {fast ? "fp16x1" : "fp16x3", panels * (LAUNCHES_NANOSECONDS + packing + tiling.nanoseconds),
            padded.scratch_bytes() + partial_sums_bytes(whole, int(tiling.slices))};
}

template <bool FAST>
void run(Queue &queue, const Product<float> &whole) {
    queue.method = FAST ? "fp16x1" : "fp16x3";
    const Plan plan(queue.device, whole, FAST);
    const Tiling &tiling = plan.tiling;
    PackedProduct packed = allocate(queue, plan.padded);
    const bool sliced = tiling.slices > 1;
    const Output<float> partial = sliced ? partial_sums(queue, whole, int(tiling.slices)) : Output<float>{};
    const RepairCount repaired(queue, ceil_div(whole.k, plan.depth) * tiling.slices);

    whole.for_each_part(plan.panel, [&](const Product<float> &full_depth) {
        // Each panel along k adds to what the one before left in C.
        for (size_t k = 0; k < whole.k; k += plan.depth) {
            Product<float> part = full_depth;
            part.a.data = full_depth.a.at(0, 0, k);
            part.b.data = full_depth.b.at(0, 0, k);
            part.k = std::min(plan.depth, whole.k - k);
            part.c = k == 0 ? part.c : part.c.accumulating();
            const size_t last_depth = (part.k - 1) % tiling.slice_depth + 1;
            lay_out(packed, sliced ? as_slices(part, tiling.slice_depth, partial) : part, last_depth, tiling, FAST);
            pack<FAST>(queue, packed);
            multiply<FAST>(queue, packed, tiling);
            repair(queue, packed, repaired);
            if (sliced)
                reduce_slices(queue, part, partial, int(packed.original.batch));
        }
    });
}

} // namespace
} // namespace gpuk::matmul::fp16x3

gpuk::matmul::Estimate gpuk::matmul::estimate_fp16x3(const Device &device, const matmul_problem &problem) {
    return fp16x3::estimate(device, product_of<float>(problem), problem.precision == GPUK_PRECISION_FAST);
}

void gpuk::matmul::by_fp16x3(Queue &queue, const matmul_problem &problem) {
    const bool fast = problem.precision == GPUK_PRECISION_FAST;
    (fast ? fp16x3::run<true> : fp16x3::run<false>)(queue, product_of<float>(problem));
}
