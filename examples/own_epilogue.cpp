#include <cstdint>
#include <heddle/heddle.hpp>
#include <iostream>
#include <vector>

// An epilogue that no library has a name for.
int main() {
  using namespace heddle;
  const int m = 4;
  const int n = 8;
  const int k = 16;
  Stream stream{Device::best()};
  std::vector<Workspace> memory;
  const auto filled = [&](auto value, Type type, int rows, int columns) {
    memory.emplace_back(stream.device())
        .write(std::vector(static_cast<std::size_t>(rows) * columns, value));
    return row_major(memory.back().data(), type, rows, columns);
  };
  const View a = filled(1.0F, Type::f32, m, k);
  const View b = filled(1.0F, Type::f32, k, n);
  const View d = filled(5.0F, Type::f32, m, n);
  const View scale = filled(2.0F, Type::f32, 1, m);
  const View bias = filled(std::uint16_t{0x3f80}, Type::bf16, 1, n);  // Ones.
  const View mask = filled(std::int8_t{1}, Type::i8, m, n);
  const View before = filled(0.0F, Type::f32, m, n);
  const View amax = filled(0.0F, Type::f32, 1, 1);

  const Expr z = acc() * per_row(scale) + per_column(bias);
  const Expr y = silu(z) * per_element(mask) + per_element(d);
  gemm(a, b, d, stream, {.epilogue = {y, store(before, z), largest_magnitude(amax, y)}});

  std::cout << "amax = " << memory.back().read<float>(stream)[0] << '\n';  // 38
}
