#pragma once

#include <array>
#include <cstring>

#include "core/problem.hpp"
#include "kernels/abi/hopper.hpp"

namespace heddle::detail::gpu {

/// The one struct that a GEMM kernel takes, member by member. Each kernel declares only the members
/// that it needs, since every byte adds to the cost of a launch.
class Parameters {
 public:
  /// No member may need more alignment than the one before it.
  template <class Member>
  void add(const Member& member) {
    std::memcpy(&bytes_[size_], &member, sizeof member);
    size_ += sizeof member;
  }

  /// As codegen/epilogue.hpp lays it out.
  void add_epilogue(const Problem& problem, const Arguments& arguments) {
    for (std::size_t i = 0; i < problem.epilogue.scalars; ++i)
      add(scalar_in(problem.epilogue_type(), arguments.scalars[i]));
    for (std::size_t i = 0; i < problem.inputs.size(); ++i)
      add(problem.inputs[i].tensor(arguments.inputs[i]));
    for (std::size_t i = 0; i < problem.outputs.size(); ++i)
      add(problem.outputs[i].tensor(arguments.outputs[i]));
  }

  [[nodiscard]] const void* data() const { return bytes_.data(); }

 private:
  static constexpr std::size_t kAlignment = alignof(abi::hopper::Arguments);
  static constexpr std::size_t kMostBytes =
      sizeof(abi::hopper::Arguments) + sizeof(abi::hopper::Input) +
      (abi::hopper::StagedTensors::kMost - 1) * sizeof(abi::hopper::TensorMap) +
      sizeof(abi::Tables) + sizeof(abi::Segments) + sizeof(abi::Signals) +
      kMaxScalars * sizeof(abi::Scalar) + (kMaxInputs + kMaxTensors) * sizeof(abi::Tensor);

  alignas(kAlignment) std::array<std::byte, abi::round_up(kMostBytes, kAlignment)> bytes_{};
  std::size_t size_ = 0;
};

}  // namespace heddle::detail::gpu
