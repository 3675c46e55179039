"""Times the CPU back end's g(r) beside freud's, on one core, and checks that they agree.

micromamba create -y -p build/freud -c conda-forge freud
build/freud/bin/python benchmarks/rdf_freud.py build/cpu/lib/libgpuk.so
"""

import argparse
import ctypes
import os
import sys
import time
from collections.abc import Callable

import freud
import numpy as np

DENSITY = 0.1  # atoms per cubic angstrom, as in water
BINS = 200
GPUK_F32 = 1


class Result(ctypes.Structure):
    """gpuk_rdf_result"""

    _fields_ = (
        ("g", ctypes.c_void_p),
        ("counts", ctypes.c_void_p),
        ("ideal", ctypes.c_void_p),
        ("reserved", ctypes.c_uint32 * 16),
    )


class Liquid:
    """Uniform atoms in a cube. With no r_max the cutoff is just under half its side, the most that freud allows."""

    def __init__(self, atoms: int, r_max: float | None = None) -> None:
        self.side = (atoms / DENSITY) ** (1 / 3)
        self.r_max = r_max or 0.4999 * self.side
        self.positions = np.random.default_rng(1).uniform(-self.side / 2, self.side / 2, (atoms, 3)).astype(np.float32)

    def by_gpuk(self, library: ctypes.CDLL) -> list[int]:
        g = np.empty(BINS)
        counts = np.empty(BINS, np.uint64)
        cell = self.side * np.eye(3)
        sizes = map(ctypes.c_size_t, (1, len(self.positions), BINS))
        result = ctypes.byref(Result(g.ctypes.data, counts.ctypes.data))
        r_max = ctypes.c_double(self.r_max)
        if library.gpuk_rdf(None, GPUK_F32, *sizes, r_max, cell.ctypes, self.positions.ctypes, result, None):
            sys.exit(library.gpuk_last_error().decode())
        return [int(count) for count in counts]

    def by_freud(self) -> list[int]:
        rdf = freud.density.RDF(BINS, self.r_max).compute((freud.box.Box.cube(self.side), self.positions))
        return [int(count) // 2 for count in rdf.bin_counts]  # freud counts each pair from both ends


def timed(work: Callable[..., list[int]], *arguments: object, runs: int) -> tuple[float, list[int]]:
    """The least processor time of some runs, and the counts."""
    best = float("inf")
    for _ in range(runs):
        start = time.process_time()
        counts = work(*arguments)
        best = min(best, time.process_time() - start)
    return best, counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", help="the path of libgpuk.so")
    os.environ.update(GPUK_BACKEND="cpu", OMP_NUM_THREADS="1")
    library = ctypes.CDLL(parser.parse_args().library)
    library.gpuk_last_error.restype = ctypes.c_char_p
    freud.parallel.set_num_threads(1)

    for name, liquid in ("6,720 atoms to half the cell", Liquid(6720)), ("50,000 atoms to 6 A", Liquid(50_000, 6)):
        ours, our_counts = timed(liquid.by_gpuk, library, runs=9)
        theirs, their_counts = timed(liquid.by_freud, runs=3)
        if not np.allclose(np.cumsum(our_counts), np.cumsum(their_counts), rtol=1e-4, atol=10):
            sys.exit(f"{name}: the counts differ")
        print(f"{name}: libgpuk {1e3 * ours:.1f} ms, freud {freud.__version__} {1e3 * theirs:.0f} ms", end="")
        print(f", ratio {theirs / ours:.1f}")

    few, many = (timed(Liquid(atoms, 6).by_gpuk, library, runs=9)[0] for atoms in (50_000, 500_000))
    print(f"50,000 and 500,000 atoms to 6 A: libgpuk {1e3 * few:.1f} and {1e3 * many:.1f} ms, ratio {many / few:.1f}")


if __name__ == "__main__":
    main()
