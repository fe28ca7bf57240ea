// Bad input gets a message that names the cause, and nothing is written.

#include "tests/support.hpp"

namespace heddle::test {
namespace {

/// Three 16 x 16 matrices in one buffer, which no test may change.
class Validation : public OnEachDevice {
 protected:
  void TearDown() override {
    if (memory_) {
      EXPECT_TRUE(memory_->read<std::uint16_t>(stream()) == contents_);
    }
  }

  std::uint16_t* at(int64_t element) {
    if (!memory_) memory_.emplace(device()).write(contents_);
    return static_cast<std::uint16_t*>(memory_->data()) + element;
  }
  View view(int64_t element, Shape shape = {16, 16}, Strides strides = {16, 1},
            Type type = Type::f16) {
    return {at(element), type, shape, strides, device()};
  }
  View a() { return view(0); }
  View b() { return view(1024); }
  View d() { return view(2048); }

  std::function<void()> call(const ConstView& a, const ConstView& b, const View& d,
                             const GemmOptions& options = {}) {
    return [=, this] { gemm(a, b, d, stream(), options); };
  }

 private:
  std::vector<std::uint16_t> contents_ = std::vector<std::uint16_t>(4096, 0x3c00);
  std::optional<Workspace> memory_;
};

INSTANTIATE_TEST_SUITE_P(, Validation, testing::Bool(), device_name);

TEST_P(Validation, Shapes) {
  EXPECT_THAT(call(view(0, {16, 8}), b(), d()), refuses("A is 16 x 8 and B is 16 x 16"));
  EXPECT_THAT(call(a(), b(), view(2048, {15, 16})),
              refuses("D is 15 x 16, but A times B is 16 x 16"));
  EXPECT_THAT(call(a().batched(2, 256), b(), d().batched(3, 256)), refuses("A has batch 2"));
  EXPECT_THAT(call(a(), b(), d(), {.beta = 1, .c = view(3072, {16, 1})}), refuses("C is 16 x 1"));
  EXPECT_THAT(call(view(0, {-1, 16}), b(), d()), refuses("A is -1 x 16"));
}

TEST_P(Validation, Limits) {
  EXPECT_THAT(call(a(), view(1024, {16, int64_t{1} << 31}), d()), refuses("from 0 to 2147483647"));
  EXPECT_THAT(call(a(), b(), view(2048, {16, 16}, {INT64_MAX, 1})),
              refuses("more than any memory holds"));
  EXPECT_THAT(call(view(0, {16, 16}, {INT64_MIN, 1}), b(), d()),
              refuses("more than any memory holds"));
}

TEST_P(Validation, Types) {
  EXPECT_THAT(call(a(), view(1024, {16, 16}, {16, 1}, Type::bf16), d()),
              fails(ErrorCode::unsupported, "A is f16 and B is bf16"));
  EXPECT_THAT(call(a(), b(), view(2048, {16, 16}, {16, 1}, Type::f64)),
              fails(ErrorCode::unsupported, "D is f64"));
  EXPECT_THAT(call(view(0, {16, 16}, {16, 1}, Type{99}), b(), d()), refuses("A has type 99"));
  EXPECT_THAT(call(a(), b(), view(2049, {16, 16}, {16, 1}, Type::f32)),
              refuses("not aligned to its 4-byte elements"));
}

TEST_P(Validation, IntegersAndTf32) {
  const auto as = [&](int64_t element, Type type) {
    return view(element, {16, 16}, {16, 1}, type);
  };
  const auto unsupported = [](const char* words) { return fails(ErrorCode::unsupported, words); };
  const View x = as(0, Type::i8);
  const View sums = as(2048, Type::i32);
  EXPECT_THAT(call(x, x, as(2048, Type::i8)),
              unsupported("i8 inputs give f16, bf16, f32, i32, e4m3"));
  EXPECT_THAT(call(as(0, Type::tf32), as(0, Type::tf32), as(2048, Type::tf32)),
              unsupported("D is tf32, but tf32 inputs give f32"));
  EXPECT_THAT(call(as(0, Type::i32), as(0, Type::i32), sums), unsupported("A and B are i32"));
  EXPECT_THAT(call(x, x, sums, {.beta = 1, .c = b()}), unsupported("of i32 it must be i32"));
  EXPECT_THAT(call(a(), b(), d(), {.beta = 1, .c = x}), unsupported("C is i8"));
  for (const double alpha : {0.5, 2147483648.0, std::numeric_limits<double>::quiet_NaN()})
    EXPECT_THAT(call(x, x, sums, {.alpha = alpha}), refuses("but D is i32, so it must be an i32"));
  EXPECT_THAT(call(x, x, sums, {.beta = 0.5, .c = sums}), refuses("beta is 0.5"));
}

TEST_P(Validation, Scales) {
  const auto floats = [&](Shape shape, int64_t element = 3072) {
    return view(element, shape, {shape.columns, 1}, Type::f32);
  };
  const auto with = [&](const GemmOptions& options) { return call(a(), b(), d(), options); };
  const auto unsupported = [](const char* words) { return fails(ErrorCode::unsupported, words); };
  const Scales one{floats({1, 1})};
  EXPECT_THAT(with({.scale_a = Scales{floats({16, 1})}}),
              refuses("scale_a is 16 x 1, but must be 1 x 1"));
  EXPECT_THAT(with({.scale_b = Scales{floats({1, 15}), ScaleBlock::column()}}),
              refuses("scale_b is 1 x 15, but must be 1 x 16"));
  EXPECT_THAT(with({.scale_a = Scales{floats({1, 16}), {1, 128}}}),
              refuses("scale_a is 1 x 16, but must be 16 x 1"));
  EXPECT_THAT(with({.scale_a = Scales{floats({1, 16}), ScaleBlock::column()}}),
              refuses("scale_a's block is all x 1"));
  EXPECT_THAT(with({.scale_b = Scales{floats({1, 1}), {0, -1}}}),
              refuses("scale_b's block is 0 x -1"));
  EXPECT_THAT(with({.scale_a = Scales{view(3072, {1, 1})}}),
              unsupported("scale_a is f16, but must be f32"));
  EXPECT_THAT(with({.scale_a = Scales{floats({1, 1}).batched(2, 1)}}),
              refuses("scale_a has batch 2"));
  EXPECT_THAT(with({.scale_b = Scales{floats({1, 1}, 2048)}}), refuses("overlaps scale_b"));
  EXPECT_THAT(with({.scale_b = Scales{{nullptr, Type::f32, {1, 1}, {1, 1}}}}),
              refuses("scale_b is null"));
  EXPECT_THAT(with({.provider = Provider::vendor, .scale_a = one}),
              unsupported(on_gpu() ? "scales" : "OpenBLAS"));
  EXPECT_THAT(with({.epilogue = {acc() * acc_up(b())}, .scale_b = one}),
              refuses("acc_up's matrix has no scales, but B has"));

  const View bytes = view(0, {16, 16}, {16, 1}, Type::i8);
  EXPECT_THAT(
      call(bytes, bytes, floats({16, 16}, 2048), {.scale_a = Scales{floats({1, 1}), {128, 128}}}),
      unsupported("scale_a varies along k"));
  EXPECT_THAT(call(bytes, bytes, view(2048, {16, 16}, {16, 1}, Type::i32), {.scale_a = one}),
              unsupported("scale_a is given, but D is i32"));
  EXPECT_THAT(call(floats({16, 16}, 0), bytes, d()), unsupported("A is f32 and B is i8"));
}

TEST_P(Validation, Quantize) {
  const auto quantizing = [&](const View& x, const View& to, const View& scales,
                              ScaleBlock block = {}) {
    return [=, this] { quantize(x, to, scales, block, stream()); };
  };
  const auto bytes = [&](int64_t element, Shape shape = {16, 16}, Strides strides = {16, 1}) {
    return view(element, shape, strides, Type::e4m3);
  };
  const View scale = view(3072, {1, 1}, {1, 1}, Type::f32);
  EXPECT_THAT(quantizing(bytes(0), bytes(2048), scale), fails(ErrorCode::unsupported, "x is e4m3"));
  EXPECT_THAT(quantizing(a(), d(), scale), fails(ErrorCode::unsupported, "quantized is f16"));
  EXPECT_THAT(quantizing(a(), bytes(2048, {16, 8}), scale), refuses("quantized is 16 x 8"));
  EXPECT_THAT(quantizing(a(), bytes(2048), scale, {32, 1}), refuses("block is 32 x 1"));
  EXPECT_THAT(quantizing(a(), bytes(2048), scale, ScaleBlock::row()),
              refuses("scales is 1 x 1, but must be 16 x 1"));
  EXPECT_THAT(quantizing(a(), bytes(2048), scale.batched(2, 1)), refuses("scales has batch 2"));
  EXPECT_THAT(quantizing(a(), bytes(0), scale), refuses("overlaps x"));
  EXPECT_THAT(quantizing(a(), bytes(3072), scale), refuses("overlaps quantized"));
  EXPECT_THAT(quantizing(a(), bytes(2048, {16, 16}, {0, 1}), scale), refuses("quantized"));
}

TEST_P(Validation, NullPointers) {
  const View null = row_major(static_cast<void*>(nullptr), Type::f16, 16, 16);
  EXPECT_THAT(call(null, b(), d()), refuses("A is null"));
  EXPECT_THAT(call(a(), null, d()), refuses("B is null"));
  EXPECT_THAT(call(a(), b(), null), refuses("D is null"));
  EXPECT_THAT(call(a(), b(), d(), {.beta = 1, .c = null}), refuses("C is null"));
  EXPECT_THAT(call(a(), b(), d(), {.beta = 1}), refuses("beta is 1, but there is no C"));
}

TEST_P(Validation, LeadingDimensions) {
  EXPECT_THAT([&] { row_major(at(0), Type::f16, 4, 16, 15); },
              refuses("15, less than the 16 elements of a row"));
  EXPECT_THAT([&] { column_major(at(0), Type::f16, 16, 4, 15); },
              refuses("15, less than the 16 elements of a column"));
}

TEST_P(Validation, Overlaps) {
  EXPECT_THAT(call(a(), b(), view(255)), refuses("overlaps A"));
  EXPECT_THAT(call(a(), b(), b()), refuses("overlaps B"));
  EXPECT_THAT(call(a(), b(), d(), {.beta = 1, .c = d().transposed()}), refuses("overlaps C"));
  EXPECT_THAT(call(a(), b(), view(2048, {16, 16}, {15, 1})), refuses("D overlaps itself"));
  EXPECT_THAT(call(a(), b(), d().batched(2, 0)), refuses("D overlaps itself"));
  EXPECT_THAT(call(a(), b(), d().batched(2, 255)), refuses("D overlaps itself"));
  EXPECT_THAT(call(a(), b(), d(), {.scratch = {std::as_writable_bytes(std::span{at(1100), 500})}}),
              refuses("the scratch buffer at"));
}

TEST_P(Validation, Options) {
  EXPECT_THAT(call(a(), b(), d(), {.provider = Provider{7}}), refuses("provider is 7"));
  EXPECT_THAT(call(a(), b(), d(), {.config = Config{"algorithm=1"}}),
              fails(ErrorCode::unsupported, "has no knob 'algorithm'"));
}

TEST_P(Validation, ColumnSlicesOfOneMatrixAreApart) {
  Workspace memory{device()};
  memory.write(std::vector<std::uint16_t>(8 * 24, 0x3c00));
  const auto slice = [&](int column) {
    return row_major(static_cast<std::uint16_t*>(memory.data()) + column, Type::f16, 8, 8, 24);
  };
  gemm(slice(0), slice(16), slice(8), stream());
  const auto found = memory.read<std::uint16_t>(stream());
  for (int i = 0; i < 8 * 24; ++i) EXPECT_EQ(found[i], i % 24 / 8 == 1 ? 0x4800 : 0x3c00);
}

TEST_F(OnGpu, MemoryOfTheWrongDeviceIsRefused) {
  std::vector<std::uint16_t> host(1 << 16);
  Operands operands{plain(16, 16, 13), stream()};
  const View a = operands.a.view(0);
  const View b = operands.b.view(0);
  const View d = operands.d.view(0);
  const std::string gpu = device().name();
  Stream cpu{Device::cpu()};
  EXPECT_EQ(Device::owning(a.data()), device());
  EXPECT_THAT([&] { gemm(row_major(host.data(), Type::bf16, 16, 13), b, d, stream()); },
              refuses("A is on cpu, but the stream is on " + gpu));
  EXPECT_THAT([&] { gemm(a, b, d, cpu); },
              refuses("D is on " + gpu + ", but the stream is on cpu"));
  if (on_hopper() || on_amd()) {  // Others would not use it.
    const GemmOptions options{.provider = on_amd() ? Provider::vendor : Provider::heddle,
                              .config = Config{on_amd() ? "" : "kernel=hopper"},
                              .scratch = {std::as_writable_bytes(std::span{host})}};
    EXPECT_THAT([&] { gemm(a, b, d, stream(), options); }, refuses("the scratch memory is on cpu"));
  }
  EXPECT_THAT([&] { Event{device()}.record(cpu); }, refuses("the event is on " + gpu));
  EXPECT_THAT([&] { Workspace{device()}.write(host, cpu); }, refuses("the stream is on cpu"));
}

}  // namespace
}  // namespace heddle::test
