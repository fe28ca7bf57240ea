#include "gpu/rtc.hpp"

#include <memory>

#include "core/error.hpp"

namespace heddle::detail::gpu {
namespace {

std::string fetch(void* program, int (*size_of)(void*, std::size_t*), int (*get)(void*, char*)) {
  std::size_t size = 0;
  size_of(program, &size);
  std::string bytes(size, '\0');
  if (size > 0 && get(program, bytes.data()) != 0) bytes.clear();
  return bytes;
}

}  // namespace

std::string Rtc::identity(const std::string& architecture) const {
  return fmt::format("{} {}", title(), fmt::join(options(architecture), " "));
}

Compiled Rtc::compile(const KernelSource& source, const std::string& architecture) const {
  require(architecture);
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const auto [path, text] : kernel_files()) {
    paths.push_back(path);
    texts.push_back(text);
  }
  void* program = nullptr;
  int status = create_(&program, (prelude() + source.text).c_str(), "kernel.cu",
                       static_cast<int>(paths.size()), texts.data(), paths.data());
  if (status != 0)
    fail(ErrorCode::device_failure, "{} failed to start (error {})", title(), status);
  const std::unique_ptr<void*, int (*)(void**)> owner{&program, destroy_};

  const std::vector<std::string> words = options(architecture);
  std::vector<const char*> flags;
  flags.reserve(words.size());
  for (const std::string& word : words) flags.push_back(word.c_str());
  status = build_(program, static_cast<int>(flags.size()), flags.data());

  Compiled compiled{fetch(program, size_binary_, get_binary_), fetch(program, size_log_, get_log_)};
  if (status != 0 || compiled.binary.empty()) {
    fail(ErrorCode::device_failure, "{} failed to compile {} (error {}):\n{}",
         identity(architecture), source.entry, status, compiled.log.c_str());
  }
  return compiled;
}

}  // namespace heddle::detail::gpu
