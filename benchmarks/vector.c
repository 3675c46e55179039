/* Adding two arrays of F32: on the GPU, from host memory, and as a very small call. */
#include <math.h>
#include <stdio.h>

#include "vector_peers.h"

enum { GPU_ELEMENTS = 1 << 28, CPU_ELEMENTS = 1 << 24, SMALL_ELEMENTS = 256 };

static void library_add(void *arguments) {
    const add_work *work = arguments;
    bench_check(gpuk_vadd(work->context, GPUK_F32, work->n, work->x, work->y, work->out));
}

static void plain_add(void *arguments) {
    const add_work work = *(const add_work *)arguments;
    for (size_t i = 0; i < work.n; i++)
        work.out[i] = work.x[i] + work.y[i];
}

static add_work make_work(bench *b, size_t n) {
    return (add_work){.b = b,
                      .context = b->context,
                      .n = n,
                      .x = bench_random(b, GPUK_F32, n, 1, -1, 1),
                      .y = bench_random(b, GPUK_F32, n, 2, -1, 1),
                      .out = bench_array(b, n, sizeof(float))};
}

static add_work moved_to_host(add_work work) {
    work.x = bench_download(work.b, work.x, work.n, sizeof(float));
    work.y = bench_download(work.b, work.y, work.n, sizeof(float));
    work.out = bench_host_array(work.b, work.n, sizeof(float));
    return work;
}

static bool is_right_on_host(const add_work *work) {
    bool right = true;
    for (size_t i = 0; i < work->n; i++)
        right &= work->out[i] == work->x[i] + work->y[i];
    return right;
}

static double time_cpu_back_end(add_work on_host) {
    on_host.context = on_host.b->cpu;
    return bench_time_on_host(library_add, &on_host);
}

static void note_rate(size_t n, bench_result *result) {
    snprintf(result->note, sizeof result->note, "%zu elements, %.1f GB/s", n, 12e-9 * (double)n / result->seconds);
}

static void compare_with_plain_loop(bench *b, size_t n, bench_result *result) {
    add_work work = make_work(b, n);
    result->seconds = bench_time(b, library_add, &work);
    result->correct = is_right_on_host(&work);
    result->peer = "plain loop";
    result->peer_seconds = bench_time(b, plain_add, &work);
    note_rate(n, result);
}

static void run_native(bench *b, const void *parameters, bench_result *result) {
    (void)parameters;
    if (ON_GPU(b)) {
        add_work work = make_work(b, GPU_ELEMENTS);
        add_work peer = work;
        peer.out = bench_array(b, work.n, sizeof(float));
        result->peer = "CUB";
        result->peer_seconds = bench_time(b, peer_add, &peer);
        result->seconds = bench_time(b, library_add, &work);
        result->correct = peer_same_bytes(b, work.out, peer.out, work.n * sizeof(float));
        result->limit_seconds = bench_memory_limit(b, 12 * (double)work.n);
        if (b->cpu)
            result->cpu_seconds = time_cpu_back_end(moved_to_host(work));
        note_rate(work.n, result);
    } else {
        compare_with_plain_loop(b, CPU_ELEMENTS, result);
    }
}

static double seconds_per_small_call(bench_work *call, add_work *work) {
    enum { CALLS = 200 };
    double seconds = 0;
    bench_check(gpuk_timer_start(work->context));
    for (int i = 0; i < CALLS; i++)
        call(work);
    bench_check(gpuk_timer_stop(work->context, &seconds));
    return seconds / CALLS;
}

/* The host's pace wanders by more than the difference. So the two sides take turns, and each counts its best batch. */
static void run_small(bench *b, const void *parameters, bench_result *result) {
    enum { TURNS = 25 };
    (void)parameters;
    if (ON_GPU(b)) {
        add_work work = make_work(b, SMALL_ELEMENTS);
        add_work peer = work;
        peer.out = bench_array(b, work.n, sizeof(float));
        result->peer = "a bare launch";
        result->seconds = result->peer_seconds = INFINITY;
        for (int turn = 0; turn < TURNS; turn++) {
            result->peer_seconds = fmin(result->peer_seconds, seconds_per_small_call(peer_add_bare, &peer));
            result->seconds = fmin(result->seconds, seconds_per_small_call(library_add, &work));
        }
        result->correct = peer_same_bytes(b, work.out, peer.out, work.n * sizeof(float));
        snprintf(result->note, sizeof result->note, "%+.2f us a call", 1e6 * (result->seconds - result->peer_seconds));
    } else {
        compare_with_plain_loop(b, SMALL_ELEMENTS, result);
    }
}

static void run_from_host(bench *b, const void *parameters, bench_result *result) {
    (void)parameters;
    if (ON_GPU(b)) {
        add_work work = moved_to_host(make_work(b, GPU_ELEMENTS));
        work.on_gpu = bench_array(b, 3 * work.n, sizeof(float));
        result->seconds = bench_time_on_host(library_add, &work);
        result->correct = is_right_on_host(&work);
        result->peer = "copy, kernel, copy";
        result->peer_seconds = bench_time_on_host(peer_add_from_host, &work);
        if (b->cpu)
            result->cpu_seconds = time_cpu_back_end(work);
        note_rate(work.n, result);
    } else {
        compare_with_plain_loop(b, CPU_ELEMENTS, result);
    }
}

static const bench_case cases[] = {
    {"vadd", "2^28 F32", run_native, NULL, false},
    {"vadd-host", "2^28 F32 in malloc memory", run_from_host, NULL, false},
    {"vadd-small", "256 F32: the cost of a call", run_small, NULL, true},
};
BENCH_CASES(cases)
