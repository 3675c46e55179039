#pragma once

namespace gpuk {

// Asks for the line that holds `address`, and does not wait for it.
__device__ inline void prefetch_to_l2(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ inline void prefetch_to_l1(const void *address) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

} // namespace gpuk
