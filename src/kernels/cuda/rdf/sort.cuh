// Sorts the atoms of a batch of frames into their grids, by counting: count each slice's atoms, sum the counts, and
// scatter. Atomics leave a slice in any order, and a pair's rounding depends on its tile, so a last pass puts each
// slice in order. That is what makes the counts repeat.
#pragma once

#include <algorithm>

#include "kernels/cuda/rdf/plan.cuh"
#include "kernels/cuda/rdf/running_sum.cuh"

namespace gpuk::rdf {

constexpr int SORT_THREADS = 256;
constexpr int NO_SLICE = -1;

static __global__ void mark_members(rdf_atoms atoms, int *marks, FaultFlag faults) {
    const size_t atom = grid_thread_index();
    if (atom < atoms.n && rdf_species_is_bad(&atoms, atom))
        faults.raise(FAULT_SPECIES, atom);
    if (atom < round_up(atoms.n, Counters::SIZE))
        marks[atom] = atom < atoms.n && rdf_species(&atoms, atom) >= 0;
}

static __global__ void list_members(rdf_atoms atoms, const int *marks_so_far, int *list) {
    const size_t atom = grid_thread_index();
    if (atom < atoms.n && rdf_species(&atoms, atom) >= 0)
        list[marks_so_far[atom] - 1] = int(atom);
}

// Leaves the wrapped atoms, unsorted, in sorted.atoms, and the slice of each in `homes`.
template <class Real>
__global__ void count_slices(const __grid_constant__ rdf_problem problem, SortedFrames<Real> sorted, int *homes,
                             FaultFlag faults) {
    const auto index = int(grid_thread_index());
    const int frame = index / int(problem.atoms.n);
    const int atom = index % int(problem.atoms.n);
    if (frame >= sorted.frames)
        return;
    homes[index] = NO_SLICE;
    if (rdf_species(&problem.atoms, atom) < 0)
        return;
    const Grid<Real> &grid = sorted.grids[frame];
    double point[3];
    if (const size_t fault = rdf_read(&problem, frame, atom, point)) {
        faults.raise(FAULT_COORDINATE, fault - 1);
    } else if (rdf_wrap(rdf_cell_of(&problem, frame), grid.centre, point)) {
        const Atom<Real> wrapped = {Real(point[0]), Real(point[1]), Real(point[2]), index};
        const int column = grid.column(grid.axes[1].piece_at(wrapped.y), grid.axes[2].piece_at(wrapped.z));
        const int home = frame * sorted.slices + grid.slice(grid.axes[0].piece_at(wrapped.x), column);
        sorted.atoms[index] = wrapped;
        homes[index] = home;
        atomicAdd(sorted.starts + home, 1);
    }
}

// Counts each slice's end down to its start.
template <class Real>
__global__ void scatter_atoms(SortedFrames<Real> sorted, int count, const int *homes, Atom<Real> *scattered) {
    const auto index = int(grid_thread_index());
    if (index < count && homes[index] != NO_SLICE)
        scattered[atomicSub(sorted.starts + homes[index], 1) - 1] = sorted.atoms[index];
}

// An atom's place in its slice is the number of atoms there that come before it along the snake.
template <class Real>
__global__ void order_slices(rdf_atoms atoms, SortedFrames<Real> sorted, const int *homes,
                             const Atom<Real> *scattered) {
    const auto index = int(grid_thread_index());
    if (index >= sorted.starts[sorted.frames * sorted.slices])
        return;
    const Atom<Real> atom = scattered[index];
    const int home = homes[atom.index];
    const int column = home % sorted.slices / sorted.grids[home / sorted.slices].axes[0].pieces;
    const bool backwards = Grid<Real>::runs_backwards(column);
    const int end = sorted.starts[home + 1];
    int place = sorted.starts[home];
    for (int i = place; i < end; i++) {
        const Atom<Real> other = scattered[i];
        place += other.x == atom.x ? other.index < atom.index : (other.x < atom.x) != backwards;
    }
    sorted.atoms[place] = atom;
    if (sorted.labels) {
        const int original = atom.index % int(atoms.n);
        sorted.labels[place] = {rdf_species(&atoms, original), rdf_molecule(&atoms, original)};
    }
}

// Owns the scratch memory for sorting batches of up to `most_frames` frames.
template <class Real>
class Sorter {
public:
    Sorter(Queue &queue, const rdf_atoms &atoms, int most_frames, bool labelled) : queue(queue), atoms(atoms) {
        const int n = int(atoms.n);
        const size_t most_atoms = size_t(most_frames) * n;
        while (samples < MAX_SAMPLES && 2 * samples * ATOMS_PER_SAMPLE <= n)
            samples *= 2;
        sorted.slices = most_slices(n);
        sorted.grids = scratch<Grid<Real>>(queue, most_frames);
        sorted.starts = scratch<int>(queue, padded_starts(most_frames));
        sorted.atoms = scratch<Atom<Real>>(queue, most_atoms);
        sorted.labels = labelled ? scratch<Label>(queue, most_atoms) : nullptr;
        edges = scratch<Real>(queue, size_t(most_frames) * 3 * (samples + 1));
        homes = scratch<int>(queue, most_atoms);
        scattered = scratch<Atom<Real>>(queue, most_atoms);
        totals = scratch<int>(queue, SUM_THREADS);
        marks = atoms.species ? scratch<int>(queue, round_up(n, Counters::SIZE)) : nullptr;
        list = atoms.species ? scratch<int>(queue, n) : nullptr;
    }

    Members find_members() const {
        const int n = int(atoms.n);
        if (!atoms.species)
            return {nullptr, nullptr, n};
        launch(queue, mark_members, over(n), atoms, marks, queue.faults);
        running_sum(queue, marks, n, totals);
        launch(queue, list_members, over(n), atoms, marks, list);
        return {list, marks + n - 1, n};
    }

    // The batch's cells are in GPU memory.
    const SortedFrames<Real> &sort(const rdf_problem &batch, Members members) {
        sorted.frames = int(batch.frames);
        const int count = sorted.frames * int(atoms.n);
        check(cudaMemsetAsync(sorted.starts, 0, padded_starts(sorted.frames) * sizeof(int), queue.stream));
        launch(queue, plan_grids<Real>, Shape(sorted.frames, samples), batch, members, sorted.grids, edges);
        launch(queue, count_slices<Real>, over(count), batch, sorted, homes, queue.faults);
        running_sum(queue, sorted.starts, padded_starts(sorted.frames), totals);
        launch(queue, scatter_atoms<Real>, over(count), sorted, count, homes, scattered);
        launch(queue, order_slices<Real>, over(count), atoms, sorted, homes, scattered);
        return sorted;
    }

private:
    static Shape over(int count) { return {size_t(ceil_div(count, SORT_THREADS)), SORT_THREADS}; }
    int padded_starts(int frames) const { return round_up(frames * sorted.slices + 1, Counters::SIZE); }

    Queue &queue;
    rdf_atoms atoms;
    int samples = WARP;
    SortedFrames<Real> sorted = {};
    Real *edges;
    Atom<Real> *scattered;
    int *homes, *totals, *marks, *list;
};

} // namespace gpuk::rdf
