"""A layer with a fused epilogue, and then with 4-bit weights. PyTorch's tensors work alike."""

import numpy as np

import heddle

generator = np.random.default_rng(0)
shapes = (4, 16, 256), (64, 256), (64,), (4, 16, 64)
x, w, bias, residual = (generator.normal(size=it).astype(np.float16) for it in shapes)

h = heddle.gemm(x, w.T, bias=bias, activation="relu")
y = heddle.gemm(x, w.T, epilogue=lambda acc: heddle.relu(acc + bias) + residual)

sums = np.empty(64, np.float32)
z = heddle.gemm(x, w.T, epilogue=lambda acc: (acc, heddle.column_sums(sums, acc)))

w4, scales = heddle.quantize(w, "int4", block=(1, 128))
packed = heddle.pack_weights(w4.T, x.dtype, dtype="int4", scales=scales.T, block=(128, 1))
rough = heddle.gemm(x, packed, out_dtype=np.float32)

exact = x.astype(float) @ w.T
assert np.allclose(y, np.maximum(exact + bias, 0) + residual, atol=0.05)
assert np.allclose(y, h + residual, atol=0.1) and np.allclose(sums, exact.sum((0, 1)), atol=0.01)
error = np.linalg.norm(rough - exact) / np.linalg.norm(exact)
print(f"y is right, and int4 is {error:.0%} from it")
