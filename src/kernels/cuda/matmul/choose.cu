// Picks a method from the type, the shape and the GPU.
#include "kernels/cuda/matmul/methods.cuh"

namespace gpuk::matmul {
namespace {

void multiply(Queue &queue, const matmul_problem &problem) {
    if (suits_dots(problem))
        matmul_by_dots(queue, problem);
    else if (queue.device.code_arch < 80 || problem.type == GPUK_F32)
        matmul_by_fma(queue, problem);
    else if (problem.type == GPUK_F64)
        matmul_f64_by_mma(queue, problem);
    else
        matmul_half_by_mma(queue, problem);
}

} // namespace
} // namespace gpuk::matmul

gpuk_status cuda_matmul(backend_queue *base, const matmul_problem *problem) {
    return gpuk::guarded(base, [&](gpuk::Queue &queue) { gpuk::matmul::multiply(queue, *problem); });
}
