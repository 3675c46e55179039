/* Lists the GPUs, and shows which back end a call without a context gets. */
#include "example.h"

int main(void) {
    int count = gpuk_device_count();
    if (count == 0)
        printf("no GPU: %s\n", gpuk_last_error());
    bool right = true;
    for (int device = 0; device < count; device++) {
        gpuk_device_info info;
        check(gpuk_device_query(device, &info));
        printf("%d: %s, compute %d.%d, %d SMs, %zu MiB at %.0f GB/s\n", device, info.name, info.compute_major,
               info.compute_minor, info.multiprocessors, info.memory_bytes >> 20, info.peak_bytes_per_second / 1e9);
        right = right && info.multiprocessors > 0 && info.memory_bytes > 0;
    }
    gpuk_backend backend = gpuk_context_backend(NULL);
    printf("libgpuk %s runs on its %s back end\n", gpuk_version(), gpuk_backend_name(backend));
    return verdict(right && (count > 0 ? backend != GPUK_BACKEND_AUTO : backend == GPUK_BACKEND_CPU));
}
