// A scan in one pass, at the speed of a copy, with the same bits on every run.
//
// A team of four warps takes a tile into shared memory, where each thread owns a stretch of consecutive elements:
//
//     1. load        take a ticket, fetch that tile, and mark where pieces start
//     2. sum         each thread sums its stretch, and the team joins those sums
//     3. look back   post the tile's total, and learn the sum of all earlier tiles (tree.cuh)
//     4. scan        each thread goes over its stretch again, starting from all that lies before it
//     5. store       the whole tile; or, for a segmented reduction, only the last result of each piece
//
// A tile spends most of its time waiting, so each multiprocessor holds as many as its shared memory has room for.
#pragma once

#include "kernels/cuda/scan/pieces.cuh"
#include "kernels/cuda/scan/tree.cuh"
#include "kernels/scan.h"

namespace gpuk {

constexpr int MAX_PACKS_PER_THREAD = 15; // always odd, so that a warp's stretches start in different banks
constexpr int MAX_TEAMS = GPUK_HOPPER ? 7 : 1;

// The sum of the earlier chunks of a host array. `error` keeps what their many additions would round away.
template <class T>
struct Carry {
    T sum, error;
};

template <class Op>
struct ScanJob {
    using T = typename Op::Value;
    static_assert(sizeof(Carry<T>) <= SCAN_CARRY_BYTES);

    Op op;
    scan_output output;
    const T *in;
    T *out;
    const Carry<T> *carry_in;
    Carry<T> *carry_out;
    Tiling tiling;
    Pieces pieces;
    Tree tree;
    uint32_t prefetch_tiles; // how far ahead of the loads L2 is filled
};

// A team's shared memory, apart from its tile.
template <class T>
struct TeamBoard {
    static_assert(MAX_PACKS_PER_THREAD * Pack<T>::SIZE <= 64, "a thread's heads fit one word");

    Barrier landed;
    Ticket ticket;
    Run<T> warp_totals[TEAM_WARPS];
    Run<T> level_totals[LEVELS];
    HeadBits<TEAM_THREADS * MAX_PACKS_PER_THREAD * Pack<T>::SIZE> heads;
};

// A thread's consecutive slots.
template <class T>
struct Stretch {
    Pack<T> *packs;
    int pack_count;
    uint64_t heads;
};

// ---- 1. Load ----

// A block stops drawing after its first ticket past the end, so the number of draws is known beforehand.
template <class Op>
__device__ Ticket next_ticket(const ScanJob<Op> &job, Ticket previous) {
    if (previous.number() >= job.tiling.tiles)
        return previous;
    return job.tiling.tiles == 1 ? Ticket{0} : job.tree.draw();
}

// For the team's leader. On Hopper a block's teams load in turn. With one load under way per multiprocessor, tiles
// land nearly in the order of their tickets, and few wait long for an earlier one. The prefetch keeps memory busy.
template <class Op, class T>
__device__ void take_tile(const ScanJob<Op> &job, Team team, TeamBoard<T> *boards, T *slots, uint32_t round) {
    TeamBoard<T> &board = boards[team.index];
#if GPUK_HOPPER
    TeamBoard<T> &previous = boards[(team.index == 0 ? int(blockDim.x / TEAM_THREADS) : team.index) - 1];
    previous.landed.wait((team.index == 0 ? round - 1 : round) % 2);
    const Ticket ticket = next_ticket(job, previous.ticket);
    board.ticket = ticket;
    if (ticket.number() >= job.tiling.tiles) {
        board.landed.arrive();
        return;
    }
    request_packs(job.in, job.tiling[ticket.number()], slots, board.landed);
    if (ticket.number() + job.prefetch_tiles < job.tiling.tiles)
        prefetch_packs(job.in, job.tiling[ticket.number() + job.prefetch_tiles]);
#else
    board.ticket = next_ticket(job, board.ticket);
#endif
}

template <class Op, class T>
__device__ void finish_loading(const ScanJob<Op> &job, Team team, TeamBoard<T> &board, Tile tile, PieceRange pieces,
                               T *slots, uint32_t round) {
    load_edges(team, job.in, tile, job.tiling.slots, job.op.lower(job.op.neutral), slots);
    for_each_piece(team, job.pieces, pieces, tile, [&](size_t, int64_t first_slot, int64_t) {
        if (tile.filled.holds(first_slot))
            board.heads.set(int(first_slot));
    });
#if GPUK_HOPPER
    team.sync();
    board.landed.wait(round % 2);
#else
    load_packs(team, job.in, tile, slots);
    team.sync();
#endif
}

// ---- 2. Sum ----

template <class Op, class T>
__device__ Run<T> sum_stretch(const Op &op, Stretch<T> stretch) {
    Run<T> run = empty_run(op);
#pragma unroll 3
    for (int i = 0; i < stretch.pack_count; i++) {
        const Pack<T> pack = stretch.packs[i];
        const auto heads = uint32_t(stretch.heads >> (i * Pack<T>::SIZE));
#pragma unroll
        for (int j = 0; j < Pack<T>::SIZE; j++)
            run = join(op, run, Run<T>{op.lift(pack[j]), (heads >> j & 1) != 0});
    }
    return run;
}

template <class T>
struct TileSums {
    Run<T> before; // the stretches before this thread's
    Run<T> total;
};

template <class Op, class T>
__device__ TileSums<T> sum_tile(const Op &op, Team team, TeamBoard<T> &board, Stretch<T> stretch) {
    const WarpRuns<T> in_warp = join_across_warp(op, sum_stretch(op, stretch));
    if (lane_index() == 0)
        board.warp_totals[team.warp()] = in_warp.total;
    team.sync();
    TileSums<T> sums = {empty_run(op), empty_run(op)};
#pragma unroll
    for (int warp = 0; warp < TEAM_WARPS; warp++) {
        if (warp == team.warp())
            sums.before = join(op, sums.total, in_warp.before);
        sums.total = join(op, sums.total, board.warp_totals[warp]);
    }
    return sums;
}

// ---- 3. Look back ----

// Returns the run of all earlier tiles. Each warp reads a level of its own, so their waits overlap.
template <class Op, class T>
__device__ Run<T> look_back(const Op &op, const Tree &tree, Team team, TeamBoard<T> &board, Ticket tile, Run<T> total) {
    if (team.leads())
        tree.post(tile, 0, total);
#pragma unroll 1
    for (int level = team.warp(); level < LEVELS; level += TEAM_WARPS) {
        const Run<T> siblings = tree.join_left_siblings(op, tile, level);
        if (lane_index() == 0)
            board.level_totals[level] = siblings;
        // If this waited for the barrier below, each node of level 1 would wait for the one before it.
        if (team.leads() && level == 0 && Tree::is_last_under_ancestor(tile, 1))
            tree.post(tile, 1, join(op, siblings, total));
    }
    team.sync();

    Run<T> earlier = board.level_totals[0];
#pragma unroll 1
    for (int level = 1; Tree::ancestor(tile, level - 1) > 0 && level < LEVELS; level++) {
        if (team.leads() && level > 1 && Tree::is_last_under_ancestor(tile, level))
            tree.post(tile, level, join(op, earlier, total));
        earlier = join(op, board.level_totals[level], earlier);
    }
    return earlier;
}

template <class Op, class T>
__device__ T add_earlier_chunks(const ScanJob<Op> &job, Run<T> run) {
    if (!job.carry_in || run.has_head)
        return run.value;
    return job.op(job.carry_in->sum, job.op(job.carry_in->error, run.value));
}

template <class Op, class T>
__device__ void pass_carry_on(const ScanJob<Op> &job, Run<T> chunk) {
    Carry<T> carry = {chunk.value, job.op.neutral};
    if (job.carry_in && !chunk.has_head) {
        const Carry<T> earlier = *job.carry_in;
        carry.sum = job.op(earlier.sum, chunk.value);
        carry.error = job.op(earlier.error, job.op.rounding_error(earlier.sum, chunk.value));
    }
    *job.carry_out = carry;
}

// ---- 4. Scan ----

// `far` sums the earlier tiles, and `near` this one. Keeping them apart costs each result one rounding at the size of
// `far`, and not one for each element on the way.
template <class Op, class T>
__device__ void scan_stretch(const Op &op, Stretch<T> stretch, T far, T near, bool exclusive) {
#pragma unroll 3
    for (int i = 0; i < stretch.pack_count; i++) {
        Pack<T> pack = stretch.packs[i];
        const auto heads = uint32_t(stretch.heads >> (i * Pack<T>::SIZE));
#pragma unroll
        for (int j = 0; j < Pack<T>::SIZE; j++) {
            if (heads >> j & 1)
                far = near = op.neutral;
            const T before = near;
            near = op(near, op.lift(pack[j]));
            pack[j] = op.lower(op(far, exclusive ? before : near));
        }
        stretch.packs[i] = pack;
    }
}

// ---- 5. Store ----

template <class Op, class T>
__device__ void store_results(const ScanJob<Op> &job, Team team, Tile tile, PieceRange pieces, const T *slots) {
#if GPUK_HOPPER
    fence_for_copy_engine();
#endif
    if (job.output != SCAN_TOTALS) {
        store_warp_share(team, slots, job.tiling.slots, tile, job.out);
        return;
    }
    team.sync();
    for_each_piece(team, job.pieces, pieces, tile, [&](size_t piece, int64_t, int64_t last_slot) {
        if (tile.filled.holds(last_slot))
            job.out[piece] = slots[last_slot];
    });
}

// ---- The kernel ----

template <class Op, class T>
__device__ void scan_tile(const ScanJob<Op> &job, Team team, TeamBoard<T> &board, T *slots, uint32_t round) {
    const Op &op = job.op;
    const Ticket ticket = board.ticket;
    const Tile tile = job.tiling[ticket.number()];
    const PieceRange pieces = job.pieces.touching(job.tiling, ticket.number());
    finish_loading(job, team, board, tile, pieces, slots, round);

    const int pack_count = job.tiling.packs_per_thread;
    const int first_slot = team.rank * pack_count * Pack<T>::SIZE;
    const Stretch<T> stretch = {reinterpret_cast<Pack<T> *>(slots + first_slot), pack_count,
                                board.heads.from_slot(first_slot)};
    const TileSums<T> sums = sum_tile(op, team, board, stretch);

    Run<T> earlier = empty_run(op);
    if (job.tiling.tiles > 1)
        earlier = look_back(op, job.tree, team, board, ticket, sums.total);
    if (job.carry_out && team.leads() && ticket.number() == job.tiling.tiles - 1)
        pass_carry_on(job, join(op, earlier, sums.total));

    const T far = sums.before.has_head ? op.neutral : add_earlier_chunks(job, earlier);
    scan_stretch(op, stretch, far, sums.before.value, job.output == SCAN_EXCLUSIVE);
    store_results(job, team, tile, pieces, slots);
}

template <class Op>
__global__ void __launch_bounds__(MAX_TEAMS *TEAM_THREADS) scan_tiles(const __grid_constant__ ScanJob<Op> job) {
    using T = typename Op::Value;
    extern __shared__ __align__(LINE_BYTES) char tile_memory[];
    __shared__ TeamBoard<T> boards[MAX_TEAMS];
    const Team team;
    TeamBoard<T> &board = boards[team.index];
    T *slots = reinterpret_cast<T *>(tile_memory) + team.index * job.tiling.slots;

    let_next_kernel_start();
    if (team.leads()) {
        board.ticket = {0};
#if GPUK_HOPPER
        board.landed.init(1);
        fence_for_copy_engine();
        if (team.index == 0)
            prefetch_packs(job.in, job.tiling[blockIdx.x]); // hides the wait for the first ticket
#endif
    }
    __syncthreads();
    wait_for_previous_kernel();

    for (uint32_t round = 0;; round++) {
        if (team.leads())
            take_tile(job, team, boards, slots, round);
        board.heads.clear(team);
        team.sync();
        if (board.ticket.number() >= job.tiling.tiles)
            return;
        scan_tile(job, team, board, slots, round);
        if (gridDim.x == job.tiling.tiles) // then each block has one team, and draws once
            return;
        team.sync();
    }
}

} // namespace gpuk
