"""What the binding needs to know of each library of arrays. None is imported here."""

import ctypes
import functools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import _core

Place = tuple[str, int | None]
"""A device, and its current stream's handle: None if the library does not tell it."""

Description = tuple[int, str, Sequence[int], Sequence[int], str, bool, object]
"""Address, dtype, shape, strides in elements, device, whether writable, and what keeps it valid."""

# Up to 13.0, the NVRTC of NVIDIA's wheels finds its second file only if that is loaded already.
for builtins in Path(_core.__file__).parents[1].glob("nvidia/*/lib/libnvrtc-builtins.so.*"):
    ctypes.CDLL(builtins)

# DLPack's device types. Pinned memory is the CPU's, and managed memory its GPU's.
BACK_ENDS = {1: "cpu", 2: "cuda", 3: "cpu", 10: "hip", 11: "cpu", 13: "cuda"}


class Library:
    """Any library that has DLPack."""

    lends_scratch = False

    def device(self, array: Any, name: str) -> str:
        device_type, ordinal = array.__dlpack_device__()
        if device_type not in BACK_ENDS:
            raise ValueError(f"{name} is on {device_type!r}; move it to the CPU, CUDA or ROCm")
        return "cpu" if BACK_ENDS[device_type] == "cpu" else f"{BACK_ENDS[device_type]}:{ordinal}"

    def place(self, array: Any, name: str) -> Place:
        device = self.device(array, name)
        return device, 0 if device == "cpu" else None

    def lend(self, array: Any, name: str, place: Place) -> Description:
        """Describes an array, and has its library order its earlier work before the stream."""
        device = self.device(array, name)
        stream = place[1] if device == place[0] != "cpu" else None
        if stream == 0 and device.startswith("cuda"):
            stream = 1  # DLPack's name for CUDA's default stream.
        try:
            try:
                capsule = array.__dlpack__(stream=stream, max_version=(1, 1), copy=False)
            except TypeError:
                capsule = array.__dlpack__(stream=stream)
        except BufferError as error:
            raise ValueError(f"{name} cannot be shared through DLPack: {error}") from error
        address, dtype, shape, strides, writable, owner = _core._unpack(capsule)
        return address, dtype, shape, strides, device, writable, owner

    def describe(self, array: Any, name: str, place: Place) -> Description:
        """For a call that runs in this library's own order."""
        return self.lend(array, name, place)

    def empty(self, like: Any, shape: Sequence[int], dtype: str, column_major: bool) -> Any:
        """In Heddle's memory, since a library's own arrays may be immutable."""
        return _core._allocate(shape, dtype, self.device(like, "the array"))

    def adopt(self, like: Any, result: Any) -> Any:
        if hasattr(like, "__array_namespace__"):
            module = like.__array_namespace__()
        else:
            module = sys.modules.get(type(like).__module__.partition(".")[0])
        return module.from_dlpack(result) if hasattr(module, "from_dlpack") else result


class Mutable(Library):
    """One whose own arrays Heddle can fill."""

    def new(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        raise NotImplementedError

    def empty(self, like: Any, shape: Sequence[int], dtype: str, column_major: bool) -> Any:
        if column_major:
            return self.new(like, (*shape[:-2], shape[-1], shape[-2]), dtype).swapaxes(-1, -2)
        return self.new(like, shape, dtype)

    def adopt(self, like: Any, result: Any) -> Any:
        return result


@functools.cache
def name_of(dtype: object) -> str:
    """NumPy takes microseconds for this."""
    return str(dtype)


class NumPy(Mutable):
    def device(self, array: Any, name: str) -> str:
        return "cpu"

    def lend(self, array: Any, name: str, place: Place) -> Description:
        # DLPack would refuse the dtypes of ml_dtypes.
        address, read_only = array.__array_interface__["data"]
        size = array.itemsize or 1
        if any(stride % size for stride in array.strides):
            raise ValueError(f"{name} has strides that are not whole elements; copy it first")
        strides = tuple(stride // size for stride in array.strides)
        return address, name_of(array.dtype), array.shape, strides, "cpu", not read_only, array

    def new(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        try:
            return sys.modules["numpy"].empty(shape, dtype)
        except TypeError:
            raise TypeError(f"NumPy has no {dtype}; import ml_dtypes, which adds it") from None


class CuPy(Mutable):
    lends_scratch = True

    def place(self, array: Any, name: str) -> Place:
        stream = sys.modules["cupy"].cuda.get_current_stream(array.device.id)
        return self.device(array, name), stream.ptr

    def new(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype)


class PyTorch(Library):
    """The binding reads tensors itself. This lends them to another library's stream."""


@functools.cache
def instance_of(library: type[Library]) -> Library:
    return library()


def library_of(array_type: type) -> Library | None:
    known = (("torch", "Tensor", PyTorch), ("numpy", "ndarray", NumPy), ("cupy", "ndarray", CuPy))
    for module, name, library in known:
        if issubclass(array_type, getattr(sys.modules.get(module), name, ())):
            return instance_of(library)
    has_dlpack = hasattr(array_type, "__dlpack__") and hasattr(array_type, "__dlpack_device__")
    return instance_of(Library) if has_dlpack else None
