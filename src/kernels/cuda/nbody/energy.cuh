// Kinetic and potential energy, in double for both types. The share's bodies are cut into tiles. A block takes a
// tile and every few of the tiles before it, and one more block adds the blocks' sums in order.
#pragma once

#include "kernels/cuda/nbody/band.cuh"

namespace gpuk::nbody {

constexpr int ENERGY_TILE = 256; // Also the threads of a block.

struct Energy {
    double kinetic;
    double potential;
};

// Thread 0 gets the result.
__device__ inline Energy block_energy(Energy mine) {
    __shared__ Energy of_warp[ENERGY_TILE / WARP];
    const Energy warp_total = {warp_sum(mine.kinetic), warp_sum(mine.potential)};
    if (lane_index() == 0)
        of_warp[warp_index()] = warp_total;
    __syncthreads();
    const Energy part = lane_index() < ENERGY_TILE / WARP ? of_warp[lane_index()] : Energy{0, 0};
    return {warp_sum(part.kinetic), warp_sum(part.potential)};
}

template <class T>
__device__ double kinetic_energy(const System<T> &system, int i) {
    T velocity[AXES];
    system.load(system.velocities, i, velocity);
    double sum = 0;
    for (const T component : velocity)
        sum += 0.5 * double(system.masses[i]) * double(component) * double(component);
    return sum;
}

// The sum of mass / distance over the first `count` of `others`.
__device__ inline double depth_at(const Body<double> &me, const Body<double> *others, int count,
                                  double softening_squared) {
    double sum = 0;
#pragma unroll 4
    for (int j = 0; j < count; j++) {
        const double apart[AXES] = {others[j].position[0] - me.position[0], others[j].position[1] - me.position[1],
                                    others[j].position[2] - me.position[2]};
        const double squared = softened_square(apart, softening_squared);
        sum = fma(others[j].mass, squared == 0 ? 0 : rsqrt(squared), sum);
    }
    return sum;
}

template <class T>
__global__ void __launch_bounds__(ENERGY_TILE)
    tile_energies(System<T> system, Workspace<T> work, int first_tile, nbody_law law, Energy *of_block) {
    __shared__ Body<double> others[ENERGY_TILE];
    const int thread = int(threadIdx.x);
    const int tile = first_tile + int(blockIdx.x);
    const int i = tile * ENERGY_TILE + thread - work.padding;
    const Scale<double> scale(law, work.extent());
    const Body<double> me = scale(work.bodies[tile * ENERGY_TILE + thread]);

    double depth = 0;
    for (int other_tile = int(blockIdx.y); other_tile <= tile; other_tile += int(gridDim.y)) {
        __syncthreads();
        others[thread] = scale(work.bodies[other_tile * ENERGY_TILE + thread]);
        __syncthreads();
        depth += depth_at(me, others, other_tile < tile ? ENERGY_TILE : thread, scale.units.softening_squared);
    }

    const double kinetic = blockIdx.y == 0 && i < system.n ? kinetic_energy(system, i) : 0;
    const Energy sum = block_energy({kinetic, -me.mass * depth});
    if (thread == 0)
        of_block[blockIdx.y * gridDim.x + blockIdx.x] = {
            sum.kinetic, nbody_restore(&law, sum.potential, scale.units.potential_shift)};
}

static __global__ void __launch_bounds__(ENERGY_TILE) add_energies(const Energy *of_block, int count, double *energy) {
    Energy mine = {0, 0};
    for (int k = int(threadIdx.x); k < count; k += ENERGY_TILE) {
        mine.kinetic += of_block[k].kinetic;
        mine.potential += of_block[k].potential;
    }
    const Energy sum = block_energy(mine);
    if (threadIdx.x == 0) {
        energy[0] = sum.kinetic;
        energy[1] = sum.potential;
    }
}

} // namespace gpuk::nbody
