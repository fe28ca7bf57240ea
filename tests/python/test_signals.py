from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from libraries import integers
from numpy.testing import assert_array_equal

import heddle

A, B = integers(12, 5), integers(5, 6)


@pytest.fixture(autouse=True)
def usual_deadline():
    yield
    heddle.set_deadline(60)


def test_python_goes_on_while_a_call_waits():
    a, out = np.full_like(A, np.nan), np.zeros((12, 6), np.float32)
    epoch = np.zeros((), np.uint32)
    arrived, finished = (heddle.Flags(np.zeros(3, np.uint32), epoch=epoch) for _ in range(2))
    heddle.advance_epoch(epoch)
    signals = heddle.Signals(wait=arrived, announce=finished, chunk=4, pivot=2)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(heddle.gemm, a, B, out=out, signals=signals)
        for chunk in 2, 0, 1:
            rows = slice(4 * chunk, 4 * chunk + 4)
            a[rows] = A[rows]
            heddle.set_flag(arrived, chunk)
        heddle.await_flag(finished, 1)
        assert_array_equal(out[4:8], A[4:8] @ B)
        assert_array_equal(call.result(), A @ B)


def test_a_missing_flag_is_named():
    heddle.set_deadline(0.01)
    signals = heddle.Signals(wait=heddle.Flags(np.int32([1, 0])), chunk=3, along="columns")
    with pytest.raises(TimeoutError, match="chunk 1"):
        heddle.gemm(A, B, signals=signals)
    assert_array_equal(heddle.gemm(A, B), A @ B)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (np.ones(3, np.float32), "must be int32 or uint32"),
        (np.ones(6, np.int32)[::2], "has gaps"),
        (np.ones(2, np.int32), "has 2 flags, but there are 3 chunks"),
    ],
)
def test_bad_flags_are_refused(words, message):
    with pytest.raises((TypeError, ValueError), match=f"signals.wait .*{message}"):
        heddle.gemm(A, B, signals=heddle.Signals(wait=heddle.Flags(words), chunk=4))
