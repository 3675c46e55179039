/* Working memory that a context keeps between calls, so that a repeated call allocates nothing. */
#ifndef GPUK_KERNELS_SUPPORT_SCRATCH_H
#define GPUK_KERNELS_SUPPORT_SCRATCH_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct backend_queue backend_queue;
typedef struct scratch_block scratch_block;

typedef struct scratch_arena {
    scratch_block *blocks;
} scratch_arena;

enum { SCRATCH_ALIGNMENT = 256 };

/* Uninitialised memory of the back end, valid until the kernel function returns: there is nothing to free.
 * NULL means GPUK_ERROR_MEMORY, and the message is set. Only the calling thread may take it. */
void *scratch_take(backend_queue *queue, size_t count, size_t size);

/* The same from an arena of the caller's, valid until that is reset. */
void *arena_take(scratch_arena *arena, backend_queue *queue, size_t count, size_t size);
void arena_reset(scratch_arena *arena);
/* Frees the blocks that are not in use. Those that a graph may use go only with `graphs_too`. */
void arena_trim(scratch_arena *arena, backend_queue *queue, bool graphs_too);

#ifdef __cplusplus
}
#endif

#endif
