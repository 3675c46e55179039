// Sets up and launches the wgmma kernel for F16 and BF16.
#include "kernels/cuda/matmul/half_hopper.cuh"

#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/matmul/half.cuh"

namespace gpuk::matmul {
namespace {

using namespace hopper;

struct Pairing {
    bool side_by_side;
    size_t down, across;
    size_t waves;
};

// Sharing B saves more traffic, but an odd number of tiles that way leaves half a pair idle.
template <class T>
Pairing pair_up(const Device &device, const Product<T> &product) {
    const size_t down = ceil_div(product.a.lines, ROWS);
    const size_t across = ceil_div(product.b.lines, COLUMNS);
    const auto pairing = [&](bool side_by_side, size_t pairs_down, size_t pairs_across) {
        const size_t waves = ceil_div(product.batch * pairs_down * pairs_across, device.multiprocessors / PAIR);
        return Pairing{side_by_side, pairs_down, pairs_across, waves};
    };
    const Pairing stacked = pairing(false, ceil_div(down, PAIR), across);
    const Pairing beside = pairing(true, down, ceil_div(across, PAIR));
    return beside.waves < stacked.waves ? beside : stacked;
}

template <class T>
bool map_operand(TensorMap &map, const Operand<T> &operand, const Product<T> &product) {
    const size_t columns = operand.k_is_contiguous ? product.k : operand.lines;
    const size_t rows = operand.k_is_contiguous ? operand.lines : product.k;
    const size_t matrices = operand.batch_stride == 0 ? 1 : product.batch;
    return make_tensor_map(map, {operand.data, columns, rows, matrices, operand.pitch(), operand.batch_stride}, BOX);
}

template <class T>
bool map_output(TensorMap &map, const Product<T> &product) {
    const Output<T> &c = product.c;
    const bool aligned =
        is_aligned(c.data, 16) && (c.row_stride | c.batch_stride | product.b.lines) % Pack<T>::SIZE == 0;
    const MatrixStack stack = {c.data, product.b.lines, product.a.lines, product.batch, c.row_stride, c.batch_stride};
    return aligned && !c.holds_sums && c.beta == 0 && make_tensor_map(map, stack, WARP_ROWS);
}

} // namespace

template <class T>
float estimate_wgmma(const Device &device, const Product<T> &product) {
    constexpr float START = 2500;
    constexpr float PER_STAGE = 620;
    constexpr float PER_TILE = 2500;
    return START + float(pair_up(device, product).waves) * (float(ceil_div(product.k, BOX)) * PER_STAGE + PER_TILE);
}

template <class T>
bool try_wgmma(Queue &queue, const Product<T> &product) {
    constexpr size_t LIMIT = size_t{1} << 30; // the copy engine's coordinates have 32 bits
    const Pairing pairing = pair_up(queue.device, product);
    const size_t pairs = product.batch * pairing.down * pairing.across;
    Job<T> job = {};
    if (std::max({product.a.lines, product.b.lines, product.k, pairs}) > LIMIT ||
        !map_operand(job.a, product.a, product) || !map_operand(job.b, product.b, product))
        return false;
    job.c_has_map = map_output(job.c, product);
    job.product = product;
    job.order = {unsigned(pairing.down), unsigned(pairing.across)};
    job.pairs = unsigned(pairs);
    job.steps = int(ceil_div(product.k, BOX));
    job.side_by_side = pairing.side_by_side;

    void (*const kernels[2][2])(Job<T>) = {
        {multiply_pairs_of_tiles<T, false, false>, multiply_pairs_of_tiles<T, false, true>},
        {multiply_pairs_of_tiles<T, true, false>, multiply_pairs_of_tiles<T, true, true>}};
    const size_t blocks = PAIR * std::min<size_t>(pairs, queue.device.multiprocessors / PAIR);
    launch(queue, kernels[product.a.k_is_contiguous][product.b.k_is_contiguous],
           Shape(blocks, THREADS).shared(sizeof(Storage)).cluster(PAIR).early(), job);
    return true;
}

template float estimate_wgmma(const Device &, const Product<__half> &);
template float estimate_wgmma(const Device &, const Product<__nv_bfloat16> &);
template bool try_wgmma(Queue &, const Product<__half> &);
template bool try_wgmma(Queue &, const Product<__nv_bfloat16> &);

} // namespace gpuk::matmul
