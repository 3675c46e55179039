// Small steps that the kernels of the sample sort share.
#pragma once

#include "kernels/cuda/common/hopper.cuh"
#include "kernels/cuda/common/warp.cuh"
#include "kernels/cuda/sort/sample/level.cuh"

namespace gpuk::sample {

template <class Memory>
__device__ Memory &dynamic_shared() {
    extern __shared__ uint4 shared_vectors[];
    return *reinterpret_cast<Memory *>(shared_vectors);
}

// Each kernel is launched while the one before it runs, which hides the time that a launch takes.
__device__ inline void follow_previous_kernel() {
    wait_for_previous_kernel();
    let_next_kernel_start();
}

// Of `count` keys, a thread holds number threadIdx.x and every THREADS-th after it.
__device__ inline uint32_t held_of(uint32_t count) {
    return (count + THREADS - 1 - threadIdx.x) / THREADS;
}

// Returns `value`, but the compiler cannot tell. It would otherwise keep whatever it once derived from the value in
// registers, for each key, and spill.
template <class T>
__device__ T opaque(T value) {
    return __shfl_sync(ALL_LANES, value, lane_index());
}

__device__ inline uint32_t sum_over_warp(uint32_t value) {
#if GPUK_AMPERE
    return __reduce_add_sync(ALL_LANES, value);
#else
    return warp_sum(value);
#endif
}

// A barrier must come between two calls.
__device__ inline uint32_t sum_of_earlier_threads(uint32_t value) {
    __shared__ uint32_t warp_totals[WARPS];
    const uint32_t through_me = warp_inclusive_sum(value);
    if (lane_index() == WARP - 1) {
        warp_totals[warp_index()] = through_me;
    }
    __syncthreads();
    return through_me - value + sum_over_warp(lane_index() < warp_index() ? warp_totals[lane_index()] : 0);
}

__device__ inline uint32_t sum_of(uint4 counts) {
    return counts.x + counts.y + counts.z + counts.w;
}

// Turns four counts into the places where their keys start, and moves `next` past them.
__device__ inline uint4 starts_of(uint4 counts, uint32_t &next) {
    const uint4 starts = {next, next + counts.x, next + counts.x + counts.y, next + counts.x + counts.y + counts.z};
    next = starts.w + counts.w;
    return starts;
}

// True for unsigned keys in rising order, which are their own codes.
template <class Code>
__device__ bool changes_nothing(const KeyOrder<Code> &order) {
    return (order.negative_flip | order.reverse | order.offset) == 0;
}

// How many keys lie between the last multiple of 16 bytes and this one.
template <class Code>
__device__ uint32_t place_in_pack(const Code *key) {
    return reinterpret_cast<uintptr_t>(key) / sizeof(Code) % Pack<Code>::SIZE;
}

// Passes by the L1 cache, which may hold stale lines until follow_previous_kernel() returns.
template <class Code>
__device__ Code load_from_l2(const Code *key) {
    using Word = std::conditional_t<sizeof(Code) == 4, unsigned, unsigned long long>;
    return __ldcg(reinterpret_cast<const Word *>(key));
}

// Asks for keys that a later block will read, so that it finds them in L2.
template <class Code>
__device__ void prefetch_keys([[maybe_unused]] const Buckets<Code> &buckets, [[maybe_unused]] uint32_t first,
                              [[maybe_unused]] uint32_t count) {
#if GPUK_HOPPER
    if (first + count <= buckets.key_count && count >= Pack<Code>::SIZE) {
        const Code *keys = buckets.keys + first;
        bulk_prefetch_to_l2(keys - place_in_pack(keys), count / Pack<Code>::SIZE * sizeof(Pack<Code>));
    }
#endif
}

// Writes key_at(0), key_at(1) and so on, each warp to one aligned line at a time.
template <class Code, class KeyAt>
__device__ void write_lines(Code *to, uint32_t count, KeyAt key_at) {
    const uint32_t lead = reinterpret_cast<uintptr_t>(to) / sizeof(Code) % WARP;
#pragma unroll 4
    for (uint32_t i = (threadIdx.x - lead) % THREADS; i < count; i += THREADS) {
        to[i] = key_at(i);
    }
}

// Waits for the block to finish `stage`, which has the same place_in_pack as `to`, and writes it out. On Hopper the
// copy engine does that, which spares the busy load and store units.
template <class Code>
__device__ void start_writing(Code *to, const Code *stage, uint32_t count) {
#if GPUK_HOPPER
    constexpr uint32_t PACK = Pack<Code>::SIZE;
    fence_for_copy_engine();
    __syncthreads();
    const uint32_t head = min((PACK - place_in_pack(to)) % PACK, count);
    const uint32_t tail = count - (count - head) % PACK;
    if (threadIdx.x < head) {
        to[threadIdx.x] = stage[threadIdx.x];
    }
    if (tail + threadIdx.x < count) {
        to[tail + threadIdx.x] = stage[tail + threadIdx.x];
    }
    if (threadIdx.x == 0 && tail > head) {
        bulk_store(to + head, stage + head, (tail - head) * sizeof(Code));
        bulk_commit();
    }
#else
    __syncthreads();
    write_lines(to, count, [&](uint32_t i) { return stage[i]; });
#endif
}

// The block must not end before the copy engine has read its shared memory.
__device__ inline void finish_writing() {
#if GPUK_HOPPER
    if (threadIdx.x == 0) {
        bulk_wait_until_read();
    }
#endif
}

} // namespace gpuk::sample
