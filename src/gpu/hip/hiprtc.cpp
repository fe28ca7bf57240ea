#include "core/error.hpp"
#include "gpu/hip/api.hpp"
#include "gpu/hip/hip.hpp"
#include "gpu/rtc.hpp"

namespace heddle::detail::hip {
namespace {

/// Its own version number never changes, so it goes by the runtime's.
class Hiprtc final : public gpu::Rtc {
 public:
  Hiprtc()
      : Rtc(Maker::amd,
            open_companion("hipRTC, the compiler of Heddle's AMD kernels,", "libhiprtc", 0)) {}

  /// Given a target that it does not know, hipRTC can end the process.
  void require(const std::string& architecture) const override {
    const int least = architecture_of({.model = "the GPU", .architecture = architecture}).least_hip;
    if (version_.major >= least) return;
    fail(ErrorCode::unavailable, "found HIP {}.{}, but {} needs {}.0 or later", version_.major,
         version_.minor, architecture, least);
  }

 private:
  [[nodiscard]] std::string title() const override {
    return fmt::format("hipRTC {}.{}.{}", version_.major, version_.minor, version_.patch);
  }
  [[nodiscard]] std::vector<std::string> options(const std::string& architecture) const override {
    return {"--offload-arch=" + architecture, "-std=c++20", "-O3", "-ffp-contract=off"};
  }
  /// Makes every function one for the device.
  [[nodiscard]] std::string prelude() const override {
    return "#pragma clang force_cuda_host_device begin\n";
  }

  Version version_ = api().version;
};

}  // namespace

const gpu::Compiler& hiprtc() {
  static const Hiprtc* const loaded = new Hiprtc;
  return *loaded;
}

}  // namespace heddle::detail::hip
