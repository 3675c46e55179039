/* Declaring a call's arrays. Nothing here touches their content. */
#include <string.h>

#include "host/call.h"

static call_array *declare(api_call *call, const char *name, void *field, size_t count, size_t element_size) {
    call_array *array = &call->arrays[call->array_count];
    *array = (call_array){.name = name, .field = field, .element_size = element_size, .index = call->array_count++};
    memcpy((void *)&array->address, field, sizeof array->address);
    array->bytes = require_product(call, name, count, element_size);
    if (array->bytes > 0) {
        require(call, array->address != NULL, "%s is NULL; only an empty array may be", name);
        require(call, (uintptr_t)array->address % element_size == 0, "%s is at %p; it must be aligned to %zu bytes",
                name, (void *)array->address, element_size);
    }
    array->whole = (transfer){.host = array->address, .bytes = array->bytes};
    return array;
}

call_array *call_reads(api_call *call, const char *name, void *field, size_t count, size_t element_size) {
    call_array *array = declare(call, name, field, count, element_size);
    array->read = true;
    return array;
}

call_array *call_writes(api_call *call, const char *name, void *field, size_t count, size_t element_size) {
    call_array *array = declare(call, name, field, count, element_size);
    array->written = true;
    return array;
}

call_array *call_updates(api_call *call, const char *name, void *field, size_t count, size_t element_size) {
    call_array *array = call_writes(call, name, field, count, element_size);
    array->read = true;
    return array;
}

void allow_in_place(call_array *output, const call_array *input) {
    output->may_equal |= 1U << input->index;
}

void cut_into_items(call_array *array, size_t item_bytes) {
    array->item_bytes = item_bytes;
}

void call_matrices(api_call *call, call_array *array, size_t rows, size_t *row_stride, size_t matrices,
                   size_t *matrix_stride) {
    if (*matrix_stride == 0 && matrices > 1)
        matrices = 1;
    const size_t row_bytes = array->bytes;
    const size_t matrix_bytes = require_product(call, array->name, rows, row_bytes);
    array->bytes = array->whole.bytes = require_product(call, array->name, matrices, matrix_bytes);
    if (array->bytes == 0)
        return;

    const size_t size = array->element_size;
    const size_t row_pitch = rows > 1 ? require_product(call, array->name, *row_stride, size) : row_bytes;
    const size_t plane_pitch = matrices > 1 ? require_product(call, array->name, *matrix_stride, size) : matrix_bytes;
    const size_t last_row = require_product(call, array->name, rows - 1, row_pitch) +
                            require_product(call, array->name, matrices - 1, plane_pitch);
    require(call, last_row <= PTRDIFF_MAX - row_bytes, "the size of %s with its gaps overflows; it may be at most %td",
            array->name, PTRDIFF_MAX);
    if (row_pitch == row_bytes && plane_pitch == matrix_bytes)
        return;

    array->row_stride = row_stride;
    array->matrix_stride = matrix_stride;
    array->whole.row_bytes = row_bytes;
    array->whole.row_pitch = row_pitch;
    array->whole.rows_per_plane = rows;
    array->whole.plane_pitch = plane_pitch;
}

call_array *call_segments(api_call *call, gpuk_segments *segments, size_t n) {
    if (segments->offsets) {
        require(call, segments->count > 0 || n == 0, "segments.count is 0 with offsets; %zu elements need a piece", n);
        require_product(call, "segments.offsets", segments->count, sizeof(uint64_t));
    } else if (segments->count > 0) {
        require(call, n % segments->count == 0, "segments.count is %zu; without offsets it must divide n, %zu",
                segments->count, n);
    } else {
        segments->count = 1;
    }
    const size_t count = segments->offsets ? segments->count + 1 : 0;
    call_array *offsets = call_reads(call, "segments.offsets", (void *)&segments->offsets, count, sizeof(uint64_t));
    offsets->holds_offsets = true;
    offsets->offsets_end = n;
    return offsets;
}
