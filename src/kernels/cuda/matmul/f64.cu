// The tile sizes for F64 on the tensor cores. The smallest is too small for them, and uses plain multiply-adds.
#include "kernels/cuda/matmul/f64_tile.cuh"
#include "kernels/cuda/matmul/fma_tile.cuh"
#include "kernels/cuda/matmul/methods.cuh"
#include "kernels/cuda/matmul/tile_plan.cuh"

namespace gpuk::matmul {
namespace {

constexpr TileSize<double> F64_SIZES[] = {
    tile_size<F64Tile<128, 128, 16>>(1120, 6000),
    tile_size<F64Tile<64, 64, 16, 4>>(370, 1800),
    tile_size<FmaTile<double, 32, 32, 32, 4, 4, 4>>(500, 1200),
};

} // namespace

void matmul_f64_by_mma(Queue &queue, const matmul_problem &problem) {
    const Product<double> product = product_of<double>(problem);
    run_tiles(queue, product, plan_tiles(queue.device, product, F64_SIZES));
}

} // namespace gpuk::matmul
