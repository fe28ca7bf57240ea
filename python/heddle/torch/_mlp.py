"""Two linear layers, with the activation and its gradient inside their GEMMs."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ._linear import linear, weight_gradients
from ._operators import Gradients, needs_gradient, operator
from ._products import hidden, hidden_gradients, product
from ._tensors import as_matrix, check_layer, with_even_rows

Activation = Literal["relu", "gelu", "gelu_erf", "silu"]

IN_PYTORCH: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functools.partial(functional.gelu, approximate="tanh"),
    "gelu_erf": functional.gelu,
    "silu": functional.silu,
}


def check_activation(activation: str) -> None:
    if activation not in IN_PYTORCH:
        raise ValueError(f"activation is {activation!r}, but must be one of {list(IN_PYTORCH)}")


class Block(NamedTuple):
    """z = x·w_inᵀ + b_in, u = x·w_upᵀ + b_up, h = activation(z)·u and y = h·w_outᵀ + b_out."""

    x: Tensor
    w_in: Tensor
    b_in: Tensor | None
    w_up: Tensor | None
    b_up: Tensor | None
    w_out: Tensor
    b_out: Tensor | None

    def check(self) -> None:
        if self.w_up is None and self.b_up is not None:
            raise ValueError("b_up is given, but w_up is not")
        check_layer(self.x, self.w_in, self.b_in, "w_in")
        if self.w_up is not None:
            check_layer(self.x, self.w_up, self.b_up, "w_up")
        check_layer(self.x, self.w_out, self.b_out, "w_out", features=self.w_in.shape[0])

    def run(self, activation: str, kept: int) -> list[Tensor]:
        """y, h, and so many of z and u."""
        x, w_up = with_even_rows(self.x), None if self.w_up is None else self.w_up.mT
        h, *sides = hidden(x, self.w_in.mT, self.b_in, w_up, self.b_up, activation, kept)
        return [product(h, self.w_out.mT, None, self.b_out, None, h.dtype), h, *sides]


def differentiable_gradients(block: Block, activation: str, grad: Tensor) -> Gradients:
    """Layer by layer, for a second derivative."""
    # Views make each derivative partial, also where one input is or depends on another.
    views: list[Any] = [it if it is None else it.view_as(it) for it in block]
    it = Block(*views)
    h = IN_PYTORCH[activation](linear(it.x, it.w_in, it.b_in))
    if it.w_up is not None:
        h = h * linear(it.x, it.w_up, it.b_up)
    needed = [view is not None and view.requires_grad for view in views]
    inputs = [view for view, wanted in zip(views, needed) if wanted]
    found = iter(
        torch.autograd.grad(linear(h, it.w_out, it.b_out), inputs, grad, create_graph=True)
    )
    return tuple(next(found) if wanted else None for wanted in needed)


class HeddleMLP(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        it, ctx.activation = Block(*arguments[:-1]), arguments[-1]
        y, h, *sides = it.run(ctx.activation, 1 if it.w_up is None else 2)
        ctx.save_for_backward(h if it.w_out.requires_grad else None, *it, *sides)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        h, *saved = ctx.saved_tensors
        it = Block(*saved[: len(Block._fields)])
        if torch.is_grad_enabled():
            return *differentiable_gradients(it, ctx.activation, grad), None

        x, w_in, b_in, w_up, b_up, w_out, b_out, _ = ctx.needs_input_grad
        rows = as_matrix(grad)
        z, *u = map(as_matrix, saved[len(it) :])
        found = hidden_gradients(
            rows, it.w_out, z, u[0] if u else None, ctx.activation, b_in or b_up
        )
        of_x = product(found[0], it.w_in, None, None, None, z.dtype) if x else None
        if x and it.w_up is not None:
            of_x = product(found[1], it.w_up, None, None, of_x, z.dtype)
        of_w_out, of_b_out = weight_gradients(rows, h, it.w_out, b_out) if w_out else (None, None)
        return (
            None if of_x is None else of_x.view(it.x.shape),
            weight_gradients(found[0], it.x, it.w_in, False)[0] if w_in else None,
            found[1 + len(u)] if b_in else None,
            weight_gradients(found[1], it.x, it.w_up, False)[0]
            if w_up and it.w_up is not None
            else None,
            found[-1] if b_up else None,
            of_w_out,
            rows.sum(0) if b_out and not w_out else of_b_out,
            None,
        )


@operator(
    "mlp(Tensor x, Tensor w_in, Tensor? b_in, Tensor? w_up, Tensor? b_up, Tensor w_out,"
    " Tensor? b_out, str activation) -> Tensor"
)
def layers(*arguments: Any) -> Tensor:
    it, activation = Block(*arguments[:-1]), arguments[-1]
    check_activation(activation)
    it.check()
    return HeddleMLP.apply(*arguments) if needs_gradient(*it) else it.run(activation, 0)[0]


def mlp(
    x: Tensor,
    w_in: Tensor,
    w_out: Tensor,
    *,
    activation: Activation = "gelu",
    w_up: Tensor | None = None,
    b_in: Tensor | None = None,
    b_up: Tensor | None = None,
    b_out: Tensor | None = None,
) -> Tensor:
    """linear(activation(linear(x, w_in, b_in)) * linear(x, w_up, b_up), w_out, b_out).

    Without w_up there is no gate. "gelu" is the tanh form.
    """
    return layers(x, w_in, b_in, w_up, b_up, w_out, b_out, activation)
