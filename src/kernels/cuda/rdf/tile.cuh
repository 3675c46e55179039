// One warp's tile of atoms, and how it meets the atoms round it.
//
// The warp reads a run 32 atoms at a time, and keeps those in reach of the tile's box. In F32 they queue up, and each
// full 32 meet the tile on the tensor cores. That expands |a - b|^2 about the box's centre, which loses digits when
// the two are close, so atoms near the box take plain differences instead. In F64 all do.
#pragma once

#include "kernels/cuda/rdf/histogram.cuh"
#include "kernels/cuda/rdf/squares.cuh"
#include "kernels/cuda/rdf/survey.cuh"

namespace gpuk::rdf {

// A ring: up to 31 atoms wait in it while 32 more arrive. Nothing waits in F64, so there it is half as long.
template <class Real, bool LABELLED>
struct AtomQueue {
    static constexpr int SIZE = sizeof(Real) == sizeof(float) ? 64 : 32;
    Atom<Real> atoms[SIZE];
    alignas(16) Label labels[LABELLED ? SIZE : 2];
};

template <class Real>
__device__ Real norm_squared(Real x, Real y, Real z) {
    return x * x + y * y + z * z;
}

// How far an offset from the centre lies outside an interval, in units of RDF_REACH.
__device__ inline float gap(float offset, float half) {
    return __saturatef(fmaf(fabsf(offset), 1.0F / RDF_REACH, half * (-1.0F / RDF_REACH)));
}

__device__ inline double gap(double offset, double half) {
    return fmax(fabs(offset) - half, 0.0) / RDF_REACH;
}

template <class Real>
__device__ Interval<Real> warp_interval(Real low, Real high) {
    for (int distance = 16; distance > 0; distance /= 2) {
        low = fmin(low, __shfl_xor_sync(ALL_LANES, low, distance));
        high = fmax(high, __shfl_xor_sync(ALL_LANES, high, distance));
    }
    low = __shfl_sync(ALL_LANES, low, 0); // This shows the compiler that all lanes agree.
    high = __shfl_sync(ALL_LANES, high, 0);
    // A stray atom far away must not round the interval's near end inward.
    const Real slack = cuda::std::numeric_limits<Real>::epsilon() * (fabs(low) + fabs(high));
    return {(low + high) / 2, (high - low) / 2 + slack};
}

template <class Real, Method METHOD>
class Tile {
public:
    static constexpr bool LABELLED = METHOD != Method::PLAIN;
    using WarpQueue = AtomQueue<Real, LABELLED>;

    Box<Real> box;

    // The tile is the atoms from `first` on, of a frame that ends at `end`. A short tile repeats its last atom.
    __device__ Tile(const SortedFrames<Real> &sorted, int first, int end, Real reach, Real cell_size, WarpQueue &queue,
                    Histogram<Real, METHOD> &histogram)
        : sorted(sorted), queue(queue), histogram(histogram), first(first), last(min(first + TILE, end) - 1),
          reach_squared(reach * reach / (RDF_REACH * RDF_REACH)) {
        Atom<Real> mine[PER_LANE];
        for (int k = 0; k < PER_LANE; k++)
            mine[k] = sorted.atoms[own(k * 32 + lane_index())];
        const Atom<Real> &a = mine[0];
        const Atom<Real> &b = mine[PER_LANE - 1];
        box = {warp_interval(fmin(a.x, b.x), fmax(a.x, b.x)), warp_interval(fmin(a.y, b.y), fmax(a.y, b.y)),
               warp_interval(fmin(a.z, b.z), fmax(a.z, b.z))};
        if constexpr (TENSOR_CORES) {
            choose_near_limit(cell_size);
            load_rows(mine);
        }
    }

    __device__ void meet_run(int begin, int end, Vector<Real> shift) {
        const Vector<Real> to_centre = {shift.x - box.x.centre, shift.y - box.y.centre, shift.z - box.z.centre};
        for (int next = begin; next < end; next += 32) {
            const int index = next + lane_index();
            const Atom<Real> atom = sorted.atoms[min(index, end - 1)];
            const Label label = LABELLED ? sorted.labels[min(index, end - 1)] : Label{};
            const Vector<Real> offset = {atom.x + to_centre.x, atom.y + to_centre.y, atom.z + to_centre.z};
            const Real gap_squared =
                norm_squared(gap(offset.x, box.x.half), gap(offset.y, box.y.half), gap(offset.z, box.z.half));
            const bool in_reach = (index < end) & (gap_squared < reach_squared);
            const bool near = !TENSOR_CORES | (gap_squared < near_squared) | (index <= last);
            if (__any_sync(ALL_LANES, in_reach & near)) {
                const Atom<Real> image = {atom.x + shift.x, atom.y + shift.y, atom.z + shift.z, index};
                meet_by_differences(pack(in_reach & near, free_half(), image, label));
            }
            if constexpr (TENSOR_CORES) {
                const int norm = __float_as_int(norm_squared(offset.x, offset.y, offset.z));
                tail += pack(in_reach & !near, tail, {offset.x, offset.y, offset.z, norm}, label);
                if (tail - head >= 32) {
                    meet_on_tensor_cores();
                }
            }
        }
    }

    // Meets the atoms that still wait.
    __device__ void finish() {
        if constexpr (TENSOR_CORES) {
            if (tail > head) {
                pack(lane_index() < head + 32 - tail, tail, {0, 0, 0, __float_as_int(FAR_SQUARE)}, Label{});
                meet_on_tensor_cores();
            }
        }
    }

private:
    static constexpr bool TENSOR_CORES = sizeof(Real) == sizeof(float);
    static constexpr int PER_LANE = TILE / 32;

    __device__ int own(int k) const { return min(first + k, last); }
    __device__ static int wrapped(int place) { return place & (WarpQueue::SIZE - 1); }
    __device__ int free_half() const { return wrapped(head + 32); }

    // The expansion errs by about epsilon * radius^2 / r. That is worse than the rounding of the coordinates
    // themselves, epsilon * size, when r is under radius^2 / size.
    __device__ void choose_near_limit(float cell_size) {
        const float radius = root(norm_squared(box.x.half, box.y.half, box.z.half));
        const float size = fmaxf(root(norm_squared(box.x.centre, box.y.centre, box.z.centre)) - radius, cell_size);
        const float limit = radius * fminf(__fdividef(radius, size), 1) / RDF_REACH;
        near_squared = radius < MAX_TILE_RADIUS ? limit * limit : INFINITY;
    }

    // Passes the tile through the empty queue, to get it in the layout of the tensor cores.
    __device__ void load_rows(const Atom<Real> mine[]) {
        for (int k = 0; k < PER_LANE; k++) {
            const Vector<float> a = {mine[k].x - box.x.centre, mine[k].y - box.y.centre, mine[k].z - box.z.centre};
            queue.atoms[k * 32 + lane_index()] = {-2 * a.x, -2 * a.y, -2 * a.z,
                                                  __float_as_int(norm_squared(a.x, a.y, a.z))};
        }
        __syncwarp();
        for (int eighth = 0; eighth < TILE / 8; eighth++) {
            rows[eighth] = Rows::of(component(8 * eighth));
            row_labels[eighth] = LABELLED ? sorted.labels[own(8 * eighth + lane_index() / 4)] : Label{};
        }
        __syncwarp();
    }

    // This lane's number out of the eight queued atoms from `place` on.
    __device__ float component(int place) const {
        return reinterpret_cast<const float *>(queue.atoms + place)[lane_index()];
    }

    // Packs the atoms of the lanes that keep theirs into the queue, and tells how many those are.
    __device__ int pack(bool keep, int from, Atom<Real> atom, Label label) {
        const unsigned keepers = __ballot_sync(ALL_LANES, keep);
        const int place = wrapped(from + __popc(keepers & ((1U << lane_index()) - 1)));
        if (keep) {
            queue.atoms[place] = atom;
            if constexpr (LABELLED) {
                queue.labels[place] = label;
            }
        }
        return __popc(keepers);
    }

    // The tile against the atoms in the half of the queue where none wait. A pair counts from its earlier atom.
    __device__ void meet_by_differences(int count) {
        __syncwarp();
        for (int k = 0; k < PER_LANE; k++) {
            const int index = first + k * 32 + lane_index();
            const Atom<Real> mine = sorted.atoms[min(index, last)];
            const Label my_label = LABELLED ? sorted.labels[min(index, last)] : Label{};
#pragma unroll(TENSOR_CORES ? 1 : 4)
            for (int place = free_half(); place < free_half() + count; place++) {
                const Atom<Real> other = queue.atoms[place];
                const Real square = norm_squared(other.x - mine.x, other.y - mine.y, other.z - mine.z);
                histogram.add(index < other.index ? square : FAR_SQUARE, my_label,
                              LABELLED ? queue.labels[place] : Label{});
            }
        }
        __syncwarp();
        histogram.spend(count * TILE);
    }

    // The tile against the 32 atoms at the head of the queue.
    __device__ void meet_on_tensor_cores() {
        __syncwarp();
        Columns columns[4];
        for (int eighth = 0; eighth < 4; eighth++) {
            columns[eighth] = Columns::of(component(wrapped(head) + 8 * eighth));
        }
#pragma unroll
        for (int eighth = 0; eighth < 4; eighth++) {
            const Label *labels = queue.labels + wrapped(head) + 8 * eighth + 2 * (lane_index() % 4);
            const Label left = LABELLED ? labels[0] : Label{};
            const Label right = LABELLED ? labels[1] : Label{};
#pragma unroll
            for (int row = 0; row < TILE / 8; row += 2) {
                const float4 squares = squared_distances(rows[row], rows[row + 1], columns[eighth]);
                histogram.add(squares.x, row_labels[row], left);
                histogram.add(squares.y, row_labels[row], right);
                histogram.add(squares.z, row_labels[row + 1], left);
                histogram.add(squares.w, row_labels[row + 1], right);
            }
        }
        __syncwarp();
        head += 32;
        histogram.spend(32 * TILE);
    }

    const SortedFrames<Real> &sorted;
    WarpQueue &queue;
    Histogram<Real, METHOD> &histogram;
    int first, last;
    Real reach_squared, near_squared = 0; // in units of RDF_REACH
    int head = 0, tail = 0;
    Rows rows[TILE / 8];
    Label row_labels[TILE / 8];
};

} // namespace gpuk::rdf
