// What the blocks of a cluster can do together. Call these only under `#if GPUK_HOPPER`.
#pragma once

#include "kernels/cuda/common/hopper.cuh"

namespace gpuk {

// The two halves of a barrier over the whole cluster. This arrival does not order memory, which makes it cheap; the
// pair keeps a block alive while others still reach into its shared memory.
__device__ inline void cluster_arrive() {
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

__device__ inline void cluster_wait() {
    asm volatile("barrier.cluster.wait;" ::: "memory");
}

// __syncthreads for the whole cluster.
__device__ inline void cluster_sync() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Arrives at the same barrier in another block of the cluster, or in this one.
__device__ inline void arrive_in_block(Barrier &barrier, uint32_t block) {
    asm volatile("{ .reg .u32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                 "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(shared_address(&barrier)),
                 "r"(block)
                 : "memory");
}

// A bulk_load that lands at the same address, and counts on the same barrier, in each of the cluster's BLOCKS blocks.
template <int BLOCKS>
__device__ inline void bulk_load_to_cluster(void *shared, const void *global, uint32_t bytes, Barrier &landed) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1], %2, [%3], %4;" ::"r"(shared_address(shared)),
                 "l"(global), "r"(bytes), "r"(shared_address(&landed)), "h"(uint16_t((1 << BLOCKS) - 1))
                 : "memory");
}

} // namespace gpuk
