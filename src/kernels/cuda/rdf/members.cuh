// Lists the atoms that take part: a negative species leaves one out of every frame.
#pragma once

#include "kernels/cuda/rdf/frames.cuh"
#include "kernels/cuda/rdf/running_sum.cuh"

namespace gpuk::rdf {

// The atoms that take part, in rising order. Without species that is all, and there is no list.
struct Members {
    const int *list, *listed;
    int n;

    __device__ int count() const { return list ? *listed : n; }
    __device__ int operator[](int k) const { return list ? list[k] : k; }
};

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

class MemberFinder {
public:
    MemberFinder(Queue &queue, const rdf_atoms &atoms) : queue(queue), atoms(atoms) {
        if (atoms.species) {
            marks = scratch<int>(queue, round_up(atoms.n, Counters::SIZE));
            list = scratch<int>(queue, atoms.n);
            totals = scratch<int>(queue, SUM_THREADS);
        }
    }

    Members find() const {
        const int n = int(atoms.n);
        if (!atoms.species)
            return {nullptr, nullptr, n};
        launch(queue, mark_members, thread_for_each(n), atoms, marks, queue.faults);
        running_sum(queue, marks, n, totals);
        launch(queue, list_members, thread_for_each(n), atoms, marks, list);
        return {list, marks + n - 1, n};
    }

private:
    Queue &queue;
    rdf_atoms atoms;
    int *marks = nullptr, *list = nullptr, *totals = nullptr;
};

} // namespace gpuk::rdf
