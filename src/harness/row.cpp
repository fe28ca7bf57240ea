#include "harness/row.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <cmath>
#include <functional>
#include <map>

#include "core/error.hpp"
#include "core/matrix.hpp"
#include "core/types.hpp"

namespace heddle::harness {
namespace {

using detail::refuse;

/// A column's name and its text, which each member reads as one kind of value.
struct Field {
  std::string_view column;
  std::string_view text;

  [[nodiscard]] std::string word() const { return boost::to_lower_copy(std::string{text}); }
  [[nodiscard]] Type type() const { return detail::parse_type(word(), column); }

  [[nodiscard]] std::int64_t whole(std::int64_t most = INT64_MAX) const {
    const char* end =
        text.data() + text.size() - (text.ends_with(".0") ? 2 : 0);  // As data frames write.
    std::int64_t value = -1;
    if (std::from_chars(text.data(), end, value).ptr != end || value < 0 || value > most) {
      refuse("{} is '{}', but must be a whole number from 0 to {}, in plain digits", column, text,
             most);
    }
    return value;
  }
  [[nodiscard]] std::int64_t extent() const { return whole(detail::kMaxExtent); }

  [[nodiscard]] double real() const {
    const char* end = text.data() + text.size();
    double value = NAN;
    const bool parsed = std::from_chars(text.data(), end, value).ptr == end;
    // The checker allows for no overflow or underflow in the sum's type.
    const bool moderate = value == 0 || std::abs(std::log10(std::abs(value))) <= 20;
    if (!parsed || !moderate) {
      refuse("{} is '{}', but must be 0 or a number from 1e-20 to 1e20 in magnitude, such as 0.5",
             column, text);
    }
    return value;
  }

  [[nodiscard]] std::string layout() const {
    if (text.size() != 3 || word().find_first_not_of("rc") != std::string::npos) {
      refuse("{} is '{}', but must be r or c for each of A, B and D, such as rcr", column, text);
    }
    return word();
  }

  [[nodiscard]] std::string none() const {
    if (word() != "none") refuse("{} is '{}', but this version has only none", column, text);
    return word();
  }
};

using Setter = void (*)(Row&, const Field&);

const std::map<std::string_view, Setter>& setters() {
  static const std::map<std::string_view, Setter> table{
      {"name", [](Row& row, const Field& field) { row.name = field.text; }},
      {"m", [](Row& row, const Field& field) { row.m = field.extent(); }},
      {"n", [](Row& row, const Field& field) { row.n = field.extent(); }},
      {"k", [](Row& row, const Field& field) { row.k = field.extent(); }},
      {"batch", [](Row& row, const Field& field) { row.batch = field.extent(); }},
      {"input", [](Row& row, const Field& field) { row.input = field.type(); }},
      {"input_b", [](Row& row, const Field& field) { row.input_b = field.type(); }},
      {"output", [](Row& row, const Field& field) { row.output = field.type(); }},
      {"layout", [](Row& row, const Field& field) { row.layout = field.layout(); }},
      {"epilogue", [](Row& row, const Field& field) { row.epilogue = field.none(); }},
      {"weights", [](Row&, const Field& field) { std::ignore = field.none(); }},
      {"lda", [](Row& row, const Field& field) { row.lda = field.whole(); }},
      {"ldb", [](Row& row, const Field& field) { row.ldb = field.whole(); }},
      {"ldd", [](Row& row, const Field& field) { row.ldd = field.whole(); }},
      {"count", [](Row& row, const Field& field) { row.count = field.whole(); }},
      {"alpha", [](Row& row, const Field& field) { row.alpha = field.real(); }},
      {"beta", [](Row& row, const Field& field) { row.beta = field.real(); }},
  };
  return table;
}

Layout stacked(Type type, Shape shape, char order, std::optional<std::int64_t> leading,
               std::string_view column) {
  try {
    return Layout::stacked(type, shape, order, leading);
  } catch (const Error& error) {
    refuse("{}: {}", column, error.what());
  }
}

double real(std::int64_t value) { return static_cast<double>(value); }

}  // namespace

bool Row::set(std::string_view column, std::string_view text) {
  const auto setter = setters().find(column);
  if (setter == setters().end()) return false;
  setter->second(*this, {column, text});
  return true;
}

std::string Row::title() const { return name.empty() ? fmt::format("{}x{}x{}", m, n, k) : name; }

Type Row::output_type() const {
  return output.value_or(detail::info(input).output ? input : detail::info(input).sum);
}

Case Row::to_case() const {
  Case problem{.a = stacked(input, {m, k, batch}, layout[0], lda, "lda"),
               .b = stacked(input_b.value_or(input), {k, n, batch}, layout[1], ldb, "ldb"),
               .d = stacked(output_type(), {m, n, batch}, layout[2], ldd, "ldd"),
               .alpha = alpha,
               .beta = beta};
  if (beta != 0) problem.c = problem.d;
  return problem;
}

double Row::flops() const { return alpha == 0 ? 0 : 2 * real(m * n) * real(k * batch); }

double Row::bytes() const {
  const double inputs = alpha == 0 ? 0 : real((m + n) * k) * bits(input);
  const double outputs = real(m * n) * bits(output_type()) * (beta == 0 ? 1 : 2);
  return real(batch) * (inputs + outputs) / 8;
}

}  // namespace heddle::harness
