// How a tile learns where its keys go: by looking back at what earlier tiles have reported.
//
// For each digit, a tile first reports how many keys it has. Later, once it knows, it reports where they end in the
// output. So a tile adds up counts, walking backwards, only until it meets an end.
#pragma once

#include <cuda/atomic>

#include "kernels/cuda/sort/radix.cuh"

namespace gpuk::radix {

constexpr int LOOK_BACK_WINDOW = 4; // reports that are read at once

// What a tile tells later tiles about one digit, in one word: the pass's number, a flag, and an amount. The number
// shows whether the word is fresh, so nothing is cleared between passes.
struct Report {
    static constexpr int NUMBER_SHIFT = 58;
    static constexpr uint64_t IS_END = uint64_t{1} << 57; // The amount is where its keys end, not just how many.
    uint64_t word;

    __device__ void publish(uint32_t pass_number, uint64_t amount_and_flag) {
        cuda::atomic_ref<uint64_t, cuda::thread_scope_device>(word).store(
            uint64_t{pass_number} << NUMBER_SHIFT | amount_and_flag, cuda::memory_order_relaxed);
    }
    __device__ Report read() {
        return {cuda::atomic_ref<uint64_t, cuda::thread_scope_device>(word).load(cuda::memory_order_relaxed)};
    }
    __device__ bool is_from(uint32_t pass_number) const { return word >> NUMBER_SHIFT == pass_number; }
    __device__ bool is_end() const { return (word & IS_END) != 0; }
    __device__ uint64_t amount() const { return word & (IS_END - 1); }
};

// Where a tile's keys of one digit start in the output. `reports` is that digit's report from tile 0. The segment's
// first tile only ever publishes an end, so the walk stops there at the latest.
__device__ inline uint64_t look_back(Report *reports, uint32_t tile, uint32_t first_of_segment, uint32_t pass_number) {
    uint64_t start = 0;
    for (;;) {
        Report window[LOOK_BACK_WINDOW];
#pragma unroll
        for (uint32_t i = 0; i < LOOK_BACK_WINDOW; i++)
            window[i] = reports[size_t{tile - min(i + 1, tile - first_of_segment)} * DIGITS].read();
#pragma unroll
        for (const Report report : window) {
            if (!report.is_from(pass_number))
                break;
            start += report.amount();
            if (report.is_end())
                return start;
            tile--;
        }
    }
}

} // namespace gpuk::radix
