// The last kernel of FP16x3 (see fp16x3.cu). It computes what the guard flagged again, from the original inputs: lone
// elements by a warp each, and tiles by a block each, in the cheapest way that is right for them.
#include "kernels/cuda/matmul/fp16x3/repair.cuh"

#include "kernels/cuda/matmul/tf32x3/mainloop.cuh"
#include "kernels/cuda/matmul/tiled/fma_tile.cuh"

namespace gpuk::matmul::fp16x3 {
namespace {

using RepairTile = FmaTile<float, WARPGROUP_ROWS, COLUMNS, 16, 8, 4>;

// A tile of 3xTF32 is a flagged one, transposed.
template <bool A_K_IS_CONTIGUOUS, bool B_K_IS_CONTIGUOUS>
using Tf32Storage = tf32x3::SharedStorage<2, B_K_IS_CONTIGUOUS, A_K_IS_CONTIGUOUS>;
using LargestStorage = Tf32Storage<true, true>;
static_assert(LargestStorage::ROWS == COLUMNS && tf32x3::COLUMNS == WARPGROUP_ROWS &&
              LargestStorage::THREADS == TILE_THREADS && sizeof(LargestStorage) >= sizeof(TileStorage<RepairTile>));

template <class Storage>
__device__ Storage &storage_as() {
    extern __shared__ __align__(1024) uint4 repair_memory[];
    return *reinterpret_cast<Storage *>(repair_memory);
}

// A warp computes one dot product.
__device__ void repair_element(const PackedProduct &packed, Coord<int> element) {
    const Product<float> &product = packed.original;
    const float *row = product.a.at(element.batch, element.row, 0);
    const float *column = product.b.at(element.batch, element.column, 0);
    const int depth = packed.depth_of(element.batch);
    float sum = 0;
#pragma unroll 16
    for (int k = lane_index(); k < depth; k += WARP)
        sum = fmaf(row[k * product.a.k_stride], column[k * product.b.k_stride], sum);
    product.c.store(element.batch, element.row, element.column, 1, lane_index() == 0 ? 1 : 0, {warp_sum(sum)});
}

// If the rows or the columns of a tile only select, and the rest is finite, each element is a single term.
__device__ void repair_by_gathering(const Product<float> &product, Coord<int> corner, const TileKinds &kinds) {
    constexpr int RUN = 8;
    const int column = threadIdx.x % COLUMNS;
    const int rows =
        corner.column + column < product.b.lines ? at_most(product.a.lines - corner.row, WARPGROUP_ROWS) : 0;
    for (int first = threadIdx.x / COLUMNS * RUN; first < rows; first += TILE_THREADS / COLUMNS * RUN) {
        float terms[RUN];
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            const int row = min(first + i, rows - 1);
            const int k = (kinds.of_rows == SELECTING ? kinds.rows[row] : kinds.columns[column]).selected_k();
            terms[i] = fmaf(*product.a.at(corner.batch, corner.row + row, k),
                            *product.b.at(corner.batch, corner.column + column, k), 0);
        }
        product.c.store(corner.batch, corner.row + first, corner.column + column, 1, rows - first, terms);
    }
}

// From the first to the last place where both a row and a column of the tile have something. For banded factors that
// is little, or nothing.
__device__ KRange overlap_of(const TileKinds &kinds, int depth) {
    unsigned rows = 0;
    unsigned columns = 0;
#pragma unroll
    for (int i = lane_index(); i < COLUMNS; i += WARP) {
        rows |= kinds.rows[i % WARPGROUP_ROWS].support;
        columns |= kinds.columns[i].support;
    }
    const int both = int(warp_or(rows) & warp_or(columns));
    if (both == 0)
        return {0, 0};
    const int first = (__ffs(both) - 1) * LineSummary::SUPPORT_DEPTH;
    return {size_t(first), min((32 - __clz(both)) * LineSummary::SUPPORT_DEPTH, depth) - first};
}

// These two are not inlined, or the compiler would work out their addresses ahead of the loop over tiles, and keep them
// in the registers that 3xTF32 needs.

__device__ __noinline__ void repair_by_fma(const Product<float> &product, Coord<size_t> corner, KRange k) {
    multiply_tile(storage_as<TileStorage<RepairTile>>(), product, corner, k, {1, k.depth, nullptr, nullptr});
}

#if GPUK_WGMMA
struct Tf32Sums {
    float acc[tf32x3::ITEMS];
};

__device__ __noinline__ void store_transposed(Tf32Sums sums, const Product<float> &product, Coord<size_t> corner) {
    EpilogueBuffer &buffer = storage_as<LargestStorage>().buffers[warp_index()];
    buffer.store_by_columns(sums.acc, product.transposed(),
                            {corner.batch, corner.column + warp_index() * WARP_ROWS, corner.row});
}
#endif

// False, with nothing stored, if a sum overflows there.
__device__ __forceinline__ bool repair_on_tensor_cores(const Product<float> &product, Coord<size_t> corner, KRange k) {
    bool finite = false;
#if GPUK_WGMMA
    Tf32Sums sums;
    const auto multiply = [&](auto &storage) {
        tf32x3::Mainloop mainloop(product.transposed(), {corner.batch, corner.column, corner.row}, k, storage);
        finite = mainloop.multiply_on_tensor_cores(sums.acc);
    };
    if (product.a.k_is_contiguous && product.b.k_is_contiguous)
        multiply(storage_as<Tf32Storage<true, true>>());
    else if (product.a.k_is_contiguous)
        multiply(storage_as<Tf32Storage<true, false>>());
    else if (product.b.k_is_contiguous)
        multiply(storage_as<Tf32Storage<false, true>>());
    else
        multiply(storage_as<Tf32Storage<false, false>>());
    if (finite)
        store_transposed(sums, product, corner);
#endif
    return finite;
}

__device__ __forceinline__ void repair_tile(const PackedProduct &packed, Coord<int> flagged, bool has_wgmma) {
    const Product<float> &product = packed.original;
    const Coord<size_t> corner = {size_t(flagged.batch), size_t(flagged.row), size_t(flagged.column)};
    const TileKinds kinds(packed, flagged);
    KRange k = {0, packed.depth_of(flagged.batch)};
    if ((kinds.of_rows | kinds.of_columns) <= FINITE) {
        if ((kinds.of_rows & kinds.of_columns) == SELECTING)
            return repair_by_gathering(product, flagged, kinds);
        k = overlap_of(kinds, k.depth);
        if (k.depth == 0 || (has_wgmma && repair_on_tensor_cores(product, corner, k)))
            return;
    }
    repair_by_fma(product, corner, k);
}

__global__ void __launch_bounds__(TILE_THREADS, RepairTile::BLOCKS_PER_SM)
    repair_flagged(const __grid_constant__ PackedProduct packed, bool has_wgmma, bool is_small, RepairCount repaired) {
    pdl_wait();
    // A kernel that starts beside this one inherits its small L1, which costs a large product's packing more than an
    // early start gains.
    if (is_small)
        pdl_launch_dependents();
    const unsigned element_count = *packed.flagged_elements.count;
    const unsigned tile_count = *packed.flagged_tiles.count;
    const LongWholeLines long_lines = blockIdx.x == 0 && threadIdx.x == 0 ? *packed.long_whole_lines : LongWholeLines{};
    if (blockIdx.x == 0) {
        repaired.add(element_count);
        if (long_lines.in_a || long_lines.in_b) // a kernel that stores nothing ends sooner
            *packed.long_whole_lines = {};
    }
    for (unsigned i = warp_index() * gridDim.x + blockIdx.x; i < element_count; i += TILE_THREADS / WARP * gridDim.x)
        repair_element(packed, packed.flagged_elements.entries[i]);
    for (unsigned i = blockIdx.x; i < tile_count; i += gridDim.x) {
        const Coord<int> corner = packed.flagged_tiles.entries[i];
        repaired.add(at_most(packed.original.a.lines - corner.row, WARPGROUP_ROWS) *
                     at_most(packed.original.b.lines - corner.column, COLUMNS));
        repair_tile(packed, corner, has_wgmma);
        __syncthreads();
    }
}

} // namespace

void repair(Queue &queue, PackedProduct product, RepairCount repaired) {
    // C already holds beta C and the bias at the flagged places, so the repair adds to it.
    Output<float> &c = product.original.c;
    if (c.beta != 0 || c.bias)
        c = c.accumulating();
    const bool has_wgmma = queue.device.has.wgmma;
    const size_t tiles =
        product.original.batch * (product.a.padded_lines / WARPGROUP_ROWS) * (product.b.padded_lines / COLUMNS);
    const Shape shape = Shape(RepairTile::BLOCKS_PER_SM * queue.device.multiprocessors, TILE_THREADS)
                            .shared(has_wgmma ? sizeof(LargestStorage) : sizeof(TileStorage<RepairTile>))
                            .pdl();
    launch(queue, repair_flagged, shape, product, has_wgmma, tiles <= size_t(queue.device.multiprocessors), repaired);
}

} // namespace gpuk::matmul::fp16x3
