#include "host/call.h"
#include "host/context.h"

gpuk_status gpuk_timer_start(gpuk_context *context) {
    api_call call;
    call_begin(&call, __func__, context);
    if (call_enter(&call) && require(&call, !call.queue->capturing, "a timer cannot run during graph capture"))
        call.context->timing = call_note(&call, call.queue->runtime->timer_start(call.queue));
    return call_end(&call);
}

gpuk_status gpuk_timer_stop(gpuk_context *context, double *seconds) {
    api_call call;
    call_begin(&call, __func__, context);
    require(&call, seconds != NULL, "seconds is NULL; it must point to a double");
    if (call_enter(&call) && require(&call, !call.queue->capturing, "a timer cannot run during graph capture") &&
        require(&call, call.context->timing, "the timer is not running; call gpuk_timer_start first"))
        call_note(&call, call.queue->runtime->timer_stop(call.queue, seconds));
    return call_end(&call);
}
