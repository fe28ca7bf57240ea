#include "gpu/quantize.hpp"

#include <map>
#include <shared_mutex>

#include "gpu/queue.hpp"

namespace heddle::detail::gpu {
namespace {

class GpuQuantizer final : public Quantizer {
 public:
  explicit GpuQuantizer(Gpu& gpu) : gpu_(gpu) {}

  void run(const Quantization& call, Queue& queue) override {
    constexpr abi::u64 kMostBlocks = 1 << 20;
    const LoadedKernel kernel = kernel_for(call);
    for (const abi::quantize::Arguments& pass : call.passes()) {
      gpu_.driver().launch({.function = kernel,
                            .blocks = static_cast<unsigned>(std::min(pass.tiles(), kMostBlocks)),
                            .threads = abi::quantize::kThreads,
                            .shared_bytes = abi::quantize::kSharedBytes},
                           &pass, handle_of(queue));
    }
  }

 private:
  using Key = std::tuple<Type, Type, bool, bool>;

  /// A repeated call makes no source, and a cold one holds no lock while it compiles.
  LoadedKernel kernel_for(const Quantization& call) {
    const Key key{call.x.type, call.quantized.type, call.joins_rows(), call.joins_columns()};
    {
      const std::shared_lock lock{mutex_};
      if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
    }
    const LoadedKernel kernel =
        gpu_.modules().get(std::apply(quantize_source, key), {abi::quantize::kSharedBytes});
    const std::scoped_lock lock{mutex_};
    return kernels_[key] = kernel;
  }

  Gpu& gpu_;
  std::shared_mutex mutex_;
  std::map<Key, LoadedKernel> kernels_;
};

}  // namespace

std::unique_ptr<Quantizer> make_quantizer(Gpu& gpu) { return std::make_unique<GpuQuantizer>(gpu); }

}  // namespace heddle::detail::gpu
