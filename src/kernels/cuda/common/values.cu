// A copy from host memory would be read when the stream reaches it, or again at each replay of a graph. Kernel
// parameters are read at the launch.
#include <algorithm>
#include <cstring>

#include "kernels/cuda/common/launch.cuh"

namespace gpuk {
namespace {

constexpr int THREADS = 256;

struct Parcel {
    char bytes[4000];
};

__global__ void unpack(const __grid_constant__ Parcel parcel, size_t count, char *to) {
    for (size_t i = threadIdx.x; i < count; i += THREADS)
        to[i] = parcel.bytes[i];
}

} // namespace

void write_values(Queue &queue, const void *values, size_t bytes, void *to) {
    Parcel parcel = {};
    for (size_t first = 0; first < bytes; first += sizeof parcel) {
        const size_t count = std::min(sizeof parcel, bytes - first);
        std::memcpy(parcel.bytes, static_cast<const char *>(values) + first, count);
        launch(queue, unpack, Shape(1, THREADS), parcel, count, static_cast<char *>(to) + first);
    }
}

} // namespace gpuk
