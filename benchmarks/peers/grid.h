#ifndef GPUK_BENCHMARKS_PEERS_GRID_H
#define GPUK_BENCHMARKS_PEERS_GRID_H

#include "harness/bench.h"

#ifdef __cplusplus
extern "C" {
#endif

void peer_grid_copy(const bench *b, size_t bytes, const void *in, void *out);

#ifdef __cplusplus
}
#endif

#endif
