/* Top-k and quantiles. The peer is the limit: gpuk_reduce, which reads the same keys once. The note has CUB's time,
 * where it has such a function. A full sort checks the results. */
#include <stdio.h>

#include "peers/select.h"
#include "peers/sort.h"

enum { LOG2_KEYS = 28, LOG2_KEYS_ON_CPU = 22 };

typedef struct top_k_case {
    gpuk_type type;
    key_kind kind;
    size_t k;   /* 0 for the median */
    size_t row; /* the length of a segment; 0 for no segments */
} top_k_case;

typedef struct top_k_job {
    gpuk_context *context;
    gpuk_type type;
    size_t n, k;
    gpuk_sort_options options;
    void *keys, *top;
    uint64_t *order;
    double *medians;
} top_k_job;

static top_k_job make_job(bench *b, const top_k_case *c) {
    const size_t size = gpuk_type_size(c->type);
    const size_t most = ((size_t)1 << (b->on_gpu ? LOG2_KEYS : LOG2_KEYS_ON_CPU)) * sizeof(float) / size;
    const size_t rows = c->row ? most / c->row : 1;
    top_k_job job = {.context = b->context, .type = c->type, .n = c->row ? rows * c->row : most, .k = c->k};
    job.options.segments.count = rows;
    job.keys = bench_array(b, job.n, size);
    job.top = bench_array(b, rows * c->k + 1, size);
    job.order = bench_array(b, rows * c->k + 1, sizeof *job.order);
    job.medians = bench_array(b, rows, sizeof *job.medians);
    if (ON_GPU(b))
        peer_fill_keys(b, c->type, c->kind, job.n, job.keys);
    else
        for (size_t i = 0; i < job.n; i++)
            store_key(c->type, c->kind, job.n, job.keys, i);
    return job;
}

static void select_keys(void *arguments) {
    const top_k_job *job = arguments;
    if (job->k)
        bench_check(
            gpuk_top_k(job->context, job->type, job->n, job->k, job->keys, job->top, job->order, &job->options));
    else
        bench_check(gpuk_quantile(job->context, job->type, job->n, 0.5, job->keys, job->medians, &job->options));
}

static void read_keys(void *arguments) {
    const top_k_job *job = arguments;
    bench_check(gpuk_reduce(job->context, job->type, job->n, job->keys, job->top, NULL));
}

static double key_at(bench *b, const top_k_job *job, const uint64_t *index) {
    const size_t size = gpuk_type_size(job->type);
    const uint64_t i = *(uint64_t *)bench_download(b, index, 1, sizeof *index);
    const void *key = bench_download(b, (const char *)job->keys + i * size, 1, size);
    if (job->type == GPUK_U32)
        return *(const uint32_t *)key;
    return job->type == GPUK_F32 ? (double)*(const float *)key : *(const double *)key;
}

/* In some 16 rows. */
static bool agrees_with_sort(bench *b, const top_k_job *job) {
    uint64_t *all = bench_array(b, job->n, sizeof *all);
    bench_check(gpuk_argsort(job->context, job->type, job->n, job->keys, all, &job->options));
    const size_t rows = job->options.segments.count;
    const size_t length = job->n / rows;
    bool same = true;
    for (size_t row = 0; row < rows; row += rows / 16 + 1) {
        const uint64_t *order = all + row * length;
        if (job->k) {
            same &= memcmp(bench_download(b, order, job->k, sizeof *order),
                           bench_download(b, job->order + row * job->k, job->k, sizeof *order),
                           job->k * sizeof *order) == 0;
        } else {
            const double median = (key_at(b, job, order + (length - 1) / 2) + key_at(b, job, order + length / 2)) / 2;
            const double *found = bench_download(b, job->medians + row, 1, sizeof *found);
            same &= fabs(*found - median) <= 1e-15 * fabs(median);
        }
    }
    return same;
}

static void run_top_k(bench *b, const void *parameters, bench_result *result) {
    top_k_job job = make_job(b, parameters);
    result->peer = "one read";
    result->peer_seconds = bench_time(b, read_keys, &job);
    result->seconds = bench_time(b, select_keys, &job);
    const char *method = gpuk_context_last_method(b->context);
    const int written = snprintf(result->note, sizeof result->note, "%zu keys, %s", job.n, method);
    result->correct = agrees_with_sort(b, &job);
    if (ON_GPU(b) && job.type == GPUK_F32 && job.k > 0) {
        const size_t rows = job.options.segments.count;
        const double cub = cub_time_top_k(b, rows, job.n / rows, job.k, job.keys, job.top, job.order);
        if (cub > 0)
            snprintf(result->note + written, sizeof result->note - (size_t)written, "; CUB %.0f us", 1e6 * cub);
    }
    result->limit_seconds = bench_memory_limit(b, (double)(job.n * gpuk_type_size(job.type)));
    if (b->cpu) {
        bench on_cpu = {.context = b->cpu};
        top_k_job smaller = make_job(&on_cpu, parameters);
        result->cpu_seconds = bench_time_on_host(select_keys, &smaller) * (double)job.n / (double)smaller.n;
        result->cpu_scaled = true;
        bench_release(&on_cpu);
    }
}

#define CASE(name, description, is_extra, ...)                                                                         \
    {name, description, run_top_k, &(const top_k_case){__VA_ARGS__}, is_extra}
#define ON_ALL_KEYS(name, what, k, row)                                                                                \
    CASE(name, what " of 2^28 normal F32", false, GPUK_F32, KEYS_NORMAL, k, row),                                      \
        CASE(name "-f64", what " of 2^27 normal F64", true, GPUK_F64, KEYS_NORMAL, k, row),                            \
        CASE(name "-sorted", what " of 2^28 sorted U32", true, GPUK_U32, KEYS_SORTED, k, row),                         \
        CASE(name "-reversed", what " of 2^28 falling U32", true, GPUK_U32, KEYS_REVERSED, k, row),                    \
        CASE(name "-equal", what " of 2^28 equal U32", true, GPUK_U32, KEYS_EQUAL, k, row),                            \
        CASE(name "-few", what " of 2^28 U32 of 16 values", true, GPUK_U32, KEYS_FEW, k, row)

static const bench_case cases[] = {
    ON_ALL_KEYS("select-argmin", "the least", 1, 0),
    ON_ALL_KEYS("select-top", "the least 1,024", 1024, 0),
    ON_ALL_KEYS("select-median", "the median", 0, 0),
    ON_ALL_KEYS("select-rows", "the least 100 in rows of 16,384", 100, 16384),
    ON_ALL_KEYS("select-short-rows", "the least 8 in rows of 256", 8, 256),
    CASE("select-top-million", "the least 2^20 of 2^28 normal F32", true, GPUK_F32, KEYS_NORMAL, 1 << 20, 0),
    CASE("select-rows-odd", "the least 50 in rows of 50,257 normal F32", true, GPUK_F32, KEYS_NORMAL, 50, 50257),
    CASE("select-rows-260", "the least 8 in rows of 260 normal F32", true, GPUK_F32, KEYS_NORMAL, 8, 260),
    CASE("select-rows-260-32", "the least 32 in rows of 260 normal F32", true, GPUK_F32, KEYS_NORMAL, 32, 260),
    CASE("select-rows-255", "the least 8 in rows of 255 normal F32", true, GPUK_F32, KEYS_NORMAL, 8, 255),
    CASE("select-rows-512", "the least 8 in rows of 512 normal F32", true, GPUK_F32, KEYS_NORMAL, 8, 512),
    CASE("select-rows-1024", "the least 8 in rows of 1,024 normal F32", true, GPUK_F32, KEYS_NORMAL, 8, 1024),
    CASE("select-rows-64", "the least 8 in rows of 64 normal F32", true, GPUK_F32, KEYS_NORMAL, 8, 64),
    CASE("select-argmin-rows", "the least in rows of 8 normal F32", true, GPUK_F32, KEYS_NORMAL, 1, 8),
    CASE("select-median-rows", "the medians of rows of 4,096 normal F32", true, GPUK_F32, KEYS_NORMAL, 0, 4096),
};
BENCH_CASES(cases)
