// Frames of atoms sorted into the grid of rdf_grid.h: what the sort writes and the pair count reads.
#pragma once

#include "kernels/cuda/common/hopper.cuh"
#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/common/warp.cuh"
#include "kernels/rdf_grid.h"

namespace gpuk::rdf {

constexpr int TILE = WARP;
constexpr float FAR_SQUARE = 60000; // out of everyone's range, and finite in half precision

// The fourth word makes an atom one 16-byte access in F32. It holds the atom's slice in the sort, and the bits of its
// squared norm in a tile's queue.
template <class Real>
struct alignas(16) Atom {
    Real x, y, z;
    std::conditional_t<sizeof(Real) == 4, int, long long> tag;
};

struct alignas(8) Label {
    int species, molecule;
};

template <class Real>
struct Axis {
    const Real *edges;           // pieces + 1 planes; the outer two are the brick's faces, or infinite
    Real period, inverse_period; // 0 if the axis is open
};

template <class Real>
struct Grid {
    Axis<Real> axes[3];
    rdf_cuts cuts;
    Real bx, cx, cy;  // the cell's skew
    double centre[3]; // of the brick

    __device__ Real edge(int axis, int plane) const { return __ldg(axes[axis].edges + plane); }

    // The piece that holds a coordinate; the first and the last take all that lies beyond them.
    __device__ int piece_at(int axis, Real coordinate) const {
        int piece = 0;
        for (unsigned left = cuts.pieces[axis]; left > 1; left -= left / 2) {
            const int middle = piece + int(left / 2);
            piece = edge(axis, middle) <= coordinate ? middle : piece;
        }
        return piece;
    }
};

template <class Real>
struct SortedFrames {
    int frames;
    int slices;        // room per frame; those that a frame's grid does not use are empty
    Grid<Real> *grids; // one per frame
    int *starts;       // where each slice begins in `atoms`; frames * slices + 1 of them
    Atom<Real> *atoms;
    Label *labels; // beside `atoms`; null if no one needs them
};

} // namespace gpuk::rdf
