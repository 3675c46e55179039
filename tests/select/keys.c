/* Compaction, runs, histograms and searches, against plain loops. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "harness/harness.h"

static const gpuk_type key_types[] = {GPUK_F32, GPUK_F64, GPUK_I32, GPUK_I64, GPUK_U32, GPUK_U64};
static const size_t sizes[] = {0, 1, 33, 1024, 1025, 9000, 140001};

static size_t size_count(const site *at) {
    return COUNT_OF(sizes) - (small_sizes_only() || at->memory != MEMORY_NATIVE);
}

/* The order of sort.h. */
static int compare(long double a, long double b) {
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

/* Any value of the type, with its ends, the zeros and the NaNs often. */
static void store_any_key(uint64_t *seed, gpuk_type type, void *keys, size_t i) {
    static const long double reals[] = {0, -0.0L, NAN, -NAN, INFINITY, -INFINITY};
    static const uint64_t patterns[] = {0, 1, UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN, INT32_MAX, 1U << 31};
    char *key = (char *)keys + i * gpuk_type_size(type);
    if (random_below(seed, 4) > 0)
        fill_random(seed, type, 1, -100, 100, key);
    else if (type == GPUK_F32 || type == GPUK_F64)
        store_number(type, keys, i, reals[random_below(seed, COUNT_OF(reals))]);
    else
        memcpy(key, &patterns[random_below(seed, COUNT_OF(patterns))], gpuk_type_size(type));
}

/* `kept` is the oracle's flags. With `by_runs` the library must find them itself. Bits 0 and 1 of `omit` leave out an
 * output. */
static void check_compaction(site *at, gpuk_type type, size_t n, const char *data, const uint8_t *kept, bool by_runs,
                             size_t omit) {
    const size_t size = gpuk_type_size(type);
    const size_t part = part_size(type);
    char *expected = site_buffer(at, n, size);
    uint64_t *expected_indices = site_buffer(at, n + 1, 8);
    uint64_t total = 0;
    for (size_t i = 0; i < n; i++)
        if (kept[i]) {
            memcpy(expected + total * size, data + i * size, size);
            expected_indices[total++] = i;
        }
    expected_indices[total] = n;

    const void *in = omit & 1 && !by_runs ? NULL : site_input(at, data, n * size / part, part);
    const uint8_t *flags = site_input(at, kept, n, 1);
    void *out = omit & 1 ? NULL : site_output(at, n * size / part, part);
    uint64_t *indices = omit & 2 ? NULL : site_output(at, n + by_runs, 8);
    uint64_t *count = site_output(at, 1, 8);
    EXPECT_OK(at, by_runs ? gpuk_unique(at->context, type, n, in, out, indices, count)
                          : gpuk_compact(at->context, type, n, flags, in, out, indices, count));
    expect_same(site_fetch(at, count), &total, 1, 8, "the count of %zu %s", n, type_name(type));
    if (out)
        expect_same(site_fetch(at, out), expected, total, size, "the elements of %zu %s", n, type_name(type));
    if (indices)
        expect_same(site_fetch(at, indices), expected_indices, total + by_runs, 8, "the indices of %zu %s", n,
                    type_name(type));
    site_release(at);
}

static const size_t one_in[] = {1, 2, 8, 500};

static void compaction_keeps_order(site *at) {
    static const gpuk_type types[] = {GPUK_U8, GPUK_BF16, GPUK_F32, GPUK_I64, GPUK_COMPLEX64, GPUK_COMPLEX128};
    uint64_t seed = 1;
    for (size_t turn = 0; turn < size_count(at) * 12; turn++) {
        const size_t n = sizes[turn / 12];
        const size_t rarity = one_in[random_below(&seed, COUNT_OF(one_in))];
        void *data = site_buffer(at, 2 * n, 8);
        uint8_t *flags = site_buffer(at, n, 1);
        fill_random(&seed, GPUK_U64, 2 * n, 0, 0, data);
        for (size_t i = 0; i < n; i++)
            flags[i] = random_below(&seed, rarity) == 0 ? (uint8_t)(1 + random_below(&seed, 255)) : 0;
        at->misalign = turn / 6 % 2;
        check_compaction(at, types[turn % 6], n, data, flags, false, turn % 5 % 4);
    }
}

static void runs_follow_the_equality_of_sorts(site *at) {
    uint64_t seed = 2;
    for (size_t turn = 0; turn < size_count(at) * 12; turn++) {
        const gpuk_type type = key_types[turn % 6];
        const size_t size = gpuk_type_size(type);
        const size_t n = sizes[turn / 12];
        const size_t rarity = one_in[random_below(&seed, COUNT_OF(one_in))];
        char *keys = site_buffer(at, n, size);
        uint8_t *starts = site_buffer(at, n, 1);
        for (size_t i = 0; i < n; i++) {
            if (i == 0 || random_below(&seed, rarity) == 0)
                store_any_key(&seed, type, keys, i);
            else
                memcpy(keys + i * size, keys + (i - 1) * size, size);
            starts[i] = i == 0 || compare(load_number(type, keys, i), load_number(type, keys, i - 1)) != 0;
        }
        at->misalign = turn / 6 % 2;
        check_compaction(at, type, n, keys, starts, true, turn % 5 % 4);
    }
}

/* The values and the edges are such that long double places each exactly. */
static void check_histogram(site *at, gpuk_type type, size_t n, const void *values, size_t bins, double low,
                            double high, const char *method) {
    uint64_t *expected = site_buffer(at, bins, 8);
    for (size_t i = 0; i < n; i++) {
        const long double value = load_number(type, values, i);
        if (value >= low && value <= high)
            expected[value == high ? bins - 1 : (size_t)((value - low) * bins / ((long double)high - low))]++;
    }
    const void *in = site_input(at, values, n, gpuk_type_size(type));
    uint64_t *counts = site_output(at, bins, 8);
    EXPECT_OK(at, gpuk_histogram(at->context, type, n, bins, low, high, in, counts));
    expect_method(at, method);
    expect_same(site_fetch(at, counts), expected, bins, 8, "%zu %s in %zu bins", n, type_name(type), bins);
}

static void whole_numbers_on_edges_go_above(site *at) {
    static const struct {
        size_t bins, width;
        const char *method;
    } layouts[] = {
        {1, 200, "privatised"}, {49, 3, "privatised"}, {100003, 7, "privatised"}, {600011, 27, "global-atomics"}};
    uint64_t seed = 3;
    for (size_t turn = 0; turn < 7 * COUNT_OF(layouts); turn++) {
        const gpuk_type type = turn % 7 == 6 ? GPUK_U8 : key_types[turn % 7];
        const size_t n = sizes[turn % 3 ? size_count(at) - 1 : random_below(&seed, size_count(at))];
        const size_t range = layouts[turn / 7].bins * layouts[turn / 7].width;
        void *values = site_buffer(at, n, 8);
        for (size_t i = 0; i < n; i++)
            store_number(type, values, i, random_below(&seed, type == GPUK_U8 ? 256 : i % 3 ? range + 20 : 16));
        for (size_t i = 0; i < n && (type == GPUK_F32 || type == GPUK_F64); i += 5)
            store_number(type, values, i, i % 2 ? NAN : -0.0L);
        at->misalign = turn % 4;
        check_histogram(at, type, n, values, layouts[turn / 7].bins, turn % 2 ? 5 : 0,
                        (double)range + (turn % 2 ? 5 : 0), layouts[turn / 7].method);
        site_release(at);
    }
}

static void outer_edges_are_exact(site *at) {
    const float tenths[] = {0.1F, 0.099999994F, 0.7F, 0.70000005F, 0.3F, INFINITY, -INFINITY, FLT_MAX};
    check_histogram(at, GPUK_F32, COUNT_OF(tenths), tenths, 2, 0.1, 0.7, "privatised");
    check_histogram(at, GPUK_F32, COUNT_OF(tenths), tenths, 3, -1e300, 1e300, "privatised");
    const double extremes[] = {-DBL_MAX, DBL_MAX, 0, 1e308, DBL_TRUE_MIN, 3 * DBL_TRUE_MIN};
    check_histogram(at, GPUK_F64, COUNT_OF(extremes), extremes, 5, -DBL_MAX, DBL_MAX, "privatised");
    check_histogram(at, GPUK_F64, COUNT_OF(extremes), extremes, 2, 0, 4 * DBL_TRUE_MIN, "privatised");
    const int64_t wide[] = {(1LL << 53) + 1, 1LL << 53, -3, -2, 0, INT64_MIN, INT64_MAX};
    check_histogram(at, GPUK_I64, COUNT_OF(wide), wide, 2, -2.5, 0x1p53, "privatised");
    check_histogram(at, GPUK_I64, COUNT_OF(wide), wide, 3, -1e30, 1e30, "privatised");
    check_histogram(at, GPUK_U64, COUNT_OF(wide), wide, 2, -9, -1, "privatised");
    uint64_t *counts = site_output(at, 2, 8);
    EXPECT_ERROR(at, GPUK_ERROR_ARGUMENT, "low below high",
                 gpuk_histogram(at->context, GPUK_F32, 1, 2, 1, 1, tenths, counts));
    EXPECT_ERROR(at, GPUK_ERROR_ARGUMENT, "bins is 0",
                 gpuk_histogram(at->context, GPUK_F32, 1, 0, 0, 1, tenths, counts));
}

static gpuk_type sorted_type;

static int by_key(const void *a, const void *b) {
    return compare(load_number(sorted_type, a, 0), load_number(sorted_type, b, 0));
}

/* A place is right if the key before it is below, and the key at it is not. */
static void check_search(site *at, uint64_t *seed, gpuk_type type, size_t n, size_t count, bool rises, size_t values,
                         const char *method) {
    const size_t size = gpuk_type_size(type);
    char *sorted = site_buffer(at, count, size);
    char *keys = site_buffer(at, n, size);
    const bool has_ends = random_below(seed, 2);
    fill_random(seed, type, count, -50, 50, sorted);
    for (size_t i = 0; i < count && has_ends; i++)
        store_any_key(seed, type, sorted, i);
    sorted_type = type;
    qsort(sorted, rises ? count : 0, size, by_key);
    for (size_t i = 0; i < n; i++)
        if (count > 0 && i % 2)
            memcpy(keys + i * size,
                   sorted + (i < 80 ? (i / 2 + 20 * count - 20) % count : random_below(seed, count)) * size, size);
        else
            store_any_key(seed, type, keys, i);
    /* A third of the keys rise, and some of those are then out of place. */
    qsort(keys + n / 3 * size, n / 3, size, by_key);
    for (size_t i = n / 2; i < n * 2 / 3; i += 300)
        store_any_key(seed, type, keys, i);
    /* Nearly all repeat one of a few values, if those are limited. */
    for (size_t i = values; i < n; i++)
        if (i % 5000 != 4999)
            memcpy(keys + i * size, keys + random_below(seed, values) * size, size);
    at->misalign = random_below(seed, 16);
    const void *haystack = site_input(at, sorted, count, size);
    const void *needles = site_input(at, keys, n, size);
    for (gpuk_side side = GPUK_SIDE_LEFT; side <= GPUK_SIDE_RIGHT; side++) {
        uint64_t *places = site_output(at, n, 8);
        EXPECT_OK(at, gpuk_search_sorted(at->context, type, n, count, side, haystack, needles, places));
        expect_method(at, method);
        const uint64_t *found = site_fetch(at, places);
        for (size_t i = 0; i < n; i++) {
            const long double key = load_number(type, keys, i);
            if (found[i] > count ||
                (rises && ((found[i] > 0 && compare(load_number(type, sorted, found[i] - 1), key) >= (int)side) ||
                           (found[i] < count && compare(load_number(type, sorted, found[i]), key) < (int)side))))
                fail_msg("%s, side %d: key %zu, %Lg, has the place %zu of %zu", type_name(type), side, i, key,
                         (size_t)found[i], count);
        }
    }
    site_release(at);
}

static void few_searches(site *at) {
    uint64_t seed = 4;
    for (size_t turn = 0; turn < 36; turn++)
        check_search(at, &seed, key_types[turn % 6], 301, sizes[turn / 6], turn % 7 != 0, 301, "binary-search");
}

static void many_searches(site *at) {
    static const size_t counts[] = {0, 700, 40001, 540003};
    uint64_t seed = 5;
    for (size_t turn = 0; turn < (at->backend == GPUK_BACKEND_CUDA && !small_sizes_only() ? 24 : 4); turn++)
        check_search(at, &seed, key_types[(turn + turn / 12) % 6], 140001, counts[turn % 4], turn % 13 != 11, 140001,
                     counts[turn % 4] > 0 ? "b-tree" : "binary-search");
}

static void many_searches_for_few_values(site *at) {
    static const size_t values[] = {1, 4, 100, 200};
    uint64_t seed = 6;
    for (size_t turn = 0; turn < (at->backend == GPUK_BACKEND_CUDA && !small_sizes_only() ? 12 : 3); turn++)
        check_search(at, &seed, key_types[turn % 6], 140001, turn % 3 ? 40001 : 700, true, values[turn % 4], "b-tree");
}

TEST_MAIN(EVERYWHERE(compaction_keeps_order), EVERYWHERE(runs_follow_the_equality_of_sorts),
          EVERYWHERE(whole_numbers_on_edges_go_above), EVERYWHERE(outer_edges_are_exact), EVERYWHERE(few_searches),
          NATIVE_ONLY(many_searches), NATIVE_ONLY(many_searches_for_few_values))
