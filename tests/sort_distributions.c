/* Seeded property tests of large sorts of keys alone: whatever the keys, the output is in order, holds the same keys,
 * and has the same bits when the sort is repeated. */
#include <math.h>
#include <string.h>

#include "harness/harness.h"

typedef struct draw {
    uint64_t *seed;
    size_t i, n;
    gpuk_type type;
} draw;

static uint64_t hash(uint64_t value) {
    return random_bits(&value);
}

static uint64_t bits_of(gpuk_type type, double value) {
    uint64_t bits = 0;
    const float narrow = (float)value;
    if (gpuk_type_size(type) == sizeof narrow)
        memcpy(&bits, &narrow, sizeof narrow);
    else
        memcpy(&bits, &value, sizeof value);
    return bits;
}

static uint64_t all_ones(gpuk_type type) {
    return gpuk_type_size(type) == 4 ? UINT32_MAX : UINT64_MAX;
}

/* ---- Distributions. Each gives bits, which serve as any type: as floats, many are NaNs of either sign. ---- */

static uint64_t any_bits(draw d) {
    return random_bits(d.seed);
}

static uint64_t normal(draw d) {
    return bits_of(d.type, random_normal(d.seed));
}

static uint64_t exponential(draw d) {
    return bits_of(d.type, -log(1 - random_between(d.seed, 0, 1)));
}

static uint64_t zipf(draw d) {
    return (uint64_t)exp2(random_between(d.seed, 0, 30));
}

static uint64_t few_values(draw d) {
    return hash(random_below(d.seed, 16));
}

static uint64_t all_equal(draw d) {
    return hash(d.n);
}

static uint64_t rising(draw d) {
    return all_ones(d.type) / d.n * d.i;
}

static uint64_t falling(draw d) {
    return d.n - d.i;
}

static uint64_t timestamps(draw d) {
    return 1700000000000000000U + d.i * 100 + random_below(d.seed, 5000);
}

static uint64_t shared_top_bits(draw d) {
    return hash(d.n) << 14 | random_below(d.seed, 1 << 14);
}

/* Most bits are clear, so the keys bunch at every scale. */
static uint64_t sparse_bits(draw d) {
    const uint64_t first = random_bits(d.seed);
    return first & hash(first) & random_bits(d.seed);
}

/* Counting within a block cannot part these. */
static uint64_t tight_clusters(draw d) {
    const uint64_t cluster = hash(random_below(d.seed, d.n / 300 + 1));
    return cluster << 8 | random_below(d.seed, 256);
}

/* Each value is about as frequent as a sample sort's last buckets are large, which overfills some of them. */
static uint64_t bucket_sized_repeats(draw d) {
    return hash(random_below(d.seed, d.n / 5000 + 1));
}

/* Neighbours at the ends of each type's range, both zeros, and both infinities. */
static uint64_t extremes(draw d) {
    const uint64_t ends[] = {0, all_ones(d.type) / 2 + 1, bits_of(d.type, INFINITY), bits_of(d.type, -INFINITY)};
    const uint64_t end = ends[random_below(d.seed, COUNT_OF(ends))];
    return end + random_below(d.seed, 5) - 2;
}

/* Too few for a sample to see. */
static uint64_t rare_outliers(draw d) {
    return random_below(d.seed, 20000) == 0 ? random_bits(d.seed) : 1000000 + random_below(d.seed, 3);
}

/* An even spread but for a narrow bump, which a sample may take for chance. */
static uint64_t hidden_bump(draw d) {
    return random_bits(d.seed) >> (random_below(d.seed, d.n) < 6000 ? 42 : 0);
}

#define NAMED(function) {#function, function}
static const struct distribution {
    const char *name;
    uint64_t (*key)(draw d);
} distributions[] = {NAMED(any_bits),
                     NAMED(normal),
                     NAMED(exponential),
                     NAMED(zipf),
                     NAMED(few_values),
                     NAMED(all_equal),
                     NAMED(rising),
                     NAMED(falling),
                     NAMED(timestamps),
                     NAMED(shared_top_bits),
                     NAMED(sparse_bits),
                     NAMED(tight_clusters),
                     NAMED(bucket_sized_repeats),
                     NAMED(extremes),
                     NAMED(rare_outliers),
                     NAMED(hidden_bump)};

static const gpuk_type types[] = {GPUK_F32, GPUK_U64, GPUK_I32, GPUK_F64, GPUK_U32, GPUK_I64};

/* ---- Properties ---- */

static uint64_t hash_in_any_order(const char *keys, size_t n, size_t size) {
    uint64_t sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += hash(size == 4 ? ((const uint32_t *)keys)[i] : ((const uint64_t *)keys)[i]);
    return sum;
}

static bool is_above(gpuk_type type, const void *keys, size_t a, size_t b) {
    const float *f32 = keys;
    const double *f64 = keys;
    switch (type) {
    case GPUK_F32:
        return f32[a] > f32[b] || (isnan(f32[a]) && !isnan(f32[b]));
    case GPUK_F64:
        return f64[a] > f64[b] || (isnan(f64[a]) && !isnan(f64[b]));
    case GPUK_I32:
        return ((const int32_t *)keys)[a] > ((const int32_t *)keys)[b];
    case GPUK_I64:
        return ((const int64_t *)keys)[a] > ((const int64_t *)keys)[b];
    case GPUK_U32:
        return ((const uint32_t *)keys)[a] > ((const uint32_t *)keys)[b];
    default:
        return ((const uint64_t *)keys)[a] > ((const uint64_t *)keys)[b];
    }
}

/* Sorts into another array and then in place, each at a random alignment, in a random direction. */
static void check_sort(site *at, uint64_t *seed, const struct distribution *from, gpuk_type type, size_t n) {
    const size_t size = gpuk_type_size(type);
    char *host = site_buffer(at, n, size);
    for (size_t i = 0; i < n; i++) {
        const uint64_t bits = from->key((draw){seed, i, n, type});
        if (size == 4)
            ((uint32_t *)host)[i] = (uint32_t)bits;
        else
            ((uint64_t *)host)[i] = bits;
    }
    const gpuk_sort_options options = {.descending = random_below(seed, 3) == 0};
    at->misalign = random_below(seed, 4);
    void *keys = site_copy(at, host, n, size);
    at->misalign = random_below(seed, 4);
    void *output = site_output(at, n, size);

    EXPECT_OK(at, gpuk_rank_sort(at->context, type, n, keys, output, NULL, &options));
    expect_untouched(at, keys);
    const char *sorted = site_fetch(at, output);
    for (size_t i = 1; i < n; i++)
        if (options.descending ? is_above(type, sorted, i, i - 1) : is_above(type, sorted, i - 1, i))
            fail_msg("%s, %zu %s: key %zu is out of order", from->name, n, type_name(type), i);
    if (hash_in_any_order(sorted, n, size) != hash_in_any_order(host, n, size))
        fail_msg("%s, %zu %s: the keys changed", from->name, n, type_name(type));

    EXPECT_OK(at, gpuk_rank_sort(at->context, type, n, keys, keys, NULL, &options));
    expect_same(site_fetch(at, keys), sorted, n, size, "%s, %zu %s, in place", from->name, n, type_name(type));
    site_release(at);
}

/* Each distribution with `rounds` types, at random sizes from `least` to `most`. */
static void check_all(site *at, uint64_t seed, size_t rounds, size_t least, size_t most) {
    size_t turn = (size_t)seed;
    for (size_t d = 0; d < COUNT_OF(distributions); d++)
        for (size_t round = 0; round < rounds; round++)
            check_sort(at, &seed, &distributions[d], types[turn++ % COUNT_OF(types)],
                       least + random_below(&seed, most - least));
}

static const struct distribution *named(const char *name) {
    const struct distribution *found = distributions;
    while (strcmp(found->name, name) != 0)
        found++;
    return found;
}

/* ---- Cases ---- */

static void sorts_any_keys(site *at) {
    check_all(at, 1, small_sizes_only() || at->backend != GPUK_BACKEND_CUDA ? 1 : COUNT_OF(types), 1 << 16, 1 << 18);
}

static void sorts_any_keys_by_the_million(site *at) {
    if (at->backend != GPUK_BACKEND_CUDA || small_sizes_only())
        skip();
    check_all(at, 2, 1, 1000000, 1350000);
    check_all(at, 3, 1, 1350000, 2500000);
    check_all(at, 4, 1, 4500000, 5000000);
}

/* The smallest size at which the CUDA back end splits twice. */
static void sorts_in_two_levels(site *at) {
    uint64_t seed = 5;
    check_sort(at, &seed, named("bucket_sized_repeats"), GPUK_U32, 1400001);
    check_sort(at, &seed, named("normal"), GPUK_F64, 1400001);
}

TEST_MAIN(NATIVE_ONLY(sorts_any_keys), GPU_ONLY(sorts_any_keys_by_the_million), EVERYWHERE(sorts_in_two_levels))
