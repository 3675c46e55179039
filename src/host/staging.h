/* Bringing host arrays to the GPU and back (staging.c), once it is known where each lies (locate.c). */
#ifndef GPUK_HOST_STAGING_H
#define GPUK_HOST_STAGING_H

#include "host/arrays.h"

/* Refuses overlapping arrays, enters the back end, finds each array's memory, and decides whether the call waits. */
bool locate_arrays(api_call *call);

static inline bool in_host_memory(const call_array *array) {
    return array->bytes > 0 && array->place == PLACE_HOST;
}

/* Refuses overlaps, and copies host arrays to the GPU. Returns call_ok. */
bool call_stage(api_call *call);

/* A good size for the largest array of a chunk. It is fixed, so that results never depend on free memory. */
enum { CHUNK_BYTES = 32 << 20 };

/* Instead of call_stage, for work that can go chunk by chunk: host arrays then need not fit on the GPU, and their
 * copies overlap the kernels. Each turn points the problem's fields at items [first, first + count) of the arrays
 * that cut_into_items marked; other arrays are staged whole. If no marked array needs staging, the one chunk is all.
 *
 *     for (call_chunk chunk = {0}; call_next_chunk(&call, n, CHUNK_BYTES / size, &chunk);) {
 *         problem.n = chunk.count;
 *         CALL_KERNEL(...);
 *     }
 */
typedef struct call_chunk {
    size_t first, count, number;
} call_chunk;
static inline void cut_into_items(call_array *array, size_t item_bytes) {
    array->item_bytes = item_bytes;
}

bool call_next_chunk(api_call *call, size_t items, size_t items_per_chunk, call_chunk *chunk);

/* Memory of the back end that lasts until call_end, such as a carry between chunks. NULL on failure. */
void *call_scratch(api_call *call, size_t count, size_t size);

/* For the outputs that were staged whole: maps their pages while the kernels run, and then copies them back. */
void prepare_for_results(api_call *call);
void download_results(api_call *call);

#endif
