// The passes of the radix sort. Each reads the keys once and writes them once, grouped by one digit and otherwise in
// the order they had. A block takes a tile at a time:
//
//   1. Each warp loads a stretch of it and counts its digits.
//   2. The counts say where each warp's keys of each digit start in the sorted tile. The block publishes their sums.
//   3. Each warp puts its keys there, 32 at a time. Ballots tell a lane which earlier lanes have its digit.
//   4. The block adds up what earlier tiles published, to learn where its keys of each digit go in the output.
//   5. It copies the sorted tile out. Neighbours mostly share a digit, so they write neighbouring addresses.
#pragma once

#include <algorithm>
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda_pipeline.h>

#include "kernels/cuda/common/hopper.cuh"
#include "kernels/cuda/common/warp.cuh"
#include "kernels/cuda/sort/radix.cuh"

namespace gpuk::radix {

// Blocks have this many threads, or half as many where shared memory or the input is small.
constexpr int PASS_THREADS = 512;
constexpr int LOOK_BACK_WINDOW = 4;
constexpr bool USE_ATOMIC = false;
constexpr int WRITE_MODE = 0;
constexpr int PREFETCH = 0;
constexpr int PREFETCH_TILES_AHEAD = 64;

// Keys for each thread: as many as let two blocks share a multiprocessor, in shared memory and in registers.
constexpr int pass_items(size_t key_size, size_t cargo_size) {
    return static_cast<int>(std::min<size_t>(176 / (key_size + cargo_size), key_size == 4 ? 24 : 16));
}

constexpr size_t pass_shared_bytes(int threads, size_t key_size, size_t cargo_size) {
    return threads * pass_items(key_size, cargo_size) * (key_size + cargo_size) +
           threads / WARP * DIGITS * sizeof(uint32_t);
}

// What a tile tells later tiles about one digit, in one word: the pass's number, a flag, and an amount. The number
// shows whether the word is fresh, so nothing is cleared between passes.
struct Report {
    static constexpr int NUMBER_SHIFT = 58;
    static constexpr uint64_t IS_END = uint64_t{1} << 57; // The amount is where its keys end, not just how many.
    uint64_t word;

    __device__ void publish(uint32_t pass_number, uint64_t amount_and_flag) {
        cuda::atomic_ref<uint64_t, cuda::thread_scope_device>(word).store(
            uint64_t{pass_number} << NUMBER_SHIFT | amount_and_flag, cuda::memory_order_relaxed);
    }
    __device__ Report read() {
        return {cuda::atomic_ref<uint64_t, cuda::thread_scope_device>(word).load(cuda::memory_order_relaxed)};
    }
    __device__ bool is_from(uint32_t pass_number) const { return word >> NUMBER_SHIFT == pass_number; }
    __device__ bool is_end() const { return (word & IS_END) != 0; }
    __device__ uint64_t amount() const { return word & (IS_END - 1); }
};

// Where a tile's keys of one digit start in the output. `reports` is that digit's report from tile 0. The segment's
// first tile only ever publishes an end, so the walk stops there at the latest.
__device__ inline uint64_t look_back(Report *reports, uint32_t tile, uint32_t first_of_segment, uint32_t pass_number) {
    uint64_t start = 0;
    for (;;) {
        Report window[LOOK_BACK_WINDOW];
#pragma unroll
        for (uint32_t i = 0; i < LOOK_BACK_WINDOW; i++)
            window[i] = reports[size_t{tile - min(i + 1, tile - first_of_segment)} * DIGITS].read();
#pragma unroll
        for (const Report report : window) {
            if (!report.is_from(pass_number))
                break;
            start += report.amount();
            if (report.is_end())
                return start;
            tile--;
        }
    }
}

// The lanes whose `value` agrees with this lane's in `bit`. Written in C++, it takes twice the instructions.
__device__ inline uint32_t lanes_that_agree(uint32_t value, uint32_t bit) {
    uint32_t lanes = 0;
    asm volatile("{ .reg .pred set;\n"
                 "  and.b32 %0, %1, %2;\n"
                 "  setp.ne.u32 set, %0, 0;\n"
                 "  vote.sync.ballot.b32 %0, set, 0xffffffff;\n"
                 "  @!set not.b32 %0, %0; }"
                 : "=&r"(lanes)
                 : "r"(value), "r"(bit));
    return lanes;
}

// atomicAdd on shared memory by the lanes that are `active`, without the branch that an `if` would cost.
__device__ inline uint32_t add_if(bool active, uint32_t *counter, uint32_t amount) {
    uint32_t before = 0;
    asm volatile("{ .reg .pred active;\n"
                 "  setp.ne.u32 active, %1, 0;\n"
                 "  @active atom.shared.add.u32 %0, [%2], %3; }"
                 : "+r"(before)
                 : "r"(uint32_t(active)), "r"(uint32_t(__cvta_generic_to_shared(counter))), "r"(amount)
                 : "memory");
    return before;
}

// Each lane takes the next slot for its digit, in lane order. The last lane of each digit moves the counter for all.
__device__ inline uint32_t take_slot(uint32_t digit, uint32_t *next_slot) {
    uint32_t peers = ALL_LANES;
#pragma unroll
    for (uint32_t bit = 1; bit < DIGITS; bit *= 2)
        peers &= lanes_that_agree(digit, bit);
    const uint32_t earlier_peers = __popc(peers & ((1U << lane_index()) - 1));
    if (USE_ATOMIC) {
        const int last_peer = WARP - 1 - __clz(int(peers));
        const uint32_t first_slot = add_if(lane_index() == last_peer, &next_slot[digit], earlier_peers + 1);
        return __shfl_sync(ALL_LANES, first_slot, last_peer) + earlier_peers;
    }
    const uint32_t slot = next_slot[digit] + earlier_peers;
    __syncwarp();
    if ((peers & (ALL_LANES - 1) << lane_index()) == 0)
        next_slot[digit] = slot + 1;
    __syncwarp();
    return slot;
}

__device__ inline void prefetch_l2(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <class T>
__device__ void prefetch_tile(const void *array, const Tile &tile) {
    if (threadIdx.x == 300) bulk_prefetch_to_l2(static_cast<const T *>(array) + tile.begin, tile.size * sizeof(T) / 16 * 16);
}

// Stands for the cargo's type where there is none.
struct NoCargo {};

template <class Bits, class Item>
struct TileSorter {
    static constexpr bool HAS_CARGO = !std::is_same_v<Item, NoCargo>;
    static constexpr size_t CARGO_SIZE = HAS_CARGO ? sizeof(Item) : 0;
    static constexpr int ITEMS = pass_items(sizeof(Bits), CARGO_SIZE);

    const Pass &pass;
    const Tile &tile;
    StableOrder<Bits> order;
    // In shared memory.
    Bits *staged_keys;
    Item *staged_cargo;
    uint32_t (*counters)[DIGITS]; // a row for each warp
    // In registers.
    Bits keys[ITEMS];
    uint32_t digits[(ITEMS + 3) / 4]; // four to a word

    // This thread's keys are 32 apart from here on, so a warp's keys are in order row by row.
    __device__ static uint32_t first_index() { return warp_index() * WARP * ITEMS + lane_index(); }

    // Beyond the tile's end, threads hold pads. They get the last digit, and so are staged after every key.
    __device__ void load_and_count() {
        const Bits *from = static_cast<const Bits *>(pass.keys_from) + tile.begin + first_index();
        const int left = static_cast<int>(tile.size - first_index());
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            keys[i] = i * WARP < left ? __ldcs(from + i * WARP) : 0;
        uint32_t *own_counters = counters[warp_index()];
#pragma unroll
        for (int d = 0; d < DIGITS; d += WARP)
            own_counters[d + lane_index()] = 0;
        __syncwarp();
        const uint32_t position = pass.position;
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            const uint32_t digit = digit_of(order.encode(keys[i]), position) | (i * WARP < left ? 0 : DIGITS - 1);
            atomicAdd(&own_counters[digit], 1);
            digits[i / 4] = i % 4 == 0 ? digit : digits[i / 4] + (digit << i % 4 * 8);
        }
    }

    // The next two are for thread `digit` alone.
    __device__ uint32_t sum_counters(uint32_t digit) const {
        uint32_t count = 0;
#pragma unroll 8
        for (uint32_t warp = 0; warp < blockDim.x / WARP; warp++)
            count += counters[warp][digit];
        return digit == DIGITS - 1 ? count - (blockDim.x * ITEMS - tile.size) : count;
    }

    __device__ void turn_counters_into_slots(uint32_t digit, uint32_t slot) const {
#pragma unroll 8
        for (uint32_t warp = 0; warp < blockDim.x / WARP; warp++) {
            const uint32_t count = counters[warp][digit];
            counters[warp][digit] = slot;
            slot += count;
        }
    }

    // Cargo goes straight from global memory to its slot, so it takes no registers and nobody waits for it.
    __device__ void stage() const {
        uint32_t slots[ITEMS];
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            slots[i] = take_slot(digit_of(digits[i / 4], i % 4), counters[warp_index()]);
            staged_keys[slots[i]] = keys[i];
        }
        if constexpr (HAS_CARGO) {
            const uint64_t first = tile.begin + first_index();
            const int left = int(tile.size - first_index());
            const Item *cargo = static_cast<const Item *>(pass.cargo.from);
            if (cargo) {
#pragma unroll
                for (int i = 0; i < ITEMS; i++)
                    if (i * WARP < left)
                        __pipeline_memcpy_async(&staged_cargo[slots[i]], cargo + first + i * WARP, sizeof(Item));
                __pipeline_commit();
            } else {
#pragma unroll
                for (int i = 0; i < ITEMS; i++)
                    staged_cargo[slots[i]] = Item(first) + i * WARP;
            }
        }
    }

    // The key in slot s goes to s + shifts[its digit].
    __device__ void write_out(const uint64_t *shifts, const uint32_t *ends) const {
        const Results<Bits> results = {static_cast<Bits *>(pass.keys_to), pass.cargo};
        const uint32_t position = pass.position;
        const uint32_t size = tile.size;
        const auto shift_of = [&](Bits key) { return WRITE_MODE == 1 ? tile.begin : shifts[digit_of(order.encode(key), position)]; };
        const bool plain = !HAS_CARGO || results.cargo.delivery == (CARGO_SIZE == 4 ? Delivery::STORE_32 : Delivery::STORE_64);
        if (size == blockDim.x * ITEMS && plain && results.sorted) {
            if (WRITE_MODE >= 8) {
                Bits *keys_to = results.sorted;
                Item *cargo_to = static_cast<Item *>(results.cargo.to);
                int slot = warp_index() * WARP * ITEMS;
                const int end = slot + WARP * ITEMS;
                while (slot < end) {
                    const uint32_t d = digit_of(order.encode(staged_keys[slot]), position);
                    const int run_end = min(int(ends[d]), end);
                    const uint64_t shift = shifts[d];
#pragma unroll 1
                    for (int s = slot - ((slot + int(shift)) & (WRITE_MODE - 1)); s < run_end; s += WARP) {
                        const int m = s + lane_index();
                        if (m >= slot && m < run_end) {
                            __stwb(keys_to + shift + m, staged_keys[m]);
                            if constexpr (HAS_CARGO) __stwb(cargo_to + shift + m, staged_cargo[m]);
                        }
                    }
                    slot = run_end;
                }
                return;
            }
            Bits *keys_to = results.sorted + first_index();
            Item *cargo_to = static_cast<Item *>(results.cargo.to) + first_index();
#pragma unroll
            for (int i = 0; i < ITEMS; i++) {
                const Bits key = staged_keys[first_index() + i * WARP];
                const uint64_t shift = shift_of(key);
                __stwb(keys_to + shift + i * WARP, key);
                if constexpr (HAS_CARGO)
                    __stwb(cargo_to + shift + i * WARP, staged_cargo[first_index() + i * WARP]);
            }
            return;
        }
#pragma unroll 2
        for (uint32_t slot = threadIdx.x; slot < size; slot += blockDim.x) {
            const Bits key = staged_keys[slot];
            if constexpr (HAS_CARGO)
                results.put(slot + shift_of(key), key, staged_cargo[slot]);
            else
                results.sorted[slot + shift_of(key)] = key;
        }
    }
};

// `starts` holds, for each segment, position and digit, where those keys start in the output.
template <class Bits, class Item>
__device__ __forceinline__ void sort_tile(const Pass &pass, const Tile &tile, uint32_t tile_number,
                                          StableOrder<Bits> order, const uint64_t *starts, Report *reports) {
    using Sorter = TileSorter<Bits, Item>;
    extern __shared__ uint64_t dynamic_shared[];
    __shared__ uint64_t shifts[DIGITS];
    __shared__ uint32_t ends[DIGITS];
    __shared__ uint32_t warp_totals[PASS_THREADS / WARP];
    auto *counters = reinterpret_cast<uint32_t (*)[DIGITS]>(dynamic_shared);
    auto *staged_keys = reinterpret_cast<Bits *>(counters + blockDim.x / WARP);
    auto *staged_cargo = reinterpret_cast<Item *>(staged_keys + blockDim.x * Sorter::ITEMS);
    Sorter sorter = {pass, tile, order, staged_keys, staged_cargo, counters, {}, {}};

    sorter.load_and_count();
    __syncthreads();

    const uint32_t digit = threadIdx.x;
    const bool has_digit = digit < DIGITS;
    const bool opens_segment = tile_number == tile.first_of_segment;
    const uint32_t count = has_digit ? sorter.sum_counters(digit) : 0;
    if (has_digit && !opens_segment)
        reports[size_t{tile_number} * DIGITS + digit].publish(pass.number, count);
    const uint32_t first_slot = block_exclusive_sum(count, warp_totals).before;
    if (has_digit)
        sorter.turn_counters_into_slots(digit, first_slot);
    __syncthreads();

    sorter.stage();

    if (has_digit) {
        const uint64_t start = opens_segment
                                   ? starts[(size_t{tile.segment} * sizeof(Bits) + pass.position) * DIGITS + digit]
                                   : look_back(reports + digit, tile_number, tile.first_of_segment, pass.number);
        reports[size_t{tile_number} * DIGITS + digit].publish(pass.number, Report::IS_END | (start + count));
        shifts[digit] = start - first_slot;
        if (WRITE_MODE >= 8) ends[digit] = first_slot + count;
    }
    __pipeline_wait_prior(0);
    __syncthreads();

    sorter.write_out(shifts, ends);
}

// One cooperative launch makes all the passes of a route. Blocks draw tiles by ticket, so every tile that one waits
// for is already being worked on.
template <class Bits, class Item>
__global__ __launch_bounds__(PASS_THREADS, 2) void make_passes(Route *route, StableOrder<Bits> order, Tiling tiling,
                                                               const uint64_t *starts, Report *reports) {
    __shared__ Pass pass;
    __shared__ Tile tile;
    __shared__ Tile tile_ahead;
    __shared__ uint32_t ticket;
    const uint32_t tiles = tiling.totals().tiles;
    for (uint32_t p = 0; p < route->length; p++) {
        if (p > 0)
            cooperative_groups::this_grid().sync();
        if (threadIdx.x == 0)
            pass = route->passes[p];
        for (;;) {
            if (threadIdx.x == 0) {
                ticket = atomicAdd(&route->next_tile[p], 1);
                tile = tiling.tile(min(ticket, tiles - 1));
                if (PREFETCH & 1) tile_ahead = tiling.tile(min(ticket + PREFETCH_TILES_AHEAD, tiles - 1));
            }
            __syncthreads();
            if (ticket >= tiles)
                break;
            if (PREFETCH & 1) prefetch_tile<Bits>(pass.keys_from, tile_ahead);
            if ((PREFETCH & 2) && pass.cargo.from != nullptr)
                prefetch_tile<Item>(pass.cargo.from, tile);
            sort_tile<Bits, Item>(pass, tile, ticket, order, starts, reports);
            __syncthreads();
        }
    }
}

} // namespace gpuk::radix
