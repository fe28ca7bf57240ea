"""Linear layers, grouped or not. Each gradient is one of these two operators again."""

from typing import Any

import torch
from torch import Tensor

import heddle

from ._operators import Operator
from ._tensors import allows_tf32, as_matrix, check_layer, with_even_rows

Gradients = tuple[Tensor | None, ...]


def new_output(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    ends: Tensor | None,
    out_dtype: torch.dtype | None,
) -> Tensor:
    check_layer(x, weight, bias, "weight", 2 if ends is None else 3)
    if ends is not None and residual is not None:
        raise ValueError("residual does not go with ends")
    return x.new_empty((*x.shape[:-1], weight.shape[-2]), dtype=out_dtype)


def run_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    ends: Tensor | None,
    out_dtype: torch.dtype | None,
) -> Tensor:
    y = new_output(x, weight, bias, residual, ends, out_dtype)
    if ends is not None:
        return heddle.grouped_gemm(x, weight.mT, ends, out=y, bias=bias, tf32=allows_tf32(x))
    x, beta = with_even_rows(x), 0 if residual is None else 1
    return heddle.gemm(x, weight.mT, out=y, bias=bias, c=residual, beta=beta, tf32=allows_tf32(x))


def new_gradients(
    grad: Tensor, x: Tensor, ends: Tensor | None, with_bias: bool, column_major: bool
) -> tuple[Tensor, Tensor]:
    groups = () if ends is None else (ends.shape[0],)
    n, k = grad.shape[1], x.shape[1]
    of_weight = x.new_empty((*groups, k, n)).mT if column_major else x.new_empty((*groups, n, k))
    return of_weight, x.new_empty((*groups, n) if with_bias else 0)


def run_gradients(
    grad: Tensor, x: Tensor, ends: Tensor | None, with_bias: bool, column_major: bool
) -> tuple[Tensor, Tensor]:
    of_weight, of_bias = new_gradients(grad, x, ends, with_bias, column_major)
    sums = (lambda acc: heddle.sums_of_a(of_bias)) if with_bias else None
    if ends is None:
        heddle.gemm(grad.mT, x, out=of_weight, epilogue=sums, tf32=allows_tf32(x))
    else:
        heddle.grouped_gemm(grad.mT, x, ends, out=of_weight, epilogue=sums, tf32=allows_tf32(x))
    return of_weight, of_bias


LINEAR = Operator(
    "linear(Tensor x, Tensor weight, Tensor? bias, Tensor? residual, Tensor? ends, "
    "ScalarType? out_dtype) -> Tensor",
    run_linear,
    new_output,
)
GRADIENTS = Operator(
    "weight_gradients(Tensor grad, Tensor x, Tensor? ends, bool with_bias, bool column_major) "
    "-> (Tensor, Tensor)",
    run_gradients,
    new_gradients,
)


def input_gradient(
    grad: Tensor, weight: Tensor, ends: Tensor | None = None, residual: Tensor | None = None
) -> Tensor:
    result: Tensor = LINEAR(grad, weight.mT, None, residual, ends, None)
    return result


def weight_gradients(
    grad: Tensor, x: Tensor, weight: Tensor, with_bias: bool, ends: Tensor | None = None
) -> tuple[Tensor, Tensor | None]:
    # Autograd would copy a gradient that does not lie as its parameter does.
    column_major = bool(weight.stride(-1) != 1)
    of_weight, of_bias = GRADIENTS(as_matrix(grad), as_matrix(x), ends, with_bias, column_major)
    return of_weight, of_bias if with_bias else None


def save_linear(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weight, _, _, ends, _ = inputs
    _, of_weight, of_bias, *_ = ctx.needs_input_grad
    ctx.dtype = x.dtype
    ctx.save_for_backward(x if of_weight or (of_bias and ends is not None) else None, weight, ends)


def linear_backward(ctx: Any, grad: Tensor) -> Gradients:
    x, weight, ends = ctx.saved_tensors
    of_x, _, of_bias, of_residual, *_ = ctx.needs_input_grad
    narrow = grad.to(ctx.dtype)
    if x is not None:
        parameters: Gradients = weight_gradients(narrow, x, weight, of_bias, ends)
    else:
        parameters = None, as_matrix(grad).sum(0) if of_bias else None
    first = input_gradient(narrow, weight, ends) if of_x else None
    return first, *parameters, grad if of_residual else None, None, None


def save_gradients(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    grad, x, ends, ctx.with_bias, _ = inputs
    ctx.save_for_backward(grad, x, ends)


def gradients_backward(ctx: Any, of_weight: Tensor, of_bias: Tensor) -> Gradients:
    grad, x, ends = ctx.saved_tensors
    of_grad = LINEAR(x, of_weight, of_bias if ctx.with_bias else None, None, ends, None)
    return of_grad, input_gradient(grad, of_weight, ends), None, None, None


LINEAR.add_gradient(save_linear, linear_backward)
GRADIENTS.add_gradient(save_gradients, gradients_backward)
LINEAR.add_autocast()


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, *, out_dtype: torch.dtype | None = None
) -> Tensor:
    """x @ weight.T + bias, with a bias for each output feature."""
    result: Tensor = LINEAR(x, weight, bias, None, None, out_dtype)
    return result


def grouped_linear(x: Tensor, weight: Tensor, ends: Tensor, bias: Tensor | None = None) -> Tensor:
    """Rows ends[i - 1] to ends[i] of x go through weight[i] and bias[i]. Later rows give zeros."""
    result: Tensor = LINEAR(x, weight, bias, None, ends, None)
    return result
