// Direct summation for small systems, as a persistent kernel: one launch takes thousands of steps, since a step takes
// less time than a launch does. The force loop is the all-pairs one of Nyland, Harris and Prins (GPU Gems 3, ch. 31).
//
// Each block owns a few bodies and keeps a copy of all of them in shared memory. For each force evaluation the owners
// send their new positions through global memory, and every block receives them all. What is new is that this needs
// no grid barrier and no fence: it is a flag-in-data exchange, as in NCCL's LL protocol. Data and flag are written by
// one atomic store, so a reader that sees the flag has the data too.
#include "kernels/cuda/arch/tunings.cuh"
#include "kernels/cuda/nbody/methods.cuh"
#include "kernels/cuda/ptx/atomic_b128.cuh"

namespace gpuk::nbody {
namespace {

constexpr int MAX_THREADS = 512;
constexpr int MAX_WARPS = MAX_THREADS / WARP;
constexpr size_t PATH_BODIES = 1 << 14; // The most that one launch records: they stay in the caches.
constexpr int POLLED_AT_ONCE = 2;       // Bodies for each thread.
constexpr int UNROLL = 4;               // Pairs in flight, since one alone is a long chain of dependent instructions.

// The block's copy ends in bodies without mass, so that every thread sums equally many.
__host__ __device__ constexpr int padded_count(int n, int threads, int owned) {
    return round_up(n, threads / owned * UNROLL);
}

// Twelve bytes of a position. The flag is the number of the evaluation that it is for, from 1.
struct alignas(16) Packet {
    uint32_t words[3];
    uint32_t flag;
};

// Even and odd evaluations have a buffer each. Two are enough: a block sends k + 2 only after it has received k + 1
// from every block, and a block sends k + 1 only after it has read all of k.
template <class T>
struct Exchange {
    static constexpr int PACKETS = AXES * sizeof(T) / sizeof(Packet::words); // For one body.
    Packet *packets;
    int n;

    __device__ Packet *address(uint32_t flag, int body, int packet) const {
        return packets + (int(flag % 2) * PACKETS + packet) * n + body;
    }

    __device__ void send(uint32_t flag, int body, const T (&position)[AXES]) const {
#pragma unroll
        for (int k = 0; k < PACKETS; k++) {
            Packet packet = {{}, flag};
            memcpy(packet.words, reinterpret_cast<const char *>(position) + k * sizeof packet.words,
                   sizeof packet.words);
            store_b128(address(flag, body, k), packet);
        }
    }

    __device__ bool try_receive(uint32_t flag, int body, T (&position)[AXES]) const {
        bool arrived = true;
#pragma unroll
        for (int k = 0; k < PACKETS; k++) {
            const Packet packet = load_b128(address(flag, body, k));
            memcpy(reinterpret_cast<char *>(position) + k * sizeof packet.words, packet.words, sizeof packet.words);
            arrived &= packet.flag == flag;
        }
        return arrived;
    }
};

// Waits for this thread's part of the positions, and returns their largest exponent.
template <class T>
__device__ int receive_all(const Exchange<T> &exchange, uint32_t flag, Body<T> *bodies) {
    const int threads = int(blockDim.x);
    int longest = NBODY_NO_EXPONENT;
    for (int first = int(threadIdx.x); first < exchange.n; first += POLLED_AT_ONCE * threads) {
        T positions[POLLED_AT_ONCE][AXES];
        for (bool arrived = false; !arrived;) {
            arrived = true;
#pragma unroll
            for (int k = 0; k < POLLED_AT_ONCE; k++)
                if (first + k * threads < exchange.n)
                    arrived &= exchange.try_receive(flag, first + k * threads, positions[k]);
        }
#pragma unroll
        for (int k = 0; k < POLLED_AT_ONCE; k++) {
            if (first + k * threads < exchange.n) {
                memcpy(bodies[first + k * threads].position, positions[k], sizeof positions[k]);
                longest = max(longest, longest_of(positions[k]));
            }
        }
    }
    return longest;
}

// Every thread gets the result. The block must synchronise before it reuses `of_warp`.
__device__ inline int block_max(int value, int *of_warp) {
    const int largest = warp_max(value);
    if (lane_index() == 0)
        of_warp[warp_index()] = largest;
    __syncthreads();
    return warp_max(of_warp[lane_index() < int(blockDim.x / WARP) ? lane_index() : 0]);
}

// Masses never change, so they are measured and rescaled once.
template <class T>
__device__ nbody_extent load_masses(const System<T> &system, const nbody_law &law, Body<T> *bodies, int count) {
    __shared__ int of_warp[2][MAX_WARPS];
    int heaviest = NBODY_NO_EXPONENT;
    int lightness = NBODY_NO_EXPONENT;
    for (int j = int(threadIdx.x); j < system.n; j += int(blockDim.x)) {
        heaviest = max(heaviest, exponent_of(system.mass(j)));
        lightness = max(lightness, lightness_of(system.mass(j)));
    }
    const nbody_extent extent = {0, block_max(heaviest, of_warp[0]), block_max(lightness, of_warp[1])};
    const Scale<T> scale(law, extent);
    for (int j = int(threadIdx.x); j < count; j += int(blockDim.x))
        bodies[j] = {{}, j < system.n ? system.mass(j) * scale.mass : T(0)};
    __syncthreads();
    return extent;
}

// The acceleration of body `me` by every `stride`-th from `first`. Positions are rescaled on the way: a fused
// multiply-add costs what the subtraction would, and rounds the same.
template <class T>
__device__ void add_accelerations(const Body<T> *bodies, int count, int me, int first, int stride,
                                  const Scale<T> &scale, T (&sum)[AXES]) {
    const Body<T> here = scale(bodies[me]);
    for (int j = first; j < count; j += UNROLL * stride) {
        T apart[UNROLL][AXES];
        T weight[UNROLL];
#pragma unroll
        for (int k = 0; k < UNROLL; k++) {
            const Body<T> other = bodies[j + k * stride];
            for (int axis = 0; axis < AXES; axis++)
                apart[k][axis] = fma(other.position[axis], scale.length, -here.position[axis]);
            weight[k] = other.mass * inverse_cube(softened_square(apart[k], scale.softening_squared));
        }
#pragma unroll
        for (int k = 0; k < UNROLL; k++)
            for (int axis = 0; axis < AXES; axis++)
                sum[axis] = fma(weight[k], apart[k][axis], sum[axis]);
    }
}

// Adds the sums of the lanes that work for the same body.
template <int OWNED, class T>
__device__ void add_across_warp(T (&sum)[AXES]) {
#pragma unroll
    for (int distance = OWNED; distance < WARP; distance *= 2)
        for (int axis = 0; axis < AXES; axis++)
            sum[axis] += __shfl_xor_sync(ALL_LANES, sum[axis], distance);
}

// The same for the whole block. Its first warp gets the result.
template <int OWNED, class T>
__device__ void add_across_block(T (&sum)[AXES]) {
    __shared__ T of_warp[AXES][MAX_WARPS * OWNED];
    add_across_warp<OWNED>(sum);
    if (blockDim.x == WARP) // the fewest bodies, for which latency is all
        return __syncwarp();
    if (lane_index() < OWNED) {
        for (int axis = 0; axis < AXES; axis++)
            of_warp[axis][warp_index() * OWNED + lane_index()] = sum[axis];
    }
    __syncthreads();
    if (warp_index() > 0)
        return;
    const int count = int(blockDim.x / WARP) * OWNED;
    for (int axis = 0; axis < AXES; axis++) {
        sum[axis] = 0;
#pragma unroll
        for (int first = 0; first < MAX_WARPS * OWNED; first += WARP)
            sum[axis] += first + lane_index() < count ? of_warp[axis][first + lane_index()] : T(0);
    }
    add_across_warp<OWNED>(sum);
}

// Thread t works for the block's body t % OWNED, and the first OWNED threads also move those bodies. With test
// bodies to follow, they record their path.
template <class T, int OWNED>
__global__ void __launch_bounds__(MAX_THREADS, 1)
    take_steps(System<T> system, nbody_law law, const __grid_constant__ nbody_integrator integrator,
               Exchange<T> exchange, SourcePath<T> path) {
    __shared__ int longest_of_warp[MAX_WARPS];
    Body<T> *bodies = &dynamic_shared<Body<T>>();
    const int thread = int(threadIdx.x);
    const int mine = int(blockIdx.x) * OWNED + thread % OWNED;
    const bool owner = thread < OWNED && mine < system.n;

    T position[AXES] = {};
    T velocity[AXES] = {};
    if (owner) {
        system.load(system.positions, mine, position);
        system.load(system.velocities, mine, velocity);
    }
    const int count = padded_count(system.n, int(blockDim.x), OWNED);
    nbody_extent extent = load_masses(system, law, bodies, count);
    Scale<T> scale(law, extent);

    int stage_index = 0;
    for (uint32_t flag = 1; flag <= uint32_t(path.evaluations); flag++) {
        const nbody_stage stage = integrator.stages[stage_index];
        stage_index = stage_index + 1 < integrator.stage_count ? stage_index + 1 : 0;

        int longest = NBODY_NO_EXPONENT;
        if (owner) {
            drift(position, velocity, stage.drift_before);
            longest = longest_of(position);
            if (gridDim.x == 1)
                memcpy(bodies[mine].position, position, sizeof position);
            else
                exchange.send(flag, mine, position);
        }
        if (gridDim.x > 1) {
            __syncthreads(); // Polling any sooner would only hold up the block's own packets.
            longest = receive_all(exchange, flag, bodies);
        }
        longest = block_max(longest, longest_of_warp);
        if (longest != extent.longest) {
            extent.longest = longest;
            scale = Scale<T>(law, extent);
        }

        if (path.bodies && owner) {
            path.bodies[(flag - 1) * system.n + mine] = {{position[0], position[1], position[2]}, system.mass(mine)};
            if (mine == 0)
                path.extents[flag - 1] = extent;
        }

        T sum[AXES] = {};
        add_accelerations(bodies, count, min(mine, system.n - 1), thread / OWNED, int(blockDim.x) / OWNED, scale, sum);
        add_across_block<OWNED>(sum);

        if (owner) {
            for (int axis = 0; axis < AXES; axis++)
                velocity[axis] = advance(velocity[axis], scale.acceleration(law, double(sum[axis])), stage.kick);
            drift(position, velocity, stage.drift_after);
        }
    }

    if (owner) {
        system.store(system.positions, mine, position);
        system.store(system.velocities, mine, velocity);
    }
}

// False if the system is too large for this.
template <class T, int OWNED>
bool try_steps(Queue &queue, const nbody_problem &problem) {
    const int n = int(problem.end);
    const int blocks = ceil_div(n, OWNED);
    const int threads = std::min(round_up(ceil_div(n, UNROLL) * OWNED, WARP), MAX_THREADS);
    const size_t shared_bytes = padded_count(n, threads, OWNED) * sizeof(Body<T>);
    constexpr size_t STATIC_SHARED_BYTES = AXES * MAX_WARPS * OWNED * sizeof(T) + 1024;
    if (blocks > queue.device.multiprocessors ||
        shared_bytes + STATIC_SHARED_BYTES > queue.device.shared_bytes_per_block)
        return false;

    queue.method = "persistent";
    const size_t packet_count = 2 * Exchange<T>::PACKETS * problem.end;
    const Exchange<T> exchange = {scratch<Packet>(queue, packet_count), n};
    const bool followed = problem.end < problem.n;
    const size_t stages = problem.integrator.stage_count;
    const size_t affordable = followed ? PATH_BODIES / (problem.end * stages)
                                       : pairs_per_launch<T>(queue.device) / (problem.end * problem.end * stages);
    const size_t most_steps = std::clamp<size_t>(affordable, 1, 8192);
    SourcePath<T> path = {nullptr, nullptr, n, 0, 0};
    if (followed) {
        path.bodies = scratch<Body<T>>(queue, most_steps * stages * n);
        path.extents = scratch<nbody_extent>(queue, most_steps * stages);
    }
    for (size_t done = 0; done < problem.steps; done += most_steps) {
        path.evaluations = int(std::min(most_steps, problem.steps - done) * stages);
        Shape shape(blocks, threads);
        if (blocks > 1) {
            check(cudaMemsetAsync(exchange.packets, 0, packet_count * sizeof(Packet), queue.stream));
            shape.cooperative();
        }
        launch(queue, take_steps<T, OWNED>, shape.shared(shared_bytes), System<T>(problem), problem.law,
               problem.integrator, exchange, path);
        move_test_bodies(queue, problem, {problem.end, problem.n}, path);
    }
    return true;
}

} // namespace

// One block needs no exchange. Past that, the more blocks the better.
template <class T>
bool try_persistent_steps(Queue &queue, const nbody_problem &problem) {
    if (problem.end <= 16)
        return problem.end <= 8 ? try_steps<T, 8>(queue, problem) : try_steps<T, 16>(queue, problem);
    return problem.end <= size_t(queue.device.tuned->nbody_persistent_bodies_per_sm) * queue.device.multiprocessors &&
           (try_steps<T, 4>(queue, problem) || try_steps<T, 8>(queue, problem) || try_steps<T, 16>(queue, problem));
}

template bool try_persistent_steps<float>(Queue &, const nbody_problem &);
template bool try_persistent_steps<double>(Queue &, const nbody_problem &);

} // namespace gpuk::nbody
