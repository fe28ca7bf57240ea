"""PyTorch's own cuSPARSELt, with a plan that lasts. PyTorch would make one for each call."""

import ctypes
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p

import torch

F16, COMPUTE_F32 = 2, 2
COLUMN_MAJOR, ROW_MAJOR = 1, 2
AS_IS, TRANSPOSED = 0, 1
ALIGNMENT = 16

library = ctypes.CDLL("libcusparseLt.so.0")
handle = (ctypes.c_longdouble * 1024)()  # Opaque, as the descriptors are, and aligned to 16 bytes.
library.cusparseLtInit(handle)


def call(name: str, *arguments: object) -> None:
    given = (c_void_p(it.data_ptr()) if isinstance(it, torch.Tensor) else it for it in arguments)
    if status := getattr(library, f"cusparseLt{name}")(handle, *given):
        raise RuntimeError(f"cusparseLt{name} gave status {status}")


def device_bytes(count: int) -> torch.Tensor:
    return torch.empty(count, dtype=torch.uint8, device="cuda")


class SparseLayer:
    """Multiplies sets of x by their 2:4 weights, as the library's search finds fastest."""

    def __init__(self, x: list[torch.Tensor], weights: list[torch.Tensor], order: int) -> None:
        m, k, n = (c_int64(it) for it in (*x[0].shape, len(weights[0])))
        self.parts = [type(handle)() for _ in range(6)]
        a, b, d, product, algorithm, self.plan = self.parts
        call("StructuredDescriptorInit", a, n, k, k, ALIGNMENT, F16, ROW_MAJOR, 0)
        call("DenseDescriptorInit", b, m, k, k, ALIGNMENT, F16, ROW_MAJOR)
        call("DenseDescriptorInit", d, n, m, m if order == ROW_MAJOR else n, ALIGNMENT, F16, order)
        call("MatmulDescriptorInit", product, AS_IS, TRANSPOSED, a, b, d, d, COMPUTE_F32)
        call("MatmulAlgSelectionInit", algorithm, product, 0)
        call("MatmulPlanInit", self.plan, product, algorithm)

        size, spare = c_size_t(), c_size_t()
        call("SpMMACompressedSize", self.plan, byref(size), byref(spare))
        self.weights = [device_bytes(size.value) for _ in weights]
        for dense, compressed in zip(weights, self.weights):
            call("SpMMACompress", self.plan, dense, compressed, device_bytes(spare.value), None)
        call("MatmulGetWorkspace", self.plan, byref(size))
        self.workspace = device_bytes(max(size.value, 1 << 30))  # The search may split k.
        self.x = x
        self.y = [it.new_empty(m.value, n.value) for it in x]
        if order == ROW_MAJOR:
            self.y = [it.view(n.value, m.value).T for it in self.y]
        self(0, "MatmulSearch")

    def __call__(self, i: int, function: str = "Matmul") -> torch.Tensor:
        alpha, beta = byref(c_float(1)), byref(c_float(0))
        streams = byref(c_void_p(torch.cuda.current_stream().cuda_stream))
        operands = (alpha, self.weights[i], self.x[i], beta, self.y[i], self.y[i])
        call(function, self.plan, *operands, self.workspace, streams, 1)
        return self.y[i]
