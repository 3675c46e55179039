#ifndef GPUK_BENCHMARKS_PEERS_NBODY_H
#define GPUK_BENCHMARKS_PEERS_NBODY_H

#include "harness/bench.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A run of leapfrog in 3-D with G = 1. */
typedef struct nbody_run {
    bench *b;
    gpuk_context *context;
    gpuk_type type;
    size_t n, steps;
    double dt, softening;
    void *masses, *positions, *velocities;
    void *spare_positions; /* for the peers */
} nbody_run;

void peer_nbody_textbook(void *run);

#ifdef __cplusplus
}
#endif

#endif
