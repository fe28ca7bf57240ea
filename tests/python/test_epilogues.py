import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libraries import integers
from numpy.testing import assert_allclose, assert_array_equal

import heddle

erf = np.vectorize(math.erf)
ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "gelu_erf": lambda x: x / 2 * (1 + erf(x / math.sqrt(2))),
    "silu": lambda x: x / (1 + np.exp(-x)),
}
FUNCTIONS = {"abs": abs, "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "tanh": np.tanh, "erf": erf}
X = np.linspace(-3, 3, 24).reshape(4, 6)
A, B = integers(4, 5), integers(5, 6)


def applied(function, x):
    return heddle.gemm(x, np.eye(x.shape[1]), epilogue=function)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function(name):
    x = X + 4 if name in ("log", "sqrt") else X
    assert_allclose(applied(getattr(heddle, name), x), FUNCTIONS[name](x), rtol=1e-12)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_and_its_derivative(name):
    reference = ACTIVATIONS[name]
    y = heddle.gemm(X, np.eye(6), bias=X[0], activation=name, epilogue=lambda acc: acc + 1)
    assert_allclose(y, reference(X + X[0]) + 1, rtol=1e-12)
    slope = (reference(X + 1e-6) - reference(X - 1e-6)) / 2e-6
    assert_allclose(applied(getattr(heddle, f"{name}_derivative"), X), slope, atol=1e-8)


LEAVES = {"full": integers(4, 6), "row": integers(4, 1), "column": integers(6)}
OPERATORS = ["+", "-", "*", "<", "<=", ">", ">=", "==", "!="]
TREES = st.recursive(
    st.sampled_from(["acc", "acc", "2", "half", *LEAVES]),
    lambda it: st.one_of(
        st.builds("(1.0 * ({} {} {}))".format, it, st.sampled_from(OPERATORS), it),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), it, it),
        st.builds("select({}, {}, {})".format, it, it, it),
        st.builds("{}({})".format, st.sampled_from(["-", "abs", "0.25 / 8 * "]), it),
        st.builds("({} / 4 + 4 / (acc - acc + 2))".format, it),
    ),
    max_leaves=5,
)


@settings(max_examples=200)
@given(TREES)
def test_a_random_expression(tree):
    shared = LEAVES | {"half": np.float32(0.5)}
    ours = shared | {"min": heddle.min, "max": heddle.max, "select": heddle.select}
    theirs = shared | {"min": np.minimum, "max": np.maximum, "select": np.where}
    expected = np.broadcast_to(eval(tree, theirs | {"acc": A @ B}), (4, 6))
    y = heddle.gemm(A, B, epilogue=lambda acc: eval(tree, ours | {"acc": acc}))
    assert_allclose(y, expected, rtol=1e-6)


def test_gates():
    gate, up = B, integers(5, 6, seed=1)
    expected = np.maximum(A @ gate, 0) * (A @ up)
    for b, weights in (np.hstack([gate, up]), None), (gate, up):
        y = heddle.gemm(A, b, epilogue=lambda acc, w=weights: heddle.relu(acc) * heddle.acc_up(w))
        assert_array_equal(y, expected, strict=True)
    two = np.float32([2])
    y = heddle.gemm(A, gate, scale_b=two, epilogue=lambda acc: acc * heddle.acc_up(up, 2 * two))
    assert_array_equal(y, 8 * (A @ gate) * (A @ up))


def test_an_array_or_expression_used_again_counts_once():
    row = B[0]

    def doubled(acc):
        for _ in range(12):
            acc = acc + acc + row
        return acc

    assert_array_equal(heddle.gemm(A, B, epilogue=doubled), 4096 * (A @ B) + 4095 * row)


def test_outputs_alone_leave_the_result_its_bias():
    copy = np.zeros((4, 6), np.float32)
    y = heddle.gemm(A, B, bias=B[0], epilogue=lambda acc: heddle.store(copy, -acc))
    assert_array_equal(y, A @ B + B[0])
    assert_array_equal(copy, -y)


@pytest.mark.parametrize(
    ("epilogue", "error", "words"),
    [
        ("gelu", TypeError, "epilogue is of type str"),
        (lambda acc: None, TypeError, "a value of type NoneType"),
        (lambda acc: acc + "1", TypeError, "a value of type str"),
        (lambda acc: max(acc, 0), TypeError, "use heddle.select"),
        (lambda acc: acc + A, ValueError, r"shape \(4, 5\), which does not broadcast .* \(4, 6\)"),
        (lambda acc: acc + B[0].astype(np.int64), TypeError, "the epilogue is int64"),
        (lambda acc: (acc, acc), ValueError, "gives D twice"),
        (lambda acc: sum([acc] * 100_000), ValueError, "more than 64 nodes"),
        (lambda acc: sum([B[0] + i for i in range(9)], acc), ValueError, "more than 8 inputs"),
        (
            lambda acc: heddle.store(B[0].copy(), acc),
            ValueError,
            r"store's target has shape \(6,\)",
        ),
        (lambda acc: heddle.row_sums(B[0].copy(), acc), ValueError, "a value for each row"),
        (lambda acc: heddle.acc_up(scales=B), ValueError, "scales but no weights"),
        (lambda acc: 1 // 0, ZeroDivisionError, "by zero"),
    ],
)
def test_a_bad_epilogue_writes_nothing(epilogue, error, words):
    out = np.full((4, 6), 7, np.float32)
    with pytest.raises(error, match=words):
        heddle.gemm(A, B, out=out, epilogue=epilogue)
    assert (out == 7).all()
