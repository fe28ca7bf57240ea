#include "harness/row.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/types.hpp"
#include "harness/field.hpp"
#include "harness/fusions.hpp"

namespace heddle::harness {
namespace {

constexpr std::int64_t kMostGroups = 4096;

void read_type(Row& row, const Field& field) {
  row.set_type(std::string{field.name}, field.type());
}

using Setter = void (*)(Row&, const Field&);

const std::map<std::string_view, Setter>& setters() {
  static const std::map<std::string_view, Setter> table{
      {"name", [](Row& row, const Field& field) { row.name = field.text; }},
      {"m", [](Row& row, const Field& field) { row.m = field.extent(); }},
      {"n", [](Row& row, const Field& field) { row.n = field.extent(); }},
      {"k", [](Row& row, const Field& field) { row.k = field.extent(); }},
      {"batch", [](Row& row, const Field& field) { row.batch = field.extent(); }},
      {"groups", [](Row& row, const Field& field) { row.groups = field.whole(kMostGroups); }},
      {"groups_of", [](Row& row, const Field& field) { row.groups_of = field.one_of("rows k"); }},
      {"input", read_type},
      {"input_b", read_type},
      {"output", read_type},
      {"layout", [](Row& row, const Field& field) { row.layout = field.layout(); }},
      {"epilogue", [](Row& row, const Field& it) { row.set_epilogue(it.epilogue()); }},
      {"weights", [](Row& row, const Field& field) { row.weights = field.weights(); }},
      {"group_size", [](Row& row, const Field& field) { row.group_size = field.extent(); }},
      {"lda", [](Row& row, const Field& field) { row.lda = field.whole(); }},
      {"ldb", [](Row& row, const Field& field) { row.ldb = field.whole(); }},
      {"ldd", [](Row& row, const Field& field) { row.ldd = field.whole(); }},
      {"stride_a", [](Row& row, const Field& field) { row.stride_a = field.whole(); }},
      {"stride_b", [](Row& row, const Field& field) { row.stride_b = field.whole(); }},
      {"stride_d", [](Row& row, const Field& field) { row.stride_d = field.whole(); }},
      {"count", [](Row& row, const Field& field) { row.count = field.whole(); }},
      {"alpha", [](Row& row, const Field& field) { row.alpha = field.factor(); }},
      {"beta", [](Row& row, const Field& field) { row.beta = field.factor(); }},
  };
  return table;
}

std::string lacking_or(const Row& row, const std::string& column, std::string_view otherwise) {
  return row.lacking.contains(column) ? row.lacking.at(column) : std::string{otherwise};
}

}  // namespace

bool Row::set(std::string_view column, std::string_view text) {
  const auto setter = setters().find(column);
  if (setter == setters().end()) return false;
  setter->second(*this, {column, text});
  return true;
}

void Row::set_type(const std::string& column, const std::string& type) {
  const auto* known = std::ranges::find(detail::kTypes, type, &detail::TypeInfo::name);
  if (known == detail::kTypes.end()) {
    lacking[column] = type;
  } else if (column == "input") {
    input = known->type;
  } else {
    (column == "output" ? output : input_b) = known->type;
  }
}

void Row::set_epilogue(const std::string& text) {
  const auto [kind, rest] = scales_and_fusion(text);
  if (std::ranges::count(fusion_names(), rest) == 0) {
    lacking["epilogue"] = text;
    return;
  }
  scales = kind;
  epilogue = rest;
}

std::string Row::title() const { return name.empty() ? fmt::format("{}x{}x{}", m, n, k) : name; }

Type Row::output_type() const {
  const bool mixed = input == Type::i8 && input_b.value_or(input) != input;
  return output.value_or(mixed ? Type::f32 : detail::stored_as(input));
}

std::string Row::input_name() const { return lacking_or(*this, "input", heddle::name(input)); }

std::string Row::output_name() const {
  return lacking_or(*this, "output", heddle::name(output_type()));
}

std::string Row::epilogue_name() const {
  const std::string both = scales.empty()   ? epilogue
                           : has_epilogue() ? scales + "_" + epilogue
                                            : scales;
  return lacking_or(*this, "epilogue", both);
}

Row Row::without_epilogue() const {
  Row plain = *this;
  if (is_gate(epilogue)) plain.ldd = plain.stride_d = std::nullopt;
  plain.epilogue = "none";
  return plain;
}

}  // namespace heddle::harness
