/* Matrix products beside cublasGemmEx on the same type, in its default mode. */
#include "matmul.h"

#include <stdio.h>

/* Multiply-adds in a case that the CPU runs: beside plain loops, and beside the GPU. */
static const double most_for_plain_loops = 0x1p28;
static const double most_for_cpu = 0x1p33;

/* Real ones, of which a complex one takes four. */
static double multiply_adds(const product *work) {
    return (part_count(work->type) == 2 ? 4 : 1) * (double)work->batch * (double)work->m * (double)work->n *
           (double)work->k;
}

/* Halves the longest side until the work is small enough. */
static product shrunk(product shape, double most) {
    while (multiply_adds(&shape) > most) {
        size_t *sides[] = {&shape.batch, &shape.m, &shape.n, &shape.k};
        size_t *longest = sides[0];
        for (size_t i = 1; i < 4; i++)
            longest = *sides[i] > *longest ? sides[i] : longest;
        *longest = (*longest + 1) / 2;
    }
    return shape;
}

/* The loops run in the order that lets the compiler vectorise them. C has no 16-bit types, so those race floats. */
static void multiply_with_plain_loops(void *work) {
    const product *p = work;
    memset(p->c, 0, p->batch * p->m * p->n * gpuk_type_size(p->type));
    for (size_t row = 0; row < p->batch * p->m; row++) {
        for (size_t i = 0; i < p->k; i++) {
            const size_t in_a = row * p->k + i;
            const size_t in_b = (row / p->m * p->k + i) * p->n;
            const size_t in_c = row * p->n;
            if (p->type == GPUK_F64)
                for (size_t j = 0; j < p->n; j++)
                    ((double *)p->c)[in_c + j] += ((const double *)p->a)[in_a] * ((const double *)p->b)[in_b + j];
            else
                for (size_t j = 0; j < p->n; j++)
                    ((float *)p->c)[in_c + j] += ((const float *)p->a)[in_a] * ((const float *)p->b)[in_b + j];
        }
    }
}

/* A complex product races the real one of as much work. */
static double time_plain_loops(bench *b, product shape) {
    shape.n *= part_count(shape.type);
    shape.k *= part_count(shape.type);
    shape.type = part_type(shape.type) == GPUK_F64 ? GPUK_F64 : GPUK_F32;
    product work = product_with_data(b, shape);
    return bench_time_on_host(multiply_with_plain_loops, &work);
}

/* The arithmetic's share uses Hopper's rates, so other GPUs get no figure. */
static double least_seconds(const bench *b, const product *work) {
    if (b->device.compute_major != 9)
        return 0;
    double per_clock = 2048; /* 16-bit multiply-adds on one multiprocessor's tensor cores */
    if (work->precision == GPUK_PRECISION_IEEE)
        per_clock = 128;
    else if (work->type == GPUK_F64) /* bytes go twice as fast, and the modular method multiplies 14 or 30 of them */
        per_clock *= 2.0 / 14;
    else if (part_count(work->type) == 2)
        per_clock *= 4 * 2.0 / (work->type == GPUK_COMPLEX64 ? 14 : 30);
    else if (work->type == GPUK_F32 && work->precision == GPUK_PRECISION_FULL)
        per_clock /= 3;
    const size_t elements = work->batch * (work->m * work->k + work->k * work->n + work->m * work->n);
    return fmax(bench_compute_limit(b, multiply_adds(work), per_clock),
                bench_memory_limit(b, (double)(elements * gpuk_type_size(work->type))));
}

static void time_cpu_back_end(bench *b, const product *shape, bench_result *result) {
    bench on_cpu = {.context = b->cpu};
    product work = product_with_data(&on_cpu, shrunk(*shape, most_for_cpu));
    result->cpu_scaled = multiply_adds(&work) < multiply_adds(shape);
    result->cpu_seconds = bench_time_on_host(multiply_with_gpuk, &work) * multiply_adds(shape) / multiply_adds(&work);
    bench_release(&on_cpu);
}

static product make_work(bench *b, const product *shape) {
    return product_with_data(b, ON_GPU(b) ? *shape : shrunk(*shape, most_for_plain_loops));
}

static void measure(bench *b, product *work, bench_result *result) {
    result->correct = product_is_correct(b, work);
    result->seconds = bench_time(b, multiply_with_gpuk, work);
    if (ON_GPU(b)) {
        result->peer = work->precision == GPUK_PRECISION_FAST ? "cuBLAS with TF32" : "cuBLAS";
        result->peer_seconds = bench_time(b, peer_multiply, work);
        result->limit_seconds = least_seconds(b, work);
        snprintf(result->note, sizeof result->note, "%.1f TFLOP/s", 2e-12 * multiply_adds(work) / result->seconds);
    } else {
        result->peer = "plain loops";
        result->peer_seconds = time_plain_loops(b, *work);
        snprintf(result->note, sizeof result->note, "%zu of %zu x %zu x %zu, %.0f GFLOP/s", work->batch, work->m,
                 work->n, work->k, 2e-9 * multiply_adds(work) / result->seconds);
    }
    if (b->cpu)
        time_cpu_back_end(b, work, result);
}

static void run_product(bench *b, const void *parameters, bench_result *result) {
    product work = make_work(b, parameters);
    measure(b, &work, result);
}

/* Calls `multiply` for two seconds on end, and times the second, by when the card has reached its limit of power. */
static double time_sustained(bench *b, bench_work *multiply, product *work, double seconds_when_cool) {
    const size_t calls = (size_t)(1 / seconds_when_cool) + 1;
    double seconds = 0;
    for (int half = 0; half < 2; half++) {
        bench_check(gpuk_timer_start(b->context));
        for (size_t call = 0; call < calls; call++)
            multiply(work);
        bench_check(gpuk_timer_stop(b->context, &seconds));
    }
    return seconds / (double)calls;
}

static void run_sustained(bench *b, const void *parameters, bench_result *result) {
    product work = make_work(b, parameters);
    measure(b, &work, result);
    if (ON_GPU(b)) {
        result->seconds = time_sustained(b, multiply_with_gpuk, &work, result->seconds);
        result->peer_seconds = time_sustained(b, peer_multiply, &work, result->peer_seconds);
        snprintf(result->note, sizeof result->note, "%.1f TFLOP/s", 2e-12 * multiply_adds(&work) / result->seconds);
    }
}

/* ---- Inputs that meet the guard of FP16x3 ---- */

static void scale_each(bench *b, float *array, size_t count, size_t run, size_t period, const float *factors) {
    float *values = bench_download(b, array, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] *= factors[i / run % period];
    bench_check(gpuk_copy(b->context, count * sizeof *values, values, array));
}

/* Every row of A falls from 1 to nothing. The guard must leave this on the fast path. */
static void run_softmax(bench *b, const void *parameters, bench_result *result) {
    enum { PERIOD = 1021 }; /* a prime, so that rows peak at different places */
    product work = make_work(b, parameters);
    float factors[PERIOD];
    for (size_t i = 0; i < PERIOD; i++)
        factors[i] = expf(-120 * (float)uniform_at(4, i));
    scale_each(b, work.a, work.m * work.k, 1, PERIOD, factors);
    measure(b, &work, result);
}

/* Each k has a scale from 2^-60 to 2^60 in A and the inverse in B, so the guard flags every element. */
static void run_wide(bench *b, const void *parameters, bench_result *result) {
    product work = make_work(b, parameters);
    float *factors = bench_host_array(b, work.k, sizeof *factors);
    for (size_t i = 0; i < work.k; i++)
        factors[i] = ldexpf(1, (int)(bits_at(4, i) % 121) - 60);
    scale_each(b, work.a, work.m * work.k, 1, work.k, factors);
    for (size_t i = 0; i < work.k; i++)
        factors[i] = 1 / factors[i];
    scale_each(b, work.b, work.k * work.n, work.n, work.k, factors);
    measure(b, &work, result);
}

/* A holds the gradients of a softmax with cross-entropy, whose logits have a deviation of 4. B holds the outputs of
 * ReLU units, three in ten of which never fire. */
static void run_dead_units(bench *b, const void *parameters, bench_result *result) {
    product work = make_work(b, parameters);
    float *gradients = bench_host_array(b, work.m * work.k, sizeof(float));
    for (size_t row = 0; row < work.m; row++) {
        float *of_row = gradients + row * work.k;
        float total = 0;
        for (size_t i = 0; i < work.k; i++) {
            of_row[i] = expf(4 * (float)normal_at(4, row * work.k + i));
            total += of_row[i];
        }
        const size_t label = (size_t)(uniform_at(5, row) * (double)work.k);
        for (size_t i = 0; i < work.k; i++)
            of_row[i] = of_row[i] / total - (float)(i == label);
    }
    float *outputs = bench_download(b, work.b, work.k * work.n, sizeof(float));
    for (size_t i = 0; i < work.k * work.n; i++)
        outputs[i] = uniform_at(6, i % work.n) < 0.3 ? 0 : fmaxf(outputs[i], 0);
    bench_check(gpuk_copy(b->context, work.m * work.k * sizeof(float), gradients, work.a));
    bench_check(gpuk_copy(b->context, work.k * work.n * sizeof(float), outputs, work.b));
    measure(b, &work, result);
}

static void fill_with_gaussian_kernel(bench *b, float *matrix, size_t rows, size_t columns) {
    float *by_distance = bench_host_array(b, rows + columns, sizeof(float));
    for (size_t i = 0; i < rows + columns; i++)
        by_distance[i] = (float)exp(-pow(((double)i - (double)rows) / 20, 2));
    float *values = bench_host_array(b, rows * columns, sizeof(float));
    for (size_t row = 0; row < rows; row++)
        memcpy(values + row * columns, by_distance + rows - row, columns * sizeof(float));
    bench_check(gpuk_copy(b->context, rows * columns * sizeof(float), values, matrix));
}

/* Both factors are exp(-((i - j) / 20)^2). Away from the diagonal, a sum is made of its lines' smallest values. */
static void run_kernel(bench *b, const void *parameters, bench_result *result) {
    product work = make_work(b, parameters);
    fill_with_gaussian_kernel(b, work.a, work.m, work.k);
    fill_with_gaussian_kernel(b, work.b, work.k, work.n);
    measure(b, &work, result);
}

/* ---- Inputs whose product must be exact ---- */

static void run_permutation(bench *b, const void *parameters, bench_result *result) {
    product work = make_work(b, parameters);
    float *ones = bench_host_array(b, work.k * work.n, sizeof *ones);
    for (size_t row = 0; row < work.k; row++)
        for (size_t column = 0; column < work.n; column++)
            ones[row * work.n + column] = (float)(row == column * 1021 % work.k);
    bench_check(gpuk_copy(b->context, work.k * work.n * sizeof *ones, ones, work.b));
    measure(b, &work, result);
}

static void round_to_whole(bench *b, float *array, size_t count, float largest) {
    float *values = bench_download(b, array, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = rintf(values[i] * largest);
    bench_check(gpuk_copy(b->context, count * sizeof *values, values, array));
}

static void measure_whole(bench *b, const product *shape, float largest, bench_result *result) {
    product work = make_work(b, shape);
    round_to_whole(b, work.a, work.m * work.k, largest);
    round_to_whole(b, work.b, work.k * work.n, largest);
    measure(b, &work, result);
}

static void run_8_bits(bench *b, const void *parameters, bench_result *result) {
    measure_whole(b, parameters, 127, result);
}

static void run_13_bits(bench *b, const void *parameters, bench_result *result) {
    measure_whole(b, parameters, 4095, result);
}

#define SHAPE(element, way, count, rows, columns, depth)                                                               \
    (&(const product){.type = GPUK_##element,                                                                          \
                      .precision = GPUK_PRECISION_##way,                                                               \
                      .batch = (count),                                                                                \
                      .m = (rows),                                                                                     \
                      .n = (columns),                                                                                  \
                      .k = (depth)})
#define CUBE(element, way, side) SHAPE(element, way, 1, side, side, side)

static const bench_case cases[] = {
    {"matmul-8192", "F32, 8192^3", run_product, CUBE(F32, FULL, 8192), false},
    {"matmul-4096", "F32, 4096^3", run_product, CUBE(F32, FULL, 4096), false},
    {"matmul-1024", "F32, 1024^3", run_product, CUBE(F32, FULL, 1024), false},
    {"matmul-odd", "F32, 4097 x 4095 x 4099", run_product, SHAPE(F32, FULL, 1, 4097, 4095, 4099), false},
    {"matmul-256", "F32, 256^3", run_product, CUBE(F32, FULL, 256), false},
    {"matmul-skinny", "F32, 8192 x 64 x 8192", run_product, SHAPE(F32, FULL, 1, 8192, 64, 8192), false},
    {"matmul-deep", "F32, 128 x 128 x 262144", run_product, SHAPE(F32, FULL, 1, 128, 128, 262144), false},
    {"matmul-batch", "F32, 4096 of 64^3", run_product, SHAPE(F32, FULL, 4096, 64, 64, 64), false},
    {"matmul-ieee", "F32, 4096^3, GPUK_PRECISION_IEEE", run_product, CUBE(F32, IEEE, 4096), false},
    {"matmul-dead-units", "F32, 4096^3, softmax gradients by ReLU outputs", run_dead_units, CUBE(F32, FULL, 4096),
     false},
    {"matmul-kernel", "F32, 4096^3, a Gaussian kernel matrix squared", run_kernel, CUBE(F32, FULL, 4096), false},
    {"matmul-gradient", "F32, 768 x 768 x 8192, A transposed", run_product,
     &(const product){.type = GPUK_F32, .batch = 1, .m = 768, .n = 768, .k = 8192, .transpose_a = true}, false},
    {"matmul-sustained", "F32, 4096^3, each side for 2 s on end", run_sustained, CUBE(F32, FULL, 4096), false},
    {"matmul-shared", "F32, 256 of 1 x 1024 x 1024 with one B; the peer has one product", run_product,
     &(const product){.type = GPUK_F32, .batch = 1, .m = 256, .n = 1024, .k = 1024, .row_by_row = true}, false},
    {"matmul-f64", "F64, 4096^3", run_product, CUBE(F64, FULL, 4096), false},
    {"matmul-f64-8192", "F64, 8192^3", run_product, CUBE(F64, FULL, 8192), false},
    {"matmul-c128", "COMPLEX128, 4096^3", run_product, CUBE(COMPLEX128, FULL, 4096), false},
    {"matmul-c64", "COMPLEX64, 4096^3", run_product, CUBE(COMPLEX64, FULL, 4096), false},
    {"matmul-bf16", "BF16, 4096^3", run_product, CUBE(BF16, FULL, 4096), false},
    {"matmul-bf16-odd", "BF16, 4097 x 4095 x 4099", run_product, SHAPE(BF16, FULL, 1, 4097, 4095, 4099), false},
    {"matmul-f16", "F16, 4096^3", run_product, CUBE(F16, FULL, 4096), true},
    {"matmul-fast", "F32, 4096^3, GPUK_PRECISION_FAST", run_product, CUBE(F32, FAST, 4096), true},
    {"matmul-softmax", "F32, 4096^3, rows of A from 1 down to 0", run_softmax, CUBE(F32, FULL, 4096), true},
    {"matmul-wide", "F32, 4096^3, the guard's worst case", run_wide, CUBE(F32, FULL, 4096), true},
    {"matmul-exact-permute", "F32, 4096^3, B a permutation", run_permutation, CUBE(F32, FULL, 4096), true},
    {"matmul-exact-8", "F32, 4096^3, whole numbers to 127", run_8_bits, CUBE(F32, FULL, 4096), true},
    {"matmul-exact-13", "F32, 4096^3, whole numbers to 4,095", run_13_bits, CUBE(F32, FULL, 4096), true},
    {"matmul-exact-thin-permute", "F32, 8192 x 64 x 8192, B selecting", run_permutation,
     SHAPE(F32, FULL, 1, 8192, 64, 8192), true},
    {"matmul-exact-thin-8", "F32, 8192 x 64 x 8192, whole numbers to 127", run_8_bits,
     SHAPE(F32, FULL, 1, 8192, 64, 8192), true},
    /* Near where one method gives way to another, for scripts/refit_tunings.py. */
    {"matmul-edge-320", "F32, 320^3", run_product, CUBE(F32, FULL, 320), true},
    {"matmul-edge-640", "F32, 640^3", run_product, CUBE(F32, FULL, 640), true},
    {"matmul-edge-thin", "F32, 4096 x 16 x 1024", run_product, SHAPE(F32, FULL, 1, 4096, 16, 1024), true},
    {"matmul-edge-tall", "F32, 4096 x 192 x 1024", run_product, SHAPE(F32, FULL, 1, 4096, 192, 1024), true},
    {"matmul-edge-deep", "F32, 512 x 512 x 4096", run_product, SHAPE(F32, FULL, 1, 512, 512, 4096), true},
    {"matmul-vector", "F32, 4096 x 1 x 4096", run_product, SHAPE(F32, FULL, 1, 4096, 1, 4096), true},
    {"matmul-vectors", "F32, 4 x 2048 x 1500", run_product, SHAPE(F32, FULL, 1, 4, 2048, 1500), true},
    {"matmul-tall", "F32, 8388608 x 8 x 8", run_product, SHAPE(F32, FULL, 1, 8388608, 8, 8), true},
    {"matmul-tiny-17", "F32, 4096 of 17^3", run_product, SHAPE(F32, FULL, 4096, 17, 17, 17), true},
    {"matmul-tiny-32", "F32, 4096 of 32^3", run_product, SHAPE(F32, FULL, 4096, 32, 32, 32), true},
    {"matmul-tiny-f64", "F64, 4096 of 24^3", run_product, SHAPE(F64, FULL, 4096, 24, 24, 24), true},
    {"matmul-tiny-bf16", "BF16, 4096 of 24^3", run_product, SHAPE(BF16, FULL, 4096, 24, 24, 24), true},
    {"matmul-bf16-deep", "BF16, 128 x 4096 x 4096", run_product, SHAPE(BF16, FULL, 1, 128, 4096, 4096), true},
    {"matmul-bf16-deep-odd", "BF16, 110 x 6098 x 26262", run_product, SHAPE(BF16, FULL, 1, 110, 6098, 26262), true},
    {"matmul-bf16-thin", "BF16, 16 x 8192 x 8192", run_product, SHAPE(BF16, FULL, 1, 16, 8192, 8192), true},
    {"matmul-bf16-thin-odd", "BF16, 16 x 8191 x 8191", run_product, SHAPE(BF16, FULL, 1, 16, 8191, 8191), true},
    {"matmul-bf16-edge", "BF16, 768^3", run_product, CUBE(BF16, FULL, 768), true},
    {"matmul-bf16-edge-1536", "BF16, 1536^3", run_product, CUBE(BF16, FULL, 1536), true},
    {"matmul-bf16-edge-odd", "BF16, 513^3", run_product, CUBE(BF16, FULL, 513), true},
};
BENCH_CASES(cases)
