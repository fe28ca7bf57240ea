#include <tuple>
#include <vector>

#include "core/error.hpp"
#include "gpu/cuda/cuda.hpp"
#include "gpu/cuda/nvrtc_api.hpp"

namespace heddle::detail::cuda {
namespace {

class Nvrtc final : public gpu::Compiler {
 public:
  Nvrtc() { api_.nvrtcVersion(&major_, &minor_); }

  [[nodiscard]] std::string identity(const std::string& architecture) const override {
    return fmt::format("NVRTC {}.{} {}", major_, minor_, fmt::join(options(architecture), " "));
  }

  [[nodiscard]] gpu::Compiled compile(const KernelSource& source,
                                      const std::string& architecture) const override {
    std::vector<const char*> paths;
    std::vector<const char*> texts;
    for (const auto [path, text] : kernel_files()) {
      paths.push_back(path);
      texts.push_back(text);
    }
    void* program = nullptr;
    int status =
        api_.nvrtcCreateProgram(&program, source.text.c_str(), "kernel.cu",
                                static_cast<int>(paths.size()), texts.data(), paths.data());
    const std::unique_ptr<void*, int (*)(void**)> owner{&program, api_.nvrtcDestroyProgram};

    const std::vector<std::string> words = options(architecture);
    std::vector<const char*> flags;
    flags.reserve(words.size());
    for (const std::string& word : words) flags.push_back(word.c_str());
    if (status == 0)
      status = api_.nvrtcCompileProgram(program, static_cast<int>(flags.size()), flags.data());

    gpu::Compiled compiled{fetch(program, api_.nvrtcGetCUBINSize, api_.nvrtcGetCUBIN),
                           fetch(program, api_.nvrtcGetProgramLogSize, api_.nvrtcGetProgramLog)};
    if (status != 0 || compiled.binary.empty()) {
      fail(ErrorCode::device_failure, "{} failed to compile {} (error {}):\n{}",
           identity(architecture), source.entry, status, compiled.log.c_str());
    }
    return compiled;
  }

 private:
  [[nodiscard]] std::vector<std::string> options(const std::string& architecture) const {
    std::vector<std::string> words{"-arch=" + architecture, "-std=c++20", "-default-device",
                                   "-Xptxas=-v"};
    // NVRTC's own cache would load the driver, and hide the assembler's report.
    if (std::tuple{major_, minor_} >= std::tuple{12, 9}) words.emplace_back("--no-cache");
    return words;
  }

  static std::string fetch(void* program, int (*size_of)(void*, std::size_t*),
                           int (*get)(void*, char*)) {
    std::size_t size = 0;
    size_of(program, &size);
    std::string bytes(size, '\0');
    if (size > 0 && get(program, bytes.data()) != 0) bytes.clear();
    return bytes;
  }

  NvrtcApi api_;
  int major_ = 0;
  int minor_ = 0;
};

}  // namespace

const gpu::Compiler& nvrtc() {
  static const Nvrtc* const loaded = new Nvrtc;
  return *loaded;
}

}  // namespace heddle::detail::cuda
