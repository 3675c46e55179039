/* F64 and complex products beside cuBLAS, on other data and shapes than matmul.c has. Each row's note gives the method,
 * and the error of both sides in units of the type's roundoff. */
#include <stdio.h>

#include "matmul.h"

enum { MOST_SIDE_WITHOUT_GPU = 96 };

typedef struct modular_case {
    gpuk_type type;
    size_t m, n, k, batch;
    double spread;   /* the values are normal * exp(spread * normal) */
    bool triangular; /* A is zero above its diagonal */
} modular_case;

/* Draws from a pool, since a logarithm and a cosine for every value would take seconds. */
static void fill(bench *b, const modular_case *given, void *array, size_t rows, size_t columns, bool is_a) {
    enum { POOL = 1 << 16 };
    double *pool = bench_host_array(b, POOL, sizeof *pool);
    for (size_t i = 0; i < POOL; i++)
        pool[i] = normal_at(4, i) * exp(given->spread * normal_at(5, i));
    const size_t parts = part_count(given->type);
    const size_t size = gpuk_type_size(part_type(given->type));
    void *values = bench_host_array(b, rows * columns * parts, size);
    for (size_t row = 0, i = 0; row < rows; row++) {
        for (size_t column = 0; column < columns * parts; column++, i++) {
            const bool is_zero = is_a && given->triangular && column >= (row + 1) * parts;
            const double value = is_zero ? 0 : pool[bits_at(6 + is_a, i) % POOL];
            if (size == sizeof(float))
                ((float *)values)[i] = (float)value;
            else
                ((double *)values)[i] = value;
        }
    }
    bench_check(gpuk_copy(b->context, rows * columns * parts * size, values, array));
}

static void run(bench *b, const void *parameters, bench_result *result) {
    const modular_case *given = parameters;
    product shape = {.type = given->type, .batch = given->batch, .m = given->m, .n = given->n, .k = given->k};
    size_t *sides[] = {&shape.batch, &shape.m, &shape.n, &shape.k};
    for (size_t i = 0; i < 4 && !ON_GPU(b); i++)
        *sides[i] = *sides[i] < MOST_SIDE_WITHOUT_GPU ? *sides[i] : MOST_SIDE_WITHOUT_GPU;
    product work = product_with_data(b, shape);
    if (given->spread > 0 || given->triangular) {
        fill(b, given, work.a, work.m, work.k, true);
        fill(b, given, work.b, work.k, work.n, false);
    }

    const double roundoff = work.type == GPUK_COMPLEX64 ? 0x1p-24 : 0x1p-53;
    result->correct = product_is_correct(b, &work);
    const int length = snprintf(result->note, sizeof result->note, "%s, error %.3g u",
                                gpuk_context_last_method(b->context), product_error(b, &work) / roundoff);
    result->seconds = bench_time(b, multiply_with_gpuk, &work);
    if (ON_GPU(b)) {
        result->peer = "cuBLAS";
        result->peer_seconds = bench_time(b, peer_multiply, &work);
        snprintf(result->note + length, sizeof result->note - length, "; cuBLAS %.3g u",
                 product_error(b, &work) / roundoff);
    }
}

#define DATA(name, type, words, ...)                                                                                   \
    {"matmul-" name, #type ", 4096^3, " words, run,                                                                    \
     &(const modular_case){GPUK_##type, 4096, 4096, 4096, 1, __VA_ARGS__}, true}
#define SHAPE(name, type, count, m, n, k)                                                                              \
    {"matmul-" name, #type ", " #count " of " #m " x " #n " x " #k, run,                                               \
     &(const modular_case){GPUK_##type, m, n, k, count, 0, false}, true}

static const bench_case cases[] = {
    {"matmul-f64-wide", "F64, 4096^3, normal * exp(4 normal): the guard doubts it all", run,
     &(const modular_case){GPUK_F64, 4096, 4096, 4096, 1, 4, false}, false},
    DATA("f64-uniform", F64, "uniform", 0, false),
    DATA("f64-tails", F64, "normal * exp(normal)", 1, false),
    DATA("f64-triangular", F64, "normal, A triangular", 0, true),
    DATA("c128-uniform", COMPLEX128, "uniform", 0, false),
    DATA("c128-wide", COMPLEX128, "normal * exp(4 normal)", 4, false),
    DATA("c64-uniform", COMPLEX64, "uniform", 0, false),
    DATA("c64-wide", COMPLEX64, "normal * exp(4 normal)", 4, false),
    SHAPE("f64-16384", F64, 1, 16384, 16384, 16384),
    SHAPE("f64-256", F64, 1, 256, 256, 256),
    SHAPE("f64-512", F64, 1, 512, 512, 512),
    SHAPE("f64-1024", F64, 1, 1024, 1024, 1024),
    SHAPE("f64-2048", F64, 1, 2048, 2048, 2048),
    /* Near where the tiles give way to the modular method, for scripts/refit_tunings.py. */
    SHAPE("modular-edge-f64", F64, 1, 2560, 2560, 2560),
    SHAPE("modular-edge-f64-shallow", F64, 1, 8192, 8192, 1024),
    SHAPE("modular-edge-c128", COMPLEX128, 1, 1024, 1024, 1024),
    SHAPE("modular-edge-c128-shallow", COMPLEX128, 1, 4096, 4096, 384),
    SHAPE("modular-edge-c64", COMPLEX64, 1, 768, 768, 768),
    SHAPE("modular-edge-c64-thin", COMPLEX64, 1, 4096, 256, 4096),
    SHAPE("complex-c128-256", COMPLEX128, 1, 256, 256, 256),
    SHAPE("complex-c128-512", COMPLEX128, 1, 512, 512, 512),
    SHAPE("complex-c128-update", COMPLEX128, 1, 4096, 4096, 64),
    SHAPE("complex-c128-vector", COMPLEX128, 1, 4096, 1, 4096),
    SHAPE("complex-c128-batch", COMPLEX128, 4096, 64, 64, 64),
    SHAPE("complex-c128-16", COMPLEX128, 16384, 16, 16, 16),
    SHAPE("complex-c128-tiny", COMPLEX128, 65535, 4, 4, 4),
    SHAPE("complex-c64-256", COMPLEX64, 1, 256, 256, 256),
    SHAPE("complex-c64-512", COMPLEX64, 1, 512, 512, 512),
    SHAPE("complex-c64-update", COMPLEX64, 1, 4096, 4096, 64),
    SHAPE("complex-c64-vector", COMPLEX64, 1, 4096, 1, 4096),
    SHAPE("complex-c64-batch", COMPLEX64, 4096, 64, 64, 64),
    SHAPE("complex-c64-16", COMPLEX64, 16384, 16, 16, 16),
    SHAPE("complex-c64-tiny", COMPLEX64, 65535, 4, 4, 4),
};
BENCH_CASES(cases)
