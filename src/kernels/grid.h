#ifndef GPUK_KERNELS_GRID_H
#define GPUK_KERNELS_GRID_H

#include <gpuk/grid.h>

#include "kernels/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One problem serves the functions that only move elements. There is at least one. */
typedef struct move_problem {
    size_t element_size; /* 2, 4 or 8 */
    size_t rows, cols;   /* of `in`; a reversal is of one row, and a gather has one row of indices */
    size_t down, right;  /* of a roll; below rows and cols */
    size_t in_count;     /* of a gather */
    const uint64_t *indices;
    const void *in;
    void *out; /* a reversal's may be `in` */
} move_problem;

enum { STENCIL_MAX_SIDE = 31, STENCIL_MAX_TAPS = STENCIL_MAX_SIDE * STENCIL_MAX_SIDE };

/* A weight that is not zero, and where it reads. It reaches less far than the grid is long. */
typedef struct stencil_tap {
    int down, right;
    double weight;
} stencil_tap;

/* A cell starts from zero and adds its taps in the order given, in the element type. */
typedef struct stencil_problem {
    gpuk_type type;
    size_t steps, rows, cols; /* each at least 1 */
    gpuk_boundary boundary;
    int reach_rows, reach_cols; /* of the farthest taps */
    int tap_count;
    const stencil_tap *taps; /* in host memory */
    const void *in;
    void *out; /* may be `in` */
} stencil_problem;

gpuk_status cpu_reverse(backend_queue *queue, const move_problem *problem);
gpuk_status cuda_reverse(backend_queue *base, const move_problem *problem);
gpuk_status thrust_reverse(backend_queue *base, const move_problem *problem);

gpuk_status cpu_gather(backend_queue *queue, const move_problem *problem);
gpuk_status cuda_gather(backend_queue *base, const move_problem *problem);
gpuk_status thrust_gather(backend_queue *base, const move_problem *problem);

gpuk_status cpu_transpose(backend_queue *queue, const move_problem *problem);
gpuk_status cuda_transpose(backend_queue *base, const move_problem *problem);
gpuk_status thrust_transpose(backend_queue *base, const move_problem *problem);

gpuk_status cpu_roll(backend_queue *queue, const move_problem *problem);
gpuk_status cuda_roll(backend_queue *base, const move_problem *problem);
gpuk_status thrust_roll(backend_queue *base, const move_problem *problem);

gpuk_status cpu_stencil(backend_queue *queue, const stencil_problem *problem);
gpuk_status cuda_stencil(backend_queue *base, const stencil_problem *problem);
gpuk_status thrust_stencil(backend_queue *base, const stencil_problem *problem);

#ifdef __cplusplus
}
#endif

#endif
