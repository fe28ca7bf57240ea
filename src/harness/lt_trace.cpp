// [TIME][cublasLt][PID][Trace][cublasLtMatmul] A=0X7F10 Adesc=[type=R_16BF rows=8 cols=8 ld=8] ...
// computeDesc=[computeType=COMPUTE_32F transa=OP_T] ... beta=0 ...

#include <algorithm>
#include <cctype>

#include "core/error.hpp"
#include "harness/blas_call.hpp"

namespace heddle::harness {
namespace {

using detail::refuse;

constexpr std::string_view kLevel = "[Trace][";

/// Each address becomes "set", or "0" if it is null.
std::string without_addresses(std::string_view text) {
  std::string kept;
  kept.reserve(text.size());
  for (std::size_t at = 0; (at = text.find("=0", at)) != kNone;) {
    const std::size_t digits = at + 3;
    if (digits >= text.size() || (text[at + 2] != 'x' && text[at + 2] != 'X')) {
      ++at;
      continue;
    }
    std::size_t end = digits;
    while (end < text.size() && std::isxdigit(static_cast<unsigned char>(text[end])) != 0) ++end;
    kept.append(text.substr(0, at))
        .append(text.find_first_not_of('0', digits) < end ? "=set" : "=0");
    text.remove_prefix(end);
    at = 0;
  }
  return kept.append(text);
}

std::string extract_trace(std::string_view line) {
  const std::size_t level = line.find(kLevel);
  if (level == kNone) return {};
  line.remove_prefix(level + kLevel.size());
  const std::string_view function = line.substr(0, line.find(']'));
  // cuBLAS's own calls have typed names, such as cublasLtTSTMatmul.
  const bool launch = function == "rocblaslt_matmul" ||
                      (function.starts_with("cublasLt") && function.ends_with("Matmul"));
  return launch ? without_addresses(line) : "";
}

NamedValues pairs_in(std::string_view text) {
  NamedValues values;
  for (const std::string_view pair : pieces(text, " \t")) {
    const std::size_t sign = pair.find('=');
    if (sign != kNone) values.by_name.emplace(pair.substr(0, sign), pair.substr(sign + 1));
  }
  return values;
}

NamedValues descriptor(std::string_view call, std::string_view name) {
  const std::string opening = fmt::format("{}=[", name);
  const std::size_t start = call.find(opening);
  const std::size_t end = call.find(']', start);
  if (end == kNone) refuse("{} is missing or cut short", name);
  return pairs_in(call.substr(start + opening.size(), end - start - opening.size()));
}

/// Fills in `matrix`, and gives its shape as it enters the product.
Shape read_matrix(const NamedValues& layout, const std::optional<Field>& transpose,
                  BlasMatrix& matrix, BlasCall& call) {
  const std::string order = layout.word({"order"});
  const bool by_rows = order == "order_row";
  if (!order.empty() && !by_rows && order != "order_col") call.lacking["layout"] = order;
  const bool transposed = transpose && order_under(*transpose) == 'r';
  const auto batch = layout.find({"batchCount", "batch_count"});
  const auto stride = layout.find({"stridedBatchOffset", "batch_stride"});

  Shape shape{layout.at({"rows"}).extent(), layout.at({"cols"}).extent(),
              batch ? batch->extent() : 1};
  if (transposed) std::swap(shape.rows, shape.columns);
  matrix = {.type = layout.at({"type"}).any_type(),
            .order = by_rows != transposed ? 'r' : 'c',
            .leading = layout.at({"ld"}).whole(),
            .stride = stride && shape.batch > 1 ? stride->whole() : 0};
  // A tiled order has rules of its own for the leading dimension.
  if (call.lacking.contains("layout")) matrix.leading.reset();
  return shape;
}

std::vector<std::string> epilogue_in(const NamedValues& compute) {
  std::vector<std::string> parts;
  if (compute.word({"aScalePointer"}) == "set" || compute.word({"bScalePointer"}) == "set") {
    const std::string mode = compute.word({"aScaleMode"});
    parts.emplace_back(mode.empty() || mode.starts_with("scalar") ? "scale_tensor"
                       : mode.starts_with("outer")                ? "scale_row"
                                                                  : "scale_block");
  }
  if (compute.word({"pointerMode"}).find("vector") != kNone) parts.emplace_back("alpha_vector");

  const std::string epilogue = compute.word({"epilogue"});
  // The suites name the bias first, as it is applied.
  if (epilogue.ends_with("_bias")) parts.emplace_back("bias");
  for (const std::string_view part : pieces(epilogue, "_")) {
    if (part != "epilogue" && part != "default" && part != "bias") parts.emplace_back(part);
  }
  return parts;
}

BlasCall parse_trace(std::string_view text) {
  if (text.find(kLevel) != kNone) refuse("it runs into another line of the log");
  BlasCall call;
  const NamedValues compute = descriptor(text, "computeDesc");
  const Shape a =
      read_matrix(descriptor(text, "Adesc"), compute.find({"transa", "transA"}), call.a, call);
  const Shape b =
      read_matrix(descriptor(text, "Bdesc"), compute.find({"transb", "transB"}), call.b, call);
  const Shape d = read_matrix(descriptor(text, "Ddesc"), {}, call.d, call);
  if (a.rows != d.rows || a.columns != b.rows || b.columns != d.columns) {
    refuse("A is {} x {} and B is {} x {} once transposed, which does not give D's {} x {}", a.rows,
           a.columns, b.rows, b.columns, d.rows, d.columns);
  }
  call.m = d.rows;
  call.n = d.columns;
  call.k = a.columns;
  call.batch = d.batch;

  const Field beta = pairs_in(text).at({"beta"});
  call.reads_c = beta.text == "set" || is_nonzero(beta);  // One on the device may be anything.
  const std::string sums = compute.at({"computeType"}).word();
  call.allows_tf32 = sums.starts_with("compute_32f_fast") || sums == "compute_32xf";
  call.epilogue = epilogue_in(compute);
  return call;
}

}  // namespace

const LogFormat kLtTrace{extract_trace, parse_trace};

}  // namespace heddle::harness
