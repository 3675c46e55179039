/* One large scan on each back end. Only the context differs. */
#include "example.h"

enum { N = 1 << 24 };

static bool scan_on(gpuk_backend backend, const uint32_t *odd_numbers) {
    static uint32_t sums[N];
    gpuk_context *context = NULL;
    if (gpuk_context_create(&context, &(gpuk_context_options){.backend = backend}) != GPUK_OK) {
        printf("%-7s not here: %s\n", gpuk_backend_name(backend), gpuk_last_error());
        return backend != GPUK_BACKEND_CPU && gpuk_device_count() == 0;
    }
    void *in = NULL;
    void *out = NULL;
    check(gpuk_malloc(context, sizeof sums, &in));
    check(gpuk_malloc(context, sizeof sums, &out));
    check(gpuk_copy(context, sizeof sums, odd_numbers, in));

    double seconds = 0;
    check(gpuk_scan(context, GPUK_U32, N, in, out, NULL)); /* warms up */
    check(gpuk_timer_start(context));
    check(gpuk_scan(context, GPUK_U32, N, in, out, NULL));
    check(gpuk_timer_stop(context, &seconds));
    printf("%-7s %8.3f ms\n", gpuk_backend_name(backend), 1e3 * seconds);

    check(gpuk_copy(context, sizeof sums, out, sums));
    check(gpuk_free(context, in));
    check(gpuk_free(context, out));
    gpuk_context_destroy(context);

    /* The first k odd numbers add up to k squared. Both sides wrap at 2^32. */
    bool right = true;
    for (uint32_t k = 1; k <= N; k++)
        right = right && sums[k - 1] == k * k;
    return right;
}

int main(void) {
    static uint32_t odd_numbers[N];
    for (uint32_t i = 0; i < N; i++)
        odd_numbers[i] = 2 * i + 1;
    return verdict(scan_on(GPUK_BACKEND_CPU, odd_numbers) && scan_on(GPUK_BACKEND_THRUST, odd_numbers) &&
                   scan_on(GPUK_BACKEND_CUDA, odd_numbers));
}
