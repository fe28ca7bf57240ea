#include "tests/hopper_variants.hpp"

#include <fmt/format.h>

#include <map>
#include <random>

#include "ops/gemm_call.hpp"

namespace heddle::test {
namespace {

enum class Path { tma, with_c, direct_stores, direct_with_c, element_loads };

Variant problem_for(Path path, std::mt19937& random) {
  const Type input = pick(random, {Type::f16, Type::bf16});
  Case problem = plain(584, 552, 328, pick(random, kLayouts), input,
                       pick(random, {input, input, Type::f32}), 2);
  GemmOptions options;
  if (path == Path::with_c || path == Path::direct_with_c) {
    problem.c = Layout::stacked(pick(random, {input, Type::f32}), problem.d.shape,
                                pick(random, {'r', 'c'}));
    problem.beta = -2;
  }
  if (path == Path::direct_stores || path == Path::direct_with_c) problem.d.offset = 1;
  if (path == Path::element_loads) {
    options.scratch.limit = 0;
    problem.d.offset = pick(random, {0, 1});
    problem.a.offset = pick(random, {0, 1, 3});
    problem.b.offset = problem.a.offset == 1 ? 0 : 1;
  }
  return {problem, options};
}

/// The candidates for a problem, by their tile as the instruction sees it.
auto candidates_by_form(const Variant& variant) {
  std::map<std::tuple<bool, unsigned, unsigned>, std::vector<detail::Knobs>> forms;
  for (const detail::HopperChoice& choice :
       plan_hopper(request_for(variant.problem, variant.options), h100()).choices) {
    const abi::hopper::Config& config = choice.config;
    forms[{config.ping_pong, config.left().extent, config.right().extent}].push_back(
        choice.knobs());
  }
  return forms;
}

std::vector<Variant> make_variants() {
  std::mt19937 random{1};
  std::vector<Variant> variants;
  for (const Path path : {Path::tma, Path::tma, Path::with_c, Path::direct_stores,
                          Path::direct_with_c, Path::element_loads}) {
    for (const auto& [form, unused] : candidates_by_form(problem_for(path, random))) {
      Variant variant = problem_for(path, random);
      std::vector<detail::Knobs> choices = candidates_by_form(variant).at(form);
      std::ranges::sort(choices, {}, [](const detail::Knobs& it) {
        return std::tuple{it.swap, it.cluster_m, it.cluster_n};
      });
      detail::Knobs knobs = choices.at(random() % choices.size());
      knobs.grid = 6;
      variant.options.config = config_of(knobs);
      variants.push_back(variant);
    }
  }
  return variants;
}

}  // namespace

detail::Request request_for(const Case& problem, GemmOptions options) {
  alignas(256) static std::array<std::byte, 256> memory;
  const auto view = [](const Layout& layout) {
    return layout.view(&memory.at(layout.offset * bits(layout.type) / 8), Device::cpu());
  };
  if (problem.c) options.c = view(*problem.c);
  return detail::GemmCall{view(problem.a), view(problem.b), view(problem.d), options}.request;
}

const std::vector<Variant>& hopper_variants() {
  static const std::vector<Variant> variants = make_variants();
  return variants;
}

}  // namespace heddle::test
