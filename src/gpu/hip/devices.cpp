// Finding the runtime and its GPUs.

#include <tuple>

#include "core/error.hpp"
#include "gpu/hip/api.hpp"
#include "gpu/hip/hip.hpp"

namespace heddle::detail::hip {
namespace {

/// The oldest is there to be named in an error.
std::vector<std::string> runtime_files() {
  return {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so", "/opt/rocm/lib/libamdhip64.so",
          "libamdhip64.so.5"};
}

Version version_of(const Library& library) {
  int (*const get)(int*) = library["hipRuntimeGetVersion"];
  int number = 0;
  get(&number);
  return {number / 10'000'000, number / 100'000 % 100, number % 100'000};
}

/// Before 6.3, a stream or a graph may be destroyed under its running work.
Library open_runtime() {
  Library library{"AMD's HIP runtime, from ROCm 6.3 or later,", runtime_files()};
  const auto [major, minor, patch] = version_of(library);
  if (std::tuple{major, minor} < std::tuple{6, 3}) {
    fail(ErrorCode::unavailable, "found HIP {}.{}, but Heddle needs 6.3 or later", major, minor);
  }
  return library;
}

/// Whether the runtime was started, by any call from here, before this process was forked.
bool started_by_parent() {
  static const int generation = fork_generation();
  return generation != fork_generation();
}

Target describe_device(int device) {
  Properties properties{};
  api().check(api().hipGetDevicePropertiesR0600(&properties, device), "describe a GPU");
  const std::string_view architecture = properties.architecture.data();
  Target target{.model = properties.name.data(),
                .architecture = std::string{architecture.substr(0, architecture.find(':'))},
                .processors = properties.processors,
                .l2_bytes = properties.l2_bytes,
                .memory_bytes = static_cast<std::int64_t>(properties.memory_bytes)};
  if (const Architecture* known = find_architecture(target.architecture)) {
    target.l2_bytes *= known->dies(target.processors);
  }
  return target;
}

}  // namespace

Api::Api() : Functions(Maker::amd, open_runtime()), version(version_of(library)) {}

const char* Api::explain(int status) const {
  hipGetLastError();  // It would stay, and pass for the error of the caller's next call.
  return hipGetErrorString(status);
}

const Api& api() {
  static const Api* const loaded = new Api;
  return *loaded;
}

Library open_companion(std::string_view title, std::string_view stem, int lead) {
  const std::string file = fmt::format("{}.so.{}", stem, api().version.major - lead);
  const std::string folder = api().library.folder();
  // Only beside the runtime is a file with no version sure to be of the same ROCm.
  return {title, {fmt::format("{}/{}", folder, file), fmt::format("{}/{}.so", folder, stem), file}};
}

std::vector<std::unique_ptr<gpu::Driver>> open_devices() {
  const Api& hip = api();
  if (started_by_parent()) hip.refuse_forked();
  std::vector<std::unique_ptr<gpu::Driver>> drivers(hip.open());
  for (int device = 0; device < std::ssize(drivers); ++device)
    drivers[device] = make_driver(device, describe_device(device));
  return drivers;
}

PointerAttributes memory_at(const void* address) {
  PointerAttributes attributes{};
  if (api().hipPointerGetAttributes(&attributes, address) == gpu::kSuccess) return attributes;
  api().hipGetLastError();
  return {};
}

std::optional<int> ordinal_owning(const void* address) {
  static auto* const runtime = new LoadWatch{runtime_files(), api};
  if (address == nullptr || !runtime->usable() || started_by_parent()) return {};
  const PointerAttributes attributes = memory_at(address);
  if (attributes.type != kDeviceMemory && attributes.type != kManagedMemory) return {};
  return attributes.device;
}

}  // namespace heddle::detail::hip
