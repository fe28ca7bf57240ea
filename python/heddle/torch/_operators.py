"""torch.ops.heddle has operators, which have gradients, and the kernels that they are made of.

A compiler sees through an operator, so its graph keeps only the kernels, and none of the checks,
views or autograd around them. Eager calls pass the dispatcher by, which costs more than a launch.
PyTorch caches graphs on disk, so a released kernel keeps its name, schema and meaning.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, TypeGuard, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from heddle import _core

from ._tensors import allows_tf32

LIBRARY = torch.library.Library("heddle", "DEF")
DECOMPOSED = (
    "this graph has Heddle's kernels, which have no gradients; to train an exported program, do "
    "not decompose its operators"
)

Function = TypeVar("Function", bound=Callable[..., Any])
Gradients = tuple[Tensor | None, ...]


def is_misaligned(value: object) -> TypeGuard[Tensor]:
    """Weights that are mapped from a safetensors file may start within an element."""
    return isinstance(value, Tensor) and value.data_ptr() % value.element_size() != 0


def is_transformed() -> bool:
    return forward_ad._current_level >= 0 or bool(torch._C._are_functorch_transforms_active())


def is_recorded() -> bool:
    return bool(torch.compiler.is_compiling() or torch._C._is_tracing())


def is_eager(arguments: Iterable[object]) -> bool:
    """Whether the dispatcher has nothing to add."""
    if is_recorded() or torch._C._len_torch_dispatch_stack() > 0:
        return False
    for it in arguments:
        if isinstance(it, Tensor) and (type(it) not in (Tensor, nn.Parameter) or it.is_meta):
            return False
    return True


def needs_gradient(*arguments: object) -> bool:
    if torch.is_grad_enabled():
        for it in arguments:
            if isinstance(it, Tensor) and it.requires_grad:
                return True
    return False


def autocast(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """To the type of the region, if the first one's device is in one."""
    if not torch._C._is_any_autocast_enabled():
        return arguments
    if not torch.is_autocast_enabled(kind := arguments[0].device.type):
        return arguments

    def narrow(it: object) -> object:
        if isinstance(it, Tensor) and it.is_floating_point():
            if it.dtype != torch.float64 and it.device.type == kind:
                return it.to(torch.get_autocast_dtype(kind))
        return it

    return tuple(map(narrow, arguments))


class WithoutGradient(torch.autograd.Function):
    """Makes a call whose backward raises for the given reason. Its gradient would else vanish."""

    @staticmethod
    def forward(ctx: Any, why: str, call: Callable[..., Any], *arguments: object) -> Any:
        ctx.why = why
        result = call(*arguments)
        return tuple(result) if isinstance(result, list) else result

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> NoReturn:
        raise NotImplementedError(ctx.why)


def without_gradient(why: str, call: Callable[..., Any], *arguments: object) -> Any:
    if needs_gradient(*arguments):
        return WithoutGradient.apply(why, call, *arguments)
    return call(*arguments)


def define(schema: str, run: Callable[..., Any], key: str) -> Any:
    name = LIBRARY.define(schema)
    LIBRARY.impl(name, run, key)
    return getattr(torch.ops.heddle, name).default


def kernel(schema: str, fake: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """For one call of the library. `fake` makes its outputs, and computes nothing.

    The schema's tensors come first. The function gets one more argument, whether tf32 is allowed.
    It must depend on nothing else, since a call that it has made once is repeated without it.
    """

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        def with_aligned_tensors(*arguments: object) -> object:
            return function(*[it.clone() if is_misaligned(it) else it for it in arguments])

        memo = _core._Memo(with_aligned_tensors, schema.partition("->")[0].count("Tensor"))

        def run(*arguments: Any) -> object:
            return memo(*arguments, allows_tf32(arguments[0]))

        registered = define(schema, run, "CompositeExplicitAutograd")
        torch.library.register_fake(registered, fake, lib=LIBRARY)

        def call(*arguments: object) -> object:
            if is_eager(arguments):
                return run(*arguments)
            with torch._C._AutoDispatchBelowAutograd():
                return registered(*arguments)

        LIBRARY.impl(registered, functools.partial(without_gradient, DECOMPOSED, call), "Autograd")
        return call

    return register


def operator(schema: str) -> Callable[[Function], Function]:
    """For a function that sees to its own gradient. It gains autocast."""

    def register(function: Function) -> Function:
        def run(*arguments: object) -> object:
            return function(*autocast(arguments))

        registered = define(schema, run, "CompositeImplicitAutograd")
        name = schema.partition("(")[0]

        def call(*arguments: object) -> object:
            if is_transformed():
                raise NotImplementedError(
                    f"heddle.torch.{name} supports neither torch.func nor forward-mode derivatives"
                )
            return (registered if is_recorded() else run)(*arguments)

        return cast(Function, functools.update_wrapper(call, function))

    return register
