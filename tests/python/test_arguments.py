"""Types, options and what is refused."""

import ml_dtypes
import numpy as np
import pytest
from libraries import Bare, dtype_called, integers
from numpy.testing import assert_array_equal

import heddle

A, B = integers(4, 5), integers(5, 6)


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ("float16", "float16", "float16"),
        ("bfloat16", "bfloat16", "bfloat16"),
        ("float64", "float64", "float64"),
        ("int8", "int8", "int32"),
        ("float16", "int8", "float16"),
        ("float8_e4m3fn", "float16", "float16"),
        ("float8_e4m3fn", "float8_e5m2", "bfloat16"),
        ("float8_e4m3fnuz", "float8_e5m2fnuz", "bfloat16"),
    ],
)
def test_the_results_dtype(a, b, result):
    y = heddle.gemm(A.astype(dtype_called(a)), B.astype(dtype_called(b)))
    assert_array_equal(y, (A @ B).astype(dtype_called(result)), strict=True)


@pytest.mark.parametrize("dtype", ["bfloat16", ml_dtypes.bfloat16, np.dtype(ml_dtypes.bfloat16)])
def test_out_dtype(dtype):
    y = heddle.gemm(A.astype(np.float16), B.astype(np.float16), out_dtype=dtype)
    assert y.dtype == ml_dtypes.bfloat16


def test_scaled_integers_give_floats():
    y = heddle.gemm(A.astype(np.int8), B.astype(np.int8), scale_a=np.float32([0.5]))
    assert_array_equal(y, A @ B / 2, strict=True)


def test_tf32_rounds_the_operands():
    x = np.float32([[1 + 2**-12]])
    assert heddle.gemm(x, x) > 1
    assert heddle.gemm(x, x, tf32=True) == 1


def test_every_default_may_be_written_out():
    nones = "out out_dtype c bias activation epilogue scale_a scale_b split_k".split()
    y = heddle.gemm(a=A, b=B, alpha=1, beta=0, batch_invariant=False, **dict.fromkeys(nones))
    assert_array_equal(y, A @ B)


def test_configurations_are_listed_and_pinned():
    a, b = integers(64, 1024), integers(1024, 64)
    configs = heddle.candidates(a, b)
    assert heddle.prepare(a, b).config == configs[0] != configs[-1]
    assert heddle.prepare(a, b, config=configs[-1]).config == configs[-1]
    assert_array_equal(heddle.gemm(a, b, config=configs[-1]), a @ b)
    plan = heddle.prepare(a, b, split_k=4, max_sms=1)
    assert ",split=4," in plan.config and plan.grid == 1 and not plan.tuned
    assert heddle.prepare(a, b, scratch_limit=0).scratch_bytes == 0
    assert "OpenBLAS" in heddle.prepare(a, b, provider="vendor").provider


def read_only(array):
    array.flags.writeable = False
    return array


class BeforeVersion1(Bare):
    def __dlpack__(self, *, stream=None):
        return self.array.__dlpack__()


class OnMetal(Bare):
    def __dlpack_device__(self):
        return 8, 0


def test_an_older_dlpack_is_read():
    assert_array_equal(heddle.gemm(A, BeforeVersion1(B)), A @ B)
    assert_array_equal(heddle.gemm(A, Bare(read_only(B.copy()))), A @ B)


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"a": A.tolist()}, TypeError, "a is of type list, but must be an array"),
        ({"b": None}, TypeError, "b is of type NoneType"),
        ({"a": np.array(1.0)}, ValueError, "a has no axes"),
        ({"b": A}, ValueError, r"\(4, 5\), but a's columns must equal b's rows"),
        ({"a": integers(2, 4, 5), "b": integers(3, 5, 6)}, ValueError, "do not broadcast"),
        ({"a": A.astype(np.int64)}, TypeError, "a is int64.* use one of bfloat16"),
        ({"a": A.astype(np.uint8)}, TypeError, "a is uint8"),
        ({"a": A.astype(">f4")}, TypeError, "a is >f4"),
        ({"a": A.astype(ml_dtypes.float8_e4m3)}, TypeError, "a is float8_e4m3,"),
        ({"a": np.zeros((4, 5), "f4,i1")["f0"]}, ValueError, "a has strides that are not whole"),
        ({"b": B.astype(np.float64)}, ValueError, "must have one type"),
        ({"b": Bare(B.astype(np.complex64))}, TypeError, "b is DLPack's type 5"),
        ({"b": OnMetal(B)}, ValueError, "b is on 8; move it"),
        ({"out": read_only(A @ B)}, ValueError, "out is read-only.* give a writable array"),
        ({"out": Bare(read_only(A @ B))}, ValueError, "out is read-only"),
        ({"out": BeforeVersion1(A @ B)}, ValueError, "out is read-only"),
        ({"out": A.copy()}, ValueError, r"out has shape \(4, 5\), but the result has .*\(4, 6\)"),
        ({"out": A @ B, "out_dtype": "float16"}, ValueError, "out_dtype is float16"),
        ({"out_dtype": float}, TypeError, "out_dtype is float,"),
        ({"out_dtype": A}, TypeError, "out_dtype is an array, but must be a dtype"),
        (
            {"a": A.astype(np.int8), "b": B.astype(np.int8), "bias": B[0]},
            ValueError,
            "bias is float32, but the result is int32; give it integers, or set out_dtype",
        ),
        ({"alpha": "2"}, TypeError, "alpha is of type str, but must be a number"),
        ({"alpha": np.ones(1)}, TypeError, "alpha is of type .*ndarray"),
        ({"beta": 1}, ValueError, "there is no C"),
        ({"bias": A @ B}, ValueError, "bias has shape .* a value for each column"),
        ({"activation": "swish"}, ValueError, "activation is 'swish', but must be one of relu"),
        ({"scale_a": integers(3)}, ValueError, r"scale_a has matrices of \(3, 1\).* \(4, 1\) for"),
        ({"scale_a": 2.0}, TypeError, "scale_a is of type float"),
        ({"split_k": 0}, ValueError, "split_k is 0"),
        ({"split_k": 2**40}, ValueError, "split_k is .* out of range"),
        ({"split_k": 2, "config": "split=3"}, ValueError, "split_k is 2, but the config"),
        ({"config": "tiles=3"}, ValueError, "tiles"),
        ({"batch_invariant": "no"}, TypeError, "True or False"),
        ({"signals": 1}, TypeError, "must be a heddle.Signals"),
        ({"ends": np.int32([4])}, TypeError, "use grouped_gemm"),
        ({"biass": B[0]}, TypeError, "no argument 'biass'"),
    ],
)
def test_a_bad_argument_is_named(changes, error, words):
    with pytest.raises(error, match=words):
        heddle.gemm(**{"a": A, "b": B} | changes)
