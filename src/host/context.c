#include "host/context.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "host/call.h"
#include "host/device.h"

static gpuk_status choose_backend(gpuk_backend *backend) {
    const char *name = getenv("GPUK_BACKEND");
    if (!name || !*name || strcmp(name, "auto") == 0) {
        const char *why_none = NULL;
        *backend = usable_gpus(&why_none) > 0 ? GPUK_BACKEND_CUDA : GPUK_BACKEND_CPU;
        return GPUK_OK;
    }
    for (*backend = GPUK_BACKEND_CUDA; *backend <= GPUK_BACKEND_CPU; ++*backend)
        if (strcmp(name, gpuk_backend_name(*backend)) == 0)
            return GPUK_OK;
    return fail(GPUK_ERROR_ARGUMENT, "the variable GPUK_BACKEND is \"%.40s\"; it may be cuda, thrust or cpu", name);
}

static gpuk_status check_options(gpuk_context_options *options) {
    api_call call = {0};
    REQUIRE_UNUSED(&call, options->reserved);
    require(&call, (unsigned)options->backend <= GPUK_BACKEND_CPU, "backend is %d; it must be a gpuk_backend",
            (int)options->backend);
    require(&call, options->device >= 0, "device is %d; devices count from 0", options->device);
    if (call_ok(&call) && options->backend == GPUK_BACKEND_AUTO)
        call_note(&call, choose_backend(&options->backend));
    if (call_ok(&call) && options->backend != GPUK_BACKEND_CPU)
        call_note(&call, require_gpu(options->device));
    return call.status;
}

static gpuk_status create(gpuk_context **context, gpuk_context_options options) {
    gpuk_status status = check_options(&options);
    if (status != GPUK_OK)
        return status;
    gpuk_context *created = calloc(1, sizeof *created);
    if (!created)
        return fail(GPUK_ERROR_MEMORY, "out of host memory");

    const backend_runtime *runtime = &cpu_runtime;
#ifdef GPUK_WITH_CUDA
    if (options.backend != GPUK_BACKEND_CPU)
        runtime = &gpu_runtime;
#endif
    status = runtime->open(options.device, options.stream, &created->queue);
    if (status != GPUK_OK) {
        free(created);
        return status;
    }
    created->queue->runtime = runtime;
    created->queue->thread_count = threads_allowed();
    created->backend = options.backend;
    created->asynchronous = options.asynchronous != 0;
    created->fork_depth = fork_depth();
    *context = created;
    return GPUK_OK;
}

/* A fork copies one thread, so the child starts workers of its own. A GPU's state is lost for good. */
static bool survives_fork(gpuk_context *context) {
    if (context->fork_depth == fork_depth())
        return true;
    if (context->backend != GPUK_BACKEND_CPU)
        return false;
    free(context->queue->threads);
    context->queue->threads = NULL;
    context->fork_depth = fork_depth();
    return true;
}

static void trim(gpuk_context *context, bool graphs_too) {
    arena_reset(&context->queue->scratch);
    arena_trim(&context->queue->scratch, context->queue, graphs_too);
    arena_trim(&context->staging, context->queue, graphs_too);
}

gpuk_status gpuk_context_create(gpuk_context **context, const gpuk_context_options *options) {
    failure_set_function(__func__);
    if (!context)
        return fail(GPUK_ERROR_ARGUMENT, "context is NULL; it must point to where the new context goes");
    return create(context, options ? *options : (gpuk_context_options){0});
}

void gpuk_context_destroy(gpuk_context *context) {
    failure_set_function(__func__);
    if (context && survives_fork(context)) {
        backend_queue *queue = context->queue;
        queue->runtime->enter(queue);
        if (!queue->capturing)
            queue->runtime->wait(queue);
        trim(context, true);
        threads_stop(queue->threads);
        queue->runtime->leave(queue);
        queue->runtime->close(queue);
    }
    free(context);
}

static pthread_once_t default_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t default_key;
static bool have_default_key;

static void destroy_default(void *context) {
    gpuk_context_destroy(context);
}

static void create_default_key(void) {
    have_default_key = pthread_key_create(&default_key, destroy_default) == 0;
}

static gpuk_status default_context(gpuk_context **context) {
    pthread_once(&default_key_once, create_default_key);
    if (!have_default_key)
        return fail(GPUK_ERROR_MEMORY, "no thread-specific key is left for the default context");
    *context = pthread_getspecific(default_key);
    if (*context && survives_fork(*context))
        return GPUK_OK;

    *context = NULL;
    const gpuk_status status = create(context, (gpuk_context_options){0});
    if (status == GPUK_OK && pthread_setspecific(default_key, *context) != 0) {
        gpuk_context_destroy(*context);
        *context = NULL;
        return fail(GPUK_ERROR_MEMORY, "out of host memory");
    }
    return status;
}

gpuk_status context_resolve(gpuk_context **context) {
    if (!*context)
        return default_context(context);
    if (!survives_fork(*context))
        return fail(GPUK_ERROR_NO_DEVICE, "a GPU context does not work in a forked child; create a CPU context there");
    return GPUK_OK;
}

gpuk_backend gpuk_context_backend(gpuk_context *context) {
    failure_set_function(__func__);
    if (!context)
        default_context(&context);
    return context ? context->backend : GPUK_BACKEND_AUTO;
}

gpuk_status gpuk_context_set_stream(gpuk_context *context, void *stream) {
    failure_set_function(__func__);
    if (!context)
        return fail(GPUK_ERROR_ARGUMENT, "the default context keeps its stream; use one from gpuk_context_create");
    api_call call;
    call_begin(&call, __func__, context);
    if (call_enter(&call))
        call_note(&call, call.queue->runtime->set_stream(call.queue, stream));
    return call_end(&call);
}

gpuk_status gpuk_context_trim(gpuk_context *context) {
    api_call call;
    call_begin(&call, __func__, context);
    if (call_enter_waiting(&call, "it frees memory"))
        trim(call.context, false);
    return call_end(&call);
}

gpuk_status gpuk_synchronize(gpuk_context *context) {
    api_call call;
    call_begin(&call, __func__, context);
    if (call_enter_waiting(&call, "that is its job") && call.context->queued_fault) {
        call_note(&call, fail_data_word(call.context->queued_fault));
        call.context->queued_fault = 0;
    }
    return call_end(&call);
}
