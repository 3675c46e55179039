"""A scan from Python, through ctypes: python3 from_python.py [path of libgpuk.so.1]

The library takes plain addresses, so it works on NumPy's arrays, and on CuPy's and PyTorch's where they lie on the
GPU, without a copy. An array must be contiguous. A default context is ordered with CUDA's default stream, which both
of those use unless told otherwise.
"""

import ctypes
import importlib
import importlib.util
import sys
from typing import Any

GPUK_I64 = 4
GPUK_BACKEND_CPU = 3
N = 100_000
SKIPPED = 77

gpuk = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libgpuk.so.1")
pointer = ctypes.c_void_p
gpuk.gpuk_scan.argtypes = [pointer, ctypes.c_int, ctypes.c_size_t, pointer, pointer, pointer]
gpuk.gpuk_context_backend.argtypes = [pointer]
gpuk.gpuk_last_error.restype = ctypes.c_char_p


def scan_in_place(name: str, values: Any, address: int) -> bool:
    """Scans an array of int64, and compares the result with its own package's."""
    expected = values.cumsum(0)
    if gpuk.gpuk_scan(None, GPUK_I64, len(values), address, address, None) != 0:
        raise RuntimeError(gpuk.gpuk_last_error().decode())
    right = bool((values == expected).all())
    print(f"{name}: the last sum is {int(values[-1])}, {'right' if right else 'WRONG'}")
    return right


def installed(name: str) -> Any:
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


def main() -> int:
    numpy = installed("numpy")
    if not numpy:
        print("this example needs NumPy")
        return SKIPPED
    array = numpy.arange(N, dtype=numpy.int64)
    right = scan_in_place("NumPy", array, array.ctypes.data)

    on_gpu = gpuk.gpuk_context_backend(None) != GPUK_BACKEND_CPU
    if on_gpu and (cupy := installed("cupy")):
        array = cupy.arange(N, dtype=cupy.int64)
        right &= scan_in_place("CuPy", array, array.data.ptr)
    if torch := installed("torch"):
        tensor = torch.arange(N, dtype=torch.int64, device="cuda" if on_gpu and torch.cuda.is_available() else "cpu")
        right &= scan_in_place(f"PyTorch on {tensor.device}", tensor, tensor.data_ptr())
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
