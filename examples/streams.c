/* Several jobs at once. Each context has its own stream, and an asynchronous one only queues work on arrays in device
 * memory. So one thread can start all the jobs, and the GPU overlaps those that are too small to fill it. */
#include "example.h"

enum { JOBS = 4, N = 1 << 16 };

int main(void) {
    gpuk_context *contexts[JOBS];
    void *arrays[JOBS];
    for (int job = 0; job < JOBS; job++) {
        check(gpuk_context_create(&contexts[job], &(gpuk_context_options){.asynchronous = 1}));
        check(gpuk_malloc(contexts[job], N * sizeof(int64_t), &arrays[job]));
    }

    /* Within one context, calls run in order. Job k makes k, 2k, 3k, ... and then their running sums. */
    for (int job = 0; job < JOBS; job++) {
        const int64_t k = job + 1;
        check(gpuk_fill(contexts[job], GPUK_I64, N, &k, arrays[job]));
        check(gpuk_scan(contexts[job], GPUK_I64, N, arrays[job], arrays[job], NULL));
        check(gpuk_scan(contexts[job], GPUK_I64, N, arrays[job], arrays[job], NULL));
    }

    bool right = true;
    for (int job = 0; job < JOBS; job++) {
        int64_t last = 0;
        check(gpuk_synchronize(contexts[job]));
        check(gpuk_copy(contexts[job], sizeof last, (int64_t *)arrays[job] + N - 1, &last));
        printf("job %d: %lld\n", job + 1, (long long)last);
        right = right && last == (int64_t)(job + 1) * N * (N + 1) / 2;
        check(gpuk_free(contexts[job], arrays[job]));
        gpuk_context_destroy(contexts[job]);
    }
    return verdict(right);
}
