"""The kernels of linear layers and MLP blocks."""

import torch
from torch import Tensor

import heddle

from ._operators import kernel

Results = list[heddle.Expr | heddle.Output]


def new_product(a: Tensor, b: Tensor, ends: Tensor | None, dtype: torch.dtype) -> Tensor:
    groups_of_k = () if ends is None or b.dim() == 3 else ends.shape
    return a.new_empty((*groups_of_k, *a.shape[:-1], b.shape[-1]), dtype=dtype)


@kernel(
    "_product(Tensor a, Tensor b, Tensor? ends, Tensor? bias, Tensor? c, ScalarType dtype)"
    " -> Tensor",
    lambda a, b, ends, bias, c, dtype: new_product(a, b, ends, dtype),
)
def product(
    a: Tensor,
    b: Tensor,
    ends: Tensor | None,
    bias: Tensor | None,
    c: Tensor | None,
    dtype: torch.dtype,
    tf32: bool,
) -> Tensor:
    beta = 0 if c is None else 1
    if ends is None:
        return heddle.gemm(a, b, out_dtype=dtype, bias=bias, c=c, beta=beta, tf32=tf32)
    return heddle.grouped_gemm(a, b, ends, out_dtype=dtype, bias=bias, c=c, beta=beta, tf32=tf32)


def new_sums(a: Tensor, b: Tensor, ends: Tensor | None, of_a: bool) -> Tensor:
    length = a.shape[0] if of_a else b.shape[1]
    return a.new_empty((length,) if ends is None else (*ends.shape, length))


@kernel(
    "_product_and_sums(Tensor a, Tensor b, Tensor? ends, bool of_a) -> Tensor[]",
    lambda a, b, ends, of_a: [new_product(a, b, ends, a.dtype), new_sums(a, b, ends, of_a)],
)
def product_and_sums(
    a: Tensor, b: Tensor, ends: Tensor | None, of_a: bool, tf32: bool
) -> list[Tensor]:
    """The sums are those of a or b over k."""
    sums = new_sums(a, b, ends, of_a)
    output = (heddle.sums_of_a if of_a else heddle.sums_of_b)(sums)
    if ends is None:
        return [heddle.gemm(a, b, epilogue=lambda acc: output, tf32=tf32), sums]
    return [heddle.grouped_gemm(a, b, ends, epilogue=lambda acc: output, tf32=tf32), sums]


def new_activations(x: Tensor, w_in: Tensor, count: int) -> list[Tensor]:
    return [x.new_empty((*x.shape[:-1], w_in.shape[1])) for _ in range(count)]


@kernel(
    "_hidden(Tensor x, Tensor w_in, Tensor? b_in, Tensor? w_up, Tensor? b_up, str activation,"
    " int kept) -> Tensor[]",
    lambda x, w_in, *others: new_activations(x, w_in, 1 + others[-1]),
)
def hidden(
    x: Tensor,
    w_in: Tensor,
    b_in: Tensor | None,
    w_up: Tensor | None,
    b_up: Tensor | None,
    activation: str,
    kept: int,
    tf32: bool,
) -> list[Tensor]:
    """activation(z)·u, and so many of z = x·w_in + b_in and u = x·w_up + b_up."""
    targets = new_activations(x, w_in, kept)
    if w_up is not None and w_up.stride() != w_in.stride():
        w_in, w_up = w_in.mT.contiguous().mT, w_up.mT.contiguous().mT

    def epilogue(z: heddle.Expr) -> Results:
        h, sides = getattr(heddle, activation)(z), [z]
        if w_up is not None:
            u = heddle.acc_up(w_up) if b_up is None else heddle.acc_up(w_up) + b_up
            h, sides = h * u, [z, u]
        return [h, *map(heddle.store, targets, sides)]

    return [heddle.gemm(x, w_in, bias=b_in, epilogue=epilogue, tf32=tf32), *targets]


def new_hidden_gradients(
    grad: Tensor, w_out: Tensor, z: Tensor, u: Tensor | None, activation: str, with_biases: bool
) -> list[Tensor]:
    sides = 1 if u is None else 2
    shapes = [z.shape] * sides + [z.shape[-1:]] * (sides if with_biases else 0)
    return [z.new_empty(it) for it in shapes]


@kernel(
    "_hidden_gradients(Tensor grad, Tensor w_out, Tensor z, Tensor? u, str activation,"
    " bool with_biases) -> Tensor[]",
    new_hidden_gradients,
)
def hidden_gradients(
    grad: Tensor,
    w_out: Tensor,
    z: Tensor,
    u: Tensor | None,
    activation: str,
    with_biases: bool,
    tf32: bool,
) -> list[Tensor]:
    """Those of z, and of u if there is one. Then those of their biases, if they are wanted."""
    outputs = new_hidden_gradients(grad, w_out, z, u, activation, with_biases)

    def epilogue(of_h: heddle.Expr) -> Results:
        of_z = of_h * getattr(heddle, f"{activation}_derivative")(z)
        if u is None:
            return [of_z, *map(heddle.column_sums, outputs[1:], [of_z])]
        of_z, of_u = of_z * u, of_h * getattr(heddle, activation)(z)
        sums = map(heddle.column_sums, outputs[2:], [of_z, of_u])
        return [of_z, heddle.store(outputs[1], of_u), *sums]

    heddle.gemm(grad, w_out, out=outputs[0], epilogue=epilogue, tf32=tf32)
    return outputs
