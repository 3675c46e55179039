// Counts pair distances, by one method for every cutoff and cell.
//
// The atoms are sorted so that any 32 in a row make a compact tile (frames.cuh, plan.cuh, sort.cuh). A warp takes a
// tile, finds the runs of later atoms near its box (survey.cuh), and meets them (tile.cuh). Tensor cores give the
// squared distances (squares.cuh), so a pair costs a root, an FMA, an address and an atomic (histogram.cuh).
#include "kernels/cuda/rdf/sort.cuh"
#include "kernels/cuda/rdf/tile.cuh"

namespace gpuk::rdf {
namespace {

constexpr int MAX_THREADS = 1024; // one block fills a multiprocessor, so that its warps share one histogram
constexpr size_t BATCH_ATOMS = 1 << 23;
constexpr size_t BATCH_FRAMES = 1 << 16;
constexpr int JOBS_PER_WARP = 4; // with fewer tiles than that, a tile's work is dealt into parts
constexpr int MAX_PARTS = 16;

// A job is one part of one tile. A tile meets only later atoms, so a frame's longest jobs come first.
struct Jobs {
    unsigned *ticket;
    unsigned tiles, parts;
};

template <class Real, Method METHOD>
__global__ void __launch_bounds__(MAX_THREADS, 1)
    count_pairs(const __grid_constant__ SortedFrames<Real> sorted, const __grid_constant__ Binning<Real> binning,
                Real reach, Jobs jobs) {
    using WarpQueue = typename Tile<Real, METHOD>::WarpQueue;
    extern __shared__ uint4 shared[];
    auto *queues = reinterpret_cast<WarpQueue *>(shared);
    auto *counters = reinterpret_cast<unsigned *>(queues + blockDim.x / WARP);
    for (size_t i = threadIdx.x; i < binning.shared_counters(); i += blockDim.x)
        counters[i] = 0;
    __syncthreads();

    Histogram<Real, METHOD> histogram(binning, counters);
    for (;;) {
        const unsigned job = __shfl_sync(ALL_LANES, lane_index() == 0 ? atomicAdd(jobs.ticket, 1) : 0, 0);
        const auto frame = int(job / jobs.parts / jobs.tiles);
        if (frame >= sorted.frames)
            break;
        const int *starts = sorted.starts + frame * sorted.slices;
        const int first = starts[0] + int(job / jobs.parts % jobs.tiles) * TILE;
        const int end = starts[sorted.slices];
        if (first >= end)
            continue;

        const Grid<Real> &grid = sorted.grids[frame];
        Tile<Real, METHOD> tile(sorted, first, end, reach, grid.axes[0].period, queues[warp_index()], histogram);
        const Survey<Real> survey(grid, tile.box, reach);
        survey.for_each_run(starts, first, int(job % jobs.parts), int(jobs.parts),
                            [&](int begin, int stop, Vector<Real> shift) { tile.meet_run(begin, stop, shift); });
        tile.finish();
    }

    if constexpr (METHOD != Method::GLOBAL) {
        __syncthreads();
        flush_counters(binning, counters, int(threadIdx.x), int(blockDim.x));
    }
}

// How the pair kernel runs: the queues get their shared memory first, and the histogram as many copies as still fit.
template <class Real>
struct Counting {
    void (*kernel)(SortedFrames<Real>, Binning<Real>, Real, Jobs);
    Binning<Real> binning;
    bool labelled;
    int warps;
    size_t shared_bytes;

    Counting(const Device &device, const rdf_problem &problem) {
        binning = {int(problem.bins),
                   int(problem.atoms.species_count),
                   WARP,
                   Real(problem.r_min),
                   Real(double(problem.bins) / (problem.r_max - problem.r_min)),
                   reinterpret_cast<unsigned long long *>(problem.counts)};
        labelled = problem.atoms.species_count > 1 || problem.atoms.molecule || problem.r_min > 0;
        kernel = labelled ? count_pairs<Real, Method::LABELLED> : count_pairs<Real, Method::PLAIN>;
        const size_t queue_bytes = labelled ? sizeof(AtomQueue<Real, true>) : sizeof(AtomQueue<Real, false>);
        warps = MAX_THREADS / WARP;
        while (3 * warps * queue_bytes > device.shared_bytes_per_block)
            warps /= 2;
        const size_t room = (device.shared_bytes_per_block - warps * queue_bytes) / sizeof(unsigned);
        while (binning.shared_counters() > room)
            binning.copies /= 2;
        shared_bytes = warps * queue_bytes + binning.shared_counters() * sizeof(unsigned);
        if (binning.copies == 0) {
            labelled = true;
            kernel = count_pairs<Real, Method::GLOBAL>;
            shared_bytes = warps * sizeof(AtomQueue<Real, true>);
        }
    }

    void run(Queue &queue, const SortedFrames<Real> &sorted, const rdf_problem &batch, unsigned *ticket) const {
        const size_t tiles = ceil_div(batch.atoms.n, TILE);
        const size_t wanted = size_t(JOBS_PER_WARP) * warps * queue.device.multiprocessors;
        const size_t parts = std::min<size_t>(ceil_div(wanted, tiles * batch.frames), MAX_PARTS);
        const size_t blocks =
            std::min<size_t>(ceil_div(batch.frames * tiles * parts, warps), queue.device.multiprocessors);
        check(cudaMemsetAsync(ticket, 0, sizeof *ticket, queue.stream));
        launch(queue, kernel, Shape(blocks, size_t(warps) * WARP).shared(shared_bytes), sorted, binning,
               Real(batch.r_max), Jobs{ticket, unsigned(tiles), unsigned(parts)});
    }
};

void clear_counts(Queue &queue, const rdf_problem &problem) {
    if (problem.first_frame == 0)
        check(cudaMemsetAsync(problem.counts, 0, rdf_entries(&problem) * sizeof(uint64_t), queue.stream));
}

template <class Real>
void count_in_batches(Queue &queue, const rdf_problem &problem) {
    const size_t most_frames =
        std::clamp<size_t>(BATCH_ATOMS / problem.atoms.n, 1, std::min(problem.frames, BATCH_FRAMES));
    const size_t frame_bytes = problem.atoms.n * problem.dims * sizeof(Real);
    const Counting<Real> counting(queue.device, problem);
    Sorter<Real> sorter(queue, problem.atoms, int(most_frames), counting.labelled);
    auto *cells = scratch<rdf_cell>(queue, problem.cell_per_frame ? most_frames : 1);
    auto *ticket = scratch<unsigned>(queue, 1);

    clear_counts(queue, problem);
    const Members members = sorter.find_members();
    for (size_t first = 0; first < problem.frames; first += most_frames) {
        rdf_problem batch = problem;
        batch.first_frame += first;
        batch.frames = std::min(most_frames, problem.frames - first);
        batch.positions = static_cast<const char *>(problem.positions) + first * frame_bytes;
        batch.cells = cells;
        const size_t cell_count = problem.cell_per_frame ? batch.frames : 1;
        write_values(queue, rdf_cell_of(&problem, first), cell_count * sizeof(rdf_cell), cells);
        counting.run(queue, sorter.sort(batch, members), batch, ticket);
    }
}

} // namespace
} // namespace gpuk::rdf

gpuk_status cuda_rdf_count(backend_queue *queue, const rdf_problem *problem) {
    return gpuk::guarded(queue, [&](gpuk::Queue &gpu) {
        if (problem->frames == 0)
            return gpuk::rdf::clear_counts(gpu, *problem);
        gpuk::with_real_type(problem->type,
                             [&](auto zero) { gpuk::rdf::count_in_batches<decltype(zero)>(gpu, *problem); });
    });
}
