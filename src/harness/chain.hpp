#pragma once

#include <functional>
#include <vector>

#include "heddle/stream.hpp"
#include "heddle/workspace.hpp"

namespace heddle::harness {

/// A stream's job: it allocates in order, copies its input in, takes that through a plain GEMM and
/// a clamped one with a split k in turn, and copies the result out. Its numbers stay small
/// integers, so a chain of any length is exact.
class Chain {
 public:
  Chain(Device device, int kernels, unsigned seed);

  Stream& stream() { return stream_; }
  /// `before_kernel` is called as each GEMM is enqueued.
  void enqueue(const std::function<void()>& before_kernel = [] {});
  /// Once the stream has ended. It poisons the result for the next run.
  bool take_right_result();

 private:
  int kernels_;
  Workspace input_;  // Only their pinned buffers are used.
  Workspace result_;
  std::vector<std::byte> expected_;
  Stream stream_;
};

}  // namespace heddle::harness
