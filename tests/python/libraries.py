"""The libraries of arrays that the tests run on. Each moves NumPy's arrays there and back."""

import ctypes
import importlib
import os
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from heddle import _core

EMULATED = os.environ.get("HEDDLE_TEST_EMULATED")  # The emulator's device, if it is on the path.
NEEDED = os.environ.get("HEDDLE_TEST_NEEDS", "").split(",")  # Their tests may not be skipped.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def need(name):
    if name in NEEDED:
        return importlib.import_module(name)
    return pytest.importorskip(name)


def run_python(*arguments, **options):
    """Gives its standard output. pytest shows its errors, after a timeout too."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def integers(*shape, dtype=np.float32, seed=0):
    """Small ones, whose products and sums are exact."""
    return np.asarray(np.random.default_rng([seed, *shape]).integers(-2, 3, shape)).astype(dtype)


def dtype_called(name):
    return np.dtype(getattr(ml_dtypes, name, name))


class NumPy:
    on_gpu = False
    has_fp8 = True

    def put(self, array):
        return array.copy()

    def get(self, array):
        assert type(array) is np.ndarray
        return array

    def require_writable(self):
        pass


class PyTorch(NumPy):
    def __init__(self, device):
        self.torch = need("torch")
        self.device, self.on_gpu = device, device != "cpu"
        if self.on_gpu and not self.torch.cuda.is_available():
            pytest.skip("PyTorch has no GPU")

    def put(self, array):
        bits = self.torch.from_numpy(array.copy().view(f"i{array.itemsize}"))
        return bits.view(getattr(self.torch, array.dtype.name)).to(self.device)

    def get(self, array):
        assert array.device.type == self.device
        bits = array.cpu().view(getattr(self.torch, f"int{8 * array.itemsize}"))
        return bits.numpy().view(dtype_called(str(array.dtype).removeprefix("torch.")))


class CuPy(NumPy):
    on_gpu = True
    has_fp8 = False

    def __init__(self):
        self.cupy = need("cupy")
        if not self.cupy.is_available():
            pytest.skip("CuPy has no GPU")

    def put(self, array):
        return self.cupy.asarray(array)

    def get(self, array):
        return array.get()


class Jax(NumPy):
    def __init__(self):
        self.jax = need("jax")
        self.on_gpu = self.jax.default_backend() != "cpu"

    def put(self, array):
        return self.jax.numpy.asarray(array)

    def get(self, array):
        assert isinstance(array, self.jax.Array)
        return np.asarray(array)

    def require_writable(self):
        pytest.skip("JAX's arrays are immutable")


class Bare:
    """An array that has DLPack and nothing else. It notes the streams that it is asked to order."""

    def __init__(self, array):
        self.array, self.streams = array, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream=None, **options):
        self.streams.append(stream)
        return self.array.__dlpack__(**options)

    def on_host(self):
        """An emulated GPU's memory is the host's."""
        address, name, shape, *_ = _core._unpack(self.array.__dlpack__(max_version=(1, 0)))
        dtype = dtype_called(name)
        memory = (ctypes.c_char * (int(np.prod(shape)) * dtype.itemsize)).from_address(address)
        return np.frombuffer(memory, dtype).reshape(shape)


from_dlpack = Bare


class OnlyDLPack(NumPy):
    def __init__(self, device="cpu"):
        self.device, self.on_gpu = device, device != "cpu"

    def put(self, array):
        result = Bare(_core._allocate(array.shape, array.dtype.name, self.device))
        result.on_host()[...] = array
        return result

    def get(self, array):
        return array.on_host().copy()


LIBRARIES = (
    {"emulated": lambda: OnlyDLPack(EMULATED)}
    if EMULATED
    else {
        "numpy": NumPy,
        "dlpack": OnlyDLPack,
        "torch": lambda: PyTorch("cpu"),
        "torch_gpu": lambda: PyTorch("cuda"),
        "cupy": CuPy,
        "jax": Jax,
    }
)
