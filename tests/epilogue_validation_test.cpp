#include "tests/fusions.hpp"

namespace heddle::test {
namespace {

/// A product of 4 x 6 x 8, in memory that must stay as it is.
class EpilogueValidation : public OnEachDevice {
 protected:
  View at(int slot, int64_t rows, int64_t columns, Type type = Type::f32) {
    if (!memory_) memory_.emplace(device()).write(std::vector<float>(4096, 1));
    return row_major(static_cast<float*>(memory_->data()) + 128 * slot, type, rows, columns);
  }
  View d() { return at(2, 4, 6); }

  std::function<void()> calling(const Epilogue& epilogue, GemmOptions options = {}) {
    options.epilogue = epilogue;
    return [=, this] { gemm(at(0, 4, 8), at(1, 8, 6), d(), stream(), options); };
  }
  std::function<void()> calling_for_i32(const Expr& expression) {
    return [=, this] {
      gemm(at(0, 4, 8, Type::i8), at(1, 8, 6, Type::i8), at(2, 4, 6, Type::i32), stream(),
           {.epilogue = {expression}});
    };
  }

  void TearDown() override {
    if (memory_) {
      EXPECT_THAT(memory_->read<float>(stream()), testing::Each(1));
    }
  }

 private:
  std::optional<Workspace> memory_;
};

INSTANTIATE_TEST_SUITE_P(, EpilogueValidation, testing::Bool(), device_name);

auto lacks(const std::string& words) { return fails(ErrorCode::unsupported, words); }

TEST_P(EpilogueValidation, Shapes) {
  EXPECT_THAT(
      calling({per_row(at(3, 4, 1)) + per_column(at(4, 1, 4))}),
      refuses("epilogue input 2 is 1 x 4, but must be 1 x 6: it has one value for each column"));
  EXPECT_THAT(calling({per_element(at(3, 6, 4))}), refuses("epilogue input 1 is 6 x 4"));
  EXPECT_THAT(calling({per_matrix(at(3, 1, 2))}), refuses("epilogue input 1 is 1 x 2"));
  EXPECT_THAT(calling({per_row(at(3, 4, 1).batched(2, 4))}),
              refuses("epilogue input 1 has batch 2"));
  EXPECT_THAT(calling({store(at(3, 4, 5), 1)}), refuses("epilogue output 1 is 4 x 5"));
  EXPECT_THAT(calling({store(at(3, 4, 6).batched(2, 24), 1)}),
              refuses("epilogue output 1 has batch 2"));
  EXPECT_THAT(calling({row_sums(at(3, 1, 4), 1), sums_of_b(at(4, 1, 8))}),
              refuses("epilogue output 2 is 1 x 8"));
  EXPECT_THAT(calling(epilogues::swiglu()), refuses("with acc_up D is half as wide"));
  EXPECT_THAT(
      [&] {
        gemm(at(0, 4, 8), at(1, 8, 5), at(2, 4, 2), stream(), {.epilogue = epilogues::swiglu()});
      },
      refuses("n must be even"));
  EXPECT_THAT(calling(epilogues::swiglu(at(3, 6, 8).transposed())),
              refuses("acc_up's matrix is 8 x 6 of f32 with batch 1 and strides (1, 8, 0)"));
}

TEST_P(EpilogueValidation, TypesAndOptions) {
  EXPECT_THAT(calling({store(at(3, 4, 6, Type::i8), 1)}), lacks("epilogue output 1 is i8"));
  EXPECT_THAT(calling({per_row(at(3, 4, 1, static_cast<Type>(99)))}),
              refuses("epilogue input 1 has type 99"));
  EXPECT_THAT(calling_for_i32(gelu(acc())), lacks("the epilogue has gelu, but D is i32"));
  EXPECT_THAT(calling_for_i32(per_row(at(3, 4, 1))), lacks("epilogue input 1 is f32"));
  EXPECT_THAT(calling_for_i32(acc() * 0.5), refuses("a constant of the epilogue is 0.5"));
  EXPECT_THAT(calling({silu(acc())}, {.provider = Provider::vendor}),
              lacks("an epilogue needs Heddle's own"));
  EXPECT_THAT(calling({row_sums(at(3, 4, 1), 1)}, {.batch_invariant = true}),
              lacks("not batch_invariant"));
  EXPECT_THAT(calling({acc(), acc()}), refuses("gives D twice"));
  EXPECT_THAT(calling({acc_up(at(3, 8, 6))}, {.c = d()}), refuses("there can be no C"));
  EXPECT_THAT(calling({acc_up(at(3, 8, 6)) + acc_up()}), refuses("two different weights"));
  EXPECT_THAT(calling({acc_up(at(3, 8, 6)), sums_of_b(at(4, 1, 6))}),
              lacks("both acc_up and sums_of_b"));
}

TEST_P(EpilogueValidation, Memory) {
  const View null{nullptr, Type::f32, {4, 1}, {1, 1}, device()};
  EXPECT_THAT(calling({per_row(null)}), refuses("epilogue input 1 is null"));
  EXPECT_THAT(calling({row_sums(null, 1)}), refuses("epilogue output 1 is null"));
  EXPECT_THAT(calling({store(d(), 1)}), refuses("overlaps epilogue output 1"));
  EXPECT_THAT(calling({store(at(0, 4, 6), 1)}), refuses("overlaps A"));
  EXPECT_THAT(calling({sums_of_a(at(0, 4, 1))}, {.alpha = 0}), refuses("overlaps A"));
  EXPECT_THAT(calling({per_column(at(2, 1, 6))}), refuses("overlaps epilogue input 1"));
  EXPECT_THAT(calling({column_sums(at(3, 1, 6), per_column(at(3, 1, 6)))}),
              refuses("overlaps epilogue input 1"));
  EXPECT_THAT(calling(epilogues::swiglu(at(2, 8, 6))), refuses("overlaps acc_up's matrix"));
  EXPECT_THAT(calling({store({at(3, 4, 6).data(), Type::f32, {4, 6}, {0, 1}}, 1)}),
              refuses("epilogue output 1 overlaps itself"));
  if (!on_gpu()) return;
  const std::array<float, 48> on_host{};
  const Epilogue gate = epilogues::swiglu(row_major(on_host.data(), Type::f32, 8, 6));
  EXPECT_THAT([&] { prepare(at(0, 4, 8), at(1, 8, 6), d(), {.epilogue = gate}); },
              refuses("acc_up's matrix is on cpu"));
  EXPECT_THAT(calling({per_row(row_major(on_host.data(), Type::f32, 4, 1))}),
              refuses("epilogue input 1 is on cpu"));
}

TEST_P(EpilogueValidation, Limits) {
  const auto chain = [](int nodes) {
    Expr x = acc();
    for (int i = 1; i < nodes; ++i) x = x + x;
    return x;
  };
  EXPECT_THAT([&] { chain(1'000'000); }, refuses("more than 64 nodes"));
  EXPECT_THAT(calling({chain(64), store(at(3, 4, 6), 1)}), refuses("more than 64 nodes"));
  EXPECT_NO_THROW(candidates(at(0, 4, 8), at(1, 8, 6), d(), {.c = d(), .epilogue = {chain(64)}}));

  Expr sum = acc();
  Epilogue outputs;
  for (int i = 0; i < 9; ++i) {
    sum = sum + per_row(at(3, 4, 1));
    outputs.push_back(row_sums(at(3 + i, 4, 1), acc()));
  }
  EXPECT_THAT(calling({sum}), refuses("more than 8 inputs"));
  EXPECT_THAT(calling(outputs), refuses("more than 8 outputs"));
}

}  // namespace
}  // namespace heddle::test
