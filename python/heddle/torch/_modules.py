import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules import module as every_module
from torch.types import Device

from ._interaction import Order, interact
from ._linear import grouped_linear, linear
from ._mlp import IN_PYTORCH, Activation, check_activation, mlp
from ._operators import is_transformed


def suits(x: object) -> bool:
    """For any other input, a module that stands in for one of PyTorch's does as that would."""
    is_dense = isinstance(x, Tensor) and x.layout == torch.strided and not x.is_nested
    return is_dense and not is_transformed()


def is_watched(module: nn.Module) -> bool:
    """Whether a fused call, which only reads the module's parameters, would pass something by."""
    return "forward" in module.__dict__ or bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or every_module._global_forward_hooks
        or every_module._global_forward_pre_hooks
        or every_module._global_backward_hooks
        or every_module._global_backward_pre_hooks
    )


class Linear(nn.Linear):
    """torch.nn.Linear, on Heddle's kernels."""

    def forward(self, input: Tensor) -> Tensor:
        return (linear if suits(input) else functional.linear)(input, self.weight, self.bias)


class MLP(nn.Module):
    """down(activation(up(x))) or, if gated, down(activation(gate(x)) * up(x)).

    "gelu" is the tanh form.
    """

    def __init__(
        self,
        features: int,
        hidden_features: int,
        *,
        activation: Activation = "gelu",
        gated: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        check_activation(activation)
        self.activation = activation
        self.gate = Linear(features, hidden_features, bias, device, dtype) if gated else None
        self.up = Linear(features, hidden_features, bias, device, dtype)
        self.down = Linear(hidden_features, features, bias, device, dtype)

    def forward(self, x: Tensor) -> Tensor:
        first, second = (self.up, None) if self.gate is None else (self.gate, self.up)
        layers = (self.up, self.down) if second is None else (first, second, self.down)
        if not suits(x) or any(type(it) is not Linear or is_watched(it) for it in layers):
            h = IN_PYTORCH[self.activation](first(x))
            y: Tensor = self.down(h if second is None else h * second(x))
            return y
        return mlp(
            x,
            first.weight,
            self.down.weight,
            activation=self.activation,
            w_up=None if second is None else second.weight,
            b_in=first.bias,
            b_up=None if second is None else second.bias,
            b_out=self.down.bias,
        )

    def extra_repr(self) -> str:
        return f"activation={self.activation!r}"


class GroupedLinear(nn.Module):
    """A linear layer for each group of rows, such as each expert's tokens."""

    def __init__(
        self,
        groups: int,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()

        def parameter(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape, device=device, dtype=dtype))

        self.weight = parameter(groups, out_features, in_features)
        self.bias = parameter(groups, out_features) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Each group starts as a torch.nn.Linear would."""
        bound = 1 / math.sqrt(max(self.weight.shape[-1], 1))
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)

    def forward(self, x: Tensor, ends: Tensor) -> Tensor:
        return grouped_linear(x, self.weight, ends, self.bias)

    def extra_repr(self) -> str:
        groups, outputs, inputs = self.weight.shape
        return f"{groups=}, in_features={inputs}, out_features={outputs}"


class DotInteraction(nn.Module):
    """DLRM's interaction of x, which is (batch, features, dim), or of dense and embeddings."""

    def __init__(self, *, order: Order = "lower", diagonal: bool = False, pad_to: int = 1) -> None:
        super().__init__()
        self.order, self.diagonal, self.pad_to = order, diagonal, pad_to

    def forward(self, x: Tensor, embeddings: Tensor | None = None) -> Tensor:
        both = x if embeddings is None else (x, embeddings)
        return interact(both, order=self.order, diagonal=self.diagonal, pad_to=self.pad_to)

    def extra_repr(self) -> str:
        return f"order={self.order!r}, diagonal={self.diagonal}, pad_to={self.pad_to}"
