#include "harness/random_case.hpp"

#include <algorithm>

#include "core/signals.hpp"
#include "harness/outline.hpp"
#include "harness/random_epilogue.hpp"

namespace heddle::harness {
namespace {

/// Of A, B and D.
std::array<Type, 3> draw_types(Dice& dice, Extras extras) {
  const auto fp8 = [&] {
    return dice.one_in(6) ? pick(dice, kFp8) : pick(dice, {Type::e4m3, Type::e5m2});
  };
  if (extras.packed) {
    const Type a = pick(dice, {Type::f16, Type::bf16, Type::f16, Type::bf16, Type::e4m3});
    return {a, pick(dice, {Type::i4, Type::u4, Type::u4, Type::i8, fp8(), a, a}),
            pick(dice, outputs_of(Type::f16))};
  }
  if (!extras.quantized) {
    const Type input = dice.one_in(2) ? pick(dice, kInputs) : pick(dice, {Type::f16, Type::bf16});
    return {input, input, pick(dice, outputs_of(input))};
  }
  std::array types{fp8(), fp8(), dice.one_in(4) ? fp8() : pick(dice, outputs_of(Type::f16))};
  if (dice.one_in(4)) types.at(dice() % 2) = pick(dice, {Type::f16, Type::bf16, Type::i8});
  return types;
}

/// Their ends may be out of order, or past the matrix.
GroupLayout draw_groups(Dice& dice, std::int64_t m, std::int64_t k) {
  const Groups::Of of = pick(dice, {Groups::Of::rows, Groups::Of::k});
  const std::int64_t lines = of == Groups::Of::rows ? m : k;
  std::vector<int> ends(pick(dice, {1, 2, 3, 9}));
  for (int& end : ends)
    end = static_cast<int>(dice.one_in(4) ? dice.extent() : dice() % (lines + 1));
  if (!dice.one_in(5)) std::ranges::sort(ends);
  return {of, ends};
}

void draw_c(Dice& dice, Case& it) {
  const bool integers = it.d.type == Type::i32;
  it.beta = pick(dice, {1.0, integers ? -5 : -0.5, 0.0});
  it.c_is_d = dice.one_in(2);
  const Type type =
      integers || bits(it.a.type) > 16 ? it.d.type : pick(dice, outputs_of(Type::f16));
  const Shape shape{it.d.shape.rows, it.d.shape.columns, dice.one_in(3) ? 1 : products_of(it)};
  if (!it.c_is_d) it.c = dice.layout(type, shape, true);
}

ScaleLayout draw_table(Dice& dice, Type type, Shape matrix, ScaleBlock block) {
  ScaleLayout table{dice.layout(type, ScaleLayout::of(matrix, block).values.shape, true), block};
  if (bits(type) == 4) table.values.offset &= ~1;
  return table;
}

std::optional<ScaleLayout> draw_scales(Dice& dice, const Case& it, GemmOperand of) {
  const bool cuts_k = it.groups && it.groups->of == Groups::Of::k;
  const ScaleBlock block = kScaleBlocks.at(dice() % (cuts_k ? 2 : kScaleBlocks.size()));
  Shape matrix = (of == GemmOperand::a ? it.a : it.b).shape;
  matrix.batch = dice.one_in(3) ? 1 : products_of(it);
  if (dice.one_in(5)) return {};
  return draw_table(dice, Type::f32, matrix, of == GemmOperand::a ? block : block.transposed());
}

void draw_packing(Dice& dice, Case& it) {
  const bool alike = it.b.type == it.a.type;
  it.b.offset &= ~1;
  it.packing = {.sparsity = alike && !dice.one_in(4) ? Sparsity::pruned : Sparsity::dense,
                .high_nibble_first = bits(it.b.type) == 4 && dice.one_in(2)};
  const auto table = [&](Type type) {
    const ScaleBlock block{pick<std::int64_t>(dice, {32, 64, 128, 128, 192, 256, ScaleBlock::kAll}),
                           pick<std::int64_t>(dice, {1, 1, 1, 5, 128})};
    return draw_table(dice, type, it.b.shape, block);
  };
  if (dice.one_in(4)) it.scale_a = draw_scales(dice, it, GemmOperand::a);
  if (alike ? dice.one_in(4) : !dice.one_in(5))
    it.scale_b = table(pick(dice, {Type::f32, Type::f16, Type::bf16}));
  if (it.b.type == Type::u4 && !dice.one_in(3))
    it.packing->zero_points = table(pick(dice, {Type::u4, Type::i8}));
}

Signals draw_signals(Dice& dice, Shape d) {
  Signals signals{.chunk = pick(dice, {1, 7, 64, 100, 128, 1000}),
                  .along = pick(dice, {Along::rows, Along::columns}),
                  .in_tiles = dice.one_in(4)};
  if (!dice.one_in(3)) signals.wait = Flags{};
  if (!signals.wait || !dice.one_in(3)) signals.announce = Flags{};
  const std::int64_t lines = signals.along == Along::rows ? d.rows : d.columns;
  signals.pivot = static_cast<int>(dice() % abi::ceil_div(lines, signals.chunk));
  return signals;
}

}  // namespace

std::vector<Type> outputs_of(Type input) {
  if (input == Type::i8) return {Type::i32, Type::f16, Type::bf16, Type::f32};
  if (bits(input) <= 16) return {Type::f16, Type::bf16, Type::f32};
  return {input == Type::f64 ? Type::f64 : Type::f32};
}

Case random_case(Dice& dice, Extras extras) {
  const auto [a, b, d] = draw_types(dice, extras);
  const auto [m, n, k] = std::array{dice.extent(), dice.extent(), dice.extent()};
  const auto groups = extras.grouped ? std::optional{draw_groups(dice, m, k)} : std::nullopt;
  const std::int64_t products = groups ? std::ssize(groups->ends) : pick(dice, {1, 1, 2, 3});
  const auto batch_if = [&](Groups::Of of) { return !groups || groups->of == of ? products : 1; };
  const Gate gate = extras.fused && !extras.packed
                        ? pick(dice, {Gate::none, Gate::none, Gate::none, Gate::halves, Gate::two})
                        : Gate::none;

  Case it{dice.layout(a, {m, k, groups ? 1 : products}, true),
          dice.layout(b, {k, gate == Gate::halves ? 2 * n : n, batch_if(Groups::Of::rows)}, true),
          dice.layout(d, {m, n, batch_if(Groups::Of::k)}, false)};
  it.groups = groups;
  it.values = pick(dice, {Values::normal, Values::small_integers});
  it.alpha = pick(dice, {1.0, 1.0, -2.0, d == Type::i32 ? 7 : 0.25, 0.0});
  if (gate == Gate::none && dice.one_in(3)) draw_c(dice, it);
  if (extras.packed) {
    draw_packing(dice, it);
  } else if (extras.quantized) {
    it.scale_a = draw_scales(dice, it, GemmOperand::a);
    it.scale_b = draw_scales(dice, it, GemmOperand::b);
    it.fast_accumulation = dice.one_in(4);
  }
  if (extras.packed && !groups && dice.one_in(3)) it = mirrored(it);
  if (extras.fused) it.fusion = random_epilogue(dice, it, gate);
  return it;
}

GemmOptions random_options(Dice& dice, Extras extras, const Case& problem) {
  GemmOptions options;
  const bool cuts_k = problem.groups && problem.groups->of == Groups::Of::k;
  options.batch_invariant = dice.one_in(6) && !cuts_k && !extras.fused;
  // Reductions need scratch, and with batch_invariant so may the copies of FP8 and packed weights.
  const bool needs_scratch =
      extras.fused || (options.batch_invariant && (extras.quantized || extras.packed));
  if (dice.one_in(4) && !needs_scratch) {
    options.scratch.limit = pick(dice, {0, 20'000, 300'000});
  } else if (dice.one_in(3)) {
    options.config = Config{"split=" + std::to_string(pick(dice, {2, 3, 4, 8}))};
  }
  if (dice.one_in(6)) options.max_sms = pick(dice, {1, 2, 5});
  if (extras.signalled) options.signals = draw_signals(dice, problem.d.shape);
  return options;
}

void pin_at_random(Dice& dice, const Case& problem, Device device, GemmOptions& options) {
  if (dice.one_in(2)) options.config = pick(dice, candidates_for(problem, device, options));
}

}  // namespace heddle::harness
