#include "harness/pass.hpp"

#include <algorithm>
#include <tuple>

#include "cpu/parallel.hpp"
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

std::int64_t bytes_to_read(const Row& row, Device device) {
  const Traffic traffic = traffic_of_pass(row);
  const std::int64_t bytes = device == Device::cpu() ? traffic.touched : traffic.moved / 2;
  return only_sums_a(row.epilogue) ? std::min(bytes, bytes_in(row.to_case().a)) : bytes;
}

/// Each thread follows several streams, since one alone does not keep the memory busy.
void read_each_line(const void* from, std::int64_t bytes) {
  constexpr std::int64_t kLine = 64;
  constexpr std::int64_t kStreams = 4;
  constexpr std::int64_t kPart = 128 << 10;  // Of each stream.
  const auto* const memory = static_cast<const volatile char*>(from);
  const std::int64_t length = bytes / kStreams;
  detail::cpu::parallel_for(abi::ceil_div(length, kPart), detail::cpu::thread_count(),
                            [=](std::int64_t part, int) {
                              const std::int64_t end = std::min(length, (part + 1) * kPart);
                              for (std::int64_t i = part * kPart; i < end; i += kLine) {
                                for (std::int64_t stream = 0; stream < kStreams; ++stream)
                                  std::ignore = char{memory[stream * length + i]};
                              }
                            });
}

}  // namespace

Traffic traffic_of_pass(const Row& row) {
  const Case fused = row.to_case();
  const bool reads_a = only_sums_a(row.epilogue);
  std::int64_t touched = bytes_in(reads_a ? fused.a : row.without_epilogue().to_case().d);
  for (const auto* layouts : {&fused.fusion.in, &fused.fusion.out}) {
    for (const Layout& layout : *layouts) touched += bytes_in(layout);
  }
  return {touched + (reads_a ? 0 : bytes_in(fused.d)), touched};
}

GemmAndPass::GemmAndPass(const Row& row, Operands& operands, int sets)
    : operands_(operands),
      product_(row.without_epilogue().to_case().d),
      reads_a_(only_sums_a(row.epilogue)),
      read_(bytes_to_read(row, operands.stream.device())),
      pitch_(abi::round_up(std::max(Buffer::bytes_for(product_, "the product"), read_),
                           detail::kMaxAlignment)),
      products_(std::max(sets, 2)),
      memory_(operands.stream.device(), products_ * pitch_) {
  // The host's pages are all one page of zeros until they are written.
  detail::queue_of(operands.stream).fill(memory_.data(), std::byte{1}, memory_.size());
}

View GemmAndPass::product(int set) {
  return product_.view(static_cast<std::byte*>(memory_.data()) + set * pitch_, memory_.device());
}

void GemmAndPass::run(const GemmOptions& options, int set) {
  GemmOptions plain = operands_.complete(options, set);
  plain.epilogue.clear();
  const View a = operands_.a.view(set);
  gemm(a, operands_.b.view(set), product(set), operands_.stream, plain);

  detail::Queue& queue = detail::queue_of(operands_.stream);
  const void* const from = (reads_a_ ? a : product(set)).data();
  if (memory_.device() == Device::cpu()) {
    queue.call([from, bytes = read_] { read_each_line(from, bytes); });
  } else {
    queue.copy(product((set + 1) % products_).data(), from, read_);
  }
}

}  // namespace heddle::harness
