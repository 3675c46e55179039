/* F32 products of random shapes beside cuBLAS, to show that none falls off a cliff. The case's row is the shape with
 * the median ratio, and its note gives the worst. Each shape's times go to stderr. */
#include <stdio.h>
#include <stdlib.h>

#include "matmul.h"

enum { BATCHES = 5, MOST_CALLS = 50, LARGE_SIDE = 1024 };

typedef struct sweep {
    size_t shapes;
    double shortest, longest; /* the sides are log-uniform between these */
} sweep;

typedef struct timed_shape {
    size_t m, n, k;
    double seconds, peer_seconds;
} timed_shape;

static double ratio(const timed_shape *shape) {
    return shape->peer_seconds / shape->seconds;
}

static int compare_ratios(const void *a, const void *b) {
    return (ratio(a) > ratio(b)) - (ratio(a) < ratio(b));
}

static int compare_seconds(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double time_calls(bench *b, int calls, bench_work *work, product *arguments) {
    double seconds = 0;
    bench_check(gpuk_timer_start(b->context));
    for (int i = 0; i < calls; i++)
        work(arguments);
    bench_check(gpuk_timer_stop(b->context, &seconds));
    return seconds / calls;
}

/* Most shapes take microseconds and cannot reach the power limit, so only the long ones get bench_time's pause. */
static double time_shape(bench *b, bench_work *work, product *arguments) {
    time_calls(b, 1, work, arguments);
    const double estimate = time_calls(b, 1, work, arguments);
    if (estimate > 300e-6)
        return bench_time(b, work, arguments);
    double seconds[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++)
        seconds[batch] = time_calls(b, (int)fmin(ceil(300e-6 / estimate), MOST_CALLS), work, arguments);
    qsort(seconds, BATCHES, sizeof *seconds, compare_seconds);
    return seconds[BATCHES / 2];
}

static size_t random_side(const sweep *plan, size_t index) {
    return (size_t)lround(plan->shortest * pow(plan->longest / plan->shortest, uniform_at(5, index)));
}

static timed_shape measure_shape(bench *b, const sweep *plan, size_t index, bool *correct) {
    timed_shape shape = {.m = random_side(plan, 3 * index),
                         .n = random_side(plan, 3 * index + 1),
                         .k = random_side(plan, 3 * index + 2)};
    product work =
        product_with_data(b, (product){.type = GPUK_F32, .batch = 1, .m = shape.m, .n = shape.n, .k = shape.k});
    const bool right = product_is_correct(b, &work);
    *correct &= right;
    shape.seconds = time_shape(b, multiply_with_gpuk, &work);
    if (ON_GPU(b))
        shape.peer_seconds = time_shape(b, peer_multiply, &work);
    fprintf(stderr, "%5zu x %5zu x %5zu %10.1f us %10.1f us %6.2f%s\n", shape.m, shape.n, shape.k, 1e6 * shape.seconds,
            1e6 * shape.peer_seconds, ratio(&shape), right ? "" : "  WRONG RESULT");
    bench_release(b);
    return shape;
}

static void run_sweep(bench *b, const void *parameters, bench_result *result) {
    const sweep *plan = parameters;
    result->correct = true;
    if (!ON_GPU(b)) {
        snprintf(result->note, sizeof result->note, "needs a GPU");
        return;
    }
    bench owner = {0}; /* outlasts each shape's arrays */
    timed_shape *shapes = bench_host_array(&owner, plan->shapes, sizeof *shapes);
    for (size_t i = 0; i < plan->shapes; i++)
        shapes[i] = measure_shape(b, plan, i, &result->correct);
    qsort(shapes, plan->shapes, sizeof *shapes, compare_ratios);

    double worst_large = INFINITY;
    for (const timed_shape *shape = shapes; shape < shapes + plan->shapes; shape++)
        if (shape->m >= LARGE_SIDE && shape->n >= LARGE_SIDE && shape->k >= LARGE_SIDE)
            worst_large = fmin(worst_large, ratio(shape));
    result->peer = "cuBLAS";
    result->seconds = shapes[plan->shapes / 2].seconds;
    result->peer_seconds = shapes[plan->shapes / 2].peer_seconds;
    snprintf(result->note, sizeof result->note, "the median; worst %.2f at %zu x %zu x %zu; %.2f with sides from %d",
             ratio(shapes), shapes->m, shapes->n, shapes->k, worst_large, LARGE_SIDE);
    bench_release(&owner);
}

static const bench_case cases[] = {
    {"matmul-sweep", "F32, 301 shapes with sides from 1 to 20,000", run_sweep, &(const sweep){301, 1, 20000}, true},
    {"matmul-sweep-large", "F32, 21 shapes with sides from 1,024 to 8,192", run_sweep,
     &(const sweep){21, LARGE_SIDE, 8192}, true},
};
BENCH_CASES(cases)
