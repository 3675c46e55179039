#ifndef GPUK_HOST_STAGING_H
#define GPUK_HOST_STAGING_H

#include "host/call.h"

/* Refuses overlapping arrays, enters the back end, finds each array's memory, and decides whether the call waits. */
bool locate_arrays(api_call *call);

static inline bool in_host_memory(const call_array *array) {
    return array->bytes > 0 && (array->place == PLACE_HOST || array->place == PLACE_PINNED);
}

/* Copies back the outputs that were staged whole. */
void download_results(api_call *call);

#endif
