#ifndef GPUK_BENCHMARKS_PEERS_RDF_H
#define GPUK_BENCHMARKS_PEERS_RDF_H

#include "harness/bench.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Frames of atoms in a cell whose vectors form a lower triangle. */
typedef struct rdf_frames {
    gpuk_type type;
    size_t frames, n, bins;
    double r_max;
    double cell[9];
    const void *positions;
    uint64_t *counts;
} rdf_frames;

/* The textbook kernel: every pair, through tiles and a histogram in shared memory. */
void peer_rdf_all_pairs(const bench *b, const rdf_frames *system);

#ifdef __cplusplus
}
#endif

#endif
