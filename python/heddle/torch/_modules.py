import math

import torch
from torch import Tensor, nn
from torch.types import Device

from ._interaction import Order, interact
from ._linear import grouped_linear, linear
from ._mlp import Activation, check_activation, mlp


class Linear(nn.Linear):
    """torch.nn.Linear, on Heddle's kernels."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class MLP(nn.Module):
    """down(activation(up(x))) or, if gated, down(activation(gate(x)) * up(x)).

    It reads the parameters of those layers, and does not call them. "gelu" is the tanh form.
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
