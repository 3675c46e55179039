/* A site's arrays, each laid out as: guard, misalignment, elements, guard. */
#include <stdlib.h>
#include <string.h>

#include "harness/cuda.h"
#include "harness/harness.h"

enum { GUARD_BYTES = 256, GUARD = 0xfe, POISON = 0xff };

typedef enum allocator { BY_GPUK, BY_MALLOC, BY_GPUK_HOST, BY_MANAGED } allocator;

typedef struct site_array {
    struct site_array *next;
    char *block;    /* at the site; NULL for a plain buffer */
    char *original; /* what the block held at first */
    size_t front, bytes;
    allocator made_by;
    bool read_only;
} site_array;

static size_t block_bytes(const site_array *array) {
    return array->front + array->bytes + GUARD_BYTES;
}

static site_array *add_array(site *at, size_t host_bytes) {
    site_array *array = calloc(1, sizeof *array);
    char *original = calloc(host_bytes + 1, 1);
    if (!array || !original)
        abort();
    *array = (site_array){.next = at->arrays, .original = original};
    at->arrays = array;
    return array;
}

void *site_buffer(site *at, size_t count, size_t size) {
    return add_array(at, count * size)->original;
}

static allocator next_allocator(site *at) {
    if (at->memory == MEMORY_MIXED)
        return (allocator)(at->arrays_made++ % 3);
    if (at->memory == MEMORY_MANAGED)
        return BY_MANAGED;
    return at->memory == MEMORY_HOST ? BY_MALLOC : BY_GPUK;
}

static void *allocate(site *at, allocator by, size_t bytes) {
    void *block = NULL;
    if (by == BY_GPUK)
        assert_int_equal(gpuk_malloc(at->context, bytes, &block), GPUK_OK);
    else if (by == BY_GPUK_HOST)
        assert_int_equal(gpuk_malloc_host(at->context, bytes, &block), GPUK_OK);
    else if (by == BY_MANAGED)
        block = managed_create(bytes);
    else
        assert_int_equal(posix_memalign(&block, GUARD_BYTES, bytes), 0);
    return block;
}

static void *place(site *at, const void *data, size_t count, size_t size, bool read_only) {
    const size_t front = GUARD_BYTES + at->misalign * size;
    site_array *array = add_array(at, front + count * size + GUARD_BYTES);
    array->front = front;
    array->bytes = count * size;
    array->read_only = read_only;
    memset(array->original, GUARD, block_bytes(array));
    if (data)
        memcpy(array->original + front, data, array->bytes);
    else
        memset(array->original + front, POISON, array->bytes);

    array->made_by = next_allocator(at);
    array->block = allocate(at, array->made_by, block_bytes(array));
    assert_int_equal(gpuk_copy(at->context, block_bytes(array), array->original, array->block), GPUK_OK);
    return array->block + front;
}

const void *site_input(site *at, const void *data, size_t count, size_t size) {
    return place(at, data, count, size, true);
}

void *site_copy(site *at, const void *data, size_t count, size_t size) {
    return place(at, data, count, size, false);
}

void *site_output(site *at, size_t count, size_t size) {
    return place(at, NULL, count, size, false);
}

static const site_array *find(const site *at, const void *elements) {
    for (const site_array *array = at->arrays; array; array = array->next)
        if (array->block && array->block + array->front == elements)
            return array;
    print_error("%p is not an array of this site\n", elements);
    abort();
}

static char *fetch_checked(site *at, const site_array *array, bool unchanged) {
    char *now = site_buffer(at, block_bytes(array), 1);
    expect_status(gpuk_copy(at->context, block_bytes(array), array->block, now), GPUK_OK, NULL, __FILE__, __LINE__);
    const size_t back = array->front + array->bytes;
    expect_same(now, array->original, array->front, 1, "the guard before an array of %zu bytes", array->bytes);
    expect_same(now + back, array->original + back, GUARD_BYTES, 1, "the guard after %zu bytes", array->bytes);
    if (unchanged)
        expect_same(now + array->front, array->original + array->front, array->bytes, 1,
                    "an array that is not written");
    return now + array->front;
}

void *site_fetch(site *at, const void *array) {
    return fetch_checked(at, find(at, array), false);
}

void expect_untouched(site *at, const void *array) {
    fetch_checked(at, find(at, array), true);
}

void site_release(site *at) {
    for (const site_array *array = at->arrays; array; array = array->next)
        if (array->block)
            fetch_checked(at, array, array->read_only);
    site_discard(at);
}

void site_discard(site *at) {
    while (at->arrays) {
        site_array *array = at->arrays;
        at->arrays = array->next;
        if (array->made_by == BY_MALLOC)
            free(array->block);
        else if (array->made_by == BY_MANAGED)
            managed_destroy(array->block);
        else
            gpuk_free(at->context, array->block);
        free(array->original);
        free(array);
    }
}
