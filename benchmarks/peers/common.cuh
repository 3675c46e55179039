#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#include "harness/bench.h"
#include "harness/random.h"

// Takes a cudaError_t or a cublasStatus_t: both are 0 on success.
#define PEER_CHECK(call) peer_check(int(call), #call)

inline void peer_check(int error, const char *call) {
    if (error != 0) {
        std::fprintf(stderr, "gpuk-bench: error %d from %s\n", error, call);
        std::exit(2);
    }
}

inline cudaStream_t stream_of(const bench *b) {
    return static_cast<cudaStream_t>(b->stream);
}
