"""NumPy and SciPy under `gpuk run --always`. Whole numbers make every product exact."""

import itertools
import multiprocessing
import os
import subprocess
import sys
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from support import require, taking

require("numpy", "scipy")

import numpy as np
import scipy.linalg

TYPES = (np.float32, np.float64, np.complex64, np.complex128)


def whole(seed: int, rows: int, columns: int, dtype: Any = np.float64) -> Any:
    parts = np.random.default_rng(seed).integers(-9, 10, (2, rows, columns))
    return (parts[0] + 1j * parts[1] if np.issubdtype(dtype, np.complexfloating) else parts[0]).astype(dtype)


def without_blas(a: Any, b: Any) -> Any:
    return (a[:, :, None] * b[None, :, :]).sum(axis=1)


def multiplies(seed: int) -> bool:
    a, b = whole(seed, 60, 50), whole(seed + 1, 50, 40)
    return bool(np.array_equal(a @ b, without_blas(a, b)))


class Products(unittest.TestCase):
    def test_numpy_in_every_type_and_layout(self) -> None:
        layouts: Any = (np.ascontiguousarray, np.asfortranarray, lambda x: np.hstack([x, x])[:, : x.shape[1]])
        for dtype, lay_a, lay_b in itertools.product(TYPES, layouts, layouts):
            a, b = lay_a(whole(1, 37, 29, dtype)), lay_b(whole(2, 29, 41, dtype))
            with taking(2):
                np.testing.assert_array_equal(a @ b, without_blas(a, b))
                np.testing.assert_array_equal(np.dot(a, b), without_blas(a, b))

    def test_scipy_with_every_operation(self) -> None:
        operations = (lambda x: x, lambda x: x.T, lambda x: x.conj().T)
        for dtype, op_a, op_b in itertools.product(TYPES, range(3), range(3)):
            a, b, c = (whole(seed, 23, 23, dtype) for seed in range(3))
            alpha, beta = whole(4, 1, 2, dtype)[0]
            with taking(1):
                found = scipy.linalg.get_blas_funcs("gemm", (a,))(alpha, a, b, beta, c, trans_a=op_a, trans_b=op_b)
            expected = alpha * without_blas(operations[op_a](a), operations[op_b](b)) + beta * c
            np.testing.assert_array_equal(found, expected)

    def test_lapack_on_top(self) -> None:
        a = np.random.default_rng(5).normal(size=(200, 200))
        for q, r in (np.linalg.qr(a), scipy.linalg.qr(a)):
            np.testing.assert_allclose(without_blas(q, r), a, atol=1e-12)

    def test_no_new_warning(self) -> None:
        a = whole(1, 30, 30)
        with np.errstate(all="raise"), taking(1):
            self.assertTrue(np.isfinite(a @ whole(2, 30, 30)).all())

    def test_threads(self) -> None:
        with taking(24), ThreadPoolExecutor(6) as pool:
            self.assertTrue(all(pool.map(multiplies, range(24))))

    def test_forks_while_a_thread_multiplies(self) -> None:
        warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
        with taking(200 + 8), ThreadPoolExecutor(1) as thread:
            busy = thread.map(multiplies, range(200))
            with multiprocessing.get_context("fork").Pool(2, lambda: os.environ.update(GPUK_BACKEND="cpu")) as pool:
                self.assertTrue(all(pool.map_async(multiplies, range(8)).get(timeout=60)))
            self.assertTrue(all(busy))

    def test_a_child_process_with_no_gpu_passes_calls_on(self) -> None:
        program = "import numpy as np; print((np.ones((700, 700)) @ np.ones((700, 700))).min())"
        settings = {"GPUK_BLAS": "", "GPUK_BLAS_REPORT": "1", "GPUK_BACKEND": "", "CUDA_VISIBLE_DEVICES": ""}
        child = subprocess.run(
            [sys.executable, "-c", program], env=os.environ | settings, capture_output=True, text=True, check=True
        )
        self.assertEqual(child.stdout, "700.0\n")
        self.assertRegex(child.stderr, r"made 1 BLAS product\n +1 calls +6.86e\+08 flops +passed on")


if __name__ == "__main__":
    unittest.main()
