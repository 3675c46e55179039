// The ways to multiply on the GPU. choose.cu picks one. Each takes any layout, alignment and batch.
#pragma once

#include "kernels/cuda/common/queue.cuh"
#include "kernels/matmul.h"

namespace gpuk::matmul {

// Dot products, in any type: for a few rows or columns, for tiny matrices, and for k = 0.
bool suits_dots(const matmul_problem &problem);
void matmul_by_dots(Queue &queue, const matmul_problem &problem);

// Tiles of plain multiply-adds, in any type, on any GPU.
void matmul_by_fma(Queue &queue, const matmul_problem &problem);

// The tensor cores, from compute 8.0 on: for F64, and for F16 and BF16.
void matmul_f64_by_mma(Queue &queue, const matmul_problem &problem);
void matmul_half_by_mma(Queue &queue, const matmul_problem &problem);

} // namespace gpuk::matmul
