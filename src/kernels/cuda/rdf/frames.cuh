// Frames of atoms sorted in space: what the sort writes and the pair count reads.
//
// Planes cut a frame into layers (z), layers into columns (y), and columns into thin slices (x). The planes stand at
// the quantiles of a sample of the atoms, so a slab or a droplet is cut as finely as a liquid that fills its cell.
// Columns, and the slices in them, follow a snake. Any run of TILE atoms is then a compact tile:
//
//      y ^   | 8 > | 9 > | 10 >| 11 >|      column 2
//        |   |< 7  |< 6  |< 5  |< 4  |      column 1
//        |   | 0 > | 1 > | 2 > | 3 > |      column 0
//        +---------------------------> x
#pragma once

#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/common/warp.cuh"
#include "kernels/rdf.h"

#include <cuda/std/limits>

namespace gpuk::rdf {

constexpr int TILE = 32;

template <class Real>
struct alignas(16) Atom {
    Real x, y, z;
    int index;
};

struct alignas(8) Label {
    int species, molecule;
};

template <class Real>
struct Axis {
    const Real *edges; // pieces + 1 planes; the outer two are the brick's faces, or infinite if the axis is open
    int pieces;
    Real period, inverse_period; // 0 if the axis is open

    // The piece that holds a coordinate; the first and the last take all that lies beyond them.
    __device__ int piece_at(Real coordinate) const {
        int piece = 0;
        for (int left = pieces; left > 1;) {
            const int half = left / 2;
            piece += __ldg(edges + piece + half) <= coordinate ? half : 0;
            left -= half;
        }
        return piece;
    }
};

template <class Real>
struct Grid {
    Axis<Real> axes[3];
    Real bx, cx, cy;  // the cell's skew
    double centre[3]; // of the brick

    __device__ int column(int y, int z) const { return z * axes[1].pieces + (z % 2 ? axes[1].pieces - 1 - y : y); }
    __device__ static bool runs_backwards(int column) { return column & 1; }
    __device__ int slice(int x, int column) const {
        return column * axes[0].pieces + (runs_backwards(column) ? axes[0].pieces - 1 - x : x);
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
