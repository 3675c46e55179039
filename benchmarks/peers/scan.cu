// CUB's scans, reduction and elementwise transform.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_transform.cuh>

#include "peers/common.cuh"
#include "vector_peers.h"

namespace {

constexpr unsigned THREADS = 256;

template <class Visit>
__global__ void visit_indices(size_t n, Visit visit) {
    const size_t i = size_t(blockIdx.x) * THREADS + threadIdx.x;
    if (i < n)
        visit(i);
}

template <class Visit>
void for_each_index(const bench *b, size_t n, Visit visit) {
    visit_indices<<<unsigned((n + THREADS - 1) / THREADS), THREADS, 0, stream_of(b)>>>(n, visit);
}

__device__ double element(gpuk_type type, const void *array, size_t i) {
    return type == GPUK_F32 ? static_cast<const float *>(array)[i] : static_cast<const double *>(array)[i];
}

// With no scratch memory, CUB only says how much it needs.
cudaError_t cub_sum(sum_work &work) {
    const auto *in = static_cast<const float *>(work.in);
    auto *out = static_cast<float *>(work.out);
    const int n = int(work.n);
    void *scratch = work.peer_scratch;
    size_t &bytes = work.peer_scratch_bytes;
    cudaStream_t stream = stream_of(work.b);
    if (work.type == GPUK_F64)
        return cub::DeviceScan::InclusiveSum(scratch, bytes, static_cast<const double *>(work.in),
                                             static_cast<double *>(work.out), n, stream);
    if (work.reduces)
        return cub::DeviceReduce::Sum(scratch, bytes, in, out, n, stream);
    if (work.keys)
        return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, work.keys, in, out, n, cuda::std::equal_to<>(),
                                                  stream);
    return cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, n, stream);
}

void add_with_cub(const bench *b, size_t n, const float *x, const float *y, float *out) {
    PEER_CHECK(cub::DeviceTransform::Transform(cuda::std::make_tuple(x, y), out, int(n), cuda::std::plus<float>(),
                                               stream_of(b)));
}

} // namespace

void peer_prepare_sum(sum_work *work) {
    if (work->piece_length < work->n) {
        int *keys = static_cast<int *>(bench_array(work->b, work->n, sizeof(int)));
        const size_t length = work->piece_length;
        for_each_index(work->b, work->n, [=] __device__(size_t i) { keys[i] = int(i / length); });
        work->keys = keys;
    }
    PEER_CHECK(cub_sum(*work));
    work->peer_scratch = bench_array(work->b, work->peer_scratch_bytes, 1);
}

void peer_sum(void *work) {
    PEER_CHECK(cub_sum(*static_cast<sum_work *>(work)));
}

bool peer_sum_is_right(const sum_work *work, double relative_error) {
    const sum_work ours = *work;
    auto *sums = static_cast<double *>(bench_array(ours.b, ours.n, sizeof(double)));
    for_each_index(ours.b, ours.n, [=] __device__(size_t i) { sums[i] = element(ours.type, ours.in, i); });
    sum_work exact = {ours.b, nullptr, GPUK_F64, false, ours.n, ours.n, {}, sums, sums, nullptr, nullptr, 0};
    peer_prepare_sum(&exact);
    peer_sum(&exact);

    int any_wrong = 0;
    auto *wrong = static_cast<int *>(bench_upload(ours.b, &any_wrong, 1, sizeof any_wrong));
    const size_t outputs = ours.reduces ? ours.n / ours.piece_length : ours.n;
    for_each_index(ours.b, outputs, [=] __device__(size_t i) {
        const size_t last = ours.reduces ? (i + 1) * ours.piece_length - 1 : i;
        const size_t first = last - last % ours.piece_length;
        const double expected = sums[last] - (first > 0 ? sums[first - 1] : 0);
        const double tolerance = relative_error * expected + 1e-13 * sums[last]; // the reference rounds too
        if (!(fabs(element(ours.type, ours.out, i) - expected) <= tolerance))
            *wrong = 1;
    });
    return *static_cast<int *>(bench_download(ours.b, wrong, 1, sizeof any_wrong)) == 0;
}

void peer_add(void *work) {
    const add_work &add = *static_cast<add_work *>(work);
    add_with_cub(add.b, add.n, add.x, add.y, add.out);
}

void peer_add_from_host(void *work) {
    const add_work &add = *static_cast<add_work *>(work);
    const size_t bytes = add.n * sizeof(float);
    float *x = add.on_gpu;
    float *y = x + add.n;
    float *out = y + add.n;
    PEER_CHECK(cudaMemcpyAsync(x, add.x, bytes, cudaMemcpyHostToDevice, stream_of(add.b)));
    PEER_CHECK(cudaMemcpyAsync(y, add.y, bytes, cudaMemcpyHostToDevice, stream_of(add.b)));
    add_with_cub(add.b, add.n, x, y, out);
    PEER_CHECK(cudaMemcpyAsync(add.out, out, bytes, cudaMemcpyDeviceToHost, stream_of(add.b)));
    PEER_CHECK(cudaStreamSynchronize(stream_of(add.b)));
}

void peer_add_bare(void *work) {
    const add_work &add = *static_cast<add_work *>(work);
    const float *x = add.x;
    const float *y = add.y;
    float *out = add.out;
    for_each_index(add.b, add.n, [=] __device__(size_t i) { out[i] = x[i] + y[i]; });
}
