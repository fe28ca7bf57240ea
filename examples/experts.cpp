#include <heddle/heddle.hpp>
#include <iostream>
#include <vector>

// A mixture of three experts, forward and for the weights' gradient. A router would sort the tokens
// by expert, and write the ends, on the device.
int main() {
  using namespace heddle;
  const long tokens = 100;
  const long inputs = 64;
  const long outputs = 32;
  const long experts = 3;
  Stream stream{Device::best()};
  std::vector<Workspace> memory;
  const auto ones = [&](long rows, long columns, long batch = 1) {
    Workspace& it = memory.emplace_back(stream.device());
    it.write(std::vector(rows * columns * batch, 1.0F));
    return row_major(it.data(), Type::f32, rows, columns).batched(batch, rows * columns);
  };
  Workspace routing{stream.device()};
  routing.write(std::vector{30, 30, 100});
  const View ends = row_major(routing.data(), Type::i32, 1, experts);

  const View x = ones(tokens, inputs);
  const View y = ones(tokens, outputs);
  const View dy = ones(tokens, outputs);
  const View w = ones(outputs, inputs, experts);
  const View dw = ones(outputs, inputs, experts);
  gemm(x, w.transposed(), y, stream, {.groups = Groups{ends}});
  gemm(dy.transposed(), x, dw, stream, {.groups = Groups{ends, Groups::Of::k}});

  const std::vector<float> gradient = memory.back().read<float>(stream);
  std::cout << "dw[0] of each expert:";
  for (long i = 0; i < experts; ++i) std::cout << ' ' << gradient[i * outputs * inputs];
  std::cout << '\n';
}
