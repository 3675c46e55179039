/* The loops that run in the positions' type, REAL. */

/* Atoms near a leaf, in their periodic images. */
typedef struct TYPED(neighbours) {
    _Alignas(64) REAL x[ROOM];
    REAL y[ROOM], z[ROOM];
    int32_t index[ROOM], species[ROOM], molecule[ROOM];
    size_t count;
} TYPED(neighbours);

/* Adds those atoms of one leaf that are in reach of the box. Each is written, and kept by moving on. */
static ALWAYS_INLINE void TYPED(gather)(TYPED(neighbours) * near, const leaf_search *search, size_t first,
                                        const double shift[3]) {
    const size_t end = min_size(first + LEAF_ATOMS, search->tree->count);
    size_t count = near->count;
    for (size_t j = first; j < end; j++) {
        const tree_atom *atom = search->tree->atoms + j;
        near->x[count] = (REAL)(atom->at[0] + shift[0]);
        near->y[count] = (REAL)(atom->at[1] + shift[1]);
        near->z[count] = (REAL)(atom->at[2] + shift[2]);
        near->index[count] = (int32_t)j;
        near->species[count] = atom->species;
        near->molecule[count] = atom->molecule;
        count += in_reach(search, atom->at, atom->at);
    }
    near->count = count;
}

/* Each atom of the leaf works out its counters with vectors, then increments them one by one. A pair that does not
 * count takes one of several spare counters, so there is neither a branch nor a chain of updates to one address. */
static ALWAYS_INLINE void TYPED(meet)(TYPED(neighbours) * near, const rdf_problem *problem, const leaf_search *search,
                                      uint64_t *counters) {
    const REAL r_min = (REAL)problem->r_min;
    const REAL bins_per_length = (REAL)((double)problem->bins / (problem->r_max - problem->r_min));
    const uint32_t bins = (uint32_t)problem->bins;
    const uint32_t twice_species = 2 * (uint32_t)problem->atoms.species_count;
    const uint32_t spare = (uint32_t)rdf_entries(problem);
    const int32_t padded = (int32_t)round_up(near->count, LANES);
    for (int32_t j = (int32_t)near->count; j < padded; j++)
        near->index[j] = -1;

    _Alignas(64) uint32_t slots[ROOM];
    for (size_t i = search->first; i < min_size(search->first + LEAF_ATOMS, search->tree->count); i++) {
        const tree_atom atom = search->tree->atoms[i];
#pragma omp simd simdlen(LANES)
        for (int32_t j = 0; j < padded; j++) {
            const REAL dx = near->x[j] - (REAL)atom.at[0];
            const REAL dy = near->y[j] - (REAL)atom.at[1];
            const REAL dz = near->z[j] - (REAL)atom.at[2];
            const REAL place = (ROOT(dx * dx + dy * dy + dz * dz) - r_min) * bins_per_length;
            const bool counts = (place >= 0) & (place < (REAL)bins) & (near->index[j] > (int32_t)i) &
                                (near->molecule[j] != atom.molecule);
            const uint32_t low = near->species[j] < atom.species ? near->species[j] : atom.species;
            const uint32_t pair = low * (twice_species - low - 3) / 2 + near->species[j] + atom.species;
            const uint32_t slot = pair * bins + (int32_t)(counts ? place : 0);
            slots[j] = counts ? slot : spare + (j & (SPARE_COUNTERS - 1));
        }
#pragma GCC unroll 4
        for (size_t j = 0; j < near->count; j++)
            counters[slots[j]]++;
    }
    near->count = 0;
}

VECTORISED static void TYPED(count_leaves)(const rdf_problem *problem, const rdf_cell *cell, const atom_tree *tree,
                                           size_t first, size_t end, uint64_t *counters) {
    TYPED(neighbours) near = {0};
    for (; first < end; first += LEAF_ATOMS) {
        const tree_box *box = tree->boxes + tree->leaves + first / LEAF_ATOMS;
        double shifts[RDF_MAX_IMAGES][3];
        const int images = rdf_images(cell, box->low, box->high, problem->r_max, shifts);
        leaf_search search;
        for (int image = 0; image < images; image++) {
            begin_search(&search, tree, first, shifts[image], problem->r_max);
            for (size_t found; next_leaf(&search, &found);) {
                TYPED(gather)(&near, &search, found, shifts[image]);
                if (near.count > ROOM - LEAF_ATOMS)
                    TYPED(meet)(&near, problem, &search, counters);
            }
        }
        if (near.count > 0)
            TYPED(meet)(&near, problem, &search, counters);
    }
}

#undef REAL
#undef ROOT
#undef SUFFIX
