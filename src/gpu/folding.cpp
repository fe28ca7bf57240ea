#include "gpu/folding.hpp"

#include <algorithm>
#include <bit>

#include "plan/deal.hpp"

namespace heddle::detail::gpu {
namespace {

using abi::u32;

constexpr std::int64_t kSectorBytes = 32;

/// A slice has a few columns at least. Where they are not neighbours in memory, rows are, and
/// enough of those must lie abreast to fill a sector.
u32 slices_for(const Fold& fold) {
  const bool along = fold.source.strides.column == 1;
  const std::int64_t abreast = along ? 1 : kSectorBytes / bytes_of(fold.source.type);
  return std::bit_floor(static_cast<u32>(
      std::clamp<std::int64_t>(fold.source.shape.columns / 8, along ? fold.run() : 1,
                               abi::kFoldThreads * fold.run() / abreast)));
}

Plan with_more_scratch(const Executable* gemm, std::size_t bytes) {
  Plan plan = gemm != nullptr ? gemm->plan() : Plan{.provider = "heddle"};
  plan.scratch_bytes += bytes;
  return plan;
}

class Folding final : public Executable {
 public:
  Folding(std::unique_ptr<Executable> gemm, Gpu& gpu, const Reductions& reductions,
          std::int64_t max_sms)
      : Executable(with_more_scratch(gemm.get(), reductions.scratch_bytes)),
        gemm_(std::move(gemm)),
        driver_(gpu.driver()),
        reductions_(reductions) {
    for (const Fold& fold : reductions.folds) {
      const u32 shares = abi::kFoldThreads * fold.run();
      const auto shared_bytes = static_cast<u32>(bytes_of(info(fold.target.type).sum, shares));
      const u32 slices = slices_.emplace_back(slices_for(fold));
      const std::int64_t bands = abi::ceil_div(fold.source.shape.rows, shares / slices);
      const std::int64_t blocks =
          std::min({bands * fold.target.shape.batch, kMaxGrid, max_sms != 0 ? max_sms : kMaxGrid});
      launches_.push_back({.function = gpu.modules().get(fold_source(fold), {shared_bytes}),
                           .blocks = static_cast<u32>(blocks),
                           .threads = abi::kFoldThreads,
                           .shared_bytes = shared_bytes});
    }
  }

  void run(const Arguments& arguments, Queue& queue, std::byte* scratch) const override {
    if (gemm_)
      gemm_->run(reductions_.redirected(arguments, scratch), queue,
                 scratch + reductions_.scratch_bytes);
    for (std::size_t i = 0; i < launches_.size(); ++i) {
      const Fold& fold = reductions_.folds[i];
      const abi::FoldArguments kernel{fold.source.tensor(fold.from(arguments, scratch)),
                                      fold.target.tensor(arguments.outputs.at(fold.slot)),
                                      static_cast<u32>(fold.source.shape.rows),
                                      static_cast<u32>(fold.target.shape.batch),
                                      static_cast<u32>(fold.members()),
                                      slices_[i],
                                      fold.source.shape.columns};
      driver_.launch(launches_[i], &kernel, handle_of(queue));
    }
  }

 private:
  std::unique_ptr<Executable> gemm_;
  Driver& driver_;
  Reductions reductions_;
  Few<Launch, kMaxTensors> launches_;
  Few<u32, kMaxTensors> slices_;
};

}  // namespace

std::unique_ptr<Executable> followed_by_folds(std::unique_ptr<Executable> gemm, Gpu& gpu,
                                              const Reductions& reductions, std::int64_t max_sms) {
  if (gemm && reductions.folds.empty()) return gemm;
  return std::make_unique<Folding>(std::move(gemm), gpu, reductions, max_sms);
}

}  // namespace heddle::detail::gpu
