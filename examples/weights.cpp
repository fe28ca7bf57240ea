#include <algorithm>
#include <cmath>
#include <heddle/heddle.hpp>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

// A linear layer with weights of 4 bits, and a scale for each 128 of them.

using namespace heddle;

int main() {
  const long outputs = 256;
  const long inputs = 1024;
  Stream stream{Device::best()};
  std::mt19937 random;
  std::vector<float> values(outputs * inputs);
  std::ranges::generate(values, [&] { return std::normal_distribution<float>{}(random); });
  Workspace given{stream.device()};
  Workspace ones{stream.device()};
  given.write(values);
  ones.write(std::vector<std::uint16_t>(inputs, 0x3f80));
  Workspace nibbles{stream.device(), outputs * inputs / 2};
  Workspace table{stream.device(), outputs * inputs / 128 * sizeof(float)};
  Workspace result{stream.device(), outputs * sizeof(float)};
  const View x = row_major(ones.data(), Type::bf16, 1, inputs);
  const View w = row_major(given.data(), Type::f32, outputs, inputs);
  const View w4 = row_major(nibbles.data(), Type::i4, outputs, inputs);
  const View scales = row_major(table.data(), Type::f32, outputs, inputs / 128);
  const View y = row_major(result.data(), Type::f32, 1, outputs);

  quantize(w, w4, scales, {1, 128}, stream);
  const PackedWeights packed = pack_weights(w4.transposed(), Type::bf16, stream,
                                            {.scales = Scales{scales, {1, 128}}.transposed()});
  gemm(x, packed, y, stream);

  double error = 0;
  double size = 0;
  auto row = values.begin();
  for (const float rough : result.read<float>(stream)) {
    const double fine = std::accumulate(row, row + inputs, 0.0);
    error += (rough - fine) * (rough - fine);
    size += fine * fine;
    row += inputs;
  }
  std::cout << "int4 is " << std::lround(100 * std::sqrt(error / size)) << "% from f32, in "
            << 100 * packed.size() / given.size() << "% of the memory\n";
}
