#pragma once

#include "heddle/gemm.hpp"
#include "heddle/te.h"

namespace heddle::detail {

/// The arguments of the Transformer Engine entry.
struct TeCall {
  const heddle_te_tensor* a;
  const heddle_te_tensor* b;
  const heddle_te_tensor* d;
  const heddle_te_tensor* bias;
  const heddle_te_tensor* pre_gelu;
  std::int64_t m, n, k;
  std::int64_t lda, ldb, ldd;
  heddle_op transa, transb;
  bool grad;
  void* workspace;
  std::size_t workspace_size;
  bool accumulate;
  bool use_split_accumulator;
  int math_sm_count;
  int m_split, n_split;
  bool gemm_producer;
  std::int32_t* counter;
  std::int64_t batch_count;

  /// Makes it a call of `gemm` or, unless it `runs`, of `prepare`.
  void forward(Stream& stream, bool runs) const;
};

}  // namespace heddle::detail
