#pragma once

#include <functional>

#include "cpu/choice.hpp"

namespace heddle::detail::cpu {

/// One call's signals. The stream's own thread waits and announces, between parallel stages.
class ChunkedCall {
 public:
  ChunkedCall(const Choice& choice, const Arguments& arguments);

  /// Has D computed in stages from the pivot on, each once its chunks are ready or the deadline has
  /// passed.
  void run(const std::function<void(const Region&)>& compute);
  /// If chunks were missed, fills them with NaN, announces what was held back, and throws.
  void settle();

 private:
  void run_stage(std::int64_t begin, std::int64_t end,
                 const std::function<void(const Region&)>& compute);

  const Choice& choice_;
  const Arguments& arguments_;
  std::int64_t lines_;
  std::int64_t side_;
  abi::Chunking chunks_;
  Patience patience_;
  std::vector<abi::u32> stored_;  // Lines of each chunk.
  std::vector<abi::u32> missed_;
  std::vector<abi::u32> held_back_;
};

}  // namespace heddle::detail::cpu
