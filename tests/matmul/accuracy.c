/* The promise of each type and precision, on inputs built to break a product that splits its values. */
#include "matmul/oracle_inputs.h"

/* ---- Shapes: on an H100, each takes another route through the CUDA back end ---- */

#define SHAPE(count, rows, columns, depth, runs)                                                                       \
    {.type = GPUK_F32, .batch = (count), .m = (rows), .n = (columns), .k = (depth), .method = (runs)}

static const periodic_product small_shapes[] = {SHAPE(1, 37, 41, 1, "fma"), SHAPE(2, 45, 33, 70, "fma"),
                                                SHAPE(1, 12, 11, 3000, "fma"), SHAPE(1, 3, 70, 300, "gemv")};

static const periodic_product tensor_core_shapes[] = {
    SHAPE(1, 700, 768, 470, FP16X3),   /* in tiles of one warpgroup */
    SHAPE(1, 1100, 1150, 200, FP16X3), /* in an odd number of tiles of two */
    SHAPE(3, 390, 400, 540, FP16X3),   /* as a batch */
    SHAPE(1, 560, 550, 2100, FP16X3),  /* with split-K */
    SHAPE(1, 2300, 2301, 48, FP16X3),  /* with half tiles, at the least k, where the bound is tightest */
    SHAPE(1, 60, 1101, 500, TF32X3),   /* transposed, with split-K */
    SHAPE(1, 6500, 56, 85, TF32X3),    /* in tiles of two warpgroups */
    SHAPE(400, 61, 63, 20, TF32X3),    /* in tiles of one, at the least k */
};

/* Their k is cut into slices, which on an H100 are ragged; the second has a short one for the spare SMs. */
static const periodic_product deep_shapes[] = {SHAPE(1, 600, 610, 9001, FP16X3), SHAPE(1, 700, 760, 16001, FP16X3),
                                               SHAPE(1, 33, 35, 30000, TF32X3)};

static const gpuk_type other_types[] = {GPUK_F64, GPUK_F16, GPUK_BF16, GPUK_COMPLEX64, GPUK_COMPLEX128};

/* ---- Cases ---- */

typedef void input_check(site *at, const periodic_product *shapes, size_t count);

/* `method` replaces those of the shapes, which are for F32 at the default precision. */
static void check_as(site *at, input_check *check, const periodic_product *shapes, size_t count, gpuk_type type,
                     gpuk_precision precision, const char *method) {
    periodic_product changed[COUNT_OF(tensor_core_shapes)];
    for (size_t i = 0; i < count; i++) {
        changed[i] = shapes[i];
        changed[i].type = type;
        changed[i].precision = precision;
        changed[i].method = method;
    }
    check(at, changed, count);
}

static void small_products_keep_their_bounds(site *at) {
    check_hard_inputs(at, small_shapes, COUNT_OF(small_shapes));
    check_as(at, check_hard_inputs, small_shapes, COUNT_OF(small_shapes), GPUK_F32, GPUK_PRECISION_IEEE, NULL);
}

static void the_other_types_keep_their_promises(site *at) {
    static const periodic_product shapes[] = {SHAPE(2, 21, 19, 70, NULL), SHAPE(1, 3, 20, 600, NULL),
                                              SHAPE(1, 1020, 1032, 200, NULL)};
    const size_t count = at->backend == GPUK_BACKEND_CUDA && !small_sizes_only() ? 3 : 2;
    for (size_t i = 0; i < COUNT_OF(other_types); i++) {
        check_as(at, check_hard_inputs, shapes, count, other_types[i], GPUK_PRECISION_FULL, NULL);
        check_as(at, check_exact_inputs, shapes, count, other_types[i], GPUK_PRECISION_FULL, NULL);
    }
}

static void only_on_cuda(const site *at) {
    if (at->backend != GPUK_BACKEND_CUDA)
        skip();
}

static void only_at_full_size_on_cuda(const site *at) {
    if (at->backend != GPUK_BACKEND_CUDA || small_sizes_only())
        skip();
}

static void tensor_cores_keep_the_full_bound(site *at) {
    only_at_full_size_on_cuda(at);
    check_hard_inputs(at, tensor_core_shapes, COUNT_OF(tensor_core_shapes));
}

static void tensor_cores_keep_the_fast_bound(site *at) {
    only_at_full_size_on_cuda(at);
    check_as(at, check_hard_inputs, tensor_core_shapes, 4, GPUK_F32, GPUK_PRECISION_FAST, FP16X1);
}

static void the_default_is_exact_where_a_loop_is(site *at) {
    check_exact_inputs(at, small_shapes, COUNT_OF(small_shapes));
    if (at->backend != GPUK_BACKEND_CUDA)
        return;
    check_exact_inputs(at, tensor_core_shapes, small_sizes_only() ? 1 : COUNT_OF(tensor_core_shapes));
    check_exact_inputs(at, deep_shapes, small_sizes_only() ? 0 : COUNT_OF(deep_shapes));
}

/* Lone elements and a few tiles need repair, among many that do not. For the sanitizers this is also the least work
 * that reaches every kernel. */
static void repairs_leave_the_rest_alone(site *at) {
    only_on_cuda(at);
    const size_t shapes[] = {0, 1, 3, 5, 7};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        periodic_product product = tensor_core_shapes[shapes[i]];
        product.pattern = one_huge_value_meets_zero;
        product.precision = i == 0 ? GPUK_PRECISION_FAST : GPUK_PRECISION_FULL;
        product.method = i == 0 ? FP16X1 : product.method;
        product.ends_in_nan = true;
        product.updates = i % 2 == 0;
        product.biased = true;
        check_periodic_product(at, product, "one huge value and one NaN");
    }
}

static void expect_error_of_a_float_loop(site *at, periodic_product product) {
    line_pattern *const patterns[] = {uniform_values, positive_values};
    const double factor = product.k < 128 ? 2 : 1.5; /* a short loop errs less than a tensor core's truncation */
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        product.pattern = patterns[i];
        const product_errors errors = check_periodic_product(at, product, "ordinary data");
        expect_near(errors.found, 0, factor * errors.of_float_loop, "the error of %zu x %zu x %zu, pattern %zu",
                    product.m, product.n, product.k, i);
    }
}

static void ordinary_data_errs_like_a_float_loop(site *at) {
    for (size_t i = 0; i < COUNT_OF(small_shapes); i++)
        expect_error_of_a_float_loop(at, small_shapes[i]);
    if (at->backend != GPUK_BACKEND_CUDA || small_sizes_only())
        return;
    for (size_t i = 0; i < COUNT_OF(tensor_core_shapes); i++)
        expect_error_of_a_float_loop(at, tensor_core_shapes[i]);
}

/* A tensor core's truncation would build up here. The second shape is too deep for one panel. */
static void long_positive_sums_do_not_drift(site *at) {
    only_at_full_size_on_cuda(at);
    const periodic_product shapes[] = {SHAPE(1, 33, 35, 100000, TF32X3), SHAPE(1, 600, 610, 9001, FP16X3)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        periodic_product product = shapes[i];
        product.pattern = positive_values;
        expect_near(check_periodic_product(at, product, "positive").found, 0, 1e-6, "the error at k = %zu", product.k);
    }
}

/* The lists of flagged elements must start empty at each replay, and each panel has its own. */
static void repairs_work_in_graphs_and_panels(site *at) {
    only_at_full_size_on_cuda(at);
    periodic_product product = SHAPE(1, 700, 770, 8300, FP16X3);
    product.updates = product.biased = true;
    product.pattern = tiny_meets_huge;
    check_periodic_product(at, product, "tiny_meets_huge");
    product.pattern = one_huge_value_meets_zero;
    check_periodic_product(at, product, "one_huge_value_meets_zero");
}

TEST_MAIN(NATIVE_ONLY(the_default_is_exact_where_a_loop_is), NATIVE_ONLY(small_products_keep_their_bounds),
          NATIVE_ONLY(the_other_types_keep_their_promises), GPU_ONLY(tensor_cores_keep_the_full_bound),
          GPU_ONLY(tensor_cores_keep_the_fast_bound), NATIVE_ONLY(ordinary_data_errs_like_a_float_loop),
          GPU_ONLY(repairs_leave_the_rest_alone), GPU_ONLY(long_positive_sums_do_not_drift),
          GRAPH_ONLY(repairs_work_in_graphs_and_panels))
