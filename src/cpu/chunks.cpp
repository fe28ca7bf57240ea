#include "cpu/chunks.hpp"

#include <algorithm>

namespace heddle::detail::cpu {

using abi::u32;
using std::int64_t;

ChunkedCall::ChunkedCall(const Choice& choice, const Arguments& arguments)
    : choice_(choice),
      arguments_(arguments),
      lines_(choice.signals.along(choice.problem.m(), choice.problem.n())),
      side_(choice.signals.along(choice.tile().rows, choice.tile().columns)),
      chunks_(choice.signals.chunks(choice.problem, side_)),
      patience_(arguments.deadline),
      stored_(chunks_.count()) {}

void ChunkedCall::run(const std::function<void(const Region&)>& compute) {
  const int64_t pivot =
      std::min(abi::round_up(choice_.signals.first_line(choice_.problem, side_), side_), lines_);
  for (const auto& [first, last] : {std::pair{pivot, lines_}, {0, pivot}}) {
    // A stage is the bands of tiles that end in the same chunk.
    for (int64_t begin = first, end = 0; begin < last; begin = end) {
      const int64_t band_end = std::min(begin + side_, last);
      const int64_t chunk_end = chunks_.end(chunks_.at(band_end - 1));
      end = chunk_end >= last ? last : chunk_end / side_ * side_;
      run_stage(begin, end, compute);
    }
  }
}

void ChunkedCall::run_stage(int64_t begin, int64_t end,
                            const std::function<void(const Region&)>& compute) {
  const abi::Signalling kind = choice_.signals.kind;
  chunks_.for_each(begin, end - begin, [&](u32 chunk, u32 /*lines*/) {
    if (kind.waits && !patience_.await(arguments_.wait, chunk)) missed_.push_back(chunk);
  });
  const Region whole = choice_.whole();
  compute(kind.of_columns ? Region{0, begin, whole.rows, end - begin}
                          : Region{begin, 0, end - begin, whole.columns});
  chunks_.for_each(begin, end - begin, [&](u32 chunk, u32 lines) {
    stored_[chunk] += lines;
    if (!kind.announces || stored_[chunk] < chunks_.size(chunk)) return;
    missed_.empty() ? set_on_host(arguments_.announce, chunk) : held_back_.push_back(chunk);
  });
}

void ChunkedCall::settle() {
  if (missed_.empty()) return;
  const u32 first = missed_.front();
  std::ranges::sort(missed_);
  missed_.erase(std::ranges::unique(missed_).begin(), missed_.end());
  for (const abi::Output& output :
       outputs_by_line(choice_.problem, arguments_, choice_.signals.kind)) {
    for (const u32 chunk : missed_) output.spoil(chunks_, chunk, 0, 1);
  }
  for (const u32 chunk : held_back_) set_on_host(arguments_.announce, chunk);
  throw missing_chunks(
      {static_cast<u32>(missed_.size()), first, static_cast<float>(arguments_.deadline.count())});
}

}  // namespace heddle::detail::cpu
