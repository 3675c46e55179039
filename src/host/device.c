#include "host/device.h"

#include <pthread.h>
#include <stdatomic.h>

static pthread_once_t watching_forks = PTHREAD_ONCE_INIT;
static unsigned forks;
static atomic_bool cuda_started;
static bool cuda_lost;

static void note_fork(void) {
    forks++;
    cuda_lost |= cuda_started;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

unsigned fork_depth(void) {
    pthread_once(&watching_forks, watch_forks);
    return forks;
}

#ifdef GPUK_WITH_CUDA

int usable_gpus(const char **why_none) {
    if (fork_depth() > 0 && cuda_lost) {
        *why_none = "CUDA does not work in a process that was forked after its parent used it";
        return 0;
    }
    const int count = gpu_count(why_none);
    if (count > 0)
        cuda_started = true;
    return count;
}

bool is_gpu_memory(const void *memory) {
    return cuda_started && !cuda_lost && gpu_owns(memory);
}

#else

int usable_gpus(const char **why_none) {
    *why_none = "this libgpuk was built without CUDA";
    return 0;
}

bool is_gpu_memory(const void *memory) {
    (void)memory;
    return false;
}

#endif

gpuk_status require_gpu(int device) {
    const char *why_none = NULL;
    const int count = usable_gpus(&why_none);
    if (device < 0)
        return fail(GPUK_ERROR_ARGUMENT, "device is %d; devices count from 0", device);
    if (count == 0)
        return fail(GPUK_ERROR_NO_DEVICE, "no GPU: %s", why_none);
    if (device >= count)
        return fail(GPUK_ERROR_NO_DEVICE, "device is %d; CUDA shows devices 0 to %d", device, count - 1);
    return GPUK_OK;
}

int gpuk_device_count(void) {
    failure_set_function(__func__);
    const char *why_none = NULL;
    const int count = usable_gpus(&why_none);
    if (count == 0)
        fail(GPUK_ERROR_NO_DEVICE, "no GPU: %s", why_none);
    return count;
}

gpuk_status gpuk_device_query(int device, gpuk_device_info *info) {
    failure_set_function(__func__);
    if (!info)
        return fail(GPUK_ERROR_ARGUMENT, "info is NULL; it must point to a gpuk_device_info");
    gpuk_status status = require_gpu(device);
#ifdef GPUK_WITH_CUDA
    if (status == GPUK_OK)
        status = gpu_query(device, info);
#endif
    return status;
}
