#pragma once

#include "tests/support.hpp"

namespace heddle::test {

/// Seeded random problems over sizes, types, strides, alignments, options and configurations.
class Generator {
 public:
  /// If `quantized`, A or B has 8 bits, and they may have scales.
  explicit Generator(unsigned seed, bool quantized = false)
      : random_(seed), quantized_(quantized) {}

  Case problem() {
    const auto [input, weights, output] = quantized_ ? quantized_types() : plain_types();
    const bool integers = output == Type::i32;
    const int64_t m = extent();
    const int64_t n = extent();
    const int64_t k = extent();
    const int64_t batch = pick(random_, {1, 1, 2, 3});

    Case problem{layout(input, {m, k, batch}, true), layout(weights, {k, n, batch}, true),
                 layout(output, {m, n, batch}, false)};
    problem.values = one_in(2) ? Values::normal : Values::small_integers;
    problem.alpha = pick(random_, {1.0, 1.0, -2.0, integers ? 7 : 0.25, 0.0});
    if (one_in(3)) {
      problem.beta = pick(random_, {1.0, integers ? -5 : -0.5, 0.0});
      problem.c_is_d = one_in(2);
      const Type c = integers || bits(input) > 16 ? output : pick(random_, outputs_of(Type::f16));
      if (!problem.c_is_d) problem.c = layout(c, {m, n, batch}, true);
    }
    if (quantized_) add_scales(problem);
    return problem;
  }

  GemmOptions options(Operands& operands) {
    GemmOptions options;
    if (one_in(4)) options.scratch.limit = pick(random_, {0, 20'000, 300'000});
    const auto& groups = operands.problem.groups;
    options.batch_invariant = one_in(6) && (!groups || groups->of == Groups::Of::rows);
    // FP8 and packed weights may then need their copies.
    if ((quantized_ || operands.problem.packing) && options.batch_invariant) options.scratch = {};
    if (one_in(6)) options.max_sms = pick(random_, {1, 2, 5});
    if (options.scratch.limit == SIZE_MAX && one_in(3))
      options.config = Config{"split=" + std::to_string(pick(random_, {2, 3, 4, 8}))};
    if (one_in(2)) options.config = pick(random_, operands.candidates(options));
    return options;
  }

 protected:
  bool one_in(unsigned count) { return random_() % count == 0; }

  /// Of A, B and D.
  std::array<Type, 3> plain_types() {
    const Type input = one_in(2) ? pick(random_, kInputs) : pick(random_, {Type::f16, Type::bf16});
    return {input, input, pick(random_, outputs_of(input))};
  }

  std::array<Type, 3> quantized_types() {
    const auto fp8 = [&] {
      return one_in(6) ? pick(random_, kFp8) : pick(random_, {Type::e4m3, Type::e5m2});
    };
    std::array types{fp8(), fp8(), one_in(4) ? fp8() : pick(random_, outputs_of(Type::f16))};
    if (one_in(4)) types.at(random_() % 2) = pick(random_, {Type::f16, Type::bf16, Type::i8});
    return types;
  }

  void add_scales(Case& problem) {
    const auto scales = [&](Shape matrix, ScaleBlock block) {
      const Shape shape = harness::ScaleLayout::of(matrix, block).values.shape;
      return harness::ScaleLayout{layout(Type::f32, shape, true), block};
    };
    problem.scale_a = problem.scale_b = std::nullopt;
    if (!one_in(5)) problem.scale_a = scales(problem.a.shape, pick(random_, kScaleBlocks));
    if (!one_in(5))
      problem.scale_b = scales(problem.b.shape, pick(random_, kScaleBlocks).transposed());
    problem.fast_accumulation = one_in(4);
  }

  /// Often on or beside the edge of a tile or a vector.
  int64_t extent() {
    if (one_in(4)) return 1 + static_cast<int64_t>(random_() % 300);
    return pick(random_, {8, 16, 48, 64, 128, 160, 192, 256, 320}) +
           pick(random_, {-1, 0, 0, 0, 1, 8});
  }

  Layout layout(Type type, Shape shape, bool input) {
    const bool by_rows = one_in(2);
    const int64_t step = one_in(8) ? pick(random_, {2, -1}) : 1;
    const int64_t lines = by_rows ? shape.rows : shape.columns;
    int64_t pitch = std::abs(step) * (by_rows ? shape.columns : shape.rows);
    pitch += one_in(2) ? -pitch & 7 : pick(random_, {0, 0, 1, 8, 13});
    int64_t batch_stride = lines * pitch + pick(random_, {0, 0, 8, 3});
    if (one_in(10)) pitch = input && one_in(2) ? pick(random_, {0, 1, 8}) : -pitch;
    if (one_in(8)) batch_stride = input && one_in(2) ? 0 : -batch_stride;
    return {type, shape,
            by_rows ? Strides{pitch, step, batch_stride} : Strides{step, pitch, batch_stride},
            pick(random_, {0, 0, 0, 8, 1, 4})};
  }

  std::mt19937 random_;
  bool quantized_;
};

/// For each seed, on the CPU and on a GPU.
class Seeded : public OnDevice, public testing::WithParamInterface<std::tuple<bool, unsigned>> {
  void SetUp() override { std::get<0>(GetParam()) ? open_gpu() : open("cpu"); }
};

#define HEDDLE_WITH_SEEDS(Suite, count)                                                           \
  using Suite = Seeded;                                                                           \
  INSTANTIATE_TEST_SUITE_P(                                                                       \
      , Suite, testing::Combine(testing::Bool(), testing::Range(0U, count)), [](const auto& it) { \
        return (std::get<0>(it.param) ? "Gpu" : "Cpu") + std::to_string(std::get<1>(it.param));   \
      })

}  // namespace heddle::test
