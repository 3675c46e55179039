#include "host/call.h"

#include <stdio.h>
#include <string.h>

#include "kernels/support/types.h"

static bool is_timed(const api_call *call) {
    return call->context && call->context->log_level >= 2;
}

void call_begin(api_call *call, const char *function, gpuk_context *context) {
    /* The caller may flush subnormals, as -ffast-math does, or round another way, or trap. Worker threads start inside
     * a call, so they inherit the default mode too. */
    fegetmode(&call->callers_float_mode);
    fesetmode(FE_DFL_MODE);
    call->callers_float_flags = fetestexcept(FE_ALL_EXCEPT);

    failure_set_function(call->function = function);
    /* The arrays stay uninitialised: clearing them would be a fair part of a small call's cost. */
    call->status = context_resolve(&context);
    call->context = call_ok(call) ? context : NULL;
    call->backend = call_ok(call) ? context->backend : backend_traits_of(GPUK_BACKEND_CPU);
    call->queue = call_ok(call) ? context->queue : NULL;
    call->type = 0;
    call->entered = call->waits = false;
    call->staged_bytes = call->chunk_items = call->array_count = 0;
    call->arrays = NULL;
    call->end_of_arrays = &call->arrays;
    if (is_timed(call))
        clock_gettime(CLOCK_MONOTONIC, &call->started);
}

bool call_prepare_kernel(api_call *call) {
    if (is_timed(call) && !call->queue->capturing)
        call_enter_waiting(call, "GPUK_LOG is 2");
    if (!call_ok(call))
        return false;
    arena_reset(&call->queue->scratch);
    if (strcmp(call->queue->method, "none") == 0)
        call->queue->method = "default";
    return true;
}

/* Work that stopped early has valid outputs, so they come back too. */
static void finish_work(api_call *call) {
    if (call->staged_bytes > 0)
        prepare_for_results(call);
    call_wait(call);
    const gpuk_status outcome = call->status;
    if (call->staged_bytes > 0 && (outcome == GPUK_OK || outcome == GPUK_ERROR_STOPPED)) {
        call->status = GPUK_OK;
        download_results(call);
        call_note(call, outcome);
    }
}

/* One line, such as "gpuk_gemm F32 a[64x32] b[32x8] c[64x8]: cuda, gemv, 0 bytes staged". */
static void log_call(const api_call *call) {
    size_t written = 0;
    flockfile(stderr);
    fprintf(stderr, "%s %s", call->function, type_info_of(call->type)->name);
    for (const call_array *array = call->arrays; array; array = array->next) {
        const size_t count = array->bytes / array->element_size;
        written += array->written ? count : 0;
        if (count > array->rows * array->columns && array->rows > 0)
            fprintf(stderr, " %s[%zux%zux%zu]", array->name, count / array->rows / array->columns, array->rows,
                    array->columns);
        else if (count > 0 && array->rows > 0)
            fprintf(stderr, " %s[%zux%zu]", array->name, array->rows, array->columns);
        else if (count > 0)
            fprintf(stderr, " %s[%zu]", array->name, count);
    }
    fprintf(stderr, ": %s, %s, %zu bytes staged", gpuk_backend_name(call->backend->id), call->queue->method,
            call->staged_bytes);
    if (is_timed(call) && call->waits) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        fprintf(stderr, ", %.3f ms",
                1e3 * (double)(now.tv_sec - call->started.tv_sec) +
                    1e-6 * (double)(now.tv_nsec - call->started.tv_nsec));
        if (call->queue->repaired && *call->queue->repaired)
            fprintf(stderr, ", %.3g%% repaired", 100.0 * (double)*call->queue->repaired / (double)written);
    }
    fprintf(stderr, "%s%s\n", call_ok(call) ? "" : ", ", call_ok(call) ? "" : gpuk_status_name(call->status));
    funlockfile(stderr);
}

gpuk_status call_end(api_call *call) {
    if (call->waits)
        finish_work(call);
    if (call->entered) {
        arena_reset(&call->context->staging);
        call->queue->runtime->leave(call->queue);
    }
    if (call->type && call->context && call->context->log_level > 0)
        log_call(call);
    release_arrays(call);

    const int raised = fetestexcept(FE_ALL_EXCEPT) & ~call->callers_float_flags;
    if (raised)
        feclearexcept(raised);
    fesetmode(&call->callers_float_mode);
    return call->status;
}
