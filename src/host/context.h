#ifndef GPUK_HOST_CONTEXT_H
#define GPUK_HOST_CONTEXT_H

#include "kernels/backend.h"

struct gpuk_context {
    gpuk_backend backend; /* never AUTO */
    backend_queue *queue;
    scratch_arena staging; /* copies of host arrays, and whatever else lasts for a whole call */
    uint64_t queued_fault; /* found by queued work, and kept for gpuk_synchronize */
    unsigned fork_depth;   /* of the process that made it */
    bool asynchronous, timing;
};

/* Replaces NULL by the thread's default context, and refuses one that did not survive a fork. */
gpuk_status context_resolve(gpuk_context **context);

#endif
