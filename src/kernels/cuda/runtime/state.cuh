// The rest of a GPU context's state, which kernels never see.
#pragma once

#include <cuda.h>

#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "kernels/cuda/common/queue.cuh"

namespace gpuk {

// A road between pageable host memory and the GPU.
struct TransferLane {
    cudaStream_t stream = nullptr;
    char *pinned = nullptr;
};

// Host memory that the GPU writes to.
struct PinnedWords {
    uint64_t fault, discarded;
};

struct QueueState : Queue {
    CUcontext cuda_context = nullptr;
    CUcontext callers_context = nullptr;
    cudaStreamCaptureMode callers_capture_mode = cudaStreamCaptureModeRelaxed;

    cudaStream_t own_stream = nullptr;
    cudaStream_t side_stream = nullptr; // for what must not be captured, or wait behind the kernels
    cudaEvent_t timer_started = nullptr;
    cudaEvent_t timer_stopped = nullptr;
    cudaEvent_t handover = nullptr;
    bool met_host_array = false; // since the last wait

    PinnedWords *pinned = nullptr;
    std::vector<TransferLane> lanes;
    std::unordered_map<const void *, void *> persistent;
    std::unordered_set<const void *> kernels_opted_in;
    std::map<std::tuple<const void *, int, size_t>, int> occupancy;

    QueueState() : Queue() {}
};

inline QueueState &state_of(backend_queue *queue) {
    return *static_cast<QueueState *>(queue);
}

// The current GPU, and the code that was loaded for it.
Device describe_device(int index);

// The runtime table's entries that have files of their own.
memory_place locate_memory(backend_queue *queue, const void *memory);
void *allocate_memory(backend_queue *queue, size_t bytes, bool on_host);
gpuk_status release_memory(backend_queue *queue, void *memory);
gpuk_status copy_memory(backend_queue *queue, size_t bytes, const void *from, void *to);
gpuk_status run_transfers(backend_queue *queue, size_t count, const transfer *transfers);

} // namespace gpuk
