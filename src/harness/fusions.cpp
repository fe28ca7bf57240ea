#include "harness/fusions.hpp"

#include <map>

namespace heddle::harness {
namespace {

/// Its tensors are letters: r and c have a value for each row and column, d is like D, and m is a
/// mask of bytes.
struct Named {
  std::string_view in;
  std::string_view out;
  Epilogue (*build)(const Tensors&);
};

const std::map<std::string_view, Named>& table() {
  using namespace epilogues;
  using It = const Tensors&;
  static const std::map<std::string_view, Named> all{
      {"none", {"", "", nullptr}},
      {"bias", {"c", "", [](It it) { return bias(it.in[0]); }}},
      {"bias_gelu", {"c", "", [](It it) { return bias_gelu(it.in[0]); }}},
      {"bias_gelu_aux", {"c", "d", [](It it) { return bias_gelu_aux(it.in[0], it.out[0]); }}},
      {"bias_residual", {"cd", "", [](It it) { return bias_residual(it.in[0], it.in[1]); }}},
      // Not in place, so that a replay of many calls can be verified.
      {"accumulate", {"d", "", [](It it) { return accumulate(it.in[0]); }}},
      {"dgelu_dbias", {"d", "c", [](It it) { return dgelu_dbias(it.in[0], it.out[0]); }}},
      {"dbias_a", {"", "r", [](It it) { return dbias_a(it.out[0]); }}},
      {"swiglu", {"", "", [](It) { return swiglu(); }}},
      // Logs have these.
      {"relu", {"", "", [](It) { return Epilogue{relu(acc())}; }}},
      {"gelu", {"", "", [](It) { return Epilogue{gelu(acc())}; }}},
      {"silu", {"", "", [](It) { return Epilogue{silu(acc())}; }}},
      {"bias_relu", {"c", "", [](It it) { return Epilogue{relu(acc() + per_column(it.in[0]))}; }}},
      {"bias_silu", {"c", "", [](It it) { return Epilogue{silu(acc() + per_column(it.in[0]))}; }}},
      // It stands for what no library has a name for.
      {"masked_silu",
       {"rcmd", "",
        [](It it) {
          const Expr z = acc() * per_row(it.in[0]) + per_column(it.in[1]);
          return Epilogue{silu(z) * per_element(it.in[2]) + per_element(it.in[3])};
        }}},
  };
  return all;
}

std::vector<Layout> layouts_of(std::string_view letters, const Layout& d) {
  std::vector<Layout> layouts;
  for (const char letter : letters) {
    Layout& layout = layouts.emplace_back(d);
    if (letter == 'm') layout.type = Type::i8;
    if (letter == 'r') layout = Layout::stacked(d.type, {1, d.shape.rows}, 'r');
    if (letter == 'c') layout = Layout::stacked(d.type, {1, d.shape.columns}, 'r');
  }
  return layouts;
}

}  // namespace

std::pair<std::string_view, std::string_view> scales_and_fusion(std::string_view name) {
  for (const std::string_view scales : kScaleNames) {
    if (name == scales) return {scales, "none"};
    if (name.starts_with(std::string{scales} + "_"))
      return {scales, name.substr(scales.size() + 1)};
  }
  return {"", name};
}

std::vector<std::string_view> fusion_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, named] : table()) names.push_back(name);
  return names;
}

Fusion fusion_named(std::string_view name, const Layout& d) {
  const Named& named = table().at(name);
  return {std::string{name}, layouts_of(named.in, d), layouts_of(named.out, d), named.build};
}

}  // namespace heddle::harness
