#include "gpu/folding.hpp"

#include <algorithm>

#include "gpu/queue.hpp"
#include "plan/deal.hpp"
#include "plan/folds.hpp"

namespace heddle::detail::gpu {
namespace {

using abi::u32;

class Folding final : public Executable {
 public:
  Folding(std::unique_ptr<Executable> gemm, Gpu& gpu, const Reductions& reductions,
          const Request& request)
      : Executable(with_more_scratch(gemm ? gemm->plan() : Plan{.provider = "heddle"},
                                     reductions.scratch_bytes)),
        gemm_(std::move(gemm)),
        driver_(gpu.driver()),
        reductions_(reductions) {
    for (const Fold& fold : reductions.folds) {
      const auto shared_bytes =
          static_cast<u32>(bytes_of(info(fold.target.type).sum, abi::kFoldThreads * fold.run()));
      const std::int64_t blocks =
          std::min({tasks_for(fold), kMaxGrid, request.max_sms != 0 ? request.max_sms : kMaxGrid});
      launches_.push_back({.function = gpu.modules().get(fold_source(fold), {shared_bytes}),
                           .blocks = static_cast<u32>(blocks),
                           .threads = abi::kFoldThreads,
                           .shared_bytes = shared_bytes,
                           .dependent = true});
      kernels_.push_back(
          {.columns = fold.source.shape.columns,
           .rows = static_cast<u32>(fold.source.shape.rows),
           .groups = static_cast<u32>(fold.target.shape.batch),
           .members = static_cast<u32>(fold.members()),
           .parts = static_cast<u32>(fold.target.shape.columns),
           .slices = abi::Divisor{slices_for(fold)},
           .abreast = abi::Divisor{abreast_for(fold)},
           .bands = static_cast<u32>(bands_for(fold)),
           .beside_gemm = gemm_ && !fold.source_offset && !request.signals.kind.waits,
           .lets_next_start = gemm_ && request.lets_next_start(),
           .ranges = fold.ranges});
    }
  }

  void run(const Arguments& arguments, Queue& queue, std::byte* scratch) const override {
    if (reductions_.cleared_bytes > 0) queue.fill(scratch, {}, reductions_.cleared_bytes);
    if (gemm_)
      gemm_->run(reductions_.redirected(arguments, scratch), queue,
                 scratch + reductions_.scratch_bytes);
    for (std::size_t i = 0; i < launches_.size(); ++i) {
      const Fold& fold = reductions_.folds[i];
      abi::FoldArguments kernel = kernels_[i];
      kernel.from = fold.source.tensor(fold.from(arguments, scratch));
      kernel.to = fold.target.tensor(fold.to(arguments, scratch));
      kernel.scales = fold.table(arguments);
      kernel.ends = arguments.ends;
      driver_.launch(launches_[i], &kernel, handle_of(queue));
    }
  }

 private:
  std::unique_ptr<Executable> gemm_;
  Driver& driver_;
  Reductions reductions_;
  Few<Launch, kMaxFolds> launches_;
  Few<abi::FoldArguments, kMaxFolds> kernels_;
};

}  // namespace

std::unique_ptr<Executable> followed_by_folds(std::unique_ptr<Executable> gemm, Gpu& gpu,
                                              const Reductions& reductions,
                                              const Request& request) {
  if (gemm && reductions.folds.empty()) return gemm;
  return std::make_unique<Folding>(std::move(gemm), gpu, reductions, request);
}

}  // namespace heddle::detail::gpu
