#include "harness/survey.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "gpu/gemm.hpp"
#include "harness/absent_gpu.hpp"
#include "harness/outline.hpp"
#include "harness/random_case.hpp"
#include "runtime/registry.hpp"

namespace heddle::harness {
namespace {

using Sources = std::set<std::string>;
using FlagWords = std::vector<std::uint32_t>;

constexpr std::size_t kMostFailures = 10;
constexpr unsigned kMostDraws = 100;

unsigned mixed(std::initializer_list<std::int64_t> numbers) {
  unsigned result = 0;
  std::seed_seq(numbers).generate(&result, &result + 1);
  return result;
}

/// Throws if the call has no plan.
Sources sources_of(const Call& call, Device device) {
  if (device == Device::cpu()) {
    prepare_for(call.problem, device, call.options);
    return {};
  }
  const detail::Target& target = detail::processor_of(device).target();
  Sources sources;
  for (auto& it : detail::gpu::sources_for(request_for(call.problem, call.options, target), target))
    sources.insert(std::move(it.text));
  return sources;
}

Call draw_call(Dice& dice) {
  const bool quantized = dice.one_in(4);
  const Extras extras{quantized, !quantized && dice.one_in(5), dice.one_in(5), dice.one_in(3),
                      dice.one_in(5)};
  Case problem = random_case(dice, extras);
  GemmOptions options = random_options(dice, extras, problem);
  return {std::move(problem), std::move(options)};
}

/// A call, and the others that its kernels can run.
class Form {
 public:
  Form(int seed, int number, Device device) : device_(device) {
    for (unsigned draw = 0;; ++draw) {
      Dice dice{seed_ = mixed({seed, number, draw})};
      first_ = draw_call(dice);
      try {
        pin_at_random(dice, first_.problem, device, first_.options);
        sources_ = sources_of(first_, device);
        break;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unsupported || draw == kMostDraws) throw;
      }
    }
    pins_ = detail::knobs_of(candidates_for(first_.problem, device, first_.options).front());
  }

  [[nodiscard]] const Sources& sources() const { return sources_; }

  [[nodiscard]] Call member(int number) const {
    for (unsigned draw = 0; number > 0 && draw < kMostDraws; ++draw) {
      const Call call = vary(mixed({seed_, number, draw}));
      Sources own;
      if (detail::why_fails([&] { own = sources_of(call, device_); }).empty() &&
          std::ranges::includes(sources_, own))
        return call;
    }
    return first_;
  }

 private:
  [[nodiscard]] Call vary(unsigned variation) const {
    Dice dice{seed_, variation};
    Call call = draw_call(dice);
    std::mt19937 random{variation};
    detail::Knobs pins = pins_;
    const int cluster = std::max(pins.cluster_m * pins.cluster_n * pins.cluster_k, 1);
    pins.grid = cluster * pick(random, {0, 0, 1, 2, 5});
    pins.band = pick(random, {0, 0, 1, 3});
    pins.bands_of = pick(random, {detail::Axis::open, detail::Axis::rows, detail::Axis::columns});
    if (device_ == Device::cpu()) pins = {};  // It has no kernels to keep to.
    call.options.config = config_of(pins);
    return call;
  }

  Device device_;
  unsigned seed_ = 0;
  Call first_;
  Sources sources_;
  detail::Knobs pins_;
};

std::string call_text(const Call& call) {
  const GemmOptions& it = call.options;
  std::string all = text(call.problem);
  if (it.config != Config{}) all += "; " + it.config.text();
  if (it.batch_invariant) all += "; batch_invariant";
  if (it.max_sms != 0) all += fmt::format("; max_sms {}", it.max_sms);
  if (it.scratch.limit != Scratch{}.limit) all += fmt::format("; scratch {}", it.scratch.limit);
  if (const Signals& signals = it.signals; signals.wait || signals.announce) {
    all += fmt::format(";{}{} chunks of {} {}{}, pivot {}", signals.wait ? " awaited" : "",
                       signals.announce ? " announced" : "", signals.chunk,
                       signals.in_tiles ? "tiles of " : "",
                       signals.along == Along::rows ? "rows" : "columns", signals.pivot);
  }
  return all;
}

}  // namespace

Verdict try_call(const Call& call, Stream& stream) {
  GemmOptions options = call.options;
  Signals& signals = options.signals;
  const bool of_rows = signals.along == Along::rows;
  const std::int64_t lines = of_rows ? call.problem.d.shape.rows : call.problem.d.shape.columns;
  FlagWords expected(lines + 1);
  Workspace arrived{stream.device()};
  Workspace finished{stream.device()};
  const auto provide = [&](std::optional<Flags>& flags, Workspace& memory, std::uint32_t word) {
    if (!flags) return;
    memory.write(FlagWords(expected.size(), word));
    flags->words = {static_cast<std::uint32_t*>(memory.data()), expected.size()};
  };
  provide(signals.wait, arrived, 1);
  provide(signals.announce, finished, 0);

  Operands operands{call.problem, stream};
  const Plan plan = operands.prepare(options);
  operands.multiply(options);
  Verdict verdict = check(operands);
  if (plan.scratch_bytes > options.scratch.limit)
    verdict.fault = fmt::format("it takes {} bytes of scratch", plan.scratch_bytes);
  if (!signals.announce) return verdict;
  const std::int64_t unit = !signals.in_tiles ? 1 : of_rows ? plan.tile_m : plan.tile_n;
  std::fill_n(expected.begin(), abi::ceil_div(lines, signals.chunk * unit), 1);
  if (finished.read<std::uint32_t>() != expected) verdict.fault = "it sets the wrong flags";
  return verdict;
}

Call numbered_call(int seed, int number, Device device) {
  return Form{seed, number % kForms, device}.member(number / kForms);
}

Survey survey(Device device, const SurveyOptions& options,
              const std::function<void(const Survey&)>& progress) {
  detail::processor_of(device).require_kernels();
  Survey all;
  std::set<std::size_t> kernels;
  std::mutex mutex;
  const auto goes_on = [&] {
    const std::scoped_lock lock{mutex};
    return all.failures.size() < kMostFailures;
  };
  in_parallel(std::min(options.cases, kForms), [&](std::size_t task) {
    if (!goes_on()) return;
    const int first = options.first + static_cast<int>(task);
    const Form form{options.seed, first % kForms, device};
    std::optional<Stream> stream;  // After a fault, a GPU may refuse to make one.
    for (int number = first; number < options.first + options.cases && goes_on();
         number += kForms) {
      const Call call = form.member(number / kForms);
      std::string fault;
      const std::string error = detail::why_fails(
          [&] { fault = try_call(call, stream ? *stream : stream.emplace(device)).fault; });

      const std::scoped_lock lock{mutex};
      for (const std::string& it : form.sources()) kernels.insert(std::hash<std::string>{}(it));
      ++all.cases;
      if (!fault.empty() || !error.empty()) {
        all.failures.push_back(
            {number,
             fmt::format("heddle check --device {} --seed {} --first {} --cases 1", device.name(),
                         options.seed, number),
             call_text(call), fault + error});
      }
      progress(all);
    }
  });
  all.kernels = kernels.size();
  std::ranges::sort(all.failures, {}, &Survey::Failure::number);
  return all;
}

}  // namespace heddle::harness
