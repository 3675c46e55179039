/* The CPU back end's matrix product beside OpenBLAS. Configure with -DGPUK_BENCH_OPENBLAS=ON.
 * Both libraries take their thread count from OMP_NUM_THREADS. */
#include "harness/bench.h"

#ifdef GPUK_BENCH_OPENBLAS

#include <cblas.h>
#include <math.h>
#include <stdio.h>

enum { SIDE = 1024, ELEMENTS = SIDE * SIDE };

typedef struct product {
    gpuk_context *context;
    gpuk_type type;
    const void *a, *b;
    void *c;
} product;

static void run_libgpuk(void *arguments) {
    const product *p = arguments;
    bench_check(gpuk_matmul_tiled(p->context, p->type, SIDE, SIDE, SIDE, p->a, p->b, p->c));
}

static void run_openblas(void *arguments) {
    const product *p = arguments;
    if (p->type == GPUK_F32)
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, SIDE, SIDE, SIDE, 1, p->a, SIDE, p->b, SIDE, 0, p->c,
                    SIDE);
    else
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, SIDE, SIDE, SIDE, 1, p->a, SIDE, p->b, SIDE, 0, p->c,
                    SIDE);
}

static bool agree(gpuk_type type, const void *ours, const void *theirs) {
    bool close = true;
    for (size_t i = 0; i < ELEMENTS; i++) {
        if (type == GPUK_F32)
            close &= fabsf(((const float *)ours)[i] - ((const float *)theirs)[i]) <= 2e-4F;
        else
            close &= fabs(((const double *)ours)[i] - ((const double *)theirs)[i]) <= 1e-12;
    }
    return close;
}

static void compare(bench *b, const void *parameters, bench_result *result) {
    product ours = {.type = *(const gpuk_type *)parameters};
    const size_t size = gpuk_type_size(ours.type);
    bench_check(gpuk_context_create(&ours.context, &(gpuk_context_options){.backend = GPUK_BACKEND_CPU}));
    ours.a = bench_download(b, bench_random(b, ours.type, ELEMENTS, 1, -1, 1), ELEMENTS, size);
    ours.b = bench_download(b, bench_random(b, ours.type, ELEMENTS, 2, -1, 1), ELEMENTS, size);
    product theirs = ours;
    ours.c = bench_host_array(b, ELEMENTS, size);
    theirs.c = bench_host_array(b, ELEMENTS, size);

    result->peer = "OpenBLAS";
    result->seconds = bench_time_on_host(run_libgpuk, &ours);
    result->peer_seconds = bench_time_on_host(run_openblas, &theirs);
    result->correct = agree(ours.type, ours.c, theirs.c);
    snprintf(result->note, sizeof result->note, "%.0f GFLOP/s; OpenBLAS's %s kernels on %d threads",
             2e-9 * SIDE * ELEMENTS / result->seconds, openblas_get_corename(), openblas_get_num_threads());
    gpuk_context_destroy(ours.context);
}

static const gpuk_type F32 = GPUK_F32;
static const gpuk_type F64 = GPUK_F64;
static const bench_case cases[] = {
    {"matmul-cpu", "1024^3, F32, on the CPU back end", compare, &F32, false},
    {"matmul-cpu-f64", "1024^3, F64, on the CPU back end", compare, &F64, false},
};
BENCH_CASES(cases)

#endif
