/* A key's rank is its place in the sorted order. The arrays are on the host, so the GPU's time includes the copies:
 * this is the gain that a program sees when it changes nothing else. */
#include "example.h"

enum { N = 1 << 20 };

static uint32_t keys[N];
static uint32_t sorted[N];
static uint64_t ranks[N];

static double time_sort(gpuk_context *context) {
    double seconds = 0;
    check(gpuk_rank_sort(context, GPUK_U32, N, keys, sorted, ranks, NULL)); /* warms up */
    check(gpuk_timer_start(context));
    check(gpuk_rank_sort(context, GPUK_U32, N, keys, sorted, ranks, NULL));
    check(gpuk_timer_stop(context, &seconds));
    printf("%-7s %8.3f ms\n", gpuk_backend_name(gpuk_context_backend(context)), 1e3 * seconds);
    return seconds;
}

int main(void) {
    /* Multiplying by an odd number shuffles 0..N-1, so each key is its own rank. */
    for (uint32_t i = 0; i < N; i++)
        keys[i] = i * 2654435761U % N;

    gpuk_context *cpu = NULL;
    check(gpuk_context_create(&cpu, &(gpuk_context_options){.backend = GPUK_BACKEND_CPU}));
    double cpu_seconds = time_sort(cpu);
    gpuk_context_destroy(cpu);
    if (gpuk_context_backend(NULL) != GPUK_BACKEND_CPU)
        printf("the GPU is %.1f times as fast\n", cpu_seconds / time_sort(NULL));

    bool right = true;
    for (uint32_t i = 0; i < N; i++)
        right = right && sorted[i] == i && ranks[i] == keys[i];
    return verdict(right);
}
