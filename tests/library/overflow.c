/* Sizes whose product wraps round, often to something small, are refused before any array is touched. */
#include "library/support/catalogue.h"

#define EXPECT_OVERFLOW(call) EXPECT_ERROR(at, GPUK_ERROR_ARGUMENT, "at most", call)

static void bytes_that_overflow(site *at) {
    const operands o = make_operands(at, 32, 1);
    gpuk_context *c = at->context;
    const size_t n = ((size_t)1 << 62) + 1; /* 4 n wraps to 4 */
    EXPECT_OVERFLOW(gpuk_vadd(c, GPUK_F32, n, o.a, o.b, o.out));
    EXPECT_OVERFLOW(gpuk_map(c, GPUK_F32, n, GPUK_OP_MUL, o.a, o.b, o.out));
    EXPECT_OVERFLOW(gpuk_axpby(c, GPUK_F32, n, 1, o.a, 1, o.out));
    EXPECT_OVERFLOW(gpuk_fill(c, GPUK_F32, n, &(float){1}, o.out));
    EXPECT_OVERFLOW(gpuk_reduce(c, GPUK_F32, n, o.a, o.out, NULL));
    EXPECT_OVERFLOW(gpuk_scan(c, GPUK_F32, n, o.a, o.out, NULL));
    EXPECT_OVERFLOW(gpuk_scan(c, GPUK_F32, 1, o.a, o.out, &(gpuk_scan_options){.segments = {SIZE_MAX, o.indices}}));
    EXPECT_OVERFLOW(gpuk_rank_sort(c, GPUK_F32, n, o.a, o.out, NULL, NULL));
    EXPECT_OVERFLOW(gpuk_argsort(c, GPUK_F32, n, o.a, o.out, NULL));
    EXPECT_OVERFLOW(gpuk_sort_pairs(c, GPUK_F32, 4, n, o.a, o.b, o.out, (char *)o.out + 64, NULL));
    EXPECT_OVERFLOW(gpuk_reverse(c, GPUK_F32, n, o.a, o.out));
    EXPECT_OVERFLOW(gpuk_gather(c, GPUK_F32, 1, n, o.indices, o.a, o.out));
    EXPECT_OVERFLOW(gpuk_nbody_step(c, GPUK_F32, 1, n, 1, 1, o.a, o.out, (char *)o.out + 64, NULL));
    EXPECT_OVERFLOW(gpuk_nbody_accelerations(c, GPUK_F32, n, 1, o.a, o.b, o.out, NULL));
    EXPECT_OVERFLOW(gpuk_nbody_energy(c, GPUK_F32, n, 1, o.a, o.b, o.b, o.out, NULL));
    expect_untouched(at, o.out);
}

static void shapes_that_overflow(site *at) {
    const operands o = make_operands(at, 32, 1);
    gpuk_context *c = at->context;
    const size_t side = (size_t)1 << 32; /* its square wraps to 0 */
    const gpuk_gemm_options wide_rows = {.lda = (size_t)1 << 62};
    const gpuk_rdf_result result = {.counts = o.out};
    EXPECT_OVERFLOW(gpuk_matmul_tiled(c, GPUK_F32, side, side, side, o.a, o.b, o.out));
    EXPECT_OVERFLOW(gpuk_gemm(c, GPUK_F32, 2, 2, 2, 1, o.a, o.b, 0, o.out, &wide_rows));
    EXPECT_OVERFLOW(gpuk_gemm_batched(c, GPUK_F32, side + 1, 1, 1, 1, 1, o.a, 0, o.b, 0, 0, o.out, side, NULL));
    EXPECT_OVERFLOW(gpuk_transpose(c, GPUK_F32, side, side, o.a, o.out));
    EXPECT_OVERFLOW(gpuk_roll(c, GPUK_F32, side, side, 1, 1, o.a, o.out));
    EXPECT_OVERFLOW(gpuk_stencil(c, GPUK_F32, 1, side, side, 1, 1, &(double){1}, o.a, o.out, NULL));
    EXPECT_OVERFLOW(gpuk_rdf(c, GPUK_F32, (size_t)1 << 62, 4, 1, 1, NULL, o.a, &result, NULL));
    expect_untouched(at, o.out);
}

TEST_MAIN(EVERYWHERE(bytes_that_overflow), EVERYWHERE(shapes_that_overflow))
