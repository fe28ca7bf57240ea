"""Linear layers that are split across ranks. Each one's input gradient is the other's product."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

import heddle
from heddle import _core

from ._linear import weight_gradients
from ._operators import Gradients, autocast
from ._tensors import allows_tf32, as_matrix, check_layer


class Products:
    """Those of one forward and its backward. A tensor's first axis is the one that is split."""

    def __init__(self, layer: "ParallelLinear", lengths: Sequence[int], between: torch.Size):
        self.layer, self.lengths, self.between = layer, lengths, between
        self.rows = tuple(it * math.prod(between) for it in lengths)

    def run(self, call: Any, prepare: Any, a: Tensor, b: Tensor, **options: Any) -> Tensor:
        layer = self.layer
        options |= {"rows": self.rows, "overlap": layer.overlap, "tf32": allows_tf32(a)}
        # Ranks that agree all meet a new key at the same call.
        if (key := (call.__name__, a.dtype, self.rows, layer.overlap)) not in layer._prepared:
            prepare(a, b, layer.ranks, **options)
            layer._prepared.add(key)
        result: Tensor = call(a, b, layer.ranks, **options)
        return result

    def gather(self, x: Tensor, b: Tensor, bias: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Gives the product, and all ranks' x."""
        whole = x.new_empty((sum(self.rows), x.shape[-1]))
        y = x.new_empty((sum(self.lengths), *self.between, b.shape[1]))
        functions = heddle.all_gather_gemm, heddle.prepare_all_gather_gemm
        shard = as_matrix(x).contiguous()
        self.run(*functions, shard, b, bias=bias, gathered=whole, out=as_matrix(y))
        return y, whole

    def scatter(self, x: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
        y = x.new_empty((self.lengths[self.layer.ranks.rank], *self.between, b.shape[1]))
        functions = heddle.gemm_reduce_scatter, heddle.prepare_gemm_reduce_scatter
        wide = self.layer.f32_partials
        self.run(*functions, as_matrix(x), b, bias=bias, f32_partials=wide, out=as_matrix(y))
        return y


class ColumnParallel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, products: Any) -> Any:
        y, whole = products.gather(x, weight.mT, bias)
        ctx.products = products
        ctx.save_for_backward(whole if any(ctx.needs_input_grad[1:]) else None, weight)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        whole, weight = ctx.saved_tensors
        of_x = ctx.products.scatter(grad, weight) if ctx.needs_input_grad[0] else None
        return of_x, *parameter_gradients(ctx, grad, whole, weight), None


class RowParallel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, products: Any) -> Any:
        ctx.products = products
        ctx.save_for_backward(x, weight)
        return products.scatter(x, weight.mT, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        x, weight = ctx.saved_tensors
        # From all ranks' rows, each gets the bias's whole gradient, which needs no all-reduce.
        of_x, whole = ctx.products.gather(grad, weight)
        return of_x, *parameter_gradients(ctx, whole, x, weight), None


def parameter_gradients(ctx: Any, grad: Tensor, x: Tensor, weight: Tensor) -> Gradients:
    _, of_weight, of_bias, _ = ctx.needs_input_grad
    return weight_gradients(grad, x, weight, of_bias) if of_weight or of_bias else (None, None)


class ParallelLinear(nn.Module):
    _splits: int
    """The axis of the weight that the ranks share."""

    def __init__(
        self,
        whole: nn.Linear,
        ranks: heddle.Ranks,
        *,
        overlap: bool | None = None,
        f32_partials: bool = False,
    ) -> None:
        """Copies this rank's part of a layer that is the same on all ranks."""
        super().__init__()
        if not isinstance(whole, nn.Linear):
            raise TypeError(f"whole is of type {type(whole).__name__}, but must be an nn.Linear")
        if not isinstance(ranks, heddle.Ranks):
            raise TypeError(f"ranks is of type {type(ranks).__name__}; make it with ranks_of")
        self.ranks, self.overlap, self.f32_partials = ranks, overlap, f32_partials
        self._prepared: set[object] = set()
        self._usual_length: int | None = None

        def part(of: Tensor, split: bool) -> nn.Parameter:
            own = of.detach().tensor_split(ranks.size, self._splits)[ranks.rank] if split else of
            copy = own.detach().clone(memory_format=torch.contiguous_format)
            return nn.Parameter(copy, of.requires_grad)

        self.weight = part(whole.weight, True)
        self.bias = None if whole.bias is None else part(whole.bias, self._splits == 0)

    def forward(self, x: Tensor, lengths: Sequence[int] | None = None) -> Tensor:
        """`lengths` has each rank's share of the first axis, if they are not even."""
        # As a decorator, this would import the compiler for everyone.
        run = torch.compiler.disable(self._run) if torch.compiler.is_compiling() else self._run
        y: Tensor = run(x, lengths)
        return y

    def _run(self, x: Tensor, lengths: Sequence[int] | None) -> Tensor:
        tensors = autocast((x, self.weight, self.bias))
        check_layer(tensors[0], tensors[1], tensors[2], "this rank's weight")
        if x.dim() < 2:
            raise ValueError(f"x has shape {tuple(x.shape)}, but needs a first axis to split")
        products = Products(self, self._checked_lengths(len(x), lengths), x.shape[1:-1])
        function: Any = RowParallel if self._splits else ColumnParallel
        y: Tensor = function.apply(*tensors, products)
        if lengths is None:
            self._usual_length = len(x)
        return y

    def _checked_lengths(self, of_x: int, lengths: Sequence[int] | None) -> Sequence[int]:
        rank, size = self.ranks.rank, self.ranks.size
        if lengths is None and self._splits:
            return _core._even_rows(of_x, size)
        if lengths is None:
            # Only a new length is checked with the others, and theirs may not be new.
            if self._usual_length not in (None, of_x) and size > 1:
                raise ValueError(
                    f"x has a length of {of_x}, but had {self._usual_length} before; since the "
                    "other ranks' may differ, give each rank's as lengths"
                )
            return [of_x] * size
        if len(lengths) != size or of_x != (sum(lengths) if self._splits else lengths[rank]):
            raise ValueError(
                f"lengths is {list(lengths)}, but this is rank {rank} of {size}, and x has {of_x} "
                f"of {'all ranks' if self._splits else 'its own'}"
            )
        return [int(it) for it in lengths]

    def extra_repr(self) -> str:
        outputs, inputs = self.weight.shape
        return f"in_features={inputs}, out_features={outputs}, rank={self.ranks.rank}"


class ColumnParallelLinear(ParallelLinear):
    """Takes this rank's part of the sequence, and gives its output features for all of it."""

    _splits = 0


class RowParallelLinear(ParallelLinear):
    """Takes this rank's input features for all of the sequence, and gives its part of that."""

    _splits = 1
