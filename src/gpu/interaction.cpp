#include "gpu/interaction.hpp"

#include <algorithm>
#include <map>
#include <shared_mutex>

#include "core/log.hpp"
#include "gpu/queue.hpp"
#include "plan/interaction.hpp"

namespace heddle::detail::gpu {
namespace {

class GpuInteractor final : public Interactor {
 public:
  explicit GpuInteractor(Gpu& gpu) : gpu_(gpu) {}

  void run(const Interaction& call, Queue& queue) override {
    const auto [config, grid] = plan_interaction(call, gpu_.target());
    const abi::interaction::Arguments arguments{{call.x.first.tensor(), call.x.rest.tensor()},
                                                call.packed.tensor(),
                                                {call.grad.first.tensor(), call.grad.rest.tensor()},
                                                call.dense_grad.tensor(),
                                                static_cast<abi::u32>(call.batch),
                                                call.adds_dense_grad};
    gpu_.driver().launch({.function = kernel_for(config, call.type),
                          .blocks = grid,
                          .threads = config.threads(),
                          .shared_bytes = config.shared_bytes(),
                          .dependent = true},
                         &arguments, handle_of(queue));
  }

 private:
  using KernelConfig = abi::interaction::Config;
  using Key = std::tuple<abi::u32, abi::u32, Type>;

  /// A repeated call makes no source, and a cold one holds no lock while it compiles.
  LoadedKernel kernel_for(const KernelConfig& config, Type type) {
    const Key key{config.packing.features, config.packing.dim, type};
    {
      const std::shared_lock lock{mutex_};
      for (auto [it, end] = kernels_.equal_range(key); it != end; ++it) {
        if (it->second.first == config) return it->second.second;
      }
    }
    const KernelSource source = interaction_source(config, type);
    log("{}: {} tiles a sample, for blocks of {} warps", source.entry, config.tiles(),
        config.warps);
    const LoadedKernel kernel = gpu_.modules().get(source, {config.shared_bytes()});
    const std::scoped_lock lock{mutex_};
    kernels_.emplace(key, std::pair{config, kernel});
    return kernel;
  }

  Gpu& gpu_;
  std::shared_mutex mutex_;
  std::multimap<Key, std::pair<KernelConfig, LoadedKernel>> kernels_;
};

}  // namespace

std::unique_ptr<Interactor> make_interactor(Gpu& gpu) {
  return std::make_unique<GpuInteractor>(gpu);
}

}  // namespace heddle::detail::gpu
