/* The life of a call: finding its context, entering the back end, waiting, and leaving. */
#include "host/call.h"

#include "host/context.h"
#include "host/staging.h"

void call_begin(api_call *call, const char *function, gpuk_context *context) {
    failure_set_function(function);
    /* The arrays stay uninitialised: clearing them would be a fair part of a small call's cost. */
    call->status = context_resolve(&context);
    call->context = call_ok(call) ? context : NULL;
    call->backend = call_ok(call) ? context->backend : GPUK_BACKEND_CPU;
    call->queue = call_ok(call) ? context->queue : NULL;
    call->entered = call->waits = call->staged = false;
    call->chunk_items = 0;
    call->array_count = 0;
}

bool call_note(api_call *call, gpuk_status status) {
    if (call_ok(call))
        call->status = status;
    return call_ok(call);
}

bool call_enter(api_call *call) {
    if (call_ok(call) && !call->entered) {
        call->entered = true;
        call->status = call->queue->runtime->enter(call->queue);
    }
    return call_ok(call);
}

static uint64_t take_fault(backend_queue *queue) {
    const uint64_t fault = queue->fault ? *queue->fault : 0;
    if (fault)
        *queue->fault = 0;
    return fault;
}

bool call_enter_waiting(api_call *call, const char *why) {
    if (!call_enter(call) || call->waits)
        return call_ok(call);
    if (!require(call, !call->queue->capturing, "this call waits, because %s; it cannot be captured in a graph", why))
        return false;
    call->waits = true;

    /* Transfers run beside the stream, so its earlier work must end first. That work's faults are not this call's. */
    call->status = call->queue->runtime->wait(call->queue);
    const uint64_t fault = take_fault(call->queue);
    if (!call->context->queued_fault)
        call->context->queued_fault = fault;
    return call_ok(call);
}

bool call_wait(api_call *call) {
    /* A call that has already failed still waits, but keeps its first message. */
    if (call->status != GPUK_ERROR_CUDA)
        call_note(call, call->queue->runtime->wait(call->queue));
    const uint64_t fault = take_fault(call->queue);
    if (fault && call_ok(call))
        call->status = fail_data_word(fault);
    return call_ok(call);
}

bool call_prepare_kernel(api_call *call) {
    if (call_ok(call))
        arena_reset(&call->queue->scratch);
    return call_ok(call);
}

void *call_scratch(api_call *call, size_t count, size_t size) {
    if (!call_enter(call))
        return NULL;
    void *memory = arena_take(&call->context->staging, call->queue, count, size);
    call_note(call, memory ? GPUK_OK : GPUK_ERROR_MEMORY);
    return memory;
}

gpuk_status call_end(api_call *call) {
    if (!call->entered)
        return call->status;
    if (call->waits && call_wait(call) && call->staged)
        download_results(call);
    arena_reset(&call->context->staging);
    call->queue->runtime->leave(call->queue);
    return call->status;
}
