#include <cstdint>
#include <heddle/heddle.hpp>
#include <iostream>
#include <vector>

// A linear layer, y = x * transpose(w), on the GPU if there is one.
int main() {
  using namespace heddle;
  const int tokens = 64;
  const int inputs = 256;
  const int outputs = 128;
  const std::uint16_t one = 0x3f80;  // In bf16.

  const Device device = Device::best();
  Stream stream{device};
  Workspace x{device};
  Workspace w{device};
  Workspace y{device, sizeof(float) * tokens * outputs};
  x.write(std::vector(std::size_t{tokens} * inputs, one));
  w.write(std::vector(std::size_t{outputs} * inputs, one));

  gemm(row_major(x.data(), Type::bf16, tokens, inputs),
       row_major(w.data(), Type::bf16, outputs, inputs).transposed(),
       row_major(y.data(), Type::f32, tokens, outputs), stream, {.alpha = 0.5});

  std::cout << "y[0] = " << y.read<float>(stream)[0] << '\n';  // 128
}
