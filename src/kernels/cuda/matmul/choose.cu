// Picks a method from the type, the shape and the GPU.
#include "kernels/cuda/matmul/methods.cuh"

namespace gpuk::matmul {
namespace {

// For F32 where the tensor cores are allowed.
void multiply_f32(Queue &queue, const matmul_problem &problem) {
    const double m = double(problem.m);
    const double n = double(problem.n);
    const double work = double(problem.batch) * m * n * double(problem.k);
    const double uses = m * n / (m + n); // how many multiply-adds an input value takes part in, on average

    if (work >= 2e8 && uses >= 256 && problem.k >= 128)
        matmul_by_split(queue, product_of<float>(problem), problem.precision == GPUK_PRECISION_FAST);
    else if (queue.device.hopper && work >= 3e7 && std::min(m, n) > 16 && problem.k >= 32)
        matmul_by_tf32(queue, product_of<float>(problem));
    else
        matmul_by_fma(queue, problem);
}

void multiply(Queue &queue, const matmul_problem &problem) {
    const bool wants_ieee = problem.type == GPUK_F32 && problem.precision == GPUK_PRECISION_IEEE;
    if (suits_dots(queue.device, problem))
        matmul_by_dots(queue, problem);
    else if (queue.device.code_arch < 80 || wants_ieee)
        matmul_by_fma(queue, problem);
    else if (problem.type == GPUK_F32)
        multiply_f32(queue, problem);
    else if (problem.type == GPUK_F64)
        matmul_f64_by_mma(queue, problem);
    else
        matmul_half_by_mma(queue, problem);
}

} // namespace
} // namespace gpuk::matmul

gpuk_status cuda_matmul(backend_queue *queue, const matmul_problem *problem) {
    return gpuk::guarded(queue, [&](gpuk::Queue &gpu) { gpuk::matmul::multiply(gpu, *problem); });
}
