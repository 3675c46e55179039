/* The steps that every public function shares: check the arguments, bring the arrays to the back end, run, and bring
 * the results back.
 *
 *     api_call call;
 *     call_begin(&call, __func__, context);
 *     const size_t size = require_type(&call, type, NUMBER_TYPES);
 *     scan_problem problem = {.type = type, .n = n, .in = in, .out = out};
 *     call_array *input = call_reads(&call, "in", &problem.in, n, size);
 *     allow_in_place(call_writes(&call, "out", &problem.out, n, size), input);
 *     if (n > 0 && call_stage(&call))
 *         CALL_KERNEL(&call, &problem, cpu_scan, cuda_scan, thrust_scan);
 *     return call_end(&call);
 *
 * The first failure sticks and turns the later steps into no-ops, so a function reads straight through. */
#ifndef GPUK_HOST_CALL_H
#define GPUK_HOST_CALL_H

#include "kernels/backend.h"

enum { MAX_CALL_ARRAYS = 8 };

/* A good size for the largest array of a chunk. It is fixed, so that results never depend on free memory. */
enum { CHUNK_BYTES = 32 << 20 };

typedef struct call_array {
    const char *name;
    void *field;   /* the problem's pointer, which staging redirects */
    char *address; /* the caller's array */
    size_t bytes;  /* of its elements, without gaps */
    memory_place place;
    size_t element_size;
    bool read, written;
    unsigned index, may_equal; /* one bit for each array that it may be the same as */
    size_t item_bytes;         /* not 0 if the array is cut into chunks */
    bool holds_offsets;
    size_t offsets_end;

    /* For matrices with gaps: the problem's strides, which staging makes dense. */
    size_t *row_stride, *matrix_stride;
    transfer whole; /* how all of it moves; `device` is set if it is staged */
} call_array;

typedef struct api_call {
    gpuk_status status;
    gpuk_context *context;
    gpuk_backend backend;
    backend_queue *queue;
    bool entered, waits, staged;
    size_t chunk_items; /* per chunk, once the arrays move in chunks */
    unsigned array_count;
    call_array arrays[MAX_CALL_ARRAYS];
} api_call;

void call_begin(api_call *call, const char *function, gpuk_context *context);
/* Brings the results back, waits unless the call may stay queued, and returns the call's status. */
gpuk_status call_end(api_call *call);

static inline bool call_ok(const api_call *call) {
    return call->status == GPUK_OK;
}

/* Keeps `status` if it is the first failure. Returns call_ok. */
bool call_note(api_call *call, gpuk_status status);

/* ---- Checks (check.c). A message names the argument, its value and what would be accepted. ---- */

#define TYPE_BIT(type) (1U << (unsigned)(type))
enum {
    REAL_TYPES = TYPE_BIT(GPUK_F32) | TYPE_BIT(GPUK_F64),
    HALF_TYPES = TYPE_BIT(GPUK_F16) | TYPE_BIT(GPUK_BF16),
    NUMBER_TYPES = REAL_TYPES | TYPE_BIT(GPUK_I32) | TYPE_BIT(GPUK_I64) | TYPE_BIT(GPUK_U32) | TYPE_BIT(GPUK_U64),
    ALL_TYPES = NUMBER_TYPES | HALF_TYPES
};

/* Unless `holds`: GPUK_ERROR_ARGUMENT, or GPUK_ERROR_UNSUPPORTED. Both return call_ok. */
PRINTF_LIKE(3, 4) bool require(api_call *call, bool holds, const char *format, ...);
PRINTF_LIKE(3, 4) bool require_support(api_call *call, bool holds, const char *format, ...);
/* Returns the element size; 1 for a refused type, so that later arithmetic stays harmless. */
size_t require_type(api_call *call, gpuk_type type, unsigned served);
/* a * b, or 0 and a refusal if that overflows. `what` reads like "rows x cols". */
size_t require_product(api_call *call, const char *what, size_t a, size_t b);
bool require_zero_words(api_call *call, const uint32_t *reserved, size_t count);
#define REQUIRE_UNUSED(call, reserved) require_zero_words(call, reserved, sizeof(reserved) / sizeof(uint32_t))

/* ---- Arrays (arrays.c). `field` is the address of a pointer in the problem. Each refuses NULL with a count above
 * 0, a misaligned address and a size that overflows, and always returns an array. ---- */

call_array *call_reads(api_call *call, const char *name, void *field, size_t count, size_t element_size);
call_array *call_writes(api_call *call, const char *name, void *field, size_t count, size_t element_size);
call_array *call_updates(api_call *call, const char *name, void *field, size_t count, size_t element_size);

/* Lets `output` be the very same array as `input`. Any other overlap with an output is refused. */
void allow_in_place(call_array *output, const call_array *input);

/* Widens `array`, declared as one row, to `matrices` of `rows` such rows. The strides are fields of the problem, in
 * elements; a matrix stride of 0 reuses one matrix. Gaps are never read or written. */
void call_matrices(api_call *call, call_array *array, size_t rows, size_t *row_stride, size_t matrices,
                   size_t *matrix_stride);

/* Checks the problem's `segments` over n elements, declares their offsets, and turns a zeroed struct into one piece.
 * Staging checks offsets in host memory. Those in GPU memory are left to the kernels: see cuda/common/segments.cuh. */
call_array *call_segments(api_call *call, gpuk_segments *segments, size_t n);

/* ---- Running (call.c, staging.c) ---- */

/* Refuses overlaps, and copies host arrays to the GPU. Returns call_ok. */
bool call_stage(api_call *call);

/* Instead of call_stage, for work that can go piece by piece: host arrays then need not fit on the GPU, and their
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
void cut_into_items(call_array *array, size_t item_bytes);
bool call_next_chunk(api_call *call, size_t items, size_t items_per_chunk, call_chunk *chunk);

/* Memory of the back end that lasts until call_end, such as a carry between chunks. NULL on failure. */
void *call_scratch(api_call *call, size_t count, size_t size);

/* Makes the context's GPU current until call_end. Staging does it too. Returns call_ok. */
bool call_enter(api_call *call);
/* call_enter for a call that has to wait, and so cannot be captured. `why` completes "this call waits, because". */
bool call_enter_waiting(api_call *call, const char *why);
/* Waits for the queued work, and reports any bad data that it found. */
bool call_wait(api_call *call);
bool call_prepare_kernel(api_call *call);

#ifdef GPUK_WITH_CUDA
#define FOR_BACKEND(backend, cpu, cuda, thrust)                                                                        \
    ((backend) == GPUK_BACKEND_CPU ? (cpu) : (backend) == GPUK_BACKEND_CUDA ? (cuda) : (thrust))
#else
#define FOR_BACKEND(backend, cpu, cuda, thrust) (cpu)
#endif

/* Runs the back end's own one of the three kernel functions. */
#define CALL_KERNEL(call, problem, cpu, cuda, thrust)                                                                  \
    (void)(call_prepare_kernel(call) &&                                                                                \
           call_note(call, FOR_BACKEND((call)->backend, cpu, cuda, thrust)((call)->queue, problem)))

#endif
