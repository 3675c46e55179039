/* gpuk_scan and gpuk_reduce, on data whose sums and products are exact in any order, so that every bit can be
 * compared. values.c has rounding and special values. */
#include <math.h>
#include <stdlib.h>

#include "harness/harness.h"
#include "vector/oracle.h"

static const gpuk_type NUMBER_TYPES[] = {GPUK_F32, GPUK_F64, GPUK_I32, GPUK_I64, GPUK_U32, GPUK_U64};

typedef struct scan_case {
    gpuk_type type;
    gpuk_op op;
    size_t n;
    gpuk_segments segments; /* in host memory */
    size_t in_shift, out_shift;
    bool in_place;
    bool basic;  /* the context selects the plain kernels */
    bool by_tma; /* it selects the kernel for large arrays */
} scan_case;

/* Keeps every result interesting: products neither vanish nor overflow, and extremes go on changing. */
static void *exact_data(site *at, const scan_case *c) {
    uint64_t seed = c->n + c->op;
    void *data = site_buffer(at, c->n, gpuk_type_size(c->type));
    fill_random(&seed, c->type, c->n, -2, 3, data);
    const bool real = c->type == GPUK_F32 || c->type == GPUK_F64;
    for (size_t i = 0; i < c->n && (real || c->op != GPUK_OP_ADD); i++) {
        const long double value = load_number(c->type, data, i);
        const long double growth = (long double)(i + 1) / (long double)c->n;
        if (c->op == GPUK_OP_ADD)
            store_number(c->type, data, i, (int)value);
        else if (c->op != GPUK_OP_MUL)
            store_number(c->type, data, i, value * growth);
        else if (real)
            store_number(c->type, data, i, copysignl(i % (c->n / 50 + 1) == 0 ? 2 : 1, value));
        else
            ((uint8_t *)data)[i * gpuk_type_size(c->type)] |= 1;
    }
    return data;
}

static void expect_case(site *at, const scan_case *c, const char *what, const void *out, const void *expected,
                        size_t count) {
    expect_same(site_fetch(at, out), expected, count, gpuk_type_size(c->type),
                "%s of %s, op %d, n = %zu, %zu segments%s, shifts %zu and %zu", what, type_name(c->type), c->op, c->n,
                c->segments.count, c->segments.offsets ? " by offsets" : "", c->in_shift, c->out_shift);
}

static void expect_scan_method(site *at, const scan_case *c, bool exclusive, bool reduces) {
    if (c->n == 0)
        return;
    const bool whole = c->segments.count <= 1 && !c->segments.offsets;
    /* The batches of takes_millions_of_segments_from_the_host end with a small one, which names the method. */
    const bool in_batches = c->segments.count > 1 << 22 && (reduces || c->segments.offsets);
    const bool ends_large = c->n * gpuk_type_size(c->type) >= 1 << 20 && !in_batches;
    if (whole && reduces)
        expect_method(at, "last-block");
    else if (whole && c->basic && c->op == GPUK_OP_ADD && !exclusive)
        expect_method(at, "basic");
    else if (c->by_tma || ends_large)
        expect_method(at, "look-back h100:look-back-tma b200:look-back-tma");
    else
        expect_method(at, "look-back");
}

/* Both scans and the reduction. */
static void check(site *at, scan_case c) {
    const size_t size = gpuk_type_size(c.type);
    const void *data = exact_data(at, &c);
    gpuk_segments segments = c.segments;
    at->misalign = c.in_shift;
    const void *in = site_input(at, data, c.n, size);
    if (segments.offsets)
        segments.offsets = site_input(at, segments.offsets, segments.count + 1, sizeof(uint64_t));

    at->misalign = c.out_shift;
    void *expected = site_buffer(at, c.n + segments.count + 1, size);
    for (int exclusive = 0; exclusive < 2; exclusive++) {
        const gpuk_scan_options options = {.segments = segments, .op = c.op, .exclusive = exclusive};
        void *out = c.in_place ? site_copy(at, data, c.n, size) : site_output(at, c.n, size);
        EXPECT_OK(at, gpuk_scan(at->context, c.type, c.n, c.in_place ? out : in, out, &options));
        expect_scan_method(at, &c, exclusive, false);
        oracle_scan(c.type, c.n, c.op, exclusive, c.segments, data, expected);
        expect_case(at, &c, exclusive ? "exclusive scan" : "scan", out, expected, c.n);
    }

    const size_t segment_count = segments.count > 0 || segments.offsets ? segments.count : 1;
    const gpuk_reduce_options options = {.segments = segments, .op = c.op};
    void *totals = site_output(at, segment_count, size);
    EXPECT_OK(at, gpuk_reduce(at->context, c.type, c.n, in, totals, &options));
    expect_scan_method(at, &c, false, true);
    oracle_reduce(c.type, c.n, c.op, c.segments, data, expected);
    expect_case(at, &c, "reduction", totals, expected, segment_count);
    site_release(at);
}

/* Segments of up to `longest` elements, with `empties` empty ones at the start, the middle and the end, and one of
 * `huge` elements in the middle. */
static gpuk_segments ragged(site *at, size_t n, size_t longest, size_t empties, size_t huge) {
    uint64_t seed = n + longest;
    uint64_t *offsets = site_buffer(at, 4 * n / longest + 3 * empties + 100, sizeof *offsets);
    size_t count = empties;
    for (bool past_middle = false; offsets[count] < n; count++) {
        size_t length = random_below(&seed, longest + 1);
        if (!past_middle && offsets[count] >= (n - huge) / 2) {
            past_middle = true;
            length = huge;
            for (size_t i = 0; i < empties; i++, count++)
                offsets[count + 1] = offsets[count];
        }
        offsets[count + 1] = offsets[count] + length < n ? offsets[count] + length : n;
    }
    for (size_t i = 0; i < empties; i++)
        offsets[++count] = n;
    return (gpuk_segments){count, offsets};
}

/* Under a sanitizer, sweeps keep to one case in `every`. */
static bool is_chosen(size_t number, size_t every) {
    return !small_sizes_only() || number % every == 0;
}

static void serves_every_type_and_operator(site *at) {
    const size_t n = small_sizes_only() ? 3001 : 35023;
    for (size_t t = 0; t < COUNT_OF(NUMBER_TYPES); t++)
        for (gpuk_op op = GPUK_OP_ADD; op <= GPUK_OP_MAX; op++) {
            if (is_chosen(4 * t + op, 5) || op == GPUK_OP_MUL)
                for (size_t shift = 0; shift < 2; shift++) /* an aligned array has a kernel of its own */
                    check(at, (scan_case){NUMBER_TYPES[t], op, n, .in_shift = shift * (2 * op + 1)});
            if (is_chosen(4 * t + op + 1, 5))
                check(at, (scan_case){NUMBER_TYPES[t], op, n, ragged(at, n, 40, 2, n / 2), .in_shift = t % 2});
        }
}

/* On both sides of a vector, a warp, a tile, a block of the CPU and a node of the tree. */
static void takes_any_size(site *at) {
    static const size_t edges[] = {1, 4, 256, 1280, 2048, 2560, 32768, 65536, 81920};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        for (size_t n = edges[i] - 1; n <= edges[i] + 1; n++)
            if (is_chosen(n, 3) && (n < 3000 || !small_sizes_only())) {
                check(at, (scan_case){.type = GPUK_U32, .n = n});
                check(at, (scan_case){.type = GPUK_F64, .n = n, .in_place = true});
            }
}

static void takes_any_alignment(site *at) {
    static const size_t shifts[][2] = {{0, 1}, {0, 4}, {1, 0}, {1, 1}, {1, 2}, {2, 3}, {3, 3}, {4, 4}, {31, 0}};
    static const size_t sizes[] = {1, 2, 9, 2560, 6011};
    for (size_t s = 0; s < COUNT_OF(shifts); s++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            if (is_chosen(s * COUNT_OF(sizes) + i, 7))
                check(at, (scan_case){(s + i) % 3 ? GPUK_F32 : GPUK_I64, .n = sizes[i], .in_shift = shifts[s][0],
                                      .out_shift = shifts[s][1]});
}

static void takes_equal_segments(site *at) {
    static const size_t shapes[][2] = {{5, 0},     {1, 9},    {9000, 1},  {4001, 3}, {300, 60},
                                       {17, 1024}, {9, 2560}, {3, 32768}, {2, 50001}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (is_chosen(i + at->memory, 9))
            check(at, (scan_case){NUMBER_TYPES[i % 6],
                                  (gpuk_op)(i % 4),
                                  shapes[i][0] * shapes[i][1],
                                  {shapes[i][0], NULL},
                                  .in_shift = i % 3});
}

static void takes_ragged_segments(site *at) {
    static const size_t shapes[][4] = {/* n, longest, empties, huge */
                                       {0, 1, 0, 0},         {0, 1, 5, 0},           {1, 1, 1, 0},
                                       {9001, 1, 0, 0},      {40000, 5, 0, 0},       {70001, 3000, 0, 0},
                                       {9001, 99, 70000, 0}, {150001, 3, 1, 140000}, {70001, 70001, 0, 70001}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const size_t n = shapes[i][0];
        if (is_chosen(i + at->memory, 6))
            check(at, (scan_case){NUMBER_TYPES[(i + 2) % 6], i % 3 == 1 ? GPUK_OP_MIN : GPUK_OP_ADD, n,
                                  ragged(at, n, shapes[i][1], shapes[i][2], shapes[i][3]), .in_shift = i % 2,
                                  .in_place = i % 4 == 0});
    }
}

/* At full size each warpgroup of the GPU takes several tiles, the tree has three levels, and the CPU takes two rounds.
 */
static void takes_long_arrays(site *at) {
    const size_t n = small_sizes_only() ? 50021 : 4300003;
    check(at, (scan_case){.type = GPUK_U64, .n = n, .in_place = true});
    check(at, (scan_case){GPUK_I64, GPUK_OP_ADD, n, ragged(at, n, 2000, 1, n / 4 * 3), .in_shift = 1});
}

static void the_kernel_for_large_arrays_takes_any_shape(site *at) {
    static const size_t sizes[] = {1, 9, 2560, 2561, 6011, 35023};
    use_tunings(at, "scan_small_bytes=1");
    for (size_t i = 0; i < 48; i++) {
        const size_t n = sizes[(i + i / 6) % COUNT_OF(sizes)];
        if (is_chosen(i, 7))
            check(at, (scan_case){NUMBER_TYPES[i % 6], (gpuk_op)(i / 12), n,
                                  i / 6 % 2 ? ragged(at, n, 40, 2, n / 2) : (gpuk_segments){0}, .in_shift = i % 5,
                                  .out_shift = i % 4, .in_place = i % 7 == 0, .by_tma = true});
    }
}

/* A kernel may start before the one that wrote its input ends, whichever the two are. */
static void a_chain_of_scans_keeps_its_order(site *at) {
    static const size_t sizes[] = {5000, 60000, 60000, 400000, 1, 400000, 400000};
    const scan_case c = {GPUK_U32, GPUK_OP_ADD, 400000, .segments = {0}};
    use_tunings(at, "");
    uint32_t *expected = exact_data(at, &c);
    void *values = site_copy(at, expected, c.n, sizeof *expected);
    const size_t calls = small_sizes_only() ? 5 : 300;
    for (size_t call = 0; call < calls; call++)
        assert_int_equal(gpuk_scan(at->context, c.type, sizes[call % COUNT_OF(sizes)], values, values, NULL), GPUK_OK);
    for (size_t call = 0; call < calls; call++)
        for (size_t i = 1; i < sizes[call % COUNT_OF(sizes)]; i++)
            expected[i] += expected[i - 1];
    EXPECT_OK(at, gpuk_synchronize(at->context));
    expect_case(at, &c, "a chain of scans", values, expected, c.n);
}

/* Over 2^22 totals or offsets in host memory go to the GPU in batches. */
static void takes_millions_of_segments_from_the_host(site *at) {
    const size_t count = small_sizes_only() ? 1000 : (1 << 22) + 5;
    at->memory = MEMORY_HOST;
    check(at, (scan_case){GPUK_U32, GPUK_OP_ADD, count, .segments = {count, NULL}});

    uint64_t *offsets = site_buffer(at, count + 1, sizeof *offsets);
    for (size_t i = 0; i <= count; i++)
        offsets[i] = i / 2;
    check(at, (scan_case){GPUK_I64, GPUK_OP_ADD, count / 2, .segments = {count, offsets}});
}

/* One, two and three levels of blocks. */
static void the_basic_kernel_agrees(site *at) {
    static const size_t sizes[] = {1, 255, 256, 257, 3001, 65536, 65537};
    use_tunings(at, "basic_kernels=1");
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        check(at, (scan_case){NUMBER_TYPES[i % 6], .n = sizes[i], .in_shift = i, .in_place = i % 2, .basic = true});
    check(at, (scan_case){GPUK_F32, GPUK_OP_MAX, 3001, .basic = true});
}

static void reports_bad_offsets(site *at) {
    enum { N = 6000, SEGMENTS = 3 };
    static const uint64_t bad[][SEGMENTS + 1] = {{1, 5, 9, N},         {0, 4000, 5, N},       {0, 5, 9, N - 1},
                                                 {0, 5, 9, N + 1},     {0, UINT64_MAX, 9, N}, {0, 5, 1ULL << 40, N},
                                                 {UINT64_MAX, N, 1, 0}};
    const float *in = site_input(at, site_buffer(at, N, sizeof(float)), N, sizeof(float));
    float *out = site_output(at, N, sizeof(float));
    float *totals = site_output(at, SEGMENTS, sizeof(float));
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        if (!is_chosen(i + at->memory, 5))
            continue;
        const gpuk_segments segments = {SEGMENTS, site_input(at, bad[i], SEGMENTS + 1, sizeof(uint64_t))};
        const gpuk_scan_options scan = {.segments = segments};
        const gpuk_reduce_options reduce = {.segments = segments};
        EXPECT_ERROR(at, GPUK_ERROR_DATA, "offsets", gpuk_scan(at->context, GPUK_F32, N, in, out, &scan));
        EXPECT_ERROR(at, GPUK_ERROR_DATA, "offsets", gpuk_reduce(at->context, GPUK_F32, N, in, totals, &reduce));
        EXPECT_ERROR(at, GPUK_ERROR_DATA, "offsets", gpuk_reduce(at->context, GPUK_F32, 0, NULL, totals, &reduce));
    }
    check(at, (scan_case){.type = GPUK_F32, .n = N});
}

static void refuses_bad_arguments(site *at) {
    gpuk_context *context = at->context;
    const float *in = site_input(at, site_buffer(at, 8, sizeof(float)), 8, sizeof(float));
    float *out = site_output(at, 8, sizeof(float));
    const gpuk_scan_options subtracts = {.op = GPUK_OP_SUB};
    const gpuk_scan_options uneven = {.segments = {3, NULL}};
    const gpuk_scan_options newer = {.reserved[15] = 1};
    const gpuk_reduce_options unknown = {.op = (gpuk_op)9};
    const gpuk_reduce_options newer_reduce = {.reserved[16] = 1};
    EXPECT_ERROR(at, GPUK_ERROR_UNSUPPORTED, "BF16", gpuk_scan(context, GPUK_BF16, 8, in, out, NULL));
    EXPECT_ERROR(at, GPUK_ERROR_ARGUMENT, "in is NULL", gpuk_scan(context, GPUK_F32, 8, NULL, out, NULL));
    EXPECT_ERROR(at, GPUK_ERROR_ARGUMENT, "overflows", gpuk_scan(context, GPUK_F32, SIZE_MAX, in, out, NULL));
    EXPECT_ERROR(at, GPUK_ERROR_ARGUMENT, "overlaps", gpuk_scan(context, GPUK_F32, 7, out, out + 1, NULL));
    EXPECT_ERROR(at, GPUK_ERROR_ARGUMENT, "GPUK_OP_SUB", gpuk_scan(context, GPUK_F32, 8, in, out, &subtracts));
    EXPECT_ERROR(at, GPUK_ERROR_ARGUMENT, "must divide", gpuk_scan(context, GPUK_F32, 8, in, out, &uneven));
    EXPECT_ERROR(at, GPUK_ERROR_UNSUPPORTED, "reserved", gpuk_scan(context, GPUK_F32, 8, in, out, &newer));
    EXPECT_ERROR(at, GPUK_ERROR_ARGUMENT, "op is 9", gpuk_reduce(context, GPUK_F32, 8, in, out, &unknown));
    EXPECT_ERROR(at, GPUK_ERROR_ARGUMENT, "out is NULL", gpuk_reduce(context, GPUK_F32, 0, NULL, NULL, NULL));
    EXPECT_ERROR(at, GPUK_ERROR_ARGUMENT, "overlaps", gpuk_reduce(context, GPUK_F32, 1, out, out, NULL));
    EXPECT_ERROR(at, GPUK_ERROR_UNSUPPORTED, "reserved", gpuk_reduce(context, GPUK_F32, 8, in, out, &newer_reduce));
    EXPECT_OK(at, gpuk_scan(context, GPUK_F32, 0, NULL, NULL, NULL));
    expect_untouched(at, out);
}

TEST_MAIN(NATIVE_ONLY(serves_every_type_and_operator), NATIVE_ONLY(takes_any_size), NATIVE_ONLY(takes_any_alignment),
          EVERYWHERE(takes_equal_segments), EVERYWHERE(takes_ragged_segments), NATIVE_ONLY(takes_long_arrays),
          NATIVE_ONLY(takes_millions_of_segments_from_the_host), GPU_ONLY(the_basic_kernel_agrees),
          GPU_ONLY(the_kernel_for_large_arrays_takes_any_shape), GPU_ONLY(a_chain_of_scans_keeps_its_order),
          EVERYWHERE(reports_bad_offsets), EVERYWHERE(refuses_bad_arguments))
