#include <cmath>
#include <heddle/heddle.hpp>
#include <iostream>
#include <numeric>
#include <random>
#include <tuple>
#include <vector>

// A transformer's MLP block, y = x + gelu(x * transpose(w1) + b1) * transpose(w2) + b2, forward and
// backward in six calls. The loss is half the sum of y's squares, so its gradient dy is y itself.

using namespace heddle;

namespace {

/// A row-major matrix of random f32 on the stream's device.
struct Matrix {
  Matrix(Stream& stream, int rows, int columns, float scale = 1)
      : memory(stream.device(), sizeof(float) * rows * columns),
        view(row_major(memory.data(), Type::f32, rows, columns)) {
    static std::mt19937 random;
    std::vector<float> values(static_cast<std::size_t>(rows) * columns);
    for (float& value : values) value = std::normal_distribution<float>{0, scale}(random);
    memory.write(values);
  }

  Workspace memory;
  View view;
};

struct Block {
  static constexpr int kTokens = 48, kWidth = 32, kHidden = 128;
  Stream stream{Device::best()};
  Matrix x{stream, kTokens, kWidth}, dx{stream, kTokens, kWidth}, y{stream, kTokens, kWidth};
  Matrix w1{stream, kHidden, kWidth, 0.2F}, dw1{stream, kHidden, kWidth};
  Matrix w2{stream, kWidth, kHidden, 0.1F}, dw2{stream, kWidth, kHidden};
  Matrix b1{stream, 1, kHidden}, db1{stream, 1, kHidden}, b2{stream, 1, kWidth},
      db2{stream, 1, kWidth};
  Matrix z{stream, kTokens, kHidden}, dz{stream, kTokens, kHidden}, h{stream, kTokens, kHidden};

  void forward() {
    gemm(x.view, w1.view.transposed(), h.view, stream,
         {.epilogue = epilogues::bias_gelu_aux(b1.view, z.view)});
    gemm(h.view, w2.view.transposed(), y.view, stream,
         {.epilogue = epilogues::bias_residual(b2.view, x.view)});
  }

  void backward(const ConstView& dy) {
    gemm(dy.transposed(), h.view, dw2.view, stream, {.epilogue = epilogues::dbias_a(db2.view)});
    gemm(dy, w2.view, dz.view, stream, {.epilogue = epilogues::dgelu_dbias(z.view, db1.view)});
    gemm(dz.view.transposed(), x.view, dw1.view, stream);
    gemm(dz.view, w1.view, dx.view, stream, {.epilogue = {acc() + per_element(dy)}});
  }

  /// With `step` added to the first element of a parameter.
  double loss(Matrix& parameter, float step) {
    const std::vector<float> before = parameter.memory.read<float>(stream);
    std::vector<float> after = before;
    after[0] += step;
    parameter.memory.write(after);
    forward();
    const std::vector<float> outputs = y.memory.read<float>(stream);
    parameter.memory.write(before);
    return std::inner_product(outputs.begin(), outputs.end(), outputs.begin(), 0.0) / 2;
  }
};

}  // namespace

int main() {
  Block it;
  it.forward();
  it.backward(it.y.view);

  bool right = true;
  for (const auto& [name, parameter, gradient] : {std::tuple{"x", &it.x, &it.dx},
                                                  {"w1", &it.w1, &it.dw1},
                                                  {"b1", &it.b1, &it.db1},
                                                  {"w2", &it.w2, &it.dw2},
                                                  {"b2", &it.b2, &it.db2}}) {
    const float step = 0.02F;
    const double slope = (it.loss(*parameter, step) - it.loss(*parameter, -step)) / (2 * step);
    const double found = gradient->memory.read<float>(it.stream)[0];
    std::cout << 'd' << name << "[0] = " << found << ", and by finite differences " << slope
              << '\n';
    right = right && std::abs(found - slope) < 0.01 * (1 + std::abs(slope));
  }
  return right ? 0 : 1;
}
