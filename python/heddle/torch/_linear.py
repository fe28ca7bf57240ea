"""Linear layers, grouped or not. Each gradient is one of these two functions again."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ._operators import Gradients, is_eager, needs_gradient, operator
from ._products import product, product_and_sums
from ._tensors import as_matrix, check_layer, with_even_rows


def with_aligned_rows(x: Tensor) -> Tensor:
    """Each product on a GPU would copy other rows. A compiler writes these in the first place."""
    if not x.is_cuda or x.shape[-1] * x.itemsize % 16 == 0 or is_eager([x]):
        return x
    padded = functional.pad(as_matrix(x), (0, -x.shape[-1] % 64)).contiguous()
    # A slice would cancel out with the padding.
    return padded.as_strided((padded.shape[0], x.shape[-1]), padded.stride()).view(x.shape)


def multiply(
    x: Tensor, weight: Tensor, bias: Tensor | None, ends: Tensor | None, dtype: torch.dtype
) -> Tensor:
    if needs_gradient(x, weight, bias):
        y: Tensor = HeddleLinear.apply(x, weight, bias, ends, dtype)
        return y
    return product(with_even_rows(x), weight.mT, ends, bias, None, dtype)


def input_gradient(grad: Tensor, weight: Tensor, ends: Tensor | None) -> Tensor:
    if needs_gradient(grad, weight):
        return multiply(grad, weight.mT, None, ends, grad.dtype)
    return product(with_even_rows(grad), weight, ends, None, None, grad.dtype)


def weight_gradients(
    grad: Tensor, x: Tensor, weight: Tensor, with_bias: bool, ends: Tensor | None = None
) -> tuple[Tensor, Tensor | None]:
    """The second is the bias's."""
    grad, x = as_matrix(grad), as_matrix(x)
    if needs_gradient(grad, x):
        both: tuple[Tensor, Tensor | None] = HeddleGradients.apply(grad, x, weight, with_bias, ends)
        return both
    # Autograd would copy a gradient that does not lie as its parameter does.
    row_major = bool(weight.stride(-1) == 1)
    a, b = (grad.mT, x) if row_major else (x.mT, grad)
    if with_bias:
        of_weight, of_bias = product_and_sums(a, b, ends, row_major)
    else:
        of_weight, of_bias = product(a, b, ends, None, None, x.dtype), None
    return of_weight if row_major else of_weight.mT, of_bias


class HeddleLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Any, ends: Any, dtype: Any) -> Tensor:
        _, of_weight, of_bias, *_ = ctx.needs_input_grad
        needs_x = of_weight or (of_bias and ends is not None)
        ctx.save_for_backward(x if needs_x else None, weight, ends)
        return multiply(x, weight, bias, ends, dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        x, weight, ends = ctx.saved_tensors
        of_x, _, of_bias, *_ = ctx.needs_input_grad
        narrow = with_aligned_rows(grad.to(weight.dtype))
        if x is not None:
            parameters: Gradients = weight_gradients(narrow, x, weight, of_bias, ends)
        else:
            parameters = None, as_matrix(grad).sum(0) if of_bias else None
        return input_gradient(narrow, weight, ends) if of_x else None, *parameters, None, None


class HeddleGradients(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, grad: Tensor, x: Tensor, weight: Tensor, with_bias: Any, ends: Any
    ) -> Any:
        ctx.save_for_backward(grad, x, ends)
        of_weight, of_bias = weight_gradients(grad, x, weight, with_bias, ends)
        return of_weight.detach(), of_bias  # Autograd would let nothing be added to a view.

    @staticmethod
    def backward(ctx: Any, of_weight: Tensor, of_bias: Tensor | None) -> Gradients:
        grad, x, ends = ctx.saved_tensors
        of_grad = multiply(x, of_weight, of_bias, ends, x.dtype)
        return of_grad, input_gradient(grad, of_weight, ends), None, None, None


@operator(
    "linear(Tensor x, Tensor weight, Tensor? bias, Tensor? ends, ScalarType? out_dtype) -> Tensor"
)
def layer(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    ends: Tensor | None,
    out_dtype: torch.dtype | None,
) -> Tensor:
    check_layer(x, weight, bias, "weight", 2 if ends is None else 3)
    return multiply(x, weight, bias, ends, out_dtype or x.dtype)


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, *, out_dtype: torch.dtype | None = None
) -> Tensor:
    """x @ weight.T + bias, with a bias for each output feature."""
    return layer(x, weight, bias, None, out_dtype)


def grouped_linear(x: Tensor, weight: Tensor, ends: Tensor, bias: Tensor | None = None) -> Tensor:
    """Rows ends[i - 1] to ends[i] of x go through weight[i] and bias[i]. Later rows give zeros."""
    return layer(x, weight, bias, ends, None)
