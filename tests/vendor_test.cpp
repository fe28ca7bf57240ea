#include "tests/fusions.hpp"

namespace heddle::test {
namespace {

const GemmOptions kVendor{.provider = Provider::vendor};

HEDDLE_ON_EACH_DEVICE(Vendor);

Type type_for(bool gpu) { return gpu ? Type::bf16 : Type::f32; }

TEST_P(Vendor, EveryLayoutWithBatchAndC) {
  for (const char* layout : kLayouts) {
    Case problem = plain(72, 40, 136, layout, type_for(on_gpu()), {}, 3);
    expect_right(problem, kVendor);
    problem.b.shape.batch = 1;
    problem.c = problem.d;
    problem.alpha = 2;
    problem.beta = -1;
    expect_right(problem, kVendor);
  }
}

TEST_P(Vendor, WideTypesAndThinShapes) {
  for (const Type type : {Type::f32, Type::f64}) {
    for (const char* layout : {"rcr", "crc"}) {
      expect_right(plain(1, 50, 30, layout, type), kVendor);
      expect_right(plain(50, 1, 30, layout, type), kVendor);
      expect_right(plain(50, 30, 1, layout, type), kVendor);
    }
  }
}

TEST_P(Vendor, AResidualRunsAsC) {
  for (const char* layout : {"rcr", "crc"}) {
    Case problem = plain(72, 40, 24, layout, type_for(on_gpu()), {}, 2);
    problem.alpha = 2;
    problem.fusion = harness::fusion_named("accumulate", problem.d);
    for (const Config& config : candidates_for(problem, device(), kVendor))
      expect_right(problem, {.provider = Provider::vendor, .config = config});
    problem.fusion = {.build = [](const Tensors& it) { return epilogues::accumulate(it.d); },
                      .reads_d = true};
    expect_right(problem, kVendor);
  }
}

TEST_P(Vendor, OnlyCublasLtTakesFp8AndOnlyWithItsOwnScales) {
  const auto with = [](const char* scales, const char* layout = "rcr") {
    return named(scales, 256, 384, 512, layout, Type::e4m3, Type::f32);
  };
  const auto running = [&](const Case& problem) {
    return [this, problem] { Operands{problem, stream()}.multiply(kVendor); };
  };
  if (!on_gpu() || !on_hopper()) {
    if (on_gpu() && !on_amd()) GTEST_SKIP() << "cuBLASLt has other scales on this GPU";
    EXPECT_THAT(running(with("scale_tensor")), fails(ErrorCode::unsupported, ""));
    return;
  }
  for (const char* scales : {"none", "scale_tensor", "scale_row", "scale_block"}) {
    expect_right(with(scales), kVendor);
    expect_right(with(scales, "rcc"), kVendor);
  }
  EXPECT_THAT(running(with("none", "rrr")), fails(ErrorCode::unsupported, "contiguous along k"));
  Case problem = with("scale_block");
  problem.scale_a = harness::ScaleLayout::of(problem.a.shape, {1, 128}, 'r');
  EXPECT_THAT(running(problem), fails(ErrorCode::unsupported, "those of one k together"));
  problem.scale_a = harness::ScaleLayout::of(problem.a.shape, ScaleBlock::row());
  EXPECT_THAT(running(problem), fails(ErrorCode::unsupported, "scales of one kind"));
}

// cuBLASLt's GELU is too rough for the checker's bounds, so Heddle's results stand in for them.
TEST_P(Vendor, ItsEpiloguesAgreeWithHeddlesOrAreRefused) {
  const auto results = [&](Operands& operands) {
    stream().synchronize();
    std::vector<double> values;
    const auto append = [&](const harness::Buffer& buffer) {
      harness::Buffer::Snapshot snapshot{buffer, 0};
      const auto [rows, columns, batch] = buffer.layout().shape;
      for (int64_t i = 0; i < rows * columns; ++i)
        values.push_back(snapshot.at(0, i / columns, i % columns));
    };
    append(operands.d);
    std::ranges::for_each(operands.out, append);
    return values;
  };
  std::vector<std::string> ran;
  for (const std::string_view name : harness::fusion_names()) {
    const char* layout = name == "dbias_a" ? "crr" : "rcr";
    Operands operands{
        named(std::string{name}, 32, 64, 16, layout, on_gpu() ? Type::f16 : Type::f32), stream()};
    try {
      operands.multiply(kVendor);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::unsupported) << error.what();
      continue;
    }
    ran.emplace_back(name);
    if (check(operands).fault.empty()) continue;
    const std::vector<double> theirs = results(operands);
    operands.multiply();
    EXPECT_THAT(theirs, testing::Pointwise(testing::DoubleNear(0.1), results(operands))) << name;
  }
  if (on_gpu() && !on_amd()) {
    EXPECT_THAT(ran, testing::IsSupersetOf({"accumulate", "bias", "bias_gelu", "bias_gelu_aux"}));
  } else {
    EXPECT_THAT(ran, testing::ElementsAre("accumulate", "none"));
  }
}

TEST_F(OnGpu, TheVendorAppliesOrRefusesTf32AndI8) {
  for (const Type type : {Type::tf32, Type::i8}) {
    Case problem = plain(96, 80, 160, "rcr", type, {}, 2);
    problem.c = problem.d;
    problem.alpha = 2;
    problem.beta = -1;
    if (type == Type::tf32 && on_amd()) {
      EXPECT_THAT([&] { expect_right(problem, kVendor); }, fails(ErrorCode::unsupported, "as f32"));
    } else {
      expect_right(problem, kVendor);
    }
  }
}

TEST_P(Vendor, IsToldTheRealAlignment) {
  for (const int64_t offset : {1, 2, 4}) {
    for (Layout Case::* operand : {&Case::a, &Case::b, &Case::d}) {
      Case problem = plain(256, 256, 256, "rcr", type_for(on_gpu()), {}, 2);
      (problem.*operand).offset = offset;
      expect_right(problem, kVendor);
      (problem.*operand).offset = 0;
      (problem.*operand).strides.batch += offset;
      expect_right(problem, kVendor);
    }
  }
}

TEST_P(Vendor, EveryAlgorithmKeepsItsPartialSumsWide) {
  const Case problem = plain(64, 64, 30'000, "rcr", type_for(on_gpu()));
  for (const Config& config : candidates_for(problem, device(), kVendor)) {
    expect_right(problem, {.provider = Provider::vendor, .config = config});
  }
}

TEST_P(Vendor, HeddlesErrorIsAtMostTwiceTheirs) {
  if (emulated()) GTEST_SKIP() << "the stand-in computes in f64";
  Case problem = plain(2048, on_gpu() ? 2048 : 64, 2000, "rcr", type_for(on_gpu()), Type::f32);
  problem.values = Values::normal;
  Operands operands{problem, stream()};
  operands.multiply(kVendor);
  const double theirs = check(operands).error;
  operands.multiply();
  EXPECT_THAT(check(operands).error, testing::AllOf(testing::Gt(0), testing::Le(2 * theirs)));
}

TEST_P(Vendor, APlanNamesItsProvider) {
  Operands operands{plain(64, 64, 64, "rcr", type_for(on_gpu())), stream()};
  EXPECT_EQ(operands.prepare().provider, "heddle");
  EXPECT_THAT(operands.prepare(kVendor).provider, testing::StartsWith(on_amd()   ? "rocBLAS"
                                                                      : on_gpu() ? "cuBLASLt 1"
                                                                                 : "OpenBLAS 0"));
}

TEST_P(Vendor, NothingToMultiplyLeavesBetaTimesC) {
  for (const Type type : {type_for(on_gpu()), Type::f64}) {
    for (const int64_t k : {0, 40}) {
      Case problem = plain(65, k == 0 ? 1 : 72, k, k == 0 ? "rcr" : "crc", type, {}, 2);
      problem.alpha = k == 0 ? 1 : 0;
      expect_right(problem, kVendor);
      problem.c = problem.d;
      problem.beta = 2;
      Operands operands{problem, stream()};
      operands.a.poison(stream());
      operands.multiply(kVendor);
      EXPECT_EQ(check(operands).fault, "") << text(problem);
    }
  }
}

TEST_P(Vendor, AProcessMayExitWithWorkEnqueued) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const int64_t side = emulated() ? 200 : 700;
  const auto leave = [&] {
    Operands operands{plain(side, side, side, "rcr", type_for(on_gpu())), stream()};
    for (int i = 0; i < 20; ++i) operands.multiply(i % 4 == 0 ? GemmOptions{} : kVendor);
    std::exit(0);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "");
}

TEST_P(Vendor, WhatItCannotTakeIsRefused) {
  Case problem = plain(8, 8, 8, "rcr", type_for(on_gpu()));
  problem.a.strides = {16, 2};
  EXPECT_THAT([&] { expect_right(problem, kVendor); },
              fails(ErrorCode::unsupported, "A has strides (16, 2)"));
}

}  // namespace
}  // namespace heddle::test
