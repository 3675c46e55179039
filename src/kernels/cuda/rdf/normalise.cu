// Turns counts into g. That takes the number of pairs that may count: for two species, all their pairs less those
// within a molecule. A hash table counts the atoms of each species in each molecule, so the host never has to wait.
#include "kernels/cuda/rdf/frames.cuh"

namespace gpuk::rdf {
namespace {

using Count = unsigned long long;

// Open addressing, at most half full. No key is 0, which marks a free slot.
struct GroupTable {
    Count *keys;
    unsigned *sizes;
    size_t slots;

    __device__ size_t first_slot(Count key) const {
        const Count mixed = key * 0x9e3779b97f4a7c15;
        return __umul64hi((mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9, slots);
    }
    __device__ size_t next_slot(size_t slot) const { return slot + 1 < slots ? slot + 1 : 0; }

    __device__ void add_atom(Count key) const {
        size_t slot = first_slot(key);
        for (Count found; (found = atomicCAS(keys + slot, 0, key)) != 0 && found != key;)
            slot = next_slot(slot);
        atomicAdd(sizes + slot, 1);
    }

    __device__ Count size_of(Count key) const {
        size_t slot = first_slot(key);
        while (keys[slot] != 0 && keys[slot] != key)
            slot = next_slot(slot);
        return sizes[slot];
    }
};

__global__ void take_census(rdf_atoms atoms, Count *populations, GroupTable groups) {
    const size_t atom = grid_thread_index();
    const int species = atom < atoms.n ? rdf_species(&atoms, atom) : -1;
    const unsigned alike = __match_any_sync(ALL_LANES, species);
    if (species < 0)
        return;
    if (lane_index() == __ffs(int(alike)) - 1)
        atomicAdd(populations + species, __popc(alike));
    if (rdf_molecule(&atoms, atom) >= 0)
        groups.add_atom(rdf_group_key(atoms.molecule[atom], species));
}

// A thread takes one group, and pairs it with its molecule's groups of the same and later species.
__global__ void count_excluded(size_t species_count, GroupTable groups, Count *excluded) {
    const size_t slot = grid_thread_index();
    if (slot >= groups.slots || groups.keys[slot] == 0)
        return;
    const int molecule = rdf_group_molecule(groups.keys[slot]);
    const int species = rdf_group_species(groups.keys[slot]);
    const Count size = groups.sizes[slot];
    for (int other = species; other < int(species_count); other++) {
        const Count pairs =
            other == species ? size * (size - 1) / 2 : size * groups.size_of(rdf_group_key(molecule, other));
        if (pairs > 0)
            atomicAdd(excluded + rdf_pair_index(species_count, species, other), pairs);
    }
}

// The grid covers every bin of every ordered pair of species, and half of it has work. With no census, all
// pairs count.
__global__ void normalise(const __grid_constant__ rdf_normalisation job, const Count *populations,
                          const Count *excluded) {
    const size_t species_count = job.atoms.species_count;
    const size_t a = grid_thread_index() / job.bins / species_count;
    const size_t b = grid_thread_index() / job.bins % species_count;
    if (a > b)
        return;
    const size_t pair = rdf_pair_index(species_count, a, b);
    const Count pairs = populations ? rdf_pairs_of(a == b, populations[a], populations[b]) - excluded[pair]
                                    : rdf_pairs_of(true, job.atoms.n, job.atoms.n);
    rdf_normalise_entry(&job, pair * job.bins + grid_thread_index() % job.bins, pairs);
}

void normalise_counts(Queue &queue, const rdf_normalisation &job) {
    const size_t species_count = job.atoms.species_count;
    Count *populations = nullptr;
    Count *excluded = nullptr;
    if (job.atoms.species || job.atoms.molecule) {
        populations = zeroed_scratch<Count>(queue, species_count + rdf_species_pairs(species_count));
        excluded = populations + species_count;
        GroupTable groups = {};
        if (job.atoms.molecule) {
            groups.slots = 2 * job.atoms.n;
            groups.keys = zeroed_scratch<Count>(queue, groups.slots);
            groups.sizes = zeroed_scratch<unsigned>(queue, groups.slots);
        }
        launch(queue, take_census, thread_for_each(job.atoms.n), job.atoms, populations, groups);
        launch(queue, count_excluded, thread_for_each(groups.slots), species_count, groups, excluded);
    }
    launch(queue, normalise, thread_for_each(species_count * species_count * job.bins), job, populations, excluded);
}

} // namespace
} // namespace gpuk::rdf

gpuk_status cuda_rdf_normalise(backend_queue *queue, const rdf_normalisation *job) {
    return gpuk::guarded(queue, [&](gpuk::Queue &gpu) { gpuk::rdf::normalise_counts(gpu, *job); });
}
