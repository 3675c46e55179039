/* A program that uses the CUDA runtime itself gives the library its stream and its unified memory. It records two
 * calls in a graph, and replays that on new data with one launch. */
#include "example.h"

#include <cuda_runtime_api.h>

enum { N = 1000, SKIPPED = 77 };

static void check_cuda(cudaError_t error) {
    if (error != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    if (gpuk_device_count() == 0) {
        printf("this example needs a GPU: %s\n", gpuk_last_error());
        return getenv("GPUK_REQUIRE_GPU") ? EXIT_FAILURE : SKIPPED;
    }
    cudaStream_t stream = NULL;
    void *memory = NULL;
    check_cuda(cudaStreamCreate(&stream));
    check_cuda(cudaMallocManaged(&memory, N * sizeof(int32_t), cudaMemAttachGlobal));
    int32_t *values = memory;

    gpuk_context *context = NULL;
    const gpuk_context_options options = {.backend = GPUK_BACKEND_CUDA, .stream = stream, .asynchronous = 1};
    check(gpuk_context_create(&context, &options));

    cudaGraph_t graph = NULL;
    cudaGraphExec_t sort_then_scan = NULL;
    check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    check(gpuk_rank_sort(context, GPUK_I32, N, values, values, NULL, NULL));
    check(gpuk_scan(context, GPUK_I32, N, values, values, NULL));
    check_cuda(cudaStreamEndCapture(stream, &graph));
    check_cuda(cudaGraphInstantiate(&sort_then_scan, graph, 0));

    bool right = true;
    for (int k = 1; k <= 3; k++) {
        for (int i = 0; i < N; i++) /* the host writes and reads unified memory directly */
            values[i] = k * (N - i);
        check_cuda(cudaGraphLaunch(sort_then_scan, stream));
        check_cuda(cudaStreamSynchronize(stream));
        printf("replay %d: %d, %d, %d, ..., %d\n", k, values[0], values[1], values[2], values[N - 1]);
        for (int i = 0; i < N; i++)
            right = right && values[i] == k * (i + 1) * (i + 2) / 2;
    }

    /* The graph uses the context's scratch memory, and the context uses the stream. */
    check_cuda(cudaGraphExecDestroy(sort_then_scan));
    check_cuda(cudaGraphDestroy(graph));
    gpuk_context_destroy(context);
    check_cuda(cudaFree(memory));
    check_cuda(cudaStreamDestroy(stream));
    return verdict(right);
}
