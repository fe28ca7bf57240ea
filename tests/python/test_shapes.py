"""Shapes, broadcasting and strides, against numpy.matmul."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libraries import integers
from numpy.testing import assert_array_equal

import heddle

SIZES = st.sampled_from([1, 2, 3, 1, 2, 3, 5, 0])
POISON = 99


def laid_out(data, values):
    """The same values, perhaps with their axes in another order, reversed or with gaps."""
    if data.draw(st.booleans()):
        return values.copy()
    order = data.draw(st.permutations(range(values.ndim)))
    steps = [data.draw(st.sampled_from([1, 1, 1, 2, -1])) for _ in order]
    memory = np.full(
        [values.shape[i] * abs(it) for i, it in zip(order, steps)], POISON, values.dtype
    )
    array = memory[(*(slice(None, None, it) for it in steps), ...)].transpose(
        np.argsort(order).tolist()
    )
    array[...] = values
    return array


def broadcast(data, shape):
    """A shape that broadcasts to this one."""
    kept = shape[data.draw(st.integers(0, len(shape))) :] if data.draw(st.booleans()) else shape
    return tuple(size if data.draw(st.integers(0, 3)) else 1 for size in kept)


def array(data, shape):
    return laid_out(data, integers(*shape, seed=data.draw(st.integers(0, 9))))


def operands(data, vectors=True):
    batch = tuple(data.draw(st.lists(SIZES, max_size=3)))
    m, n, k = (data.draw(SIZES) for _ in range(3))
    of_b = broadcast(data, batch) if data.draw(st.booleans()) else ()
    a, b = (*broadcast(data, batch), m, k), (*of_b, k, n)
    if vectors:
        a, b = (it if data.draw(st.integers(0, 5)) else (k,) for it in (a, b))
    return array(data, a), array(data, b)


@settings(max_examples=400)
@given(st.data())
def test_a_product_with_broadcast_arrays(data):
    a, b = operands(data)
    product = np.asarray(a @ b)
    c, x, y = (array(data, broadcast(data, product.shape)) for _ in range(3))
    out, stored = (laid_out(data, np.full_like(product, POISON)) for _ in range(2))
    assert_array_equal(heddle.gemm(a, b), product, strict=True)
    heddle.gemm(
        a, b, out=out, c=c, beta=2, epilogue=lambda acc: (x * acc - y, heddle.store(stored, acc))
    )
    assert_array_equal(stored, product + 2 * c)
    assert_array_equal(out, x * stored - y)


@settings(max_examples=400)
@given(st.data())
def test_reductions_scales_and_biases(data):
    a, b = operands(data, vectors=False)
    *batch, m, n = (a @ b).shape
    batch = tuple(batch)
    of_a = array(data, (*broadcast(data, batch), data.draw(st.sampled_from([1, m])), 1))
    of_b = array(data, (*broadcast(data, batch), 1, data.draw(st.sampled_from([1, n]))))
    bias = array(data, (*broadcast(data, batch), n))
    z = (a * of_a) @ (b * of_b) + bias[..., None, :]
    expected = {
        "row_sums": z.sum(-1),
        "column_sums": z.sum(-2),
        "largest_magnitude": np.abs(z).max((-1, -2), initial=0),
        "sums_of_a": np.broadcast_to((a * of_a).sum(-1), (*batch, m)),
        "sums_of_b": np.broadcast_to((b * of_b).sum(-2), (*batch, n)),
    }
    name = data.draw(st.sampled_from(list(expected)))
    wanted = expected[name]
    over_batch = data.draw(st.booleans())
    if over_batch:
        axes = tuple(range(len(batch)))
        wanted = wanted.max(axes, initial=0) if name == "largest_magnitude" else wanted.sum(axes)
    target = laid_out(data, np.full(np.shape(wanted), POISON, np.float32))

    def epilogue(acc):
        return getattr(heddle, name)(*((target,) if "_of_" in name else (target, acc)))

    try:
        y = heddle.gemm(a, b, bias=bias, scale_a=of_a, scale_b=of_b, epilogue=epilogue)
    except ValueError as error:
        assert over_batch and len(batch) > 1 and "cannot be joined" in str(error)
        assert (target == POISON).all()
    else:
        assert_array_equal(y, z)
        assert_array_equal(target, wanted)


def test_a_batch_of_rows_is_one_matrix():
    x, w = integers(8, 16, 1, 64), integers(64, 256)
    assert heddle.prepare(x, w).config == heddle.prepare(x.reshape(128, 64), w).config
    assert heddle.prepare(x, w).config != heddle.prepare(x[0, 0], w).config


def test_a_residual_may_be_the_result():
    for m in 1, 4:
        a, b, out = integers(2, m, 3), integers(3, 5), integers(2, m, 5)
        expected = a @ b + out
        assert_array_equal(
            heddle.gemm(a, b, out=out, epilogue=lambda acc, x=out: acc + x), expected
        )


def test_overlap_between_the_calls_of_a_loop_is_refused():
    memory = integers(3, 3, 4, 4)
    a, b = memory[:2], integers(3, 4, 4)
    with pytest.raises(ValueError, match="out may overlap a"):
        heddle.gemm(a, b, out=memory[1:])
    same = np.lib.stride_tricks.as_strided(integers(3, 4, 4), (2, 3, 4, 4), (0, 64, 16, 4))
    with pytest.raises(ValueError, match="out may overlap itself"):
        heddle.gemm(a, b, out=same)
    with pytest.raises(ValueError, match="D at .* overlaps A"):
        heddle.gemm(a, b, out=a)
    assert_array_equal(memory, integers(3, 3, 4, 4))
