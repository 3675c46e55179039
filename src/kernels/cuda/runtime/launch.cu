#include "kernels/cuda/common/launch.cuh"

#include <climits>

#include "kernels/cuda/runtime/state.cuh"

namespace gpuk {
namespace {

// A block gets over 48 KB only by asking. The limit belongs to the kernel and not to one launch or context, so it is
// always raised all the way: another thread can then never lower it.
void allow_all_shared_memory(QueueState &state, const void *kernel) {
    if (state.kernels_opted_in.count(kernel))
        return;
    cudaFuncAttributes attributes = {};
    check(cudaFuncGetAttributes(&attributes, kernel));
    const size_t most = state.device.shared_bytes_per_block - attributes.sharedSizeBytes;
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, int(most)));
    state.kernels_opted_in.insert(kernel);
}

} // namespace

unsigned Shape::checked_blocks(size_t count) {
    if (count > INT_MAX)
        throw Failure{fail(GPUK_ERROR_UNSUPPORTED, "the work needs %zu blocks; a launch holds %d", count, INT_MAX)};
    return unsigned(count);
}

void launch_packed(Queue &queue, const void *kernel, const Shape &shape, void **arguments) {
    if (shape.blocks.x == 0 || shape.blocks.y == 0 || shape.blocks.z == 0)
        return;
    if (shape.shared_bytes > 0)
        allow_all_shared_memory(state_of(&queue), kernel);

    cudaLaunchAttribute attributes[3];
    unsigned count = 0;
    if (shape.cluster_blocks > 1) {
        attributes[count].id = cudaLaunchAttributeClusterDimension;
        attributes[count++].val.clusterDim = {shape.cluster_blocks, 1, 1};
    }
    if (shape.starts_early && queue.device.hopper) {
        attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
        attributes[count++].val.programmaticStreamSerializationAllowed = 1;
    }
    if (shape.all_resident) {
        attributes[count].id = cudaLaunchAttributeCooperative;
        attributes[count++].val.cooperative = 1;
    }
    const cudaLaunchConfig_t config = {shape.blocks, shape.threads, shape.shared_bytes,
                                       queue.stream, attributes,    count};
    check(cudaLaunchKernelExC(&config, kernel, arguments));
}

int resident_blocks_of(Queue &queue, const void *kernel, int threads, size_t shared_bytes) {
    QueueState &state = state_of(&queue);
    int &per_multiprocessor = state.occupancy[{kernel, threads, shared_bytes}];
    if (per_multiprocessor == 0) {
        allow_all_shared_memory(state, kernel);
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, kernel, threads, shared_bytes));
    }
    if (per_multiprocessor == 0) // a caller would launch no blocks, and leave its output unwritten
        throw Failure{fail(GPUK_ERROR_UNSUPPORTED, "this GPU has no room for a block of %d threads and %zu bytes",
                           threads, shared_bytes)};
    return per_multiprocessor * queue.device.multiprocessors;
}

} // namespace gpuk
