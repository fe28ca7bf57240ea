#include <algorithm>
#include <cmath>
#include <heddle/heddle.hpp>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

// A linear layer in FP8, with a scale for each 1 x 128 of x and each 128 x 128 of w.

using namespace heddle;

int main() {
  const long tokens = 48;
  const long inputs = 384;
  const long outputs = 256;
  Stream stream{Device::best()};
  std::vector<Workspace> memory;
  const auto matrix = [&](Type type, long rows, long columns) {
    memory.emplace_back(stream.device(), rows * columns * bits(type) / 8);
    return row_major(memory.back().data(), type, rows, columns);
  };
  std::mt19937 random;
  std::vector<float> values((tokens + outputs) * inputs);
  std::ranges::generate(values, [&] { return std::normal_distribution<float>{}(random); });
  Workspace given{stream.device()};
  given.write(values);
  const auto* first = static_cast<const float*>(given.data());
  const ConstView x = row_major(first, Type::f32, tokens, inputs);
  const ConstView w = row_major(first + tokens * inputs, Type::f32, outputs, inputs);

  const View x8 = matrix(Type::e4m3, tokens, inputs);
  const View w8 = matrix(Type::e4m3, outputs, inputs);
  const View x_scales = matrix(Type::f32, tokens, inputs / 128);
  const View w_scales = matrix(Type::f32, outputs / 128, inputs / 128);
  const View y = matrix(Type::f32, tokens, outputs);
  quantize(x, x8, x_scales, {1, 128}, stream);
  quantize(w, w8, w_scales, {128, 128}, stream);
  gemm(x8, w8.transposed(), y, stream,
       {.scale_a = Scales{x_scales, {1, 128}},
        .scale_b = Scales{w_scales, {128, 128}}.transposed()});

  const std::vector<float> rough = memory.back().read<float>(stream);
  gemm(x, w.transposed(), y, stream);
  const std::vector<float> fine = memory.back().read<float>(stream);
  const double error =
      std::transform_reduce(rough.begin(), rough.end(), fine.begin(), 0.0, std::plus{},
                            [](double p, double q) { return (p - q) * (p - q); });
  const double size = std::inner_product(fine.begin(), fine.end(), fine.begin(), 0.0);
  std::cout << "FP8 is " << std::lround(100 * std::sqrt(error / size)) << "% from f32\n";
}
