#pragma once

/* Plain C, with the arguments of Transformer Engine's hipblas_gemm. Matrices are column-major. */

/* NOLINTBEGIN(modernize-deprecated-headers, modernize-use-using, modernize-redundant-void-arg) */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* These are ints, so that a value that is none of the names can be refused. */
typedef int heddle_status;
enum {
  HEDDLE_OK,
  HEDDLE_INVALID_ARGUMENT,
  HEDDLE_UNSUPPORTED,
  HEDDLE_UNAVAILABLE,
  HEDDLE_OUT_OF_MEMORY,
  HEDDLE_DEVICE_FAILURE,
  HEDDLE_TIMEOUT
};

typedef int heddle_backend;
enum { HEDDLE_CPU, HEDDLE_CUDA, HEDDLE_HIP };

/* As in hipBLAS, rocBLAS and CBLAS. */
typedef int heddle_op;
enum { HEDDLE_OP_N = 111, HEDDLE_OP_T = 112 };

/* HEDDLE_TF32 is f32 data that may be multiplied as tf32. */
typedef int heddle_dtype;
enum {
  HEDDLE_F32,
  HEDDLE_TF32,
  HEDDLE_F16,
  HEDDLE_BF16,
  HEDDLE_E4M3,
  HEDDLE_E5M2,
  HEDDLE_E4M3_FNUZ,
  HEDDLE_E5M2_FNUZ
};

/* A null tensor, or null data, is absent. The last three members are only for FP8, and are on the
 * device. A and B need `scale_inv`. D is multiplied by `scale`, and `amax` gets its largest
 * magnitude before that; either may be null. */
typedef struct {
  void* data;
  heddle_dtype dtype;
  const float* scale_inv;
  const float* scale;
  float* amax;
} heddle_te_tensor;

/* `native` is a cudaStream_t or a hipStream_t. With all zero, the CPU runs the call before it
 * returns. */
typedef struct {
  heddle_backend backend;
  int device;
  void* native;
} heddle_stream;

/* With Z = op(A) * op(B), plus D if `accumulate`, and P for the m x n `pre_gelu`:
 *
 *   bias  P    grad  D                  and also
 *   no    no   any   Z
 *   yes   no   no    Z + bias[i]
 *   no    yes  no    gelu(Z)            P = Z
 *   yes   yes  no    gelu(Z + bias[i])  P = Z + bias[i]
 *   yes   no   yes   Z                  bias[j] = the sum of op(B) over k
 *   no    yes  yes   Z * gelu'(P)
 *   yes   yes  yes   Z * gelu'(P)       bias[i] = the sum of D over j
 *
 * `counter`, if not null, has a word for each of the m_split chunks of m, or n_split of n, and 0
 * means ready. A producer writes those of D, and a consumer waits for those of op(A) or op(B). */
heddle_status heddle_te_gemm(const heddle_te_tensor* a, const heddle_te_tensor* b,
                             const heddle_te_tensor* d, const heddle_te_tensor* bias,
                             const heddle_te_tensor* pre_gelu, int64_t m, int64_t n, int64_t k,
                             int64_t lda, int64_t ldb, int64_t ldd, heddle_op transa,
                             heddle_op transb, bool grad, void* workspace, size_t workspace_size,
                             bool accumulate, bool use_split_accumulator, int math_sm_count,
                             int m_split, int n_split, bool gemm_producer, int32_t* counter,
                             heddle_stream stream);

/* The matrices lie end to end. They share a bias, and its gradient is summed over them. */
heddle_status heddle_te_batchgemm(const heddle_te_tensor* a, const heddle_te_tensor* b,
                                  const heddle_te_tensor* d, const heddle_te_tensor* bias,
                                  const heddle_te_tensor* pre_gelu, int64_t m, int64_t n, int64_t k,
                                  int64_t lda, int64_t ldb, int64_t ldd, heddle_op transa,
                                  heddle_op transb, bool grad, void* workspace,
                                  size_t workspace_size, bool accumulate,
                                  bool use_split_accumulator, int math_sm_count, int m_split,
                                  int n_split, bool gemm_producer, int32_t* counter,
                                  int64_t batch_count, heddle_stream stream);

/* Checks, compiles and loads what that call needs, and runs nothing. */
heddle_status heddle_te_prepare(const heddle_te_tensor* a, const heddle_te_tensor* b,
                                const heddle_te_tensor* d, const heddle_te_tensor* bias,
                                const heddle_te_tensor* pre_gelu, int64_t m, int64_t n, int64_t k,
                                int64_t lda, int64_t ldb, int64_t ldd, heddle_op transa,
                                heddle_op transb, bool grad, void* workspace, size_t workspace_size,
                                bool accumulate, bool use_split_accumulator, int math_sm_count,
                                int m_split, int n_split, bool gemm_producer, int32_t* counter,
                                int64_t batch_count, heddle_stream stream);

/* Gives, once, the error that the stream's work has met so far, such as HEDDLE_TIMEOUT. It does not
 * wait for the stream. Unless it is read here, the stream's next call gives it. */
heddle_status heddle_stream_error(heddle_stream stream);

/* For the whole process: how long each later call may wait for its counters. It is 60 at first. */
heddle_status heddle_set_deadline(double seconds);

/* Why this thread's last call failed; empty if it did not. It lasts until the thread's next call.
 */
const char* heddle_last_error(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-deprecated-headers, modernize-use-using, modernize-redundant-void-arg) */
