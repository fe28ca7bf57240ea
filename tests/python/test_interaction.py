import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from libraries import integers
from numpy.testing import assert_array_equal

import heddle


@given(
    st.tuples(st.integers(0, 3), st.integers(1, 6), st.integers(1, 9)),
    st.sampled_from(["lower", "upper"]),
    st.booleans(),
    st.sampled_from([1, 8, 16]),
)
def test_both_directions(shape, order, diagonal, pad_to):
    batch, features, dim = shape
    x = integers(*shape)
    options = {"order": order, "diagonal": diagonal}
    i, j = np.tril_indices(features, diagonal - 1)
    if order == "upper":
        i, j = np.triu_indices(features, 1 - diagonal)
    expected = np.hstack([x[:, 0], (x @ x.mT)[:, i, j]])
    expected = np.pad(expected, [(0, 0), (0, -expected.shape[1] % pad_to)])
    pair = x[:, 0], x[:, 1:]
    for given_x in x, pair:
        assert_array_equal(
            heddle.interact(given_x, pad_to=pad_to, **options), expected, strict=True
        )

    upstream = integers(*expected.shape)
    s = np.zeros((batch, features, features), np.float32)
    s[:, i, j] = upstream[:, dim : dim + len(i)]
    wanted = (s + s.mT) @ x
    grad, dense_grad = heddle.interact_backward(x, upstream, **options)
    assert_array_equal(grad, wanted, strict=True)
    assert_array_equal(dense_grad, upstream[:, :dim])
    (first, rest), none = heddle.interact_backward(pair, upstream, add_dense_grad=True, **options)
    assert_array_equal(first, wanted[:, 0] + dense_grad)
    assert_array_equal(rest, wanted[:, 1:])
    assert none is None


def test_out_and_any_padding():
    x, out = integers(2, 3, 4), np.ones((2, 9), np.float32)
    assert heddle.interact(x, pad_to=3, out=out) is out
    assert_array_equal(out[:, :7], heddle.interact(x))
    padded, _ = heddle.interact_backward(x, out, pad_to=3)
    assert_array_equal(padded, heddle.interact_backward(x, out[:, :7])[0])
    with pytest.raises(ValueError, match="upstream is 2 x 9 .* must be 2 x 7"):
        heddle.interact_backward(x, out)
    with pytest.raises(ValueError, match=r"x has shape \(3, 4\), but must have 3 axes"):
        heddle.interact(x[0])
