"""Gives a module another forward by giving it a subclass, which leaves its state where it is."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from ._linear import linear
from ._modules import Linear, suits


class Switched(nn.Module):
    """Pickle cannot find such a subclass by its name, so it makes it again."""

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return new_switched, type(self).__bases__, self.__getstate__()


SUBCLASSES: dict[tuple[type, type], type[nn.Module]] = {}


def subclass(mixin: type[Switched], base: type[nn.Module]) -> type[nn.Module]:
    if (mixin, base) not in SUBCLASSES:
        # Wrapping policies and device maps know a module by its class's name.
        SUBCLASSES[mixin, base] = type(base.__name__, (mixin, base), {})
    return SUBCLASSES[mixin, base]


def new_switched(mixin: type[Switched], base: type[nn.Module]) -> nn.Module:
    return object.__new__(subclass(mixin, base))


class SwitchedConv1D(Switched):
    """Hugging Face's linear layer, whose weight is (inputs, outputs)."""

    weight: Tensor
    bias: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return (linear if suits(x) else functional.linear)(x, self.weight.mT, self.bias)


def is_switched_linear(module: nn.Module) -> bool:
    return type(module) is Linear or isinstance(module, SwitchedConv1D)


def is_from_transformers(module: nn.Module) -> bool:
    return type(module).__module__.startswith("transformers.")
