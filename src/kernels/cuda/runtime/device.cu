// Finding GPUs, and saying what went wrong with them.
#include <cstdio>

#include "kernels/cuda/common/types.cuh"
#include "kernels/cuda/runtime/state.cuh"

namespace gpuk {
namespace {

// A build that holds only older PTX also runs on an H100, so the GPU's model does not say which code was loaded.
// This kernel's launch bound does, and reading it needs no launch.
constexpr int HOPPER_MARK = 64;
__global__ void __launch_bounds__(GPUK_HOPPER ? HOPPER_MARK : 2 * HOPPER_MARK) code_probe() {}

int attribute(cudaDeviceAttr which, int device) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, device));
    return value;
}

} // namespace

gpuk_status fail_cuda(cudaError_t error) {
    cudaGetLastError(); // or a later, unrelated check would find it
    const gpuk_status status = error == cudaErrorMemoryAllocation ? GPUK_ERROR_MEMORY : GPUK_ERROR_CUDA;
    return fail(status, "CUDA says: %s (%s)", cudaGetErrorString(error), cudaGetErrorName(error));
}

void *driver_function(const char *name) {
    void *function = nullptr;
    check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr));
    if (!function)
        throw Failure{fail(GPUK_ERROR_CUDA, "the NVIDIA driver has no %s", name)};
    return function;
}

Device describe_device(int index) {
    cudaFuncAttributes probe = {};
    const cudaError_t loaded = cudaFuncGetAttributes(&probe, code_probe);
    if (loaded == cudaErrorNoKernelImageForDevice || loaded == cudaErrorInvalidDeviceFunction) {
        cudaGetLastError();
        throw Failure{fail(GPUK_ERROR_UNSUPPORTED,
                           "this build has no code for device %d, of compute %d.%d; libgpuk needs 7.5 or later and a "
                           "build for that GPU, or else GPUK_BACKEND=cpu",
                           index, attribute(cudaDevAttrComputeCapabilityMajor, index),
                           attribute(cudaDevAttrComputeCapabilityMinor, index))};
    }
    check(loaded);

    Device device = {};
    device.index = index;
    device.multiprocessors = attribute(cudaDevAttrMultiProcessorCount, index);
    device.shared_bytes_per_block = size_t(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, index));
    device.l2_bytes = size_t(attribute(cudaDevAttrL2CacheSize, index));
    device.code_arch = probe.ptxVersion;
    device.hopper = probe.maxThreadsPerBlock == HOPPER_MARK;
    return device;
}

} // namespace gpuk

int gpu_count(const char **why_none) {
    int count = 0;
    const cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaSuccess && count > 0)
        return count;
    cudaGetLastError();

    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0)
        *why_none = "no NVIDIA driver is installed";
    else if (error == cudaErrorInsufficientDriver)
        *why_none = CUDART_VERSION >= 13000 ? "the NVIDIA driver is too old; this build needs version 580 or later"
                                            : "the NVIDIA driver is too old; this build needs version 525 or later";
    else
        *why_none = cudaGetErrorString(error == cudaSuccess ? cudaErrorNoDevice : error);
    return 0;
}

gpuk_status gpu_query(int device, gpuk_device_info *info) {
    using gpuk::attribute;
    try {
        cudaDeviceProp properties = {};
        gpuk::check(cudaGetDeviceProperties(&properties, device));
        gpuk_device_info found = {};
        std::snprintf(found.name, sizeof found.name, "%s", properties.name);
        found.memory_bytes = properties.totalGlobalMem;
        found.shared_bytes_per_block = properties.sharedMemPerBlockOptin;
        found.l2_bytes = size_t(properties.l2CacheSize);
        const double transfers_per_second = 2 * 1e3 * attribute(cudaDevAttrMemoryClockRate, device); // both edges
        found.peak_bytes_per_second = transfers_per_second * properties.memoryBusWidth / 8;
        found.compute_major = properties.major;
        found.compute_minor = properties.minor;
        found.multiprocessors = properties.multiProcessorCount;
        found.warp_size = properties.warpSize;
        found.max_threads_per_block = properties.maxThreadsPerBlock;
        found.clock_khz = attribute(cudaDevAttrClockRate, device);
        *info = found;
        return GPUK_OK;
    } catch (const gpuk::Failure &failure) {
        return failure.status;
    }
}
