"""Two linear layers, with the activation and its gradient inside their GEMMs."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

import heddle

from ._linear import Gradients, input_gradient, linear, weight_gradients
from ._operators import Operator, needs_gradient
from ._tensors import allows_tf32, as_matrix, check_layer, with_even_rows

Activation = Literal["relu", "gelu", "gelu_erf", "silu"]
Four = tuple[Tensor, Tensor, Tensor, Tensor]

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


def new_outputs(*arguments: Any) -> Four:
    """y, h, z and u. Only the backward needs the last two."""
    it, (activation, for_backward) = Block(*arguments[:-2]), arguments[-2:]
    check_activation(activation)
    if it.w_up is None and it.b_up is not None:
        raise ValueError("b_up is given, but w_up is not")
    check_layer(it.x, it.w_in, it.b_in, "w_in")
    if it.w_up is not None:
        check_layer(it.x, it.w_up, it.b_up, "w_up")
    rows = it.x.shape[:-1]
    hidden = (*rows, it.w_in.shape[0])
    h = it.x.new_empty(hidden)
    check_layer(h, it.w_out, it.b_out, "w_out")
    return (
        it.x.new_empty((*rows, it.w_out.shape[0])),
        h,
        it.x.new_empty(hidden if for_backward else 0),
        it.x.new_empty(hidden if for_backward and it.w_up is not None else 0),
    )


def run_mlp(*arguments: Any) -> Four:
    y, h, z, u = outputs = new_outputs(*arguments)
    it, (activation, for_backward) = Block(*arguments[:-2]), arguments[-2:]
    w_in, w_up = it.w_in, it.w_up
    if w_up is not None and w_up.stride() != w_in.stride():
        w_in, w_up = w_in.contiguous(), w_up.contiguous()

    def hidden(acc: heddle.Expr) -> list[heddle.Expr | heddle.Output]:
        value, stores = getattr(heddle, activation)(acc), [heddle.store(z, acc)]
        if w_up is not None:
            up = heddle.acc_up(w_up.mT)
            up = up if it.b_up is None else up + it.b_up
            value, stores = value * up, [*stores, heddle.store(u, up)]
        return [value, *stores] if for_backward else [value]

    tf32 = allows_tf32(it.x)
    heddle.gemm(with_even_rows(it.x), w_in.mT, out=h, bias=it.b_in, epilogue=hidden, tf32=tf32)
    heddle.gemm(h, it.w_out.mT, out=y, bias=it.b_out, tf32=tf32)
    return outputs


def new_hidden_gradients(
    grad: Tensor, w_out: Tensor, z: Tensor, u: Tensor | None, activation: str, with_biases: bool
) -> Four:
    """Those of z, u, b_in and b_up."""
    gated = u is not None
    return (
        z.new_empty(z.shape),
        z.new_empty(z.shape if gated else 0),
        z.new_empty(z.shape[-1] if with_biases else 0),
        z.new_empty(z.shape[-1] if with_biases and gated else 0),
    )


def run_hidden_gradients(
    grad: Tensor, w_out: Tensor, z: Tensor, u: Tensor | None, activation: str, with_biases: bool
) -> Four:
    outputs = new_hidden_gradients(grad, w_out, z, u, activation, with_biases)
    of_z, of_u, of_b_in, of_b_up = outputs

    def through_activation(of_h: heddle.Expr) -> list[heddle.Expr | heddle.Output]:
        first = of_h * getattr(heddle, f"{activation}_derivative")(z)
        if u is None:
            return [first, heddle.column_sums(of_b_in, first)] if with_biases else [first]
        first, second = first * u, of_h * getattr(heddle, activation)(z)
        sums = [heddle.column_sums(of_b_in, first), heddle.column_sums(of_b_up, second)]
        return [first, heddle.store(of_u, second), *(sums if with_biases else [])]

    heddle.gemm(grad, w_out, out=of_z, epilogue=through_activation, tf32=allows_tf32(z))
    return outputs


MLP = Operator(
    "mlp(Tensor x, Tensor w_in, Tensor? b_in, Tensor? w_up, Tensor? b_up, Tensor w_out, "
    "Tensor? b_out, str activation, bool for_backward) -> (Tensor, Tensor, Tensor, Tensor)",
    run_mlp,
    new_outputs,
)
HIDDEN_GRADIENTS = Operator(
    "hidden_gradients(Tensor grad, Tensor w_out, Tensor z, Tensor? u, str activation, "
    "bool with_biases) -> (Tensor, Tensor, Tensor, Tensor)",
    run_hidden_gradients,
    new_hidden_gradients,
)


def save(ctx: Any, inputs: tuple[Any, ...], output: Four) -> None:
    *block, ctx.activation, ctx.kept_hidden = inputs
    _, h, z, u = output
    ctx.mark_non_differentiable(h, z, u)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*block, h if Block(*block).w_out.requires_grad else None, z, u)


def recomputed_gradients(
    block: Block, activation: str, grad: Tensor, with_graph: bool
) -> Gradients:
    """Layer by layer, where z was not kept, or the gradients need gradients."""
    # Views make each derivative partial, also where one input is or depends on another.
    views: list[Any] = [it if it is None else it.view_as(it) for it in block]
    it = Block(*views)
    h = IN_PYTORCH[activation](linear(it.x, it.w_in, it.b_in))
    if it.w_up is not None:
        h = h * linear(it.x, it.w_up, it.b_up)
    needed = [view is not None and view.requires_grad for view in views]
    inputs = [view for view, wanted in zip(views, needed) if wanted]
    found = iter(
        torch.autograd.grad(linear(h, it.w_out, it.b_out), inputs, grad, create_graph=with_graph)
    )
    return tuple(next(found) if wanted else None for wanted in needed)


def backward(ctx: Any, grad: Tensor | None, *_: None) -> Gradients:
    *saved, h, z, u = ctx.saved_tensors
    it = Block(*saved)
    if grad is None:
        return (None,) * len(ctx.needs_input_grad)
    if (with_graph := torch.is_grad_enabled()) or not ctx.kept_hidden:
        with torch.enable_grad():
            return *recomputed_gradients(it, ctx.activation, grad, with_graph), None, None

    x, w_in, b_in, w_up, b_up, w_out, b_out, *_ = ctx.needs_input_grad
    rows = as_matrix(grad)
    of_z, of_u, of_b_in, of_b_up = HIDDEN_GRADIENTS(
        rows,
        it.w_out,
        as_matrix(z),
        None if it.w_up is None else as_matrix(u),
        ctx.activation,
        b_in or b_up,
    )
    of_x = input_gradient(of_z, it.w_in) if x else None
    if x and it.w_up is not None:
        of_x = input_gradient(of_u, it.w_up, residual=of_x)
    of_w_out, of_b_out = weight_gradients(rows, h, it.w_out, b_out) if w_out else (None, None)
    return (
        None if of_x is None else of_x.view(it.x.shape),
        weight_gradients(of_z, it.x, it.w_in, False)[0] if w_in else None,
        of_b_in if b_in else None,
        weight_gradients(of_u, it.x, it.w_up, False)[0] if w_up and it.w_up is not None else None,
        of_b_up if b_up else None,
        of_w_out,
        rows.sum(0) if b_out and not w_out else of_b_out,
        None,
        None,
    )


MLP.add_gradient(save, backward)
MLP.add_autocast()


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
    block = (x, w_in, b_in, w_up, b_up, w_out, b_out)
    result: Tensor = MLP(*block, activation, needs_gradient(block))[0]
    return result
