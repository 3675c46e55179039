/* The CPU's runtime table. Work is done by the time a kernel function returns, so most entries have little to do. */
#include <fenv.h>
#include <stdlib.h>
#include <time.h>

#include "kernels/cpu/common.h"

typedef struct cpu_queue {
    backend_queue base;
    struct timespec timer_started;
    fenv_t callers_float_mode;
} cpu_queue;

static gpuk_status open_queue(int device, void *stream, backend_queue **queue) {
    (void)device;
    (void)stream;
    cpu_queue *opened = calloc(1, sizeof *opened);
    if (!opened)
        return fail(GPUK_ERROR_MEMORY, "out of host memory");
    *queue = &opened->base;
    return GPUK_OK;
}

static void close_queue(backend_queue *queue) {
    free(queue);
}

static gpuk_status succeed(backend_queue *queue) {
    (void)queue;
    return GPUK_OK;
}

/* The caller may flush subnormals, as -ffast-math does, or round another way, or trap. Worker threads start inside a
 * call, so they inherit the default mode too. */
static gpuk_status enter(backend_queue *queue) {
    fegetenv(&((cpu_queue *)queue)->callers_float_mode);
    fesetenv(FE_DFL_ENV);
    return GPUK_OK;
}

static void leave(backend_queue *queue) {
    fesetenv(&((cpu_queue *)queue)->callers_float_mode);
}

static gpuk_status ignore_stream(backend_queue *queue, void *stream) {
    (void)stream;
    return succeed(queue);
}

static bool idle(backend_queue *queue) {
    (void)queue;
    return true;
}

static memory_place locate(backend_queue *queue, const void *memory) {
    (void)queue;
    (void)memory;
    return PLACE_HOST;
}

static void *allocate(backend_queue *queue, size_t bytes, bool on_host) {
    (void)queue;
    (void)on_host;
    void *memory = NULL;
    return posix_memalign(&memory, SCRATCH_ALIGNMENT, bytes) == 0 ? memory : NULL;
}

static gpuk_status release(backend_queue *queue, void *memory) {
    free(memory);
    return succeed(queue);
}

static gpuk_status timer_start(backend_queue *queue) {
    clock_gettime(CLOCK_MONOTONIC, &((cpu_queue *)queue)->timer_started);
    return GPUK_OK;
}

static gpuk_status timer_stop(backend_queue *queue, double *seconds) {
    const struct timespec started = ((cpu_queue *)queue)->timer_started;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *seconds = (double)(now.tv_sec - started.tv_sec) + 1e-9 * (double)(now.tv_nsec - started.tv_nsec);
    return GPUK_OK;
}

const backend_runtime cpu_runtime = {
    .open = open_queue,
    .close = close_queue,
    .enter = enter,
    .leave = leave,
    .set_stream = ignore_stream,
    .wait = succeed,
    .idle = idle,
    .locate = locate,
    .allocate = allocate,
    .release = release,
    .timer_start = timer_start,
    .timer_stop = timer_stop,
};
