#include "harness/interaction_peer.hpp"

#include <algorithm>

#include "cpu/parallel.hpp"
#include "harness/interaction_check.hpp"
#include "vendor/blas_form.hpp"
#include "vendor/cblas_api.hpp"

namespace heddle::harness {
namespace {

using detail::vendor::cblas;
using detail::vendor::kCblasColumnMajor;
using detail::vendor::kPlain;
using detail::vendor::kTransposed;

InteractionCase in_f32(InteractionRow row) {
  row.type = Type::f32;
  return row.to_case();
}

/// A sample's matrix, or its row of the only one.
float* part_of(const View& view, std::int64_t sample, bool is_row) {
  return static_cast<float*>(view.data()) +
         sample * (is_row ? view.strides().row : view.strides().batch);
}

}  // namespace

InteractionPeer::InteractionPeer(const InteractionRow& row, Stream& stream, int sets)
    : provider(cblas().name()),
      operands(in_f32(row), stream, sets),
      batch_(row.batch),
      features_(static_cast<int>(row.features)),
      dim_(static_cast<int>(row.dim)),
      squares_(detail::cpu::thread_count()) {
  for_each_pair(row.features, row.options, [&](std::int64_t i, std::int64_t j, std::int64_t) {
    pairs_.push_back({static_cast<int>(i), static_cast<int>(j)});
  });
  squares_.resize(std::min<std::size_t>(squares_.size(), batch_));
  for (std::vector<float>& square : squares_) square.resize(row.features * row.features);
}

void InteractionPeer::for_each_sample(const std::function<void(std::int64_t, float*)>& work) {
  operands.stream.enqueue([this, work] {
    detail::cpu::parallel_for(
        batch_, static_cast<int>(squares_.size()),
        [&](std::int64_t sample, int worker) { work(sample, squares_[worker].data()); });
  });
}

void InteractionPeer::forward(int set) {
  for_each_sample([this, all = operands.x.view(set).matrices, out = operands.out.view(set)](
                      std::int64_t sample, float* square) {
    const float* x = part_of(all, sample, false);
    cblas().sgemm(kCblasColumnMajor, kTransposed, kPlain, features_, features_, dim_, 1, x, dim_, x,
                  dim_, 0, square, features_);
    float* const row = part_of(out, sample, true);
    float* to = std::copy_n(x, dim_, row);
    for (const auto [i, j] : pairs_) *to++ = square[i * features_ + j];
    std::fill(to, row + out.shape().columns, 0);
  });
}

void InteractionPeer::backward(int set) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a row's case always has it.
  const View dense_grad = operands.dense_grad->view(set);
  for_each_sample([this, x = operands.x.view(set).matrices, upstream = operands.upstream.view(set),
                   grad = operands.grad.view(set).matrices,
                   dense_grad](std::int64_t sample, float* square) {
    const float* from = part_of(upstream, sample, true);
    std::copy_n(from, dim_, part_of(dense_grad, sample, true));
    from += dim_;
    for (int i = 0; i < features_; ++i) square[i * features_ + i] = 0;
    for (const auto [i, j] : pairs_)
      square[i * features_ + j] = square[j * features_ + i] = *from++ * (i == j ? 2.0F : 1.0F);
    cblas().sgemm(kCblasColumnMajor, kPlain, kPlain, dim_, features_, features_, 1,
                  part_of(x, sample, false), dim_, square, features_, 0,
                  part_of(grad, sample, false), dim_);
  });
}

}  // namespace heddle::harness
