#include "harness/chain.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include "harness/numbers.hpp"
#include "heddle/gemm.hpp"

namespace heddle::harness {
namespace {

constexpr int kTokens = 32;
constexpr int kWidth = 256;
constexpr int kClamp = 8;
constexpr std::size_t kRowBytes = 2 * kWidth;

// The input's rows: the activations, each kind's transposed weights, and the bias.
constexpr std::array kWeightRows{kTokens, kTokens + kWidth};
constexpr int kBiasRow = kTokens + 2 * kWidth;

using Numbers = std::vector<std::array<int, kWidth>>;

/// Each output takes four inputs, one from each quarter of k, with a sign.
Numbers random_input(unsigned seed) {
  std::mt19937 random{seed};
  Numbers rows(kBiasRow + 1);
  for (int row = 0; row <= kBiasRow; ++row) {
    if (row < kTokens || row == kBiasRow) {
      std::ranges::generate(rows[row], [&] { return static_cast<int>(random() % 7) - 3; });
      continue;
    }
    for (int first = 0; first < kWidth; first += kWidth / 4)
      rows[row].at(first + random() % (kWidth / 4)) = random() % 2 == 0 ? 1 : -1;
  }
  return rows;
}

Numbers reference_for(const Numbers& input, int kernels) {
  struct Weight {
    int output, k, sign;
  };
  std::array<std::vector<Weight>, 2> weights;
  for (int i = 0; i < 2 * kWidth * kWidth; ++i) {
    const int sign = input[kTokens + i / kWidth][i % kWidth];
    if (sign != 0)
      weights.at(i / kWidth / kWidth).push_back({i / kWidth % kWidth, i % kWidth, sign});
  }

  Numbers rows{input.begin(), input.begin() + kTokens};
  for (auto& row : rows) {
    for (int kernel = 0; kernel < kernels; ++kernel) {
      const bool clamps = kernel % 2 == 1;
      auto next = clamps ? input[kBiasRow] : Numbers::value_type{};
      for (const auto [output, k, sign] : weights.at(kernel % 2)) next[output] += sign * row[k];
      for (int& it : next) it = clamps ? std::clamp(it, -kClamp, kClamp) : it;
      row = next;
    }
  }
  return rows;
}

void encode_rows(const Numbers& rows, std::byte* to) {
  for (const auto& row : rows) {
    for (const int number : row) encode(Type::bf16, number, std::exchange(to, to + 2));
  }
}

}  // namespace

Chain::Chain(Device device, int kernels, unsigned seed)
    : kernels_(kernels),
      input_(device, (kBiasRow + 1) * kRowBytes),
      result_(device, kTokens * kRowBytes),
      expected_(result_.size()),
      stream_(device) {
  const Numbers input = random_input(seed);
  encode_rows(input, input_.host().data());
  encode_rows(reference_for(input, kernels), expected_.data());
  std::ranges::fill(result_.host(), std::byte{0xff});
}

void Chain::enqueue(const std::function<void()>& before_kernel) {
  Workspace input{stream_, input_.size()};
  Workspace other{stream_, result_.size()};
  const auto rows = [&](Workspace& memory, int first, int count) {
    return View{static_cast<std::byte*>(memory.data()) + first * kRowBytes,
                Type::bf16,
                {count, kWidth},
                {kWidth, 1},
                stream_.device()};
  };
  const std::array activations{rows(input, 0, kTokens), rows(other, 0, kTokens)};
  const Expr biased = acc() + per_column(rows(input, kBiasRow, 1));
  const std::array<GemmOptions, 2> kinds{
      {{}, {.config = Config{"split=2"}, .epilogue = {min(max(biased, -kClamp), kClamp)}}}};

  input.write(input_.host(), stream_);
  for (int kernel = 0; kernel < kernels_; ++kernel) {
    const int kind = kernel % 2;
    before_kernel();
    gemm(activations.at(kind), rows(input, kWeightRows.at(kind), kWidth).transposed(),
         activations.at(1 - kind), stream_, kinds.at(kind));
  }
  stream_.copy(result_.host().data(), activations.at(kernels_ % 2).data(), result_.size());
}

bool Chain::take_right_result() {
  const bool right = std::ranges::equal(result_.host(), expected_);
  std::ranges::fill(result_.host(), std::byte{0xff});
  return right;
}

}  // namespace heddle::harness
