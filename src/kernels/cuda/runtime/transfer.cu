// Copies between host memory and the GPU.
//
// The GPU reads only pinned memory, so CUDA copies pageable memory through a pinned buffer, on one thread, at a
// fraction of the bus's speed. Here several threads move pieces, each through two lanes of its own. A lane is a pinned
// buffer and a stream: while the thread copies in host memory for one, the bus works for the other.
//
// A download into a new array would spend most of its time in page faults, as the system clears each page. So threads
// that would wait for the bus have the pages of later downloads mapped instead.
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/cuda/block/types.cuh"
#include "kernels/cuda/runtime/state.cuh"
#include "kernels/support/threads.h"

// Linux has had it since 5.14, but a C library's headers may be older.
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

namespace gpuk {
namespace {

constexpr size_t PIECE_BYTES = 2 << 20; // smaller pieces pay too much for starting each copy
constexpr size_t MAX_THREADS = 16;
constexpr size_t LANES_PER_THREAD = 2;
constexpr size_t SMALL_BYTES = 2 << 20; // below this, waking threads costs more than it gains

// CUDA refuses a copy that starts in pinned memory and leaves it, as one from a partly registered array would.
bool goes_directly(const transfer &move) {
    if (move.row_bytes > 0)
        return false;
    const cudaPointerAttributes first_byte = attributes_of(move.host);
    if (first_byte.type == cudaMemoryTypeUnregistered)
        return move.bytes <= SMALL_BYTES;
    static const auto range_of =
        reinterpret_cast<decltype(&cuMemGetAddressRange)>(driver_function("cuMemGetAddressRange"));
    const auto address = CUdeviceptr(first_byte.devicePointer);
    CUdeviceptr start = 0;
    size_t bytes = 0;
    return range_of(&start, &bytes, address) == CUDA_SUCCESS && address + move.bytes <= start + bytes;
}

cudaError_t queue_copy(const transfer &move, char *host, size_t first, size_t bytes, cudaStream_t stream) {
    char *device = move.device + first;
    return cudaMemcpyAsync(move.to_device ? device : host, move.to_device ? host : device, bytes, cudaMemcpyDefault,
                           stream);
}

// Copies bytes [first, first + bytes) of the transfer, counted without gaps, between the host array and `pinned`.
void copy_on_host(const transfer &move, size_t first, size_t bytes, char *pinned) {
    for (size_t done = 0; done < bytes;) {
        char *host = move.host + first + done;
        size_t run = bytes - done;
        if (move.row_bytes > 0) {
            const size_t row = (first + done) / move.row_bytes;
            const size_t within_row = (first + done) % move.row_bytes;
            host = move.host + row / move.rows_per_plane * move.plane_pitch +
                   row % move.rows_per_plane * move.row_pitch + within_row;
            run = std::min(run, move.row_bytes - within_row);
        }
        std::memcpy(move.to_device ? pinned + done : host, move.to_device ? host : pinned + done, run);
        done += run;
    }
}

// A piece on its way through a lane.
struct Piece {
    const TransferLane *lane;
    const transfer *move = nullptr; // none while the lane is free
    size_t first = 0, bytes = 0;
};

cudaError_t start_piece(const Piece &piece) {
    if (piece.move->to_device)
        copy_on_host(*piece.move, piece.first, piece.bytes, piece.lane->pinned);
    return queue_copy(*piece.move, piece.lane->pinned, piece.first, piece.bytes, piece.lane->stream);
}

cudaError_t finish_piece(Piece &piece) {
    const transfer *move = std::exchange(piece.move, nullptr);
    const cudaError_t error = move ? cudaStreamSynchronize(piece.lane->stream) : cudaSuccess;
    if (move && !move->to_device && error == cudaSuccess)
        copy_on_host(*move, piece.first, piece.bytes, piece.lane->pinned);
    return error;
}

// Hands out the pieces of some transfers to any threads. Its tickets go round the transfers, so that uploads and
// downloads share the time.
class PieceList {
public:
    size_t count = 0;

    void add(const transfer &move) {
        transfers.push_back(move);
        count += ceil_div(move.bytes, PIECE_BYTES);
        most_pieces = std::max(most_pieces, ceil_div(move.bytes, PIECE_BYTES));
    }

    // Gives the piece its transfer and its bytes. False if none is left.
    bool take(Piece &piece) {
        for (size_t ticket = 0; (ticket = next_ticket++) < most_pieces * transfers.size();) {
            const transfer &move = transfers[ticket % transfers.size()];
            if (const size_t first = ticket / transfers.size() * PIECE_BYTES; first < move.bytes) {
                piece = {piece.lane, &move, first, std::min(PIECE_BYTES, move.bytes - first)};
                return true;
            }
        }
        return false;
    }

private:
    std::vector<transfer> transfers;
    size_t most_pieces = 0;
    std::atomic<size_t> next_ticket{0};
};

// This changes no byte, and where it fails the pages just come later. Huge pages are as large as pieces, so the range
// starts where one would: two threads would otherwise each clear the page that they share.
bool map_next_piece(PieceList &list) {
    Piece piece = {};
    if (!list.take(piece))
        return false;
    const auto array = reinterpret_cast<uintptr_t>(piece.move->host);
    const uintptr_t start = round_up(array, PIECE_BYTES) + piece.first;
    if (const uintptr_t end = std::min(start + PIECE_BYTES, array + piece.move->bytes); start < end)
        madvise(piece.move->host + (start - array), end - start, MADV_POPULATE_WRITE);
    return true;
}

struct PieceWork {
    const QueueState &state;
    PieceList to_copy, to_map;
    std::atomic<cudaError_t> error{cudaSuccess};

    void note(cudaError_t outcome) {
        if (outcome != cudaSuccess)
            error = outcome;
    }
};

void move_pieces(void *shared, size_t thread, size_t worker) {
    PieceWork &work = *static_cast<PieceWork *>(shared);
    if (worker > 0) { // worker 0 is the calling thread, which is set up already
        cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
        cudaThreadExchangeStreamCaptureMode(&mode);
        work.note(cudaSetDevice(work.state.device.index));
    }
    Piece newer = {&work.state.lanes[LANES_PER_THREAD * thread]};
    Piece older = {&work.state.lanes[LANES_PER_THREAD * thread + 1]};
    while (work.error == cudaSuccess && work.to_copy.take(newer)) {
        work.note(start_piece(newer));
        if (work.to_map.count > 0 && older.move && cudaStreamQuery(older.lane->stream) == cudaErrorNotReady)
            map_next_piece(work.to_map);
        work.note(finish_piece(older));
        std::swap(newer, older);
    }
    work.note(finish_piece(older));
    while (work.to_copy.count == 0 && map_next_piece(work.to_map)) {
    }
}

void open_lanes(QueueState &state, size_t count) {
    state.lanes.resize(std::max(count, state.lanes.size()));
    for (size_t i = 0; i < count; i++) {
        TransferLane &lane = state.lanes[i];
        if (!lane.stream)
            check(cudaStreamCreateWithFlags(&lane.stream, cudaStreamNonBlocking));
        if (!lane.pinned)
            check(cudaMallocHost(&lane.pinned, PIECE_BYTES));
    }
}

} // namespace

gpuk_status run_transfers(backend_queue *queue, size_t count, const transfer *transfers) {
    return guarded(queue, [&](Queue &) {
        QueueState &state = state_of(queue);
        std::vector<transfer> direct;
        PieceWork work{state, {}, {}};
        for (const transfer *move = transfers; move < transfers + count; move++) {
            if (!goes_directly(*move))
                (move->device ? work.to_copy : work.to_map).add(*move);
            else if (move->device)
                direct.push_back(*move);
        }
        const size_t pieces = work.to_copy.count > 0 ? work.to_copy.count : work.to_map.count;
        const size_t threads = std::min({pieces, MAX_THREADS, state.thread_count});
        open_lanes(state, LANES_PER_THREAD * threads);

        for (const transfer &move : direct)
            check(queue_copy(move, move.host, 0, move.bytes, state.side_stream));
        parallel_for(queue, threads, move_pieces, &work);
        check(cudaStreamSynchronize(state.side_stream));
        check(work.error);
    });
}

} // namespace gpuk
