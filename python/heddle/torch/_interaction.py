"""DLRM's dot interaction. With `dense`, x holds only the embeddings."""

from typing import Any, Literal

import torch
from torch import Tensor

import heddle

from ._operators import Gradients, kernel, needs_gradient, operator, without_gradient

Order = Literal["lower", "upper"]
ARGUMENTS = "Tensor x, Tensor? dense, str order, bool diagonal, int pad_to"


def new_output(
    x: Tensor, dense: Tensor | None, order: Order, diagonal: bool, pad_to: int
) -> Tensor:
    batch, features, dim = x.shape
    features = int(features) + (dense is not None)
    width = heddle.interaction_width(features, int(dim), diagonal=diagonal, pad_to=int(pad_to))
    return x.new_empty((batch, width))


@kernel(f"_interact({ARGUMENTS}) -> Tensor", new_output)
def pairs(
    x: Tensor, dense: Tensor | None, order: Order, diagonal: bool, pad_to: int, tf32: bool
) -> Tensor:
    both = x if dense is None else (dense, x)
    return heddle.interact(both, order=order, diagonal=diagonal, pad_to=pad_to, tf32=tf32)


@kernel(
    f"_interact_backward(Tensor upstream, {ARGUMENTS}) -> Tensor[]",
    lambda upstream, x, dense, *_: [x.new_empty(it.shape) for it in (x, dense) if it is not None],
)
def gradients(
    upstream: Tensor,
    x: Tensor,
    dense: Tensor | None,
    order: Order,
    diagonal: bool,
    pad_to: int,
    tf32: bool,
) -> list[Tensor]:
    grad, _ = heddle.interact_backward(
        x if dense is None else (dense, x),
        upstream,
        order=order,
        diagonal=diagonal,
        pad_to=pad_to,
        tf32=tf32,
        add_dense_grad=True,
    )
    return [grad[1], grad[0]] if isinstance(grad, tuple) else [grad]


class HeddleInteraction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dense: Tensor | None, *options: Any) -> Tensor:
        ctx.options = options
        ctx.save_for_backward(x, dense)
        return pairs(x, dense, *options)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Gradients:
        x, dense = ctx.saved_tensors
        why = "heddle.torch.interact has no second derivative"
        of_x, *of_dense = without_gradient(why, gradients, upstream, x, dense, *ctx.options)
        return of_x, of_dense[0] if of_dense else None, None, None, None


@operator(f"interact({ARGUMENTS}) -> Tensor")
def layer(x: Tensor, dense: Tensor | None, *options: Any) -> Tensor:
    y: Tensor = (HeddleInteraction.apply if needs_gradient(x, dense) else pairs)(x, dense, *options)
    return y


def interact(
    x: Tensor | tuple[Tensor, Tensor],
    *,
    order: Order = "lower",
    diagonal: bool = False,
    pad_to: int = 1,
) -> Tensor:
    """heddle.interact, with autograd."""
    dense, rest = x if isinstance(x, tuple) else (None, x)
    return layer(rest, dense, order, diagonal, pad_to)
