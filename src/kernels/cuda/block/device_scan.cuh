// Prefix sums over a whole array, for other families' counters. They run the library's own scan, in scan/.
#pragma once

#include "kernels/cuda/block/types.cuh"
#include "kernels/scan.h"

namespace gpuk {

void device_scan(Queue &queue, const scan_problem &problem);

template <class T>
vector_operator integer_sum() {
    static_assert(std::is_integral_v<T> && sizeof(T) >= sizeof(uint32_t));
    return {ADD, sizeof(T) == sizeof(uint32_t) ? GPUK_U32 : GPUK_U64, sizeof(T), 0, 0, {}};
}

// One launch, for any size and alignment. `out` may be `in`.
template <class T>
void device_prefix_sum(Queue &queue, scan_output output, size_t n, const T *in, T *out) {
    device_scan(queue, {integer_sum<T>(), output, n, {1, nullptr}, {0, n, nullptr, nullptr}, in, out});
}

} // namespace gpuk
