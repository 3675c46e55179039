/* The radial distribution function, as the back ends see it.
 *
 * The host layer turns each cell so that its vectors form a lower triangle. The upright brick with that triangle's
 * diagonal for its sides then tiles space, however skewed the cell is. A back end wraps the atoms into one brick and
 * meets its neighbours by shifting it. As r_max is at most half a width, at most one image of a pair is in range. */
#ifndef GPUK_KERNELS_RDF_H
#define GPUK_KERNELS_RDF_H

#include <math.h>

#include "kernels/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __CUDACC__
#define RDF_SHARED __host__ __device__ inline
#else
#define RDF_SHARED static inline
#endif

/* Lengths are scaled by a power of two, which changes no bits, so that r_max is at least half of RDF_REACH and less
 * than RDF_REACH. Squares of distances then fit every type, half precision included. */
enum { RDF_REACH = 16, RDF_MAX_IMAGES = 27 };

/* Scaled coordinates stay below this, so that sums of them are finite in F32. Neighbouring numbers are far more than
 * r_max apart there, in either type. */
#define RDF_FARTHEST 0x1p110

#define RDF_PI 3.14159265358979323846

typedef struct rdf_cell {
    double axes[3][3];    /* row k, times a position, is its scaled coordinate k */
    double vectors[3][3]; /* the lower triangle; row k is zero if axis k is open */
} rdf_cell;

/* Who takes part. */
typedef struct rdf_atoms {
    size_t n, species_count;
    const int32_t *species, *molecule; /* either may be NULL */
} rdf_atoms;

/* Adds the pairs of some frames to `counts`, which it clears first if `first_frame` is 0. A frame's share depends on
 * that frame alone. There are no frames if there are no atoms. */
typedef struct rdf_problem {
    gpuk_type type;
    rdf_atoms atoms;
    size_t first_frame, frames, bins;
    int dims;
    double r_min, r_max;   /* scaled */
    const rdf_cell *cells; /* from first_frame on; in host memory, so a GPU back end makes a copy */
    bool cell_per_frame;
    const void *positions;
    uint64_t *counts;
} rdf_problem;

/* Turns `counts` into `g` and `ideal`; either may be NULL. */
typedef struct rdf_normalisation {
    rdf_atoms atoms;
    size_t bins;
    int dims;
    double r_min, r_max;    /* scaled */
    double inverse_volumes; /* scaled, and summed over the frames */
    const uint64_t *counts;
    double *g, *ideal;
} rdf_normalisation;

gpuk_status cpu_rdf_count(backend_queue *queue, const rdf_problem *problem);
gpuk_status cuda_rdf_count(backend_queue *queue, const rdf_problem *problem);
gpuk_status thrust_rdf_count(backend_queue *queue, const rdf_problem *problem);

gpuk_status cpu_rdf_normalise(backend_queue *queue, const rdf_normalisation *job);
gpuk_status cuda_rdf_normalise(backend_queue *queue, const rdf_normalisation *job);
gpuk_status thrust_rdf_normalise(backend_queue *queue, const rdf_normalisation *job);

/* Negative for an atom that is left out, as one with a bad species is. */
RDF_SHARED int32_t rdf_species(const rdf_atoms *atoms, size_t atom) {
    const int32_t species = atoms->species ? atoms->species[atom] : 0;
    return species < (int64_t)atoms->species_count ? species : -1;
}

RDF_SHARED bool rdf_species_is_bad(const rdf_atoms *atoms, size_t atom) {
    return atoms->species && atoms->species[atom] >= (int64_t)atoms->species_count;
}

/* An atom in no molecule gets a negative number of its own. */
RDF_SHARED int32_t rdf_molecule(const rdf_atoms *atoms, size_t atom) {
    return atoms->molecule && atoms->molecule[atom] >= 0 ? atoms->molecule[atom] : -1 - (int32_t)atom;
}

RDF_SHARED size_t rdf_species_pairs(size_t species_count) {
    return species_count * (species_count + 1) / 2;
}

RDF_SHARED size_t rdf_entries(const rdf_problem *problem) {
    return rdf_species_pairs(problem->atoms.species_count) * problem->bins;
}

/* The pairs between two sets of atoms, or within one. */
RDF_SHARED uint64_t rdf_pairs_of(bool same_set, uint64_t a, uint64_t b) {
    return same_set ? a * (a - 1) / 2 : a * b;
}

/* The place of two species in the order 00, 01, ..., 11, 12, ... */
RDF_SHARED size_t rdf_pair_index(size_t species_count, size_t a, size_t b) {
    const size_t low = a < b ? a : b;
    const size_t high = a < b ? b : a;
    return low * species_count - low * (low + 1) / 2 + high;
}

RDF_SHARED const rdf_cell *rdf_cell_of(const rdf_problem *problem, size_t frame) {
    return problem->cells + (problem->cell_per_frame ? frame : 0);
}

/* Reads an atom's position onto the cell's axes. Returns 0; or, for a coordinate that is not finite, 1 + its index in
 * the caller's array. */
RDF_SHARED size_t rdf_read(const rdf_problem *problem, size_t frame, size_t atom, double point[3]) {
    const rdf_cell *cell = rdf_cell_of(problem, frame);
    const size_t first = (frame * problem->atoms.n + atom) * problem->dims;
    double p[3] = {0, 0, 0};
    size_t fault = 0;
    for (int k = 2; k >= 0; k--) {
        if (k < problem->dims)
            p[k] = problem->type == GPUK_F32 ? ((const float *)problem->positions)[first + k]
                                             : ((const double *)problem->positions)[first + k];
        if (!isfinite(p[k]))
            fault = problem->first_frame * problem->atoms.n * problem->dims + first + k + 1;
    }
    for (int k = 0; k < 3; k++)
        point[k] = cell->axes[k][0] * p[0] + cell->axes[k][1] * p[1] + cell->axes[k][2] * p[2];
    return fault;
}

/* Moves a point by whole cell vectors into the brick round `centre`. Each vector disturbs only the axes before its
 * own, hence the order. Returns false for a point beyond RDF_FARTHEST on an open axis, which pairs with none. */
RDF_SHARED bool rdf_wrap(const rdf_cell *cell, const double centre[3], double point[3]) {
    for (int k = 2; k >= 0; k--) {
        const double period = cell->vectors[k][k];
        if (period > 0) {
            const double steps = rint((point[k] - centre[k]) / period);
            for (int j = 0; j <= k; j++)
                point[j] -= steps * cell->vectors[k][j];
            if (!(fabs(point[k] - centre[k]) < period)) /* So far away that rounding has lost its place. */
                point[k] = centre[k];
        }
    }
    return fabs(point[0]) < RDF_FARTHEST && fabs(point[1]) < RDF_FARTHEST && fabs(point[2]) < RDF_FARTHEST;
}

/* The images, along axis k, of the brick round the origin that overlap [low, high]: at most three from `*first` on. */
RDF_SHARED int rdf_images_on_axis(const rdf_cell *cell, int k, double low, double high, double *first) {
    const double period = cell->vectors[k][k];
    *first = period > 0 ? rint(low / period) : 0;
    const int count = period > 0 ? (int)(rint(high / period) - *first) + 1 : 1;
    return count < 3 ? count : 3;
}

/* Lists the shifts that bring an image of the brick round the origin within `reach` of a box inside that brick. */
RDF_SHARED int rdf_images(const rdf_cell *cell, const double low[3], const double high[3], double reach,
                          double shifts[RDF_MAX_IMAGES][3]) {
    const double *a = cell->vectors[0];
    const double *b = cell->vectors[1];
    const double *c = cell->vectors[2];
    int found = 0;
    double first[3];
    const int along_c = rdf_images_on_axis(cell, 2, low[2] - reach, high[2] + reach, &first[2]);
    for (int k = 0; k < along_c; k++) {
        const double cs = first[2] + k;
        const int along_b =
            rdf_images_on_axis(cell, 1, low[1] - reach - cs * c[1], high[1] + reach - cs * c[1], &first[1]);
        for (int j = 0; j < along_b; j++) {
            const double bs = first[1] + j;
            const double skew = cs * c[0] + bs * b[0];
            const int along_a = rdf_images_on_axis(cell, 0, low[0] - reach - skew, high[0] + reach - skew, &first[0]);
            for (int i = 0; i < along_a; i++, found++) {
                shifts[found][0] = skew + (first[0] + i) * a[0];
                shifts[found][1] = cs * c[1] + bs * b[1];
                shifts[found][2] = cs * c[2];
            }
        }
    }
    return found;
}

/* A group is the atoms of one species in one molecule. Its key sorts by molecule first, and is never 0. */
RDF_SHARED uint64_t rdf_group_key(int32_t molecule, int32_t species) {
    return (uint64_t)molecule << 32 | (uint32_t)(species + 1);
}

RDF_SHARED int32_t rdf_group_molecule(uint64_t key) {
    return (int32_t)(key >> 32);
}

RDF_SHARED int32_t rdf_group_species(uint64_t key) {
    return (int32_t)(key & UINT32_MAX) - 1;
}

/* Writes entry `index` of g and ideal. `pairs` is how many pairs of its two species may count in one frame. */
RDF_SHARED void rdf_normalise_entry(const rdf_normalisation *job, size_t index, uint64_t pairs) {
    const double width = (job->r_max - job->r_min) / (double)job->bins;
    const double inner = job->r_min + (double)(index % job->bins) * width;
    const double outer = inner + width;
    /* Differences of powers, factored so that thin shells lose no digits. */
    const double shell = job->dims == 2 ? RDF_PI * width * (outer + inner)
                                        : 4 * RDF_PI / 3 * width * (outer * outer + outer * inner + inner * inner);
    const double ideal = (double)pairs * shell * job->inverse_volumes;
    if (job->ideal)
        job->ideal[index] = ideal;
    if (job->g)
        job->g[index] = ideal > 0 ? (double)job->counts[index] / ideal : 0;
}

#ifdef __cplusplus
}
#endif

#endif
