#include "kernels/cuda/runtime/state.cuh"

namespace gpuk {
namespace {

cudaPointerAttributes attributes_of(const void *memory) {
    cudaPointerAttributes attributes = {};
    if (cudaPointerGetAttributes(&attributes, memory) != cudaSuccess) {
        cudaGetLastError();
        attributes.type = cudaMemoryTypeUnregistered;
    }
    return attributes;
}

} // namespace

memory_place locate_memory(backend_queue *queue, const void *memory) {
    const cudaPointerAttributes attributes = attributes_of(memory);
    switch (attributes.type) {
    case cudaMemoryTypeDevice:
        return attributes.device == state_of(queue).device.index ? PLACE_DEVICE : PLACE_OTHER_DEVICE;
    case cudaMemoryTypeManaged:
        return PLACE_MANAGED;
    case cudaMemoryTypeHost:
        return PLACE_PINNED;
    default:
        return PLACE_HOST;
    }
}

void *allocate_memory(backend_queue *, size_t bytes, bool on_host) {
    void *memory = nullptr;
    if ((on_host ? cudaHostAlloc(&memory, bytes, cudaHostAllocPortable) : cudaMalloc(&memory, bytes)) == cudaSuccess)
        return memory;
    cudaGetLastError();
    return nullptr;
}

gpuk_status release_memory(backend_queue *queue, void *memory) {
    const memory_place place = locate_memory(queue, memory);
    const cudaError_t error = place == PLACE_HOST     ? cudaErrorInvalidValue
                              : place == PLACE_PINNED ? cudaFreeHost(memory)
                                                      : cudaFree(memory);
    if (error != cudaErrorInvalidValue)
        return error == cudaSuccess ? GPUK_OK : fail_cuda(error);
    cudaGetLastError();
    return fail(GPUK_ERROR_ARGUMENT, "memory is %p, which is not from this back end's gpuk_malloc or gpuk_malloc_host",
                memory);
}

gpuk_status copy_memory(backend_queue *queue, size_t bytes, const void *from, void *to) {
    const cudaError_t error = cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, state_of(queue).stream);
    return error == cudaSuccess ? GPUK_OK : fail_cuda(error);
}

void *persistent_bytes(Queue &queue, const void *key, size_t bytes) {
    QueueState &state = state_of(&queue);
    void *&memory = state.persistent[key];
    if (!memory) {
        check(cudaMalloc(&memory, bytes));
        check(cudaMemsetAsync(memory, 0, bytes, state.side_stream));
        check(cudaStreamSynchronize(state.side_stream));
    }
    return memory;
}

} // namespace gpuk

bool gpu_owns(const void *memory) {
    return gpuk::attributes_of(memory).type == cudaMemoryTypeDevice;
}
