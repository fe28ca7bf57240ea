#include "gpu/gemm.hpp"

#include <optional>
#include <variant>

#include "gpu/compressing.hpp"
#include "gpu/folding.hpp"
#include "gpu/product.hpp"
#include "gpu/signalled.hpp"
#include "plan/gpu.hpp"

namespace heddle::detail::gpu {
namespace {

class GpuProvider final : public GemmProvider {
 public:
  explicit GpuProvider(Gpu& gpu) : gpu_(gpu) {}

  std::vector<Knobs> candidates(const Request& request) override {
    const std::optional<Compression> first = compression_for(request, gpu_.target());
    std::vector<Knobs> knobs;
    for (const GpuChoice& choice : plan_gpu(first ? first->product : request, gpu_.target()))
      knobs.push_back(knobs_of(choice));
    return knobs;
  }

  std::unique_ptr<Executable> prepare(const Request& request) override {
    const std::optional<Compression> first = compression_for(request, gpu_.target());
    return first ? after_compressing(prepare_product(first->product), gpu_, *first)
                 : prepare_product(request);
  }

 private:
  std::unique_ptr<Executable> prepare_product(const Request& request) {
    if (request.problem.d.empty())
      return followed_by_folds(nullptr, gpu_, {request.problem, kLeastGranule}, request);
    const GpuChoice choice = plan_gpu(request, gpu_.target(), 1).front();
    const Reductions reductions = reductions_for(request, choice);
    Request product = less_reductions(request);
    product.problem.outputs = reductions.written;
    return with_signals(
        followed_by_folds(make_product(gpu_, product, choice), gpu_, reductions, request), gpu_,
        request, choice);
  }

  Gpu& gpu_;
};

}  // namespace

std::unique_ptr<GemmProvider> make_provider(Gpu& gpu) { return std::make_unique<GpuProvider>(gpu); }

std::vector<KernelSource> sources_for(const Request& given, const Target& target) {
  const std::optional<Compression> first = compression_for(given, target);
  const Request& request = first ? first->product : given;
  const GpuChoice choice = plan_gpu(request, target, 1).front();
  std::vector sources{
      std::visit([&](const auto& it) { return gemm_source(it.config, request.problem); }, choice)};
  if (std::holds_alternative<HopperChoice>(choice)) {
    for (const Route& it : routes_of(less_reductions(request)).operands()) {
      if (it.scratch_offset) sources.push_back(repack_source(it.repack()));
    }
  }
  for (const Fold& fold : reductions_for(request, choice).folds)
    sources.push_back(fold_source(fold));
  if (first) sources.push_back(pack_source(abi::pack::Values{}));
  if (request.problem.groups != 0) sources.push_back(segments_source());
  if (request.signals.kind.any())
    sources.insert(sources.end(), {settle_source(), flag_helper_source()});
  return sources;
}

}  // namespace heddle::detail::gpu
