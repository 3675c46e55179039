// A single-pass scan with decoupled look-back (Merrill and Garland, 2016). It reads and writes each element once, as a
// copy does, and gives the same bits on every run. basic.cu is the plain scan to read first.
//
// The array is cut into tiles. A warpgroup (four warps) sums one, publishes that total, and starts its scan from the
// totals of all earlier tiles (tile.cuh). These are added in a fixed tree, so timing cannot change the rounding
// (look_back.cuh). A tile's index is a ticket from an atomic counter, so any tile that it waits for has started, and
// there is no deadlock. Here are the three kernels, which differ in how they load and hold a tile, and the plan.
#include <algorithm>

#include "kernels/cuda/arch/tunings.cuh"
#include "kernels/cuda/block/device_scan.cuh"
#include "kernels/cuda/runtime/launch.cuh"
#include "kernels/cuda/runtime/segments.cuh"
#include "kernels/cuda/scan/tile.cuh"
#include "kernels/cuda/vector/operators.cuh"

namespace gpuk::scan {
namespace {

constexpr int TILES_PER_SM = 7; // a tile spends most of its time waiting, so many share a multiprocessor
constexpr int MIN_VECS = 5;     // 16-byte vectors for a thread; odd counts (the `| 1` below) avoid bank conflicts
constexpr int TMA_THREADS = TILES_PER_SM * GROUP_THREADS + WARP;
constexpr int INDEX_THREADS = 256;

// ---- For a small, aligned array without segments: a block is one warpgroup, which holds its tile in registers ----

// With one warp to a scheduler nothing hides an instruction's latency, so the number of instructions sets the time.
// Here the phases have no head flags and a fixed length, which compiles to far fewer.
constexpr int REGISTER_VECS = 4;

template <class Op, class T = typename Op::Value>
__global__ void __launch_bounds__(GROUP_THREADS)
    scan_in_registers(Op op, const T *in, T *out, size_t n, bool exclusive, const __grid_constant__ Tree tree) {
    constexpr int SIZE = Vec<T>::SIZE;
    constexpr int ITEMS = REGISTER_VECS * SIZE;
    __shared__ GroupState<T> state;
    const Warpgroup group = {0, int(threadIdx.x)};
    state.draw_ticket(group, tree);
    pdl_launch_dependents();
    const Ticket ticket = state.ticket;
    const size_t first = (size_t{ticket.tile()} * GROUP_THREADS + group.rank) * ITEMS;
    const int count = int(min(n - min(first, n), size_t{ITEMS}));
    pdl_wait();

    Vec<T> vecs[REGISTER_VECS];
    if (count == ITEMS) {
#pragma unroll
        for (int i = 0; i < REGISTER_VECS; i++)
            vecs[i] = reinterpret_cast<const Vec<T> *>(in + first)[i];
    } else {
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            vecs[i / SIZE][i % SIZE] = i < count ? in[first + i] : op.lower(op.neutral);
    }

    const ThreadItems<T> items = {vecs, REGISTER_VECS, 0};
    const Aggregate<T> mine = reduce_items<REGISTER_VECS>(op, items);
    Aggregate<T> total;
    const Prefix<T> in_tile = scan_group(op, group, state, mine, total);
    const Prefix<T> prefix = look_back(op, tree, group, state, ticket, total, in_tile);
    const T start = prefix.exclusive.value;
    scan_items<REGISTER_VECS>(op, items, start, op(start, mine.value), prefix.inclusive.value, exclusive);

    if (count == ITEMS) {
#pragma unroll
        for (int i = 0; i < REGISTER_VECS; i++)
            reinterpret_cast<Vec<T> *>(out + first)[i] = vecs[i];
    } else {
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            if (i < count)
                out[first + i] = vecs[i / SIZE][i % SIZE];
    }
}

// ---- On any GPU: a block is one warpgroup, which loads and scans one tile ----

template <class Op, class T = typename Op::Value>
__global__ void __launch_bounds__(GROUP_THREADS) scan_tiles(const __grid_constant__ Job<Op> job) {
    __shared__ GroupState<T> state;
    T *slots = &dynamic_shared<T>();
    const Warpgroup group = {0, int(threadIdx.x)};
    state.clear_heads(group);
    state.draw_ticket(group, job.tree);
    // Programmatic dependent launch (PDL): all before pdl_wait may overlap the end of the previous kernel.
    pdl_launch_dependents();
    const Tile tile = job.tiling[state.ticket.tile()];
    const Slots whole = tile.filled.whole_vecs<T>();
    pdl_wait();

    const auto slot_of = [&](int i) { return whole.begin + (i * GROUP_THREADS + group.rank) * Vec<T>::SIZE; };
    Vec<T> vecs[MAX_VECS]; // all are in flight before the first is stored
#pragma unroll
    for (int i = 0; i < MAX_VECS; i++)
        if (slot_of(i) < whole.end)
            vecs[i] = *reinterpret_cast<const Vec<T> *>(job.in + tile.origin + slot_of(i));
#pragma unroll
    for (int i = 0; i < MAX_VECS; i++)
        if (slot_of(i) < whole.end)
            *reinterpret_cast<Vec<T> *>(slots + slot_of(i)) = vecs[i];
    scan_tile<false>(job, group, state, tile, prepare_tile(job, group, state, tile, slots), slots);
}

// ---- With TMA: a persistent, warp-specialised block, in which one producer thread loads for seven warpgroups ----

// TMA, the Tensor Memory Accelerator, copies to shared memory asynchronously, and signals an mbarrier when it is done.

// One warpgroup's stage of the pipeline. Each mbarrier completes one phase for each tile.
template <class T>
struct Stage : GroupState<T> {
    Mbarrier assigned; // the producer has written the ticket
    Mbarrier full;     // the tile is in shared memory
    Mbarrier empty;    // each thread is done with it
};

#if GPUK_SM90

template <class T>
__device__ void prefetch_tile(const T *in, Tile tile) {
    const Slots whole = tile.filled.whole_vecs<T>();
    if (whole.size() > 0)
        tma_prefetch_to_l2(in + tile.origin + whole.begin, uint32_t(whole.size() * sizeof(T)));
}

// Feeds the stages in turn. A tile cannot finish before all earlier ones have arrived, so only one load is in flight:
// tiles then arrive nearly in order. They come from L2, and the prefetch into L2 is what keeps memory busy.
template <class Op, class T>
__device__ void produce(const Job<Op> &job, uint32_t prefetch_distance, Stage<T> *stages, T *all_slots) {
    const auto phase_of = [](uint32_t turn) { return turn / TILES_PER_SM % 2; };
    Ticket ticket = {};
    uint32_t turn = 0;
    for (;; turn++) {
        Stage<T> &stage = stages[turn % TILES_PER_SM];
        T *slots = all_slots + turn % TILES_PER_SM * job.tiling.slots;
        stage.empty.wait(phase_of(turn) ^ 1);
        if (turn > 0)
            stages[(turn - 1) % TILES_PER_SM].full.wait(phase_of(turn - 1));
        ticket = job.tree.draw();
        if (ticket.tile() >= job.tiling.tiles)
            break;
        const Tile tile = job.tiling[ticket.tile()];
        const Slots whole = tile.filled.whole_vecs<T>();
        const auto bytes = uint32_t(whole.size() * sizeof(T));
        stage.full.arrive_expect_tx(bytes);
        if (bytes > 0)
            tma_load(slots + whole.begin, job.in + tile.origin + whole.begin, bytes, stage.full);
        if (prefetch_distance < job.tiling.tiles - ticket.tile())
            prefetch_tile(job.in, job.tiling[ticket.tile() + prefetch_distance]);
        job.tree.prefetch_leaf(ticket);
        stage.ticket = ticket;
        stage.assigned.arrive();
    }

    // A tile index past the end makes every group exit.
    for (const uint32_t end = turn + TILES_PER_SM; turn < end; turn++) {
        Stage<T> &stage = stages[turn % TILES_PER_SM];
        stage.empty.wait(phase_of(turn) ^ 1);
        stage.ticket = ticket;
        stage.assigned.arrive();
    }
}

template <class Op, class T>
__device__ void consume(const Job<Op> &job, Warpgroup group, Stage<T> &stage, T *slots) {
    for (uint32_t phase = 0;; phase ^= 1) {
        stage.assigned.wait(phase);
        if (stage.ticket.tile() >= job.tiling.tiles)
            return;
        const Tile tile = job.tiling[stage.ticket.tile()];
        const SegmentRange range = prepare_tile(job, group, stage, tile, slots);
        stage.full.wait(phase);
        scan_tile<true>(job, group, stage, tile, range, slots);
        stage.empty.arrive();
    }
}

#endif

template <class Op, class T = typename Op::Value>
__global__ void __launch_bounds__(TMA_THREADS)
    scan_tiles_tma([[maybe_unused]] const __grid_constant__ Job<Op> job, [[maybe_unused]] uint32_t prefetch_distance) {
#if GPUK_SM90
    extern __shared__ __align__(LINE_BYTES) char tile_memory[];
    __shared__ Stage<T> stages[TILES_PER_SM];
    T *all_slots = reinterpret_cast<T *>(tile_memory);
    const Warpgroup group = {int(threadIdx.x / GROUP_THREADS), int(threadIdx.x % GROUP_THREADS)};
    const bool is_producer = group.index == TILES_PER_SM;

    pdl_launch_dependents();
    if (!is_producer)
        stages[group.index].clear_heads(group);
    if (!is_producer && group.leads()) {
        stages[group.index].assigned.init(1);
        stages[group.index].full.init(1);
        stages[group.index].empty.init(GROUP_THREADS);
        fence_proxy_async();
    }
    if (is_producer && group.leads())
        prefetch_tile(job.in, job.tiling[blockIdx.x]); // harmless before pdl_wait: L2 sees every later write
    __syncthreads();
    pdl_wait();

    if (!is_producer)
        consume(job, group, stages[group.index], all_slots + group.index * job.tiling.slots);
    else if (group.leads())
        produce(job, prefetch_distance, stages, all_slots);
#endif
}

// ---- Before either of those two, if there are offsets ----

// Finds each tile's first segment by binary search. For the first `checked` offsets it also does what belongs to no
// tile: it reports bad ones, and gives empty segments their total.
template <class T>
__global__ void index_segments(Tiling tiling, Segments segments, size_t whole_n, size_t checked, T identity, T *totals,
                               FaultFlag faults) {
    pdl_launch_dependents();
    pdl_wait();
    const size_t i = grid_thread_index();
    if (segments.offsets && i <= tiling.tiles) {
        const size_t element = segments.chunk_first + tiling.first_element(uint32_t(i));
        size_t low = 0;
        for (size_t high = segments.count; low < high;) {
            const size_t middle = low + (high - low) / 2;
            if (segments.offsets[middle + 1] <= element)
                low = middle + 1;
            else
                high = middle;
        }
        segments.first_of_tile[i] = low;
    }
    if (i >= checked)
        return;
    if (segments.offsets && offset_is_bad(segments, whole_n, i))
        faults.raise(FAULT_OFFSET, i);
    if (totals && i < segments.count && segments.start(i) == segments.start(i + 1))
        totals[i] = identity;
}

// ---- The plan ----

constexpr size_t BYTES_PER_VEC = GROUP_THREADS * sizeof(Vec<char>); // of a tile, for each vector of a thread

// The largest tiles of which a multiprocessor holds TILES_PER_SM.
int most_vecs(const Device &device) {
    const size_t room = device.shared_bytes_per_block / TILES_PER_SM - sizeof(Stage<float>);
    return std::clamp(int(room / BYTES_PER_VEC - 1) | 1, MIN_VECS, MAX_VECS);
}

// Small arrays get small tiles, which spread over more multiprocessors.
template <class T>
Tiling plan_tiles(const Device &device, const T *in, size_t n) {
    const int skew = place_in_line(in); // empty slots before the first element, so that tiles start on cache lines
    const size_t even_share = ceil_div((skew + n) * sizeof(T), BYTES_PER_VEC * device.multiprocessors);
    const int vecs = int(std::clamp<size_t>(even_share | 1, MIN_VECS, most_vecs(device)));
    const int slots = GROUP_THREADS * vecs * Vec<T>::SIZE;
    const size_t tiles = ceil_div(skew + n, size_t(slots));
    if (tiles > Ticket::TILE_MASK / 2)
        throw Failure{fail(GPUK_ERROR_UNSUPPORTED, "n is %zu; an array on the GPU may hold up to 1 TB", n)};
    return {n, skew, vecs, slots, uint32_t(tiles)};
}

// With smaller tiles, one load in flight would be too little.
bool uses_tma(const Device &device, const scan_problem &problem) {
    return device.has.tma && most_vecs(device) == MAX_VECS &&
           problem.n * problem.op.element_bytes >= device.tuned->scan_small_bytes;
}

bool is_one_segment(const scan_problem &problem) {
    return problem.segments.count == 1 && !problem.segments.offsets && problem.n > 0 &&
           problem.n == problem.chunk.whole_n;
}

bool fits_registers(const Device &device, const scan_problem &problem) {
    return is_one_segment(problem) && problem.output != SCAN_TOTALS && is_aligned(problem.in, sizeof(Vec<char>)) &&
           is_aligned(problem.out, sizeof(Vec<char>)) &&
           problem.n * problem.op.element_bytes < device.tuned->scan_small_bytes;
}

template <class Op, class T = typename Op::Value>
void run(Queue &queue, const scan_problem &problem, Op op) {
    const auto *in = static_cast<const T *>(problem.in);
    auto *out = static_cast<T *>(problem.out);
    if (fits_registers(queue.device, problem)) {
        const auto tiles = uint32_t(ceil_div(problem.n * sizeof(T), REGISTER_VECS * BYTES_PER_VEC));
        return launch(queue, scan_in_registers<Op>, Shape(tiles, GROUP_THREADS).pdl(), op, in, out, problem.n,
                      problem.output == SCAN_EXCLUSIVE, Tree(queue, tiles, tiles));
    }
    const scan_chunk &chunk = problem.chunk;
    const Tiling tiling = plan_tiles(queue.device, in, problem.n);
    // Each persistent block draws one more ticket, past the end.
    const uint32_t tma_blocks =
        uses_tma(queue.device, problem) ? std::min<uint32_t>(tiling.tiles, queue.device.multiprocessors) : 0;
    const Tree tree(queue, tiling.tiles, tiling.tiles + tma_blocks);

    Segments segments = {problem.segments, 0, chunk.first, nullptr};
    if (segments.offsets)
        segments.first_of_tile = scratch<size_t>(queue, tiling.tiles + 1);
    else
        segments.length = chunk.whole_n / segments.count;
    if (segments.offsets || problem.n == 0) {
        const size_t checked = chunk.first == 0 ? segments.count + 1 : 0;
        const size_t blocks = ceil_div(std::max<size_t>(tiling.tiles + 1, checked), INDEX_THREADS);
        launch(queue, index_segments<T>, Shape(blocks, INDEX_THREADS).pdl(), tiling, segments, chunk.whole_n, checked,
               vector::from_bits<T>(problem.op.identity), problem.output == SCAN_TOTALS ? out : nullptr, queue.faults);
    }
    if (problem.n == 0)
        return;

    const auto *carry_in = static_cast<const Carry<T> *>(chunk.carry_in);
    auto *carry_out = static_cast<Carry<T> *>(chunk.carry_out);
    const Job<Op> job = {op, problem.output, in, out, carry_in, carry_out, tiling, segments, tree};
    const size_t tile_bytes = tiling.slots * sizeof(T);
    if (tma_blocks > 0)
        launch(queue, scan_tiles_tma<Op>, Shape(tma_blocks, TMA_THREADS).shared(TILES_PER_SM * tile_bytes).pdl(), job,
               queue.device.tuned->scan_prefetch_tiles);
    else
        launch(queue, scan_tiles<Op>, Shape(tiling.tiles, GROUP_THREADS).shared(tile_bytes).pdl(), job);
}

} // namespace
} // namespace gpuk::scan

void gpuk::device_scan(Queue &queue, const scan_problem &problem) {
    vector::with_associative_operator(problem.op, [&](auto op) { scan::run(queue, problem, op); });
}

gpuk_status cuda_scan(backend_queue *base, const scan_problem *problem) {
    const gpuk::Device &device = static_cast<gpuk::Queue *>(base)->device;
    const bool is_whole = gpuk::scan::is_one_segment(*problem);
    if (is_whole && problem->output == SCAN_TOTALS)
        return cuda_reduce(base, problem);
    if (is_whole && problem->output == SCAN_INCLUSIVE && problem->op.arithmetic == ADD && device.tuned->basic_kernels)
        return cuda_basic_scan(base, problem);
    base->method = gpuk::scan::uses_tma(device, *problem) ? "look-back-tma" : "look-back";
    return gpuk::guarded(base, [&](gpuk::Queue &queue) { gpuk::device_scan(queue, *problem); });
}
