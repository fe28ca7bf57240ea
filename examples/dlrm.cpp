#include <algorithm>
#include <cstdint>
#include <heddle/heddle.hpp>
#include <iostream>
#include <vector>

// A recommendation model's forward in one graph: a bottom MLP, the dot interaction, and a top MLP.
int main() {
  using namespace heddle;
  const std::int64_t batch = 256;
  const std::int64_t inputs = 13;
  const std::int64_t tables = 26;
  const std::int64_t dim = 16;
  const std::int64_t hidden = 32;

  Stream stream{Device::best()};
  std::vector<Workspace> memory;
  const auto matrix = [&](std::int64_t rows, std::int64_t columns, float value = 0) {
    memory.emplace_back(stream.device()).write(std::vector(rows * columns, value));
    return row_major(memory.back().data(), Type::f32, rows, columns);
  };
  const auto layer = [&](const View& from, const View& weights, const View& to) {
    gemm(from, weights, to, stream, {.epilogue = Epilogue{relu(acc())}});
  };

  const View x = matrix(batch, inputs, 1);
  const View bottom_weights = matrix(inputs, dim, 1);
  const View dense = matrix(batch, dim);
  void* const looked_up = matrix(batch * tables, dim, 0.5F).data();

  const InteractionOptions options{.pad_to = 8};  // So that the next GEMM reads aligned rows.
  const std::int64_t width = interaction_width(1 + tables, dim, options);
  const View embeddings = row_major(looked_up, Type::f32, tables, dim).batched(batch, tables * dim);
  const View pairs = matrix(batch, width);

  const View top_weights = matrix(width, hidden, 1);
  const View top = matrix(batch, hidden);
  const View last_weights = matrix(hidden, 1, 1.0F / hidden);
  const View scores = matrix(batch, 1);

  const Graph graph(stream, [&] {
    layer(x, bottom_weights, dense);
    interact({dense, embeddings}, pairs, stream, options);
    layer(pairs, top_weights, top);
    gemm(top, last_weights, scores, stream);
  });
  graph.replay(stream);

  // Feature 0 is 16 times 13. It has 26 pairs of 104, and the 325 other pairs are 4.
  const float expected = 16 * 13 + 26 * 104 + 325 * 4;
  std::cout << std::ranges::count(memory.back().read<float>(stream), expected) << " right\n";
}
