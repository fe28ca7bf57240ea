#include "tests/variants.hpp"

#include <map>
#include <random>

#include "core/types.hpp"
#include "plan/portable_cost.hpp"

namespace heddle::test {
namespace {

void add_c(Case& problem, std::mt19937& random) {
  const Type type = problem.d.type;
  problem.c = Layout::stacked(pick(random, {type, detail::info(type).sum}), problem.d.shape,
                              pick(random, {'r', 'c'}));
  problem.beta = -2;
}

Case hopper_problem(Type input, bool with_c, bool by_element, std::mt19937& random) {
  const Type output = input == Type::f16 ? input : pick(random, outputs_of(input));
  Case problem = plain(584, 552, 336, pick(random, kLayouts), input, output, 2);
  if (with_c) add_c(problem, random);
  if (by_element) problem.d.offset = 1;
  return problem;
}

/// The candidates for a problem, by their tile as the instruction sees it.
auto candidates_by_form(const Case& problem) {
  std::map<std::tuple<bool, unsigned, unsigned>, std::vector<detail::Knobs>> forms;
  for (const auto& choice : plan_hopper(request_for(problem), gpu_of("sm_90a")).choices) {
    const abi::hopper::Config& config = choice.config;
    forms[{config.ping_pong, config.left().extent, config.right().extent}].push_back(
        choice.knobs());
  }
  return forms;
}

std::vector<Variant> make_hopper_variants() {
  std::mt19937 random{1};
  std::vector<Variant> variants;
  const auto add = [&](std::initializer_list<Type> inputs, bool with_c, bool by_element) {
    const auto next = [&] {
      return hopper_problem(pick(random, inputs), with_c, by_element, random);
    };
    for (const auto& [form, unused] : candidates_by_form(next())) {
      const Case problem = next();
      std::vector<detail::Knobs> choices = candidates_by_form(problem).at(form);
      std::ranges::sort(choices, {}, [](const detail::Knobs& it) {
        return std::tuple{it.swap, it.cluster_m, it.cluster_n};
      });
      detail::Knobs knobs = pick(random, choices);
      knobs.grid = 6;
      variants.push_back({problem, {.config = config_of(knobs)}});
    }
  };
  add({Type::f16, Type::bf16}, false, false);
  add({Type::tf32, Type::i8}, false, false);
  const auto any = {Type::f16, Type::bf16, Type::tf32, Type::i8};
  add(any, true, false);
  add(any, false, true);
  add(any, true, true);
  return variants;
}

}  // namespace

Case resized(Case problem, int64_t m, int64_t n, int64_t k,
             void (*resize)(Layout&, int64_t, int64_t)) {
  resize(problem.a, m, k);
  resize(problem.b, k, n);
  resize(problem.d, m, n);
  if (problem.c) resize(*problem.c, m, n);
  return problem;
}

std::string text(const Variant& variant) {
  return text(variant.problem) + "; " + variant.options.config.text();
}

detail::KernelSource source_of(const Variant& variant, const std::string& architecture) {
  const detail::Request request = request_for(variant.problem, variant.options);
  return std::visit([&](const auto& it) { return detail::gemm_source(it.config, request.problem); },
                    plan_gpu(request, gpu_of(architecture)).front());
}

const std::vector<Variant>& hopper_variants() {
  static const std::vector<Variant> variants = make_hopper_variants();
  return variants;
}

Variant portable_variant(std::size_t index, const std::string& architecture) {
  std::mt19937 random(index);
  const Type input = kInputs.at(index % kInputs.size());
  const std::size_t way = index / kInputs.size();
  // Lines of whole vectors that run along k, and across it; of half or quarter vectors; of any
  // length; and with gaps between their elements.
  const int64_t ragged = way < 2 ? 16 : way == 2 ? std::max(32 / bits(input), 1) : 3;
  const char* layout = way == 0   ? pick(random, {"rcr", "rcc"})
                       : way == 1 ? pick(random, {"crr", "crc"})
                                  : pick(random, kLayouts);
  Case problem = plain(272 + ragged, 256 + ragged, 128 + ragged, layout, input,
                       pick(random, outputs_of(input)), 2);
  if (way == 4) {
    for (Layout* it : {pick(random, {&problem.a, &problem.b}), &problem.d})
      it->strides = {2 * it->strides.row, -2 * it->strides.column, 2 * it->strides.batch};
  }
  if (random() % 3 == 0) add_c(problem, random);

  const bool takes_turns = (index + way) % 3 == 0;
  detail::Request request = request_for(problem);
  request.pins.schedule = takes_turns ? detail::Scheme::ping_pong : detail::Scheme::cooperative;
  auto choices = plan_portable(request, gpu_of(architecture)).choices;
  if (choices.empty()) choices = plan_portable(request_for(problem), gpu_of(architecture)).choices;
  std::ranges::sort(choices, {}, [&](const detail::PortableChoice& it) {
    return std::pair{registers_of(it.config, request.problem), text(it.knobs())};
  });
  detail::Knobs knobs = ((index + way) % 2 == 0 ? choices.back() : pick(random, choices)).knobs();
  knobs.grid = 5;
  knobs.dies = pick(random, {1, 2, 8});
  return {problem, {.config = config_of(knobs)}};
}

}  // namespace heddle::test
