/* The error of a 1024 x 1024 F32 product as k grows, at each precision and from cuBLAS. The figures are in the rows'
 * notes, from which scripts/plot_matmul_error.py draws the plot in the docs. */
#include <stdio.h>

#include "matmul.h"

enum { SIDE = 1024, SIDE_WITHOUT_GPU = 64 };

static double error_of(bench *b, bench_work *multiply, product work, gpuk_precision precision) {
    work.precision = precision;
    multiply(&work);
    return product_error(b, &work);
}

static void run_errors(bench *b, const void *parameters, bench_result *result) {
    const size_t side = ON_GPU(b) ? SIDE : SIDE_WITHOUT_GPU;
    const product shape = {.type = GPUK_F32, .batch = 1, .m = side, .n = side, .k = *(const size_t *)parameters};
    product work = product_with_data(b, shape);
    result->correct = product_is_correct(b, &work);
    result->seconds = bench_time(b, multiply_with_gpuk, &work);
    const int length = snprintf(result->note, sizeof result->note, "FULL=%.2e IEEE=%.2e FAST=%.2e",
                                error_of(b, multiply_with_gpuk, work, GPUK_PRECISION_FULL),
                                error_of(b, multiply_with_gpuk, work, GPUK_PRECISION_IEEE),
                                error_of(b, multiply_with_gpuk, work, GPUK_PRECISION_FAST));
    if (ON_GPU(b)) {
        result->peer = "cuBLAS";
        result->peer_seconds = bench_time(b, peer_multiply, &work);
        snprintf(result->note + length, sizeof result->note - length, " cuBLAS=%.2e TF32=%.2e",
                 error_of(b, peer_multiply, work, GPUK_PRECISION_FULL),
                 error_of(b, peer_multiply, work, GPUK_PRECISION_FAST));
    }
}

#define ERRORS_AT(k) {"matmul-error-" #k, "F32, the errors at k = " #k, run_errors, &(const size_t){k}, true}

static const bench_case cases[] = {ERRORS_AT(16),   ERRORS_AT(64),    ERRORS_AT(256),  ERRORS_AT(1024),
                                   ERRORS_AT(4096), ERRORS_AT(16384), ERRORS_AT(65536)};
BENCH_CASES(cases)
