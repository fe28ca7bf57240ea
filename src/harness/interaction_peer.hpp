#pragma once

#include <string>
#include <vector>

#include "harness/interaction_case.hpp"

namespace heddle::harness {

/// The dot interaction on the CPU, as a product by OpenBLAS and a gather or a scatter for each
/// sample, in f32. The threads share out the samples, so OpenBLAS should have just one. Each
/// thread's features x features matrix stays in its cache.
class InteractionPeer {
 public:
  /// Fails as unavailable if there is no OpenBLAS.
  InteractionPeer(const InteractionRow& row, Stream& stream, int sets);

  void forward(int set);
  void backward(int set);

  std::string provider;
  InteractionOperands operands;

 private:
  struct Pair {
    int i;
    int j;
  };

  /// Enqueues `work(sample, square)` for each sample.
  void for_each_sample(const std::function<void(std::int64_t, float*)>& work);

  std::int64_t batch_;
  int features_;
  int dim_;
  std::vector<Pair> pairs_;
  std::vector<std::vector<float>> squares_;
};

}  // namespace heddle::harness
