#include "peers/grid.h"

#include "peers/common.cuh"

void peer_grid_copy(const bench *b, size_t bytes, const void *in, void *out) {
    PEER_CHECK(cudaMemcpyAsync(out, in, bytes, cudaMemcpyDeviceToDevice, stream_of(b)));
}
