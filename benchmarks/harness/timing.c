#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "harness/bench.h"

enum { BATCHES = 5, MAX_CALLS_PER_BATCH = 100, PAUSE_MICROSECONDS = 50000 };
static const double batch_seconds = 1e-3;
static const double short_call_seconds = 50e-6;

static double wall_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* With no context, by the wall clock. */
static double seconds_per_call(gpuk_context *context, int calls, bench_work *work, void *arguments) {
    if (context)
        bench_check(gpuk_timer_start(context));
    const double started = wall_clock();
    for (int i = 0; i < calls; i++)
        work(arguments);
    double seconds = wall_clock() - started;
    if (context)
        bench_check(gpuk_timer_stop(context, &seconds));
    return seconds / calls;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* With no bench, by the wall clock. Short calls wait behind a sleeping kernel, which leaves the host's time out. */
static double median_of_batches(bench *b, double estimate, bench_work *work, void *arguments) {
    const int calls = (int)fmin(ceil(batch_seconds / estimate), MAX_CALLS_PER_BATCH);
    double seconds[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        if (b && ON_GPU(b) && estimate < short_call_seconds)
            peer_sleep(b, 2 * batch_seconds);
        seconds[batch] = seconds_per_call(b ? b->context : NULL, calls, work, arguments);
    }
    qsort(seconds, BATCHES, sizeof *seconds, compare_doubles);
    return seconds[BATCHES / 2];
}

double bench_time(bench *b, bench_work *work, void *arguments) {
    if (!b->on_gpu)
        return bench_time_on_host(work, arguments);
    work(arguments); /* loads code and grows scratch memory */
    bench_check(gpuk_synchronize(b->context));
    usleep(PAUSE_MICROSECONDS);                       /* the card is limited by power, so each side starts from rest */
    seconds_per_call(b->context, 1, work, arguments); /* the first call after a pause is slow */
    if (ON_GPU(b))
        peer_sleep(b, batch_seconds); /* or a slow host would make a short call seem long */
    const double estimate = seconds_per_call(b->context, 1, work, arguments);
    return median_of_batches(b, estimate, work, arguments);
}

double bench_time_on_host(bench_work *work, void *arguments) {
    work(arguments);
    const double estimate = seconds_per_call(NULL, 1, work, arguments);
    return estimate > 0.1 ? estimate : median_of_batches(NULL, estimate, work, arguments);
}

double bench_memory_limit(const bench *b, double bytes) {
    return b->on_gpu ? bytes / b->device.peak_bytes_per_second : 0;
}

double bench_compute_limit(const bench *b, double operations, double per_clock) {
    return b->on_gpu ? operations / (per_clock * b->device.multiprocessors * 1e3 * b->device.clock_khz) : 0;
}
