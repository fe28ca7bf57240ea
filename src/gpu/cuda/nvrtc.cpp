#include <algorithm>
#include <tuple>

#include "core/error.hpp"
#include "gpu/cuda/api.hpp"
#include "gpu/cuda/cuda.hpp"
#include "gpu/rtc.hpp"

namespace heddle::detail::cuda {
namespace {

class Nvrtc final : public gpu::Rtc {
 public:
  Nvrtc()
      : Rtc(Maker::nvidia,
            {"NVRTC 12 or 13, the compiler of Heddle's NVIDIA kernels,",
             {"libnvrtc.so.13", "libnvrtc.so.12", "/usr/local/cuda/lib64/libnvrtc.so"}}) {
    const NvrtcApi api{library()};
    int count = 0;
    api.nvrtcVersion(&major_, &minor_);
    api.nvrtcGetNumSupportedArchs(&count);
    capabilities_.resize(count);
    api.nvrtcGetSupportedArchs(capabilities_.data());
  }

  void require(const std::string& architecture) const override {
    if (major_ < 12)
      fail(ErrorCode::unavailable, "found {}, but Heddle needs 12 or later", title());
    if (std::ranges::count(capabilities_, capability_of(architecture)) > 0) return;
    fail(ErrorCode::unavailable, "{} compiles for up to sm_{}, so {} needs a newer one", title(),
         std::ranges::max(capabilities_), architecture);
  }

 private:
  [[nodiscard]] std::string title() const override {
    return fmt::format("NVRTC {}.{}", major_, minor_);
  }

  [[nodiscard]] std::vector<std::string> options(const std::string& architecture) const override {
    std::vector<std::string> words{"-arch=" + architecture, "-std=c++20", "-default-device",
                                   "--fmad=false", "-Xptxas=-v"};
    // NVRTC's own cache would load the driver, and hide the assembler's report.
    if (std::tuple{major_, minor_} >= std::tuple{12, 9}) words.emplace_back("--no-cache");
    return words;
  }

  int major_ = 0;
  int minor_ = 0;
  std::vector<int> capabilities_;
};

}  // namespace

const gpu::Compiler& nvrtc() {
  static const Nvrtc* const loaded = new Nvrtc;
  return *loaded;
}

}  // namespace heddle::detail::cuda
