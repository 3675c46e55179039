// Counts pair distances, by one method for every cutoff and cell.
//
// The atoms are sorted so that any 32 in a row make a compact tile (plan.cuh, sort.cuh). A warp takes a tile
// (pairs.cuh), finds the runs of later atoms near its box (survey.cuh), and meets them (tile.cuh). Tensor cores give
// the squared distances (squares.cuh), so a pair costs a root, an FMA, an address and an atomic (histogram.cuh).
#include "kernels/cuda/rdf/batch.cuh"
#include "kernels/cuda/rdf/pairs.cuh"
#include "kernels/cuda/rdf/sort.cuh"

namespace gpuk::rdf {
namespace {

constexpr size_t BATCH_ATOMS = 1 << 23;
constexpr size_t BATCH_FRAMES = 1 << 16;

void clear_counts(Queue &queue, const rdf_problem &problem) {
    if (problem.first_frame == 0)
        check(cudaMemsetAsync(problem.counts, 0, rdf_entries(&problem) * sizeof(uint64_t), queue.stream));
}

template <class Real>
void count_in_batches(Queue &queue, const rdf_problem &problem) {
    const size_t most_frames =
        std::clamp<size_t>(BATCH_ATOMS / problem.atoms.n, 1, std::min(problem.frames, BATCH_FRAMES));
    const PairCounter<Real> counter(queue, problem);
    Sorter<Real> sorter(queue, problem.atoms, int(most_frames), counter.needs_labels());
    auto *cells = scratch<rdf_cell>(queue, problem.cell_per_frame ? most_frames : 1);

    clear_counts(queue, problem);
    const Members members = sorter.find_members();
    for (size_t first = 0; first < problem.frames; first += most_frames) {
        const rdf_problem batch = upload_batch(queue, problem, first, most_frames, cells);
        counter.count(sorter.sort(batch, members), problem.atoms.n);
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
