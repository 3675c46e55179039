/* The interface between the host layer and the back ends.
 *
 * A back end is a runtime table (memory, streams, timers) and, for each family, functions of the form
 *     gpuk_status cpu_scan(backend_queue *queue, const scan_problem *problem);
 * declared beside their problem struct in that family's header. They see checked arguments, and only arrays in
 * their own memory. GPU back ends queue their work and return. */
#ifndef GPUK_KERNELS_BACKEND_H
#define GPUK_KERNELS_BACKEND_H

#include <gpuk/core.h>
#include <stdbool.h>

#include "kernels/support/failure.h"
#include "kernels/support/scratch.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct backend_runtime backend_runtime;

/* What a back end keeps for one context. The GPU runtime extends it. */
struct backend_queue {
    const backend_runtime *runtime;
    scratch_arena scratch;       /* emptied before each kernel function */
    struct thread_pool *threads; /* started on first use */
    size_t thread_count;
    char architecture[48];    /* for gpuk_context_architecture */
    const char *method;       /* a kernel function that has several names its choice here, in a string literal */
    bool capturing;           /* this call is being recorded in a CUDA graph */
    volatile uint64_t *fault; /* where queued kernels leave a fault_word; NULL on the CPU */
    /* Under GPUK_LOG=2 on a GPU, kernels add here the elements of a product that they repair. Otherwise NULL. */
    unsigned long long *repaired;
};

/* Managed memory counts as the device's. */
typedef enum memory_place { PLACE_HOST, PLACE_DEVICE, PLACE_OTHER_DEVICE } memory_place;

/* A copy between dense device memory and host memory, where the bytes may lie in rows and planes with gaps.
 * With no `device` nothing is copied: the host's pages are only mapped for a later download, while the bus is busy. */
typedef struct transfer {
    char *host, *device;
    size_t bytes;                                             /* without the gaps */
    size_t row_bytes, row_pitch, rows_per_plane, plane_pitch; /* row_bytes is 0 when there are no gaps */
    bool to_device;
} transfer;

struct backend_runtime {
    gpuk_status (*open)(int device, void *stream, bool counts_repairs, backend_queue **queue);
    void (*close)(backend_queue *queue);

    /* Every entry below, and every kernel function, runs between these two. */
    gpuk_status (*enter)(backend_queue *queue);
    void (*leave)(backend_queue *queue);

    gpuk_status (*set_stream)(backend_queue *queue, void *stream);
    gpuk_status (*wait)(backend_queue *queue);
    bool (*idle)(backend_queue *queue);

    memory_place (*locate)(backend_queue *queue, const void *memory);
    /* GPUK_ERROR_MEMORY comes with no message: the caller may have a remedy. */
    gpuk_status (*allocate)(backend_queue *queue, size_t bytes, bool on_host, void **memory);
    /* Refuses memory that `allocate` did not give. */
    gpuk_status (*release)(backend_queue *queue, void *memory);
    /* Queues a copy within the GPU's memory. NULL on the CPU. */
    gpuk_status (*copy)(backend_queue *queue, size_t bytes, const void *from, void *to);
    /* Runs beside the queued work, and returns when all `count` transfers are done. NULL on the CPU. */
    gpuk_status (*run_transfers)(backend_queue *queue, size_t count, const transfer *transfers);

    gpuk_status (*timer_start)(backend_queue *queue);
    gpuk_status (*timer_stop)(backend_queue *queue, double *seconds);
};

extern const backend_runtime cpu_runtime;
/* Serves the CUDA and the Thrust back end. */
extern const backend_runtime gpu_runtime;

/* With no GPU, `why_none` says why. */
int gpu_count(const char **why_none);
gpuk_status gpu_query(int device, gpuk_device_info *info);
/* Whether only a GPU can read this address. */
bool gpu_owns(const void *memory);

#ifdef __cplusplus
}
#endif

#endif
