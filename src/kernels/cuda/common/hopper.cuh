// Hopper's asynchronous machinery, one PTX instruction to a wrapper: barriers in shared memory that count arrivals
// and bytes, and the copy engine that moves a whole tile for one thread's asking.
// Call these only under `#if GPUK_HOPPER`, except the last two, which do nothing elsewhere.
#pragma once

#include "kernels/cuda/common/types.cuh"

namespace gpuk {

__device__ inline uint32_t shared_address(const void *pointer) {
    return uint32_t(__cvta_generic_to_shared(pointer));
}

// A phase ends when `arrivals` threads have arrived and all the expected bytes have landed. Phases alternate 0, 1.
struct Barrier {
    uint64_t state;

    // One thread initialises, then calls fence_for_copy_engine(); then the block synchronises.
    __device__ void init(uint32_t arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
    }

    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
    }

    __device__ void arrive_expecting(uint32_t bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                     : "memory");
    }

    // Sleeps for a moment at most.
    __device__ bool try_wait(uint32_t phase) {
        uint32_t ended = 0;
        asm volatile("{ .reg .pred ended;"
                     "  mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;"
                     "  selp.u32 %0, 1, 0, ended; }"
                     : "=r"(ended)
                     : "r"(shared_address(this)), "r"(phase)
                     : "memory");
        return ended != 0;
    }

    // On a fresh barrier, waiting for phase 1 returns at once.
    __device__ void wait(uint32_t phase) {
        while (!try_wait(phase)) {
        }
    }
};

// Makes this thread's writes to shared memory visible to the copy engine and the tensor cores.
__device__ inline void fence_for_copy_engine() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Both addresses and `bytes` are multiples of 16.
__device__ inline void bulk_load(void *shared, const void *global, uint32_t bytes, Barrier &landed) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     shared_address(shared)),
                 "l"(global), "r"(bytes), "r"(shared_address(&landed))
                 : "memory");
}

// Closes this thread's group of bulk stores (store_box, in tensor_map.cuh).
__device__ inline void bulk_commit() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until all but the newest PENDING groups have been read, so that their shared memory may be reused.
template <int PENDING = 0>
__device__ inline void bulk_wait_until_read() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

__device__ inline void bulk_prefetch_to_l2(const void *global, uint32_t bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(global), "r"(bytes));
}

// The two halves of Shape::early().

__device__ inline void let_next_kernel_start() {
#if GPUK_HOPPER
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline void wait_for_previous_kernel() {
#if GPUK_HOPPER
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

} // namespace gpuk
