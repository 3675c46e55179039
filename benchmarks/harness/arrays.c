#include <stdio.h>
#include <stdlib.h>

#include "harness/bench.h"
#include "harness/random.h"

struct owned_array {
    struct owned_array *next;
    void *memory;
    bool on_host;
};

void bench_check(gpuk_status status) {
    if (status != GPUK_OK) {
        fprintf(stderr, "gpuk-bench: %s\n", gpuk_last_error());
        exit(2);
    }
}

static void *keep(bench *b, void *memory, bool on_host) {
    struct owned_array *array = malloc(sizeof *array);
    if (!array || !memory) {
        fputs("gpuk-bench: out of host memory\n", stderr);
        exit(2);
    }
    *array = (struct owned_array){b->arrays, memory, on_host};
    b->arrays = array;
    return memory;
}

void *bench_array(bench *b, size_t count, size_t size) {
    void *memory = NULL;
    bench_check(gpuk_malloc(b->context, count * size + 1, &memory));
    return keep(b, memory, false);
}

void *bench_host_array(bench *b, size_t count, size_t size) {
    return keep(b, malloc(count * size + 1), true);
}

void *bench_random(bench *b, gpuk_type type, size_t count, uint64_t seed, double low, double high) {
    void *array = bench_array(b, count, gpuk_type_size(type));
    if (ON_GPU(b))
        peer_fill_random(b, type, count, seed, low, high, array);
    else
        for (size_t i = 0; i < count; i++)
            store_random(type, seed, low, high, array, i);
    return array;
}

void *bench_download(bench *b, const void *array, size_t count, size_t size) {
    void *host = bench_host_array(b, count, size);
    bench_check(gpuk_synchronize(b->context));
    bench_check(gpuk_copy(b->context, count * size, array, host));
    return host;
}

void *bench_upload(bench *b, const void *host, size_t count, size_t size) {
    void *array = bench_array(b, count, size);
    bench_check(gpuk_copy(b->context, count * size, host, array));
    return array;
}

void bench_release(bench *b) {
    while (b->arrays) {
        struct owned_array *array = b->arrays;
        b->arrays = array->next;
        if (array->on_host)
            free(array->memory);
        else
            bench_check(gpuk_free(b->context, array->memory));
        free(array);
    }
}
