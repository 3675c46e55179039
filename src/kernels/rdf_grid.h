/* The grid by which the CUDA and the CPU back end sort a frame's atoms.
 *
 * Planes cut the brick into layers (z), layers into columns (y), and columns into thin slices (x). The planes stand at
 * the quantiles of a sample of the atoms, so a slab or a droplet is cut as finely as a liquid that fills its cell.
 * Columns, and the slices in them, follow a snake. Any short run of sorted atoms is then a compact tile:
 *
 *      y ^   | 8 > | 9 > | 10 >| 11 >|      column 2
 *        |   |< 7  |< 6  |< 5  |< 4  |      column 1
 *        |   | 0 > | 1 > | 2 > | 3 > |      column 0
 *        +---------------------------> x */
#ifndef GPUK_KERNELS_RDF_GRID_H
#define GPUK_KERNELS_RDF_GRID_H

#include "kernels/rdf.h"

enum { RDF_ATOMS_PER_SAMPLE = 16, RDF_ATOMS_PER_SLICE = 4 };

/* How many pieces each axis is cut into. */
typedef struct rdf_cuts {
    int pieces[3];
} rdf_cuts;

RDF_SHARED int rdf_column(const rdf_cuts *cuts, int y, int z) {
    return z * cuts->pieces[1] + (z & 1 ? cuts->pieces[1] - 1 - y : y);
}

RDF_SHARED bool rdf_runs_backwards(int column) {
    return column & 1;
}

RDF_SHARED int rdf_slice(const rdf_cuts *cuts, int x, int column) {
    return column * cuts->pieces[0] + (rdf_runs_backwards(column) ? cuts->pieces[0] - 1 - x : x);
}

/* One atom from each equal share of them, at a scrambled place so that a crystal's order cannot beat with it. */
RDF_SHARED size_t rdf_sampled_atom(uint32_t sample, uint32_t samples, uint64_t atoms) {
    const uint32_t mixed = sample * 0x9e3779b1U;
    const uint32_t scrambled = (mixed ^ mixed >> 15) * 0x85ebca6bU;
    return (sample * atoms + (scrambled * atoms >> 32)) / samples;
}

/* A point's place along each cell vector, as an angle; 0 on an open axis. The brick goes round the samples' mean
 * angles, which keeps a droplet in one piece. */
RDF_SHARED void rdf_angles_of(const rdf_cell *cell, const double point[3], float angles[3]) {
    double rest[3] = {point[0], point[1], point[2]};
    for (int k = 2; k >= 0; k--) {
        const double turns = cell->vectors[k][k] > 0 ? rest[k] / cell->vectors[k][k] : 0;
        for (int j = 0; j < k; j++)
            rest[j] -= turns * cell->vectors[k][j];
        angles[k] = isfinite(turns) ? (float)(2 * RDF_PI * (turns - rint(turns))) : 0;
    }
}

RDF_SHARED void rdf_point_at(const rdf_cell *cell, const float angles[3], double point[3]) {
    for (int j = 0; j < 3; j++) {
        point[j] = 0;
        for (int k = j; k < 3; k++)
            point[j] += angles[k] * (0.5 / RDF_PI) * cell->vectors[k][j];
    }
}

/* How long an axis is where its atoms are: eight times the median span of an eighth of them. Gaps and stray atoms
 * widen only the spans that they fall in. */
RDF_SHARED double rdf_occupied_length(const double spans[8]) {
    double median = 0;
    for (int i = 0; i < 8; i++) {
        int shorter = 0;
        for (int j = 0; j < 8; j++)
            shorter += spans[j] < spans[i];
        median = shorter <= 4 && spans[i] > median ? spans[i] : median;
    }
    return 8 * median;
}

/* Columns are as wide as a cube that holds a tile; or as a square or a segment, if the atoms lie flat or in a line. */
RDF_SHARED rdf_cuts rdf_choose_cuts(const double length[3], int atoms, int tile, int samples) {
    const double share = atoms > tile ? (double)tile / atoms : 1;
    const double longest = fmax(length[0], fmax(length[1], length[2]));
    const double widest = fmax(length[0] * length[1], fmax(length[0], length[1]) * length[2]);
    const double cube = cbrt(share * length[0] * length[1] * length[2]);
    const double least = 1e-9; /* far below r_max; products of shorter lengths could underflow */
    const double side = fmax(fmax(cube, sqrt(share * widest)), fmax(share * longest, least));
    rdf_cuts cuts = {{1, 1, 1}};
    for (int k = 1; k < 3; k++)
        if (length[k] > side)
            cuts.pieces[k] = (int)fmin(rint(length[k] / side), samples);
    const int slices = atoms / (RDF_ATOMS_PER_SLICE * cuts.pieces[1] * cuts.pieces[2]);
    if (slices > 1)
        cuts.pieces[0] = slices < samples ? slices : samples;
    return cuts;
}

/* There are fewer than 2 * atoms / tile columns, so this holds for tiles of at least two slices. */
RDF_SHARED size_t rdf_most_slices(size_t atoms) {
    return atoms / RDF_ATOMS_PER_SLICE + 1;
}

#endif
