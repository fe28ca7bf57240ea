#include "tests/variants.hpp"

#include "tests/fusions.hpp"

#include <random>
#include <set>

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

/// With the grid and the order left to each size, but for a small grid where that is free.
Variant variant_of(const Case& problem, detail::Knobs knobs, std::int32_t grid) {
  knobs.band = 0;
  knobs.bands_of = {};
  knobs.persistent = {};
  knobs.grid = knobs.cluster_k > 1 ? 0 : grid;
  return {problem, {.config = config_of(knobs)}};
}

/// In an order that does not change with the cost model.
std::vector<detail::HopperChoice> hopper_choices(const Case& problem, const std::string& pins) {
  return plan_hopper(request_for(problem, {.config = Config{pins}}), gpu_of("sm_90a")).choices;
}

/// Each tile on the menu, as the instruction sees it.
void add_every_form(std::vector<Variant>& variants, std::initializer_list<Type> inputs,
                    std::mt19937& random) {
  const auto form_of = [](const detail::HopperChoice& it) {
    return std::tuple{it.config.ping_pong, it.config.left().extent, it.config.right().extent};
  };
  const std::string pins = "split=1,parts=parallel";
  std::set<std::tuple<bool, unsigned, unsigned>> forms;
  for (const auto& choice : hopper_choices(plain(8, 8, 8), pins)) forms.insert(form_of(choice));
  for (const auto& form : forms) {
    const bool by_element = std::get<2>(form) <= 192 && random() % 3 == 0;
    const Case problem = hopper_problem(pick(random, inputs), false, by_element, random);
    std::vector<detail::HopperChoice> choices = hopper_choices(problem, pins);
    std::erase_if(choices, [&](const auto& it) { return form_of(it) != form; });
    variants.push_back(variant_of(problem, pick(random, choices).knobs(), 6));
  }
}

/// The largest tile that the planner allows, for each way to split k, to store and to read a C.
void add_fullest(std::vector<Variant>& variants, const std::string& pins, std::mt19937& random) {
  for (const int way : {0, 1, 2, 3}) {
    const Type input = pick(random, {Type::f16, Type::bf16, Type::tf32, Type::i8});
    const Case problem = hopper_problem(input, way / 2 == 1, way % 2 == 1, random);
    std::vector<detail::HopperChoice> choices = hopper_choices(problem, pins);
    const auto sums = [](const detail::HopperChoice& it) { return it.config.sums_per_thread(); };
    const unsigned most = sums(std::ranges::max(choices, {}, sums));
    std::erase_if(choices, [&](const auto& it) { return sums(it) < most; });
    variants.push_back(variant_of(problem, pick(random, choices).knobs(), 14));
  }
}

std::vector<Variant> make_hopper_variants() {
  std::mt19937 random{1};
  std::vector<Variant> variants;
  add_every_form(variants, {Type::f16, Type::bf16}, random);
  add_every_form(variants, {Type::tf32, Type::i8}, random);
  for (const std::string blocks : {"blocks=1,", "blocks=2,"}) {
    for (const char* cut : {"split=1,parts=parallel", "split=1,parts=stream",
                            "split=3,parts=serial", "split=3,cluster_k=3", "split=4,cluster_k=2"}) {
      add_fullest(variants, blocks + cut, random);
    }
  }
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
  const detail::Request request =
      request_for(variant.problem, variant.options, gpu_of(architecture));
  return std::visit([&](const auto& it) { return detail::gemm_source(it.config, request.problem); },
                    plan_gpu(request, gpu_of(architecture)).front());
}

const std::vector<Variant>& hopper_variants() {
  static const std::vector<Variant> variants = make_hopper_variants();
  return variants;
}

std::vector<Variant> signalled_variants() {
  const Signals both{Flags{}, Flags{}, 1024};
  return {
      {plain(8192, 8192, 8192), {.signals = {.wait = Flags{}, .chunk = 1024}}},
      {plain(4096, 4096, 4096), {.signals = {.announce = Flags{}, .chunk = 1024}}},
      {plain(8192, 8192, 8192), {.signals = both}},
      {plain(8192, 4096, 1024, "rcc"), {.signals = {Flags{}, Flags{}, 1024, 0, Along::columns}}},
      {named("bias_residual", 2048, 1024, 8192), {.config = Config{"split=2"}, .signals = both}}};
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
  constexpr std::array kCuts{
      std::pair{1, detail::Parts::parallel}, std::pair{3, detail::Parts::parallel},
      std::pair{1, detail::Parts::parallel}, std::pair{1, detail::Parts::stream},
      std::pair{2, detail::Parts::serial}};
  std::tie(request.pins.split, request.pins.parts) = kCuts.at((index + 2 * way) % kCuts.size());
  auto choices = plan_portable(request, gpu_of(architecture)).choices;
  request.pins.schedule = {};
  if (choices.empty()) choices = plan_portable(request, gpu_of(architecture)).choices;
  std::ranges::sort(choices, {}, [&](const detail::PortableChoice& it) {
    return std::pair{registers_of(it.config, request.problem), text(it.knobs())};
  });
  detail::Knobs knobs = ((index + way) % 2 == 0 ? choices.back() : pick(random, choices)).knobs();
  knobs.dies = pick(random, {1, 2, 8});
  knobs.blocks = 0;
  return variant_of(problem, knobs, 5);
}

}  // namespace heddle::test
