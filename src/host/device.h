/* Which GPUs this process can use. A forked child cannot use those that its parent did. */
#ifndef GPUK_HOST_DEVICE_H
#define GPUK_HOST_DEVICE_H

#include "kernels/backend.h"

/* The forks between the first use of the library and this process. */
unsigned fork_depth(void);

/* Leaves the last error alone; with no GPU, `why_none` says why. */
int usable_gpus(const char **why_none);
gpuk_status require_gpu(int device);

/* Whether `memory` is on a GPU. It never starts CUDA to find out. */
bool is_gpu_memory(const void *memory);

#endif
