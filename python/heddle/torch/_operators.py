"""Registers operators under torch.ops.heddle, without the cost per call of `custom_op`."""

from collections.abc import Callable
from typing import Any, TypeGuard

import torch
from torch import Tensor

LIBRARY = torch.library.Library("heddle", "DEF")


def is_misaligned(value: object) -> TypeGuard[Tensor]:
    """Weights that are mapped from a safetensors file may start within an element."""
    return isinstance(value, Tensor) and value.data_ptr() % value.element_size() != 0


def define(schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    """`fake` makes the outputs, and computes nothing."""

    def kernel(*arguments: object) -> object:
        return run(*[it.clone() if is_misaligned(it) else it for it in arguments])

    name = LIBRARY.define(schema)
    LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"heddle::{name}", fake, lib=LIBRARY)
    return getattr(torch.ops.heddle, name).default


def add_gradient(operator: Any, save: Callable[..., None], backward: Callable[..., Any]) -> None:
    torch.library.register_autograd(operator, backward, setup_context=save, lib=LIBRARY)


def add_autocast(operator: Any) -> None:
    """`register_autocast` would fix one dtype, where this follows the region's."""

    def add(device_type: str, key: str) -> None:
        this_kernel = torch.DispatchKeySet(getattr(torch.DispatchKey, key))

        def cast(value: object) -> object:
            if isinstance(value, Tensor) and value.is_floating_point():
                if value.dtype != torch.float64 and value.device.type == device_type:
                    return value.to(torch.get_autocast_dtype(device_type))
            return value

        def run(*arguments: object) -> object:
            with torch._C._ExcludeDispatchKeyGuard(this_kernel):
                return operator(*map(cast, arguments))

        LIBRARY.impl(operator, run, key)

    add("cpu", "AutocastCPU")
    add("cuda", "AutocastCUDA")


def allows_tf32(x: Tensor) -> bool:
    if x.dtype != torch.float32 or not x.is_cuda:
        return False
    settings = torch.backends.cuda.matmul
    if hasattr(settings, "fp32_precision"):  # From 2.9, where the older name may raise.
        return bool(settings.fp32_precision == "tf32")
    return bool(settings.allow_tf32)


def as_matrix(x: Tensor) -> Tensor:
    return x.flatten(0, -2) if x.dim() > 1 else x[None]
