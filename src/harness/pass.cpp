#include "harness/pass.hpp"

#include <algorithm>

#include "harness/fusions.hpp"
#include "runtime/registry.hpp"

namespace heddle::harness {
namespace {

/// Gaps do not count, and what a batch shares counts once.
std::int64_t bytes_in(const Layout& layout) {
  const detail::Matrix it = detail::describe(layout.view(nullptr, Device::cpu()), "an operand");
  if (it.empty()) return 0;
  const auto [begin, end] = detail::span_of(it);
  const auto [rows, columns, batch] = it.shape;
  return std::min(detail::bytes_of(it.type, rows * columns * batch), end - begin);
}

}  // namespace

std::int64_t bytes_of_pass(const Row& row) {
  const Case fused = row.to_case();
  std::int64_t bytes = only_sums_a(row.epilogue)
                           ? bytes_in(fused.a)
                           : bytes_in(row.without_epilogue().to_case().d) + bytes_in(fused.d);
  for (const auto* layouts : {&fused.fusion.in, &fused.fusion.out}) {
    for (const Layout& layout : *layouts) bytes += bytes_in(layout);
  }
  return bytes;
}

GemmAndPass::GemmAndPass(const Row& row, Operands& operands, int sets)
    : operands_(operands),
      product_(row.without_epilogue().to_case().d),
      reads_a_(only_sums_a(row.epilogue)),
      copied_(
          std::min(bytes_of_pass(row) / 2, reads_a_ ? bytes_in(operands.problem.a) : INT64_MAX)),
      pitch_(abi::round_up(std::max(Buffer::bytes_for(product_, "the product"), copied_),
                           detail::kMaxAlignment)),
      products_(std::max(sets, 2)),
      memory_(operands.stream.device(), products_ * pitch_) {}

View GemmAndPass::product(int set) {
  return product_.view(static_cast<std::byte*>(memory_.data()) + set * pitch_, memory_.device());
}

void GemmAndPass::run(const GemmOptions& options, int set) {
  GemmOptions plain = operands_.complete(options, set);
  plain.epilogue.clear();
  const View a = operands_.a.view(set);
  gemm(a, operands_.b.view(set), product(set), operands_.stream, plain);
  detail::queue_of(operands_.stream)
      .copy(product((set + 1) % products_).data(), (reads_a_ ? a : product(set)).data(), copied_);
}

}  // namespace heddle::harness
