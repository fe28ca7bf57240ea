"""Operators under torch.ops.heddle, and the short way past the dispatcher for eager calls."""

from collections.abc import Callable
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

LIBRARY = torch.library.Library("heddle", "DEF")


def is_misaligned(value: object) -> TypeGuard[Tensor]:
    """Weights that are mapped from a safetensors file may start within an element."""
    return isinstance(value, Tensor) and value.data_ptr() % value.element_size() != 0


def is_transformed() -> bool:
    return forward_ad._current_level >= 0 or bool(torch._C._are_functorch_transforms_active())


def is_eager(arguments: tuple[object, ...]) -> bool:
    """Whether the dispatcher has nothing to add but autograd."""
    if torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack() > 0:
        return False
    for it in arguments:
        if isinstance(it, Tensor) and (type(it) not in (Tensor, nn.Parameter) or it.is_meta):
            return False
    return not torch._C._is_tracing()


def needs_gradient(arguments: tuple[object, ...]) -> bool:
    if torch.is_grad_enabled():
        for it in arguments:
            if isinstance(it, Tensor) and it.requires_grad:
                return True
    return False


def autocast(value: object, device_type: str) -> object:
    if isinstance(value, Tensor) and value.is_floating_point():
        if value.dtype != torch.float64 and value.device.type == device_type:
            return value.to(torch.get_autocast_dtype(device_type))
    return value


class Operator:
    """A registered operator. Python kernels cost the dispatcher more than a launch costs Heddle."""

    def __init__(self, schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> None:
        """`fake` makes the outputs, and computes nothing."""
        self.run = run
        self.name = LIBRARY.define(schema)
        LIBRARY.impl(self.name, self.kernel, "CompositeExplicitAutograd")
        self.registered = getattr(torch.ops.heddle, self.name).default
        torch.library.register_fake(self.registered, fake, lib=LIBRARY)
        self.with_autograd: Callable[..., Any] = self.registered
        self.follows_autocast = False

    def kernel(self, *arguments: object) -> Any:
        return self.run(*[it.clone() if is_misaligned(it) else it for it in arguments])

    def __call__(self, x: Tensor, *others: object) -> Any:
        if is_transformed():
            raise NotImplementedError(
                f"heddle.torch.{self.name} supports neither torch.func nor forward-mode derivatives"
            )
        arguments = (x, *others)
        if not is_eager(arguments):
            return self.registered(*arguments)
        if self.follows_autocast and torch._C._is_any_autocast_enabled():
            if torch.is_autocast_enabled(device_type := x.device.type):
                arguments = tuple(autocast(it, device_type) for it in arguments)
        return (self.with_autograd if needs_gradient(arguments) else self.kernel)(*arguments)

    def add_gradient(self, save: Callable[..., None], backward: Callable[..., Any]) -> None:
        def forward(ctx: Any, *arguments: object) -> Any:
            output = self.kernel(*arguments)
            save(ctx, arguments, output)
            return output

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(f"heddle_{self.name}", (torch.autograd.Function,), methods)
        self.with_autograd = function.apply
        torch.library.register_autograd(self.registered, backward, setup_context=save, lib=LIBRARY)

    def add_autocast(self) -> None:
        """`register_autocast` would fix one dtype, where this follows the region's."""

        def add(device_type: str, key: str) -> None:
            this_kernel = torch.DispatchKeySet(getattr(torch.DispatchKey, key))

            def run(*arguments: object) -> object:
                with torch._C._ExcludeDispatchKeyGuard(this_kernel):
                    return self.registered(*(autocast(it, device_type) for it in arguments))

            LIBRARY.impl(self.name, run, key)

        add("cpu", "AutocastCPU")
        add("cuda", "AutocastCUDA")
        self.follows_autocast = True
