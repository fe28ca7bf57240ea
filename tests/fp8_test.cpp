// The FP8 formats, and GEMMs with scales.

#include <cmath>
#include <numeric>

#include "harness/absent_gpu.hpp"
#include "plan/gpu.hpp"
#include "runtime/registry.hpp"
#include "tests/fusions.hpp"

namespace heddle::test {
namespace {

using harness::decode;

bool same_number(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

std::byte encoded(Type type, double value) {
  std::byte byte{};
  harness::encode(type, value, &byte);
  return byte;
}

double decoded(Type type, int pattern) {
  const auto byte = static_cast<std::byte>(pattern);
  return decode(type, &byte);
}

// From the Open Compute Project's specification, and AMD's.
TEST(Fp8Reference, HasThePublishedValues) {
  for (const auto& [type, pattern, value] :
       std::vector<std::tuple<Type, int, double>>{{Type::e4m3, 0x01, 0x1p-9},
                                                  {Type::e4m3, 0x38, 1},
                                                  {Type::e4m3, 0xfe, -448},
                                                  {Type::e4m3, 0x7f, NAN},
                                                  {Type::e5m2, 0x01, 0x1p-16},
                                                  {Type::e5m2, 0x7b, 57344},
                                                  {Type::e5m2, 0xfc, -HUGE_VAL},
                                                  {Type::e5m2, 0x7d, NAN},
                                                  {Type::e4m3_fnuz, 0x01, 0x1p-10},
                                                  {Type::e4m3_fnuz, 0xff, -240},
                                                  {Type::e4m3_fnuz, 0x80, NAN},
                                                  {Type::e5m2_fnuz, 0x01, 0x1p-17},
                                                  {Type::e5m2_fnuz, 0x7f, 57344},
                                                  {Type::e5m2_fnuz, 0x80, NAN}}) {
    EXPECT_PRED2(same_number, decoded(type, pattern), value) << name(type) << ' ' << pattern;
  }
}

// A gate, block scales, ragged lines and a serial split each take registers.
TEST(Fp8Plan, TheFullestCallsHaveOne) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    harness::Dice dice{seed};
    Case problem = random_case(dice, {.quantized = true});
    problem = fused(problem, {problem.b}, {},
                    [](const Tensors& it) { return epilogues::swiglu(it.in[0]); });
    problem.c.reset();
    problem.scale_b.reset();
    problem.c_is_d = false;
    problem.beta = 0;
    problem.scale_a = harness::ScaleLayout::of(problem.a.shape, {1, 128});
    const detail::Request request =
        harness::request_for(problem, {.config = Config{"split=2,parts=serial"}});
    for (const char* architecture : {"sm_80", "gfx942"})
      EXPECT_NO_THROW(plan_gpu(request, harness::gpu_of(architecture))) << text(problem);
  }
}

TEST(Fp8Plan, BatchInvarianceIsNamedWhereItForbidsThePortableKernel) {
  const detail::Request request = harness::request_for(
      plain(200, 64, 256, "rrr", Type::e4m3), {.scratch = {.limit = 0}, .batch_invariant = true});
  EXPECT_THAT([&] { plan_gpu(request, harness::gpu_of("sm_90a")); },
              fails(ErrorCode::unsupported, "With batch_invariant"));
}

class Fp8 : public OnEachDevice {
 protected:
  /// On the emulator, on each AMD architecture: their matrix units take different formats.
  void for_each_architecture(const std::function<void()>& checks) {
    const bool several = emulated() && on_amd();
    for (int i = 0; i < (several ? 3 : 1); ++i) {
      if (several) open("hip:" + std::to_string(i));
      SCOPED_TRACE(device().model());
      checks();
    }
  }

  /// Each pattern times one.
  void expect_patterns_read(Type type, Type other, bool from_a) {
    std::vector<std::byte> rows(256 * 16);
    for (int i = 0; i < 256; ++i) rows.at(16L * i) = static_cast<std::byte>(i);
    std::array<std::byte, 32> row{};
    harness::encode(other, 1, row.data());
    Workspace patterns{device()};
    Workspace one{device()};
    Workspace d{device(), 256 * sizeof(float)};
    patterns.write(rows);
    one.write(row);
    const View many = row_major(patterns.data(), type, 256, 16);
    const View single = row_major(one.data(), other, 1, 16);
    const View column = row_major(d.data(), Type::f32, 256, 1);
    gemm(from_a ? many : single, (from_a ? single : many).transposed(),
         from_a ? column : column.transposed(), stream());
    const std::vector<float> found = d.read<float>(stream());
    for (int i = 0; i < 256; ++i)
      EXPECT_PRED2(same_number, found[i], decoded(type, i)) << name(type) << ' ' << i;
  }

  /// Through an epilogue, with nothing to multiply.
  template <class To, class From>
  std::vector<To> converted(const std::vector<From>& values, Type from, Type to) {
    const auto count = std::ssize(values);
    Workspace in{device()};
    Workspace out{device(), count * sizeof(To)};
    in.write(values);
    const View none = row_major(in.data(), Type::f16, count, 0);
    gemm(row_major(in.data(), Type::f16, 1, 0), none.transposed(),
         row_major(out.data(), to, 1, count), stream(),
         {.epilogue = {per_element(row_major(in.data(), from, 1, count))}});
    return out.read<To>(stream());
  }
};

INSTANTIATE_TEST_SUITE_P(, Fp8, testing::Bool(), device_name);

TEST_P(Fp8, EveryPatternIsMultipliedAsItsFormatDefines) {
  int turn = 0;
  for_each_architecture([&] {
    ++turn;
    for (std::size_t i = 0; i < kFp8.size(); ++i)
      expect_patterns_read(kFp8.at(i), kFp8.at(i ^ turn % 2), i % 2 == 0);
  });
  expect_patterns_read(Type::e5m2_fnuz, Type::f16, false);
  expect_patterns_read(Type::e4m3, Type::bf16, false);
}

TEST_P(Fp8, EveryPatternIsAnInputOfTheEpilogue) {
  std::vector<std::uint8_t> patterns(256);
  std::iota(patterns.begin(), patterns.end(), 0);
  for (const Type type : kFp8) {
    const std::vector<float> found = converted<float>(patterns, type, Type::f32);
    for (int i = 0; i < 256; ++i)
      EXPECT_PRED2(same_number, found[i], decoded(type, i)) << name(type) << ' ' << i;
  }
}

// Every value, every tie, and the floats next to them.
TEST_P(Fp8, CastsRoundToNearestEvenAndSaturate) {
  for (const Type type : kFp8) {
    std::vector<float> values;
    for (int i = 0; i < 128; ++i) {
      const double value = decoded(type, i);
      for (const double near :
           {value, (value + decoded(type, i + 1)) / 2, 1.2 * value, 1e-41, 1e38, HUGE_VAL}) {
        const auto x = static_cast<float>(near);
        for (const float it : {std::nextafter(x, 0.0F), x, std::nextafter(x, HUGE_VALF)})
          values.insert(values.end(), {it, -it});
      }
    }
    const std::vector<std::byte> found = converted<std::byte>(values, Type::f32, type);
    for (std::size_t i = 0; i < values.size(); ++i) {
      ASSERT_TRUE(std::isnan(values[i]) ? std::isnan(decode(type, &found[i]))
                                        : found[i] == encoded(type, values[i]))
          << values[i] << " became " << static_cast<int>(found[i]) << " in " << name(type);
    }
  }
}

TEST_P(Fp8, EachKindOfScale) {
  for (std::size_t i = 0; i < kScaleBlocks.size(); ++i) {
    Case problem = scaled(plain(136, 144, 400, "rcr", Type::e4m3, Type::f32), kScaleBlocks.at(i),
                          kScaleBlocks.at(i == 2   ? 3
                                          : i == 3 ? 2
                                                   : i));
    problem.b.type = kFp8.at(i % 2);
    expect_right(problem);
    problem.values = Values::normal;
    expect_right(problem);
  }
}

TEST_P(Fp8, BlockScalesSurviveEachCutOfK) {
  const Case problem =
      scaled(plain(40, 136, 912, "rcr", Type::e4m3, Type::f32), {1, 128}, {128, 128});
  std::vector<std::string> cuts{"split=3,parts=parallel"};
  if (on_gpu()) cuts.insert(cuts.end(), {"split=3,parts=serial", "parts=stream,grid=5"});
  if (on_gpu() && on_hopper()) cuts.emplace_back("split=4,cluster_k=2");
  for (const std::string& cut : cuts) expect_right(problem, {.config = Config{cut}});
}

// The second half starts in the middle of a block of columns.
TEST_P(Fp8, AGateHasTheScalesOfItsColumns) {
  for (const char* epilogue : {"scale_block_swiglu", "scale_row_swiglu"})
    expect_right(named(epilogue, 24, 2 * 200, 272, "rcr", Type::e4m3, Type::bf16));
}

TEST_P(Fp8, AnOutputHasAScaleAndAnAmax) {
  for (const char* layout : {"rcr", "crc"}) {
    Case problem = fused(plain(144, 80, 144, layout, Type::e5m2, Type::e4m3),
                         {vector(1, Type::f32)}, {vector(1, Type::f32)}, [](const Tensors& it) {
                           return epilogues::scale_amax(it.in[0], it.out[0]);
                         });
    problem.values = Values::normal;
    expect_right(problem);
  }
}

// In 14 bits, the ones would be lost beside the first product.
TEST_P(Fp8, SumsMoveIntoTrueF32UnlessTheCallerAllowsLess) {
  constexpr int kDepth = 1024;
  std::vector<std::byte> row(kDepth, encoded(Type::e4m3, 1));
  std::fill_n(row.begin(), 128, std::byte{});
  row[0] = encoded(Type::e4m3, 256);
  Workspace a{device()};
  Workspace d{device(), sizeof(float)};
  a.write(row);
  const auto square = [&](bool fast) {
    const View x = row_major(a.data(), Type::e4m3, 1, kDepth);
    gemm(x, x.transposed(), row_major(d.data(), Type::f32, 1, 1), stream(),
         {.config = Config{"split=1,parts=parallel"}, .fast_accumulation = fast});
    return d.read<float>(stream())[0];
  };
  constexpr float kExact = 256 * 256 + kDepth - 128;
  EXPECT_EQ(square(false), kExact);
  EXPECT_EQ(square(true) == kExact, !on_hopper());
}

}  // namespace
}  // namespace heddle::test
