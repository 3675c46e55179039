// A segmented sort of many short segments ("rows") at once. A group of threads sorts each row in its registers, with
// Batcher's bitonic network (block/bitonic.cuh), after padding it with keys that nothing goes after.
//
// Rows fall into classes by length: class c has groups of 2^c threads, which hold up to 16 * 2^c keys. The rows of a
// matrix are all of one class. Ragged rows are first listed by class, so that the groups of a block are alike.
// A network is not stable, so with a payload each key's column goes below its ordered key. That breaks ties, keeps the
// padding last, and tells afterwards where the key came from.
#include <algorithm>
#include <array>

#include "kernels/cuda/block/bitonic.cuh"
#include "kernels/cuda/sort/methods.cuh"

namespace gpuk::sort {
namespace {

using bitonic::Items;
using bitonic::ITEMS;
using bitonic::SLOTS;

constexpr int CLASSES = 10;
static_assert(1 << (CLASSES - 1) == bitonic::MAX_GROUP && ITEMS * bitonic::MAX_GROUP == BITONIC_LIMIT);
constexpr int FEWEST_THREADS = 128;
constexpr int LIST_THREADS = 256;

// CLASSES for a row that is too long.
__host__ __device__ constexpr int class_of(uint64_t length) {
    int c = 0;
    while (c < CLASSES && length > uint64_t{ITEMS} << c)
        c++;
    return c;
}

struct Row {
    uint64_t begin;
    uint32_t length;
};

struct Rows {
    uint64_t count;
    uint32_t equal_length;
    int first_class, last_class;
    // For ragged rows. Class 0 has no list, which could outgrow the keys; its groups look at every row instead.
    const uint64_t *offsets;
    const int *bad_offsets;
    unsigned long long *list_sizes;
    uint64_t *lists[CLASSES];

    __device__ uint64_t candidates(int c) const { return offsets != nullptr && c > 0 ? list_sizes[c] : count; }

    __device__ Row row(int c, uint64_t candidate) const {
        if (offsets == nullptr)
            return {candidate * equal_length, equal_length};
        const uint64_t r = c > 0 ? lists[c][candidate] : candidate;
        const uint64_t length = offsets[r + 1] - offsets[r];
        return {offsets[r], c > 0 || length <= ITEMS ? static_cast<uint32_t>(length) : 0};
    }
};

// The columns that a thread loads, striped so that loads coalesce: first, first + stride, ...
// STRIDE is 0 where it is known only at run time.
template <int STRIDE>
struct Columns {
    static constexpr int FIXED_STRIDE = STRIDE;
    int group_size, first, left;

    __device__ Columns(const Row &row, int size_of_group) : group_size(size_of_group) {
        const int member = int(threadIdx.x) & (group_size - 1);
        first = member / WARP * WARP * ITEMS + member % WARP;
        left = int(row.length) - first;
    }
    __device__ int stride() const { return STRIDE > 0 ? STRIDE : group_size; }
    __device__ bool has(int i) const { return i * stride() < left; }
};

// With a constant stride, addresses cost no instructions. Small groups share one version, to keep the code short.
template <class Work>
__device__ __forceinline__ void with_columns(const Row &row, int group_size, Work work) {
    if (group_size >= WARP)
        work(Columns<WARP>(row, group_size));
    else if (group_size == WARP / 2)
        work(Columns<WARP / 2>(row, group_size));
    else
        work(Columns<0>(row, group_size));
}

// The network leaves a thread with 16 neighbours (a blocked arrangement). This deals word `w` of them out in turn to
// STRIDE lanes (a striped one), so that stores coalesce.
template <int STRIDE, int WORDS>
__device__ __forceinline__ void blocked_to_striped(Items<WORDS> &items, int w, uint32_t *slots) {
    static_assert(STRIDE % ITEMS == 0);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        slots[threadIdx.x * SLOTS + i] = items[i].word[w];
    __syncwarp();
    const uint32_t member = threadIdx.x % STRIDE;
    const uint32_t *first = slots + (threadIdx.x - member) * SLOTS + member + member / ITEMS;
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        items[i].word[w] = first[i * STRIDE / ITEMS * SLOTS];
}

// Where item i belongs after blocked_to_striped<WARP>. With small groups, that is in another group's row.
struct Destination {
    uint64_t row_begin;
    uint32_t column;
    bool exists;

    __device__ Destination(const Row &own_row, int group_size, int i) {
        const int slot = (warp_index() * ITEMS + i) * WARP + lane_index();
        const int holder = slot / ITEMS % WARP;
        row_begin = __shfl_sync(ALL_LANES, own_row.begin, holder);
        column = slot & (group_size * ITEMS - 1);
        exists = column < __shfl_sync(ALL_LANES, own_row.length, holder);
    }
};

__device__ inline void sync_group(int group_size) {
    if (group_size > WARP)
        __syncthreads();
    else
        __syncwarp();
}

// The ordered key fills an item's top words. If a word is left below it, that takes the column.
template <int WORDS, class Bits, class Order, class Size>
__device__ __forceinline__ Items<WORDS> load_and_sort(const Bits *keys, Order order, const Row &row, Size group_size,
                                                      uint32_t *slots) {
    Items<WORDS> items;
    with_columns(row, group_size, [&](auto columns) {
        const Bits *first = keys + row.begin + columns.first;
        Bits loaded[ITEMS];
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            loaded[i] = columns.has(i) ? first[i * columns.stride()] : order.last_key();
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            const Bits ordered = order.encode(loaded[i]);
            items[i].word[0] = columns.first + i * columns.stride();
            memcpy(&items[i].word[WORDS - sizeof ordered / 4], &ordered, sizeof ordered);
        }
    });
    bitonic::sort(items, group_size, slots);
    sync_group(group_size);
    return items;
}

// Keys alone.
template <class Bits, class Size>
__device__ __forceinline__ void sort_row(const Bits *keys, KeyOrder<Bits> order, const Outputs<Bits> &outputs,
                                         bool /*local*/, const Row &row, Size group_size, uint32_t *slots) {
    constexpr int WORDS = sizeof(Bits) / 4;
    Items<WORDS> items = load_and_sort<WORDS>(keys, order, row, group_size, slots);
    with_columns(row, group_size, [&](auto columns) {
        constexpr int STRIDE = decltype(columns)::FIXED_STRIDE;
#pragma unroll
        for (int w = 0; w < WORDS; w++)
            blocked_to_striped<STRIDE == 0 ? WARP : STRIDE>(items, w, slots);
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            Bits ordered = 0;
            memcpy(&ordered, items[i].word, sizeof ordered);
            if constexpr (STRIDE == 0) {
                if (const Destination to(row, group_size, i); to.exists)
                    outputs.sorted[to.row_begin + to.column] = order.decode(ordered);
            } else if (columns.has(i)) {
                (outputs.sorted + row.begin + columns.first)[i * STRIDE] = order.decode(ordered);
            }
        }
    });
}

// Keys with a payload. The whole group loads before any of it stores, since the sort may be in place.
template <class Bits>
__device__ __forceinline__ void sort_row(const Bits *keys, StableOrder<Bits> order, const Outputs<Bits> &outputs,
                                         bool local, const Row &row, int group_size, uint32_t *slots) {
    auto items = load_and_sort<sizeof(Bits) / 4 + 1>(keys, order, row, group_size, slots);
    blocked_to_striped<WARP>(items, 0, slots);
    Bits key[ITEMS];
    uint64_t payload[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        const Destination to(row, group_size, i);
        const uint64_t origin = to.row_begin + items[i].word[0];
        key[i] = to.exists ? keys[origin] : 0;
        payload[i] = to.exists ? outputs.payload.load(origin) : 0;
    }
    sync_group(group_size);
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (const Destination to(row, group_size, i); to.exists)
            outputs.store(to.row_begin + to.column, key[i], payload[i], local ? to.row_begin : 0);
}

// Order is a KeyOrder for keys alone, and a StableOrder with a payload.
template <class Bits, class Order>
__global__ __launch_bounds__(bitonic::MAX_GROUP, std::is_same_v<Order, KeyOrder<uint32_t>> ? 2 : 1) void sort_rows(
    const Bits *keys, Order order, Outputs<Bits> outputs, const __grid_constant__ Rows rows, bool local_indices) {
    extern __shared__ uint32_t slots[];
    if (rows.offsets && *rows.bad_offsets)
        return;
    for (int c = rows.last_class; c >= rows.first_class; c--) {
        const uint64_t candidates = rows.candidates(c);
        const uint32_t groups = blockDim.x >> c;
        for (uint64_t first = uint64_t{blockIdx.x} * groups; first < candidates;
             first += uint64_t{gridDim.x} * groups) {
            const uint64_t candidate = first + (threadIdx.x >> c);
            const Row row = candidate < candidates ? rows.row(c, candidate) : Row{};
            if (c > 0 || __any_sync(ALL_LANES, row.length > 0))
                sort_row(keys, order, outputs, local_indices, row, 1 << c, slots);
        }
    }
}

// Instructions limit the speed. So 4-byte keys in a matrix with short rows have a kernel for each size of group.
template <int GROUP>
__global__ __launch_bounds__(FEWEST_THREADS) void sort_equal_rows(const uint32_t *keys, KeyOrder<uint32_t> order,
                                                                  Outputs<uint32_t> outputs, size_t count,
                                                                  uint32_t length) {
    __shared__ uint32_t slots[FEWEST_THREADS * SLOTS];
    const size_t r = grid_thread_index() / GROUP;
    sort_row(keys, order, outputs, false, r < count ? Row{r * length, length} : Row{},
             std::integral_constant<int, GROUP>(), slots);
}

// Warp-aggregated atomics: the lanes whose rows are of one class share one addition.
__global__ void list_rows(const __grid_constant__ Rows rows) {
    if (*rows.bad_offsets)
        return;
    const size_t r = grid_thread_index();
    const int c = r < rows.count ? class_of(rows.offsets[r + 1] - rows.offsets[r]) : 0;
    const unsigned peers = __match_any_sync(ALL_LANES, c);
    if (c == 0 || c == CLASSES)
        return;
    const int earlier_peers = __popc(peers & ((1U << lane_index()) - 1));
    uint64_t first = 0;
    if (earlier_peers == 0)
        first = atomicAdd(&rows.list_sizes[c], __popc(peers));
    rows.lists[c][__shfl_sync(peers, first, __ffs(int(peers)) - 1) + earlier_peers] = r;
}

Rows list_ragged_rows(Queue &queue, const sort_problem &problem, void *spare, const int *bad_offsets) {
    const int last_class = class_of(std::min(problem.n, BITONIC_LIMIT));
    auto *sizes = static_cast<unsigned long long *>(spare);
    Rows rows = {problem.segments.count, 0, 0, last_class, problem.segments.offsets, bad_offsets, sizes, {}};
    check(cudaMemsetAsync(sizes, 0, CLASSES * sizeof *sizes, queue.stream));
    // A row of class c has over 8 * 2^c keys, so all the lists together take less than a byte for each key.
    auto *list = static_cast<uint64_t *>(spare) + CLASSES;
    for (int c = 1; c < CLASSES; c++) {
        rows.lists[c] = list;
        list += problem.n / (ITEMS << (c - 1));
    }
    launch(queue, list_rows, Shape(ceil_div(rows.count, LIST_THREADS), LIST_THREADS), rows);
    return rows;
}

Rows equal_rows(const sort_problem &problem) {
    const auto length = uint32_t(problem.n / problem.segments.count);
    return {problem.segments.count, length, class_of(length), class_of(length), nullptr, nullptr, nullptr, {}};
}

} // namespace

void bitonic_sort(Queue &queue, const sort_problem &problem, void *spare, const int *bad_offsets) {
    const Rows rows = bad_offsets ? list_ragged_rows(queue, problem, spare, bad_offsets) : equal_rows(problem);
    const int threads = std::max(FEWEST_THREADS, 1 << rows.last_class);
    const size_t shared_bytes = threads * SLOTS * sizeof(uint32_t);
    with_typed_arrays(problem, [&](auto keys, auto stable, auto outputs) {
        using Bits = BitsOf<decltype(keys)>;
        const auto launch_with = [&](auto order) {
            const auto kernel = sort_rows<Bits, decltype(order)>;
            // Only the device knows how much work ragged rows are.
            const size_t most = rows.offsets ? resident_blocks(queue, kernel, threads, shared_bytes) : INT32_MAX;
            const size_t blocks = std::min(most, ceil_div(rows.count, threads >> rows.last_class));
            launch(queue, kernel, Shape(blocks, threads).shared(shared_bytes), keys, order, outputs, rows,
                   problem.local_indices);
        };
        if (has_payload(problem))
            return launch_with(stable);
        const KeyOrder<Bits> order = key_order<Bits>(problem.type, problem.descending);
        if constexpr (sizeof(Bits) == 4) {
            const std::array kernels = {sort_equal_rows<1>, sort_equal_rows<2>,  sort_equal_rows<4>,
                                        sort_equal_rows<8>, sort_equal_rows<16>, sort_equal_rows<WARP>};
            if (!rows.offsets && size_t(rows.last_class) < kernels.size())
                return launch(queue, kernels[rows.last_class],
                              Shape(ceil_div(rows.count << rows.last_class, FEWEST_THREADS), FEWEST_THREADS), keys,
                              order, outputs, rows.count, rows.equal_length);
        }
        launch_with(order);
    });
}

} // namespace gpuk::sort
