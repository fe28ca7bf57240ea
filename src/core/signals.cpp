#include "core/signals.hpp"

#include <algorithm>

#include "core/problem.hpp"

namespace heddle::detail {

abi::Chunking SignalRequest::chunks(const Problem& problem, std::int64_t side) const {
  const auto lines = static_cast<abi::u32>(along(problem.m(), problem.n()));
  if (even_chunks != 0) return abi::Chunking::even(lines, even_chunks);
  return abi::Chunking::of_length(lines, std::min(chunk * (in_tiles ? side : 1), kMaxExtent));
}

std::int64_t SignalRequest::first_line(const Problem& problem, std::int64_t side) const {
  if (!in_tiles) return std::int64_t{pivot} * chunk;
  return pivot % abi::ceil_div(along(problem.m(), problem.n()), side) * side;
}

std::int64_t SignalRequest::length(const Problem& problem) const {
  if (even_chunks == 0) return in_tiles ? 0 : chunk;
  const std::int64_t lines = along(problem.m(), problem.n());
  return lines % even_chunks == 0 ? lines / even_chunks : 0;
}

Few<abi::Output, abi::SettleArguments::kOutputs> outputs_by_line(const Problem& problem,
                                                                 const Arguments& arguments,
                                                                 abi::Signalling kind) {
  static_assert(abi::SettleArguments::kOutputs == 1 + kMaxTensors);
  const auto output = [&](const Matrix& given, void* data) {
    Matrix lines = given.transposed_if(kind.of_columns);
    if (lines.shape.rows == 1) lines.strides.row = 0;
    return abi::Output{lines.tensor(data), static_cast<abi::u32>(lines.shape.columns),
                       static_cast<abi::u32>(lines.shape.batch),
                       static_cast<abi::u32>(bytes_of(lines.type)), info(lines.type).nan_byte()};
  };
  Few<abi::Output, abi::SettleArguments::kOutputs> outputs{output(problem.d, arguments.d)};
  for (std::size_t i = 0; i < problem.outputs.size(); ++i)
    outputs.push_back(output(problem.outputs[i], arguments.outputs.at(i)));
  return outputs;
}

}  // namespace heddle::detail
