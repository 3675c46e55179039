/* What peers/scan.cu offers to scan.c and vector.c. */
#ifndef GPUK_BENCHMARKS_VECTOR_PEERS_H
#define GPUK_BENCHMARKS_VECTOR_PEERS_H

#include "harness/bench.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An inclusive sum, or a reduction to a sum, of F32 or F64. */
typedef struct sum_work {
    bench *b;
    gpuk_context *context;
    gpuk_type type;
    bool reduces;
    size_t n, piece_length; /* piece_length is n without segments */
    gpuk_segments segments;
    const void *in;
    void *out;
    const int *keys; /* the peer's form of the segments */
    void *peer_scratch;
    size_t peer_scratch_bytes;
} sum_work;

/* Makes the keys and the scratch memory. */
void peer_prepare_sum(sum_work *work);
void peer_sum(void *work);
/* Compares `out` with a scan in F64. */
bool peer_sum_is_right(const sum_work *work, double relative_error);

typedef struct add_work {
    bench *b;
    gpuk_context *context;
    size_t n;
    const float *x, *y;
    float *out;
    float *on_gpu; /* room for 3 n elements, for peer_add_from_host */
} add_work;

void peer_add(void *work);
/* Copy, kernel, copy. */
void peer_add_from_host(void *work);
/* One launch of a textbook kernel. */
void peer_add_bare(void *work);

#ifdef __cplusplus
}
#endif

#endif
