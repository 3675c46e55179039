/* Moves host arrays to the GPU and back, whole or in chunks.
 *
 * Chunks take turns in three slots, so that three things happen at once:
 *     chunk c - 1 comes down  |  chunk c is computed  |  chunk c + 1 goes up */
#include "host/staging.h"

#include <string.h>

#include "kernels/support/sizes.h"

enum { CHUNK_SLOTS = 3, MAX_TRANSFERS = 16 };

typedef struct transfer_list {
    size_t count;
    transfer transfers[MAX_TRANSFERS];
} transfer_list;

static bool needs_staging(const api_call *call, const call_array *array) {
    return call->backend->on_gpu && in_host_memory(array);
}

static bool moves_in_chunks(const api_call *call, const call_array *array) {
    return call->chunk_items > 0 && array->item_bytes > 0 && array->bytes > 0;
}

static void redirect(const call_array *array, char *address) {
    memcpy(array->field, (const void *)&address, sizeof address);
}

/* Empties the list. */
static bool run_transfers(api_call *call, transfer_list *list) {
    if (list->count > 0 && call_ok(call))
        call->status = call->queue->runtime->run_transfers(call->queue, list->count, list->transfers);
    list->count = 0;
    return call_ok(call);
}

/* An array that is given twice, as in place, is staged once. */
static void add_transfer(api_call *call, transfer_list *list, transfer move, bool to_device) {
    move.to_device = to_device;
    for (size_t i = 0; i < list->count; i++)
        if (move.device && list->transfers[i].device == move.device && list->transfers[i].to_device == to_device)
            return;
    if (list->count == MAX_TRANSFERS)
        run_transfers(call, list);
    list->transfers[list->count++] = move;
}

void *call_scratch(api_call *call, size_t count, size_t size) {
    if (!call_enter(call))
        return NULL;
    void *memory = arena_take(&call->context->staging, call->queue, count, size);
    call_note(call, memory ? GPUK_OK : failure_status());
    return memory;
}

static size_t slot_bytes(const api_call *call, const call_array *array) {
    return round_up(call->chunk_items * array->item_bytes, SCRATCH_ALIGNMENT);
}

static char *room_on_gpu(api_call *call, const call_array *array) {
    for (const call_array *twin = call->arrays; twin != array; twin = twin->next)
        if (twin->address == array->address && twin->bytes == array->bytes && twin->item_bytes == array->item_bytes &&
            !twin->whole.row_bytes && !array->whole.row_bytes)
            return twin->whole.device;
    const size_t slots = min_size(CHUNK_SLOTS, moves_in_chunks(call, array) ? call->chunk_count : 1);
    call->staged_bytes += array->bytes;
    return call_scratch(call, slots, moves_in_chunks(call, array) ? slot_bytes(call, array) : array->bytes);
}

static void close_gaps(const call_array *array) {
    *array->row_stride = array->whole.row_bytes / array->element_size;
    if (*array->matrix_stride != 0)
        *array->matrix_stride = *array->row_stride * array->whole.rows_per_plane;
}

/* An output may be a new array, whose pages do not exist yet. */
static void add_pages_of_output(api_call *call, transfer_list *list, const call_array *array) {
    enum { LEAST_BYTES = 8 << 20 }; /* below this, waking threads costs more than it gains */
    if (array->whole.device && array->bytes >= LEAST_BYTES && !array->read && !array->whole.row_bytes &&
        !moves_in_chunks(call, array))
        add_transfer(call, list, (transfer){.host = array->whole.host, .bytes = array->bytes}, false);
}

/* Finds room for every host array, and uploads those that move whole. */
static bool stage_located(api_call *call) {
    transfer_list uploads;
    uploads.count = 0;
    for (call_array *array = call->arrays; array && call_ok(call); array = array->next) {
        if (!needs_staging(call, array))
            continue;
        array->whole.device = room_on_gpu(call, array);
        redirect(array, array->whole.device);
        if (array->whole.row_bytes)
            close_gaps(array);
        if (array->read && !moves_in_chunks(call, array))
            add_transfer(call, &uploads, array->whole, true);
        add_pages_of_output(call, &uploads, array);
    }
    return run_transfers(call, &uploads);
}

bool call_stage(api_call *call) {
    return locate_arrays(call) && stage_located(call);
}

void prepare_for_results(api_call *call) {
    transfer_list outputs = {0};
    for (const call_array *array = call->arrays; array; array = array->next)
        add_pages_of_output(call, &outputs, array);
    run_transfers(call, &outputs);
}

void download_results(api_call *call) {
    transfer_list downloads = {0};
    for (const call_array *array = call->arrays; array; array = array->next)
        if (array->whole.device && array->written && !moves_in_chunks(call, array))
            add_transfer(call, &downloads, array->whole, false);
    run_transfers(call, &downloads);
}

static char *chunk_address(const api_call *call, const call_array *array, size_t number) {
    if (array->whole.device)
        return array->whole.device + number % CHUNK_SLOTS * slot_bytes(call, array);
    return array->address + number * call->chunk_items * array->item_bytes;
}

static void add_chunk(api_call *call, transfer_list *list, size_t number, bool to_device) {
    for (const call_array *array = call->arrays; array; array = array->next) {
        if (!array->whole.device || !moves_in_chunks(call, array) || !(to_device ? array->read : array->written))
            continue;
        const size_t chunk_bytes = call->chunk_items * array->item_bytes;
        transfer move = array->whole;
        move.host += number * chunk_bytes;
        move.device = chunk_address(call, array, number);
        move.bytes = min_size(chunk_bytes, array->bytes - number * chunk_bytes);
        add_transfer(call, list, move, to_device);
    }
}

static bool begin_chunks(api_call *call, size_t items, size_t items_per_chunk) {
    if (!locate_arrays(call))
        return false;
    call->chunk_count = ceil_div(items, items_per_chunk);
    for (const call_array *array = call->arrays; array; array = array->next)
        if (array->item_bytes > 0 && needs_staging(call, array) && call->chunk_count > 1)
            call->chunk_items = items_per_chunk;
    return stage_located(call);
}

/* Runs while the GPU computes chunk `next` - 1. */
static bool advance_pipeline(api_call *call, size_t next, bool next_exists) {
    transfer_list moves = {0};
    if (next_exists)
        add_chunk(call, &moves, next, true);
    if (next >= 2)
        add_chunk(call, &moves, next - 2, false);
    if (!run_transfers(call, &moves) || !call_wait(call))
        return false;
    if (!next_exists) {
        add_chunk(call, &moves, next - 1, false);
        run_transfers(call, &moves);
    }
    return next_exists;
}

bool call_next_chunk(api_call *call, size_t items, size_t items_per_chunk, call_chunk *chunk) {
    const bool starting = chunk->count == 0;
    if (items == 0 || !call_ok(call) || (starting && !begin_chunks(call, items, max_size(items_per_chunk, 1))))
        return false;
    chunk->number += !starting;
    chunk->first += chunk->count;
    chunk->count = items - chunk->first;
    if (call->chunk_items == 0)
        return starting;

    chunk->count = min_size(chunk->count, call->chunk_items);
    if (!advance_pipeline(call, chunk->number, chunk->count > 0))
        return false;
    for (const call_array *array = call->arrays; array; array = array->next)
        if (moves_in_chunks(call, array))
            redirect(array, chunk_address(call, array, chunk->number));
    return true;
}
