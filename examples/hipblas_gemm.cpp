#include <heddle/te.h>

#include <iostream>
#include <stdexcept>
#include <vector>

// Transformer Engine's hipblas_gemm, forwarded to Heddle.

namespace {

// Stand-ins for the types of Transformer Engine, hipBLAS and HIP. They run on the CPU.
enum class DType { kFloat32, kFloat16, kBFloat16, kFloat8E4M3, kFloat8E5M2 };
struct SimpleTensor {
  void* dptr = nullptr;
  DType dtype = DType::kFloat32;
};
struct Tensor {
  SimpleTensor data{}, amax{}, scale{}, scale_inv{};
};
enum hipblasOperation_t { HIPBLAS_OP_N = 111, HIPBLAS_OP_T = 112 };
using hipStream_t = void*;

/// With ROCm: HEDDLE_HIP, the device that hipGetDevice gives, and the stream.
heddle_stream stream_of(hipStream_t stream) { return {HEDDLE_CPU, 0, stream}; }

heddle_dtype dtype_of(DType type) {
  return type == DType::kFloat32      ? HEDDLE_F32
         : type == DType::kFloat16    ? HEDDLE_F16
         : type == DType::kBFloat16   ? HEDDLE_BF16
         : type == DType::kFloat8E4M3 ? HEDDLE_E4M3_FNUZ
                                      : HEDDLE_E5M2_FNUZ;
}

heddle_te_tensor tensor_of(const Tensor* it) {
  return {it->data.dptr, dtype_of(it->data.dtype), static_cast<float*>(it->scale_inv.dptr),
          static_cast<float*>(it->scale.dptr), static_cast<float*>(it->amax.dptr)};
}

void hipblas_gemm(const Tensor* a, const Tensor* b, Tensor* d, const Tensor* bias, Tensor* pre_gelu,
                  int m, int n, int k, int lda, int ldb, int ldd, hipblasOperation_t transa,
                  hipblasOperation_t transb, bool grad, void* workspace, size_t workspace_size,
                  bool accumulate, bool use_split_accumulator, int math_sm_count, int m_split,
                  int n_split, bool gemm_producer, const Tensor* counter, hipStream_t stream) {
  const heddle_te_tensor it[]{tensor_of(a), tensor_of(b), tensor_of(d), tensor_of(bias),
                              tensor_of(pre_gelu)};
  auto* counters = static_cast<int32_t*>(counter == nullptr ? nullptr : counter->data.dptr);
  if (heddle_te_gemm(&it[0], &it[1], &it[2], &it[3], &it[4], m, n, k, lda, ldb, ldd, transa, transb,
                     grad, workspace, workspace_size, accumulate, use_split_accumulator,
                     math_sm_count, m_split, n_split, gemm_producer, counters,
                     stream_of(stream)) != HEDDLE_OK) {
    throw std::runtime_error{heddle_last_error()};
  }
}

}  // namespace

int main() try {
  std::vector<float> weights{1, 2, 3, 4, 5, 6};  // Two outputs of three inputs.
  std::vector<float> token{1, 1, 1};
  std::vector<float> biases{10, 20};
  std::vector<float> outputs(2);
  const Tensor a{{weights.data()}};
  const Tensor b{{token.data()}};
  const Tensor bias{{biases.data()}};
  Tensor d{{outputs.data()}};
  Tensor absent;
  hipblas_gemm(&a, &b, &d, &bias, &absent, 2, 1, 3, 3, 3, 2, HIPBLAS_OP_T, HIPBLAS_OP_N, false,
               nullptr, 0, false, false, 0, 0, 0, false, nullptr, nullptr);
  std::cout << "d = " << outputs[0] << ", " << outputs[1] << '\n';  // 16, 35
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
