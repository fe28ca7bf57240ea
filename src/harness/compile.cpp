#include "harness/compile.hpp"

#include <algorithm>
#include <exception>

#include "core/architecture.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/log.hpp"
#include "cpu/parallel.hpp"
#include "gpu/cuda/cuda.hpp"
#include "gpu/gemm.hpp"
#include "gpu/hip/hip.hpp"
#include "harness/absent_gpu.hpp"
#include "harness/outline.hpp"
#include "plan/gpu.hpp"
#include "plan/interaction.hpp"

namespace heddle::harness {

using namespace detail;

void in_parallel(std::size_t tasks, const std::function<void(std::size_t)>& task) {
  std::vector<std::exception_ptr> errors(tasks);
  cpu::parallel_for(std::ssize(errors), cpu::thread_count(), [&](std::int64_t i, int /*worker*/) {
    try {
      task(i);
    } catch (...) {
      errors[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

void prepare_in_parallel(std::span<const Call> calls, Device device) {
  in_parallel(calls.size(), [&](std::size_t i) {
    why_fails([&] { prepare_for(calls[i].problem, device, calls[i].options); });
  });
}

KernelSource interaction_source_for(const Interaction& call, const Target& target) {
  return interaction_source(plan_interaction(call, target).config, call.type);
}

Precompiler::Precompiler(Target target)
    : target_(std::move(target)), stores_(TuningStore::all_for(target_.architecture)) {}

void Precompiler::add_sources(const Request& request) {
  for (const auto& [entry, text] : gpu::sources_for(request, target_))
    entries_.emplace(text, entry);
}

Config Precompiler::add(const Call& call) {
  const Request request = request_for(call.problem, call.options, target_);
  if (request.problem.d.empty()) return {};
  add_sources(request);
  if (call.problem.packs(GemmOperand::a) || call.problem.packs(GemmOperand::b)) {
    for (const auto& [entry, text] :
         {detail::pack_source(abi::pack::Values{}), detail::pack_source(abi::pack::Numbers{})})
      entries_.emplace(text, entry);
  }
  for (const TuningStore& store : stores_) {
    const std::optional<Request> tuned = store.tuned(request);
    if (!tuned) continue;
    if (const std::string why = why_fails([&] { add_sources(*tuned); }); !why.empty())
      log("the tuned configuration is not compiled: {}", why);
  }
  return config_of(knobs_of(plan_gpu(request, target_, 1).front()));
}

void Precompiler::add(const InteractionCase& problem) {
  for (const Interaction& call : calls_of(problem)) {
    if (call.empty()) continue;
    const auto [entry, text] = interaction_source_for(call, target_);
    entries_.emplace(text, entry);
  }
}

std::vector<CachedKernel> Precompiler::fill_cache() const {
  const std::string& architecture = target_.architecture;
  const gpu::Compiler& compiler =
      architecture_of(target_).maker == Maker::nvidia ? cuda::nvrtc() : hip::hiprtc();
  compiler.require(architecture);
  require_writable(cache_folder(), "the kernel cache");
  const gpu::DiskCache cache{cache_folder()};
  const auto is_cached = [&](const KernelSource& source) {
    return cache.find(gpu::cache_key(source, compiler, architecture)).has_value();
  };

  std::vector<KernelSource> sources;
  sources.reserve(entries_.size());
  for (const auto& [text, entry] : entries_) sources.push_back({entry, text});
  std::ranges::stable_sort(sources, {}, &KernelSource::entry);
  std::vector<CachedKernel> kernels(sources.size());
  in_parallel(sources.size(), [&](std::size_t i) {
    const bool fresh = !is_cached(sources[i]);
    kernels[i] = {sources[i].entry,
                  gpu::binary_of(sources[i], compiler, architecture, cache).size(), fresh};
  });

  // The cache itself lets a failed write pass.
  const auto lost = std::ranges::find_if_not(sources, is_cached);
  if (lost != sources.end()) {
    fail(ErrorCode::unavailable,
         "the kernel cache in {} did not keep {}: the disk is full, or the kernels pass {} MiB",
         cache_folder().string(), lost->entry, gpu::DiskCache::kDefaultLimit >> 20);
  }
  return kernels;
}

}  // namespace heddle::harness
