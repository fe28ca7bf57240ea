"""DLRM's dot interaction. With `dense`, x holds only the embeddings."""

from typing import Any, Literal, NoReturn

from torch import Tensor

import heddle

from ._linear import Gradients
from ._operators import Operator
from ._tensors import allows_tf32

Order = Literal["lower", "upper"]


def new_output(
    x: Tensor, dense: Tensor | None, order: Order, diagonal: bool, pad_to: int
) -> Tensor:
    batch, features, dim = x.shape
    features = int(features) + (dense is not None)
    width = heddle.interaction_width(features, int(dim), diagonal=diagonal, pad_to=int(pad_to))
    return x.new_empty((batch, width))


def run(x: Tensor, dense: Tensor | None, order: Order, diagonal: bool, pad_to: int) -> Tensor:
    both = x if dense is None else (dense, x)
    return heddle.interact(both, order=order, diagonal=diagonal, pad_to=pad_to, tf32=allows_tf32(x))


def new_gradients(
    upstream: Tensor, x: Tensor, dense: Tensor | None, order: Order, diagonal: bool, pad_to: int
) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), x.new_empty(0 if dense is None else dense.shape)


def run_gradients(
    upstream: Tensor, x: Tensor, dense: Tensor | None, order: Order, diagonal: bool, pad_to: int
) -> tuple[Tensor, Tensor]:
    grad, _ = heddle.interact_backward(
        x if dense is None else (dense, x),
        upstream,
        order=order,
        diagonal=diagonal,
        pad_to=pad_to,
        tf32=allows_tf32(x),
        add_dense_grad=True,
    )
    return (grad[1], grad[0]) if isinstance(grad, tuple) else (grad, x.new_empty(0))


ARGUMENTS = "Tensor x, Tensor? dense, str order, bool diagonal, int pad_to"
INTERACT = Operator(f"interact({ARGUMENTS}) -> Tensor", run, new_output)
GRADIENTS = Operator(
    f"interact_backward(Tensor upstream, {ARGUMENTS}) -> (Tensor, Tensor)",
    run_gradients,
    new_gradients,
)


def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, dense, *ctx.options = inputs
    ctx.save_for_backward(x, dense)


def backward(ctx: Any, upstream: Tensor) -> Gradients:
    x, dense = ctx.saved_tensors
    of_x, of_dense = GRADIENTS(upstream, x, dense, *ctx.options)
    return of_x, None if dense is None else of_dense, None, None, None


def refuse_second_derivative(ctx: Any, *grads: Tensor) -> NoReturn:
    raise NotImplementedError("heddle.torch.interact has no second derivative")


INTERACT.add_gradient(save, backward)
GRADIENTS.add_gradient(lambda ctx, inputs, output: None, refuse_second_derivative)
INTERACT.add_autocast()


def interact(
    x: Tensor | tuple[Tensor, Tensor],
    *,
    order: Order = "lower",
    diagonal: bool = False,
    pad_to: int = 1,
) -> Tensor:
    """heddle.interact, with autograd."""
    dense, rest = x if isinstance(x, tuple) else (None, x)
    result: Tensor = INTERACT(rest, dense, order, diagonal, pad_to)
    return result
