/* Turns counts into g. The pairs that may count, for two species, are all their pairs less those within a molecule. */
#include <stdlib.h>
#include <string.h>

#include "kernels/rdf.h"

static int compare_keys(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Turns one key per atom into one per group, in order, with the groups' sizes. Returns how many there are. */
static size_t find_groups(uint64_t *keys, size_t count, uint32_t *sizes) {
    qsort(keys, count, sizeof *keys, compare_keys);
    size_t groups = 0;
    for (size_t i = 0; i < count; i++) {
        if (groups == 0 || keys[i] != keys[groups - 1]) {
            keys[groups] = keys[i];
            sizes[groups++] = 0;
        }
        sizes[groups - 1]++;
    }
    return groups;
}

static bool count_excluded(backend_queue *queue, const rdf_atoms *atoms, uint64_t *excluded) {
    uint64_t *keys = scratch_take(queue, atoms->n, sizeof *keys);
    uint32_t *sizes = scratch_take(queue, atoms->n, sizeof *sizes);
    if (!keys || !sizes)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < atoms->n; i++)
        if (rdf_species(atoms, i) >= 0 && atoms->molecule[i] >= 0)
            keys[count++] = rdf_group_key(atoms->molecule[i], rdf_species(atoms, i));
    const size_t groups = find_groups(keys, count, sizes);
    for (size_t a = 0; a < groups; a++)
        for (size_t b = a; b < groups && rdf_group_molecule(keys[b]) == rdf_group_molecule(keys[a]); b++)
            excluded[rdf_pair_index(atoms->species_count, rdf_group_species(keys[a]), rdf_group_species(keys[b]))] +=
                rdf_pairs_of(a == b, sizes[a], sizes[b]);
    return true;
}

gpuk_status cpu_rdf_normalise(backend_queue *queue, const rdf_normalisation *job) {
    const size_t species_count = job->atoms.species_count;
    const size_t totals = species_count + rdf_species_pairs(species_count);
    uint64_t *populations = scratch_take(queue, totals, sizeof *populations);
    if (!populations)
        return GPUK_ERROR_MEMORY;
    memset(populations, 0, totals * sizeof *populations);
    uint64_t *excluded = populations + species_count;
    if (job->atoms.molecule && !count_excluded(queue, &job->atoms, excluded))
        return GPUK_ERROR_MEMORY;
    for (size_t i = 0; i < job->atoms.n; i++)
        if (rdf_species(&job->atoms, i) >= 0)
            populations[rdf_species(&job->atoms, i)]++;

    for (size_t a = 0, pair = 0; a < species_count; a++)
        for (size_t b = a; b < species_count; b++, pair++)
            for (size_t bin = 0; bin < job->bins; bin++)
                rdf_normalise_entry(job, pair * job->bins + bin,
                                    rdf_pairs_of(a == b, populations[a], populations[b]) - excluded[pair]);
    return GPUK_OK;
}
