#include "harness/arrival.hpp"

#include <bit>
#include <thread>

#include "core/error.hpp"
#include "core/types.hpp"
#include "harness/check.hpp"
#include "runtime/registry.hpp"

namespace heddle::harness {
namespace {

constexpr std::int64_t kMaxChunks = 1 << 16;  // Each takes two calls of the host.

class Arrival {
 public:
  Arrival(Track& track, const Row& row, const ArrivalOptions& options)
      : stream_(track.stream()),
        options_(track.options().call),
        timing_(track.timing_for(row.to_case())),
        delay_(options.delay_microseconds),
        chunk_(options.chunk.value_or(
            std::bit_floor<std::uint32_t>(std::max(row.m / 16, detail::kRoundChunk)))),
        chunks_(abi::ceil_div(row.m, chunk_)),
        pivot_(options.pivot),
        operands_(checked(row), stream_, timing_.sets),
        a_(operands_.a.view(0)),
        pinned_(device(), detail::span_of(detail::describe(a_, "A")).end) {
    flags_.write(std::vector<std::uint32_t>(chunks_));
    stream_.copy(pinned_.host().data(), a_.data(), pinned_.size());
    stream_.synchronize();
  }

  ArrivalResult race(const Row& row) {
    ArrivalResult result{row, operands_.prepare(waiting()).config, chunk_, chunks_, pivot_};
    time_signals(result);
    std::array<Timing, 4> times;
    for (int round = -timing_.warmup; round < timing_.repeat; ++round) {
      const std::array took{
          time([&] { send(stream_, false); }), time([&] { operands_.multiply(options_); }),
          time([&] { send(stream_, false), operands_.multiply(options_); }), time_overlapped()};
      for (std::size_t i = 0; i < took.size() && round >= 0; ++i)
        times.at(i).rounds.push_back(took.at(i));
    }
    std::tie(result.copy, result.gemm, result.serial, result.overlapped) =
        std::tuple{times[0].microseconds(), times[1].microseconds(), times[2].microseconds(),
                   times[3].microseconds()};
    result.fault = check(operands_).fault;
    return result;
  }

 private:
  [[nodiscard]] Device device() const { return stream_.device(); }

  [[nodiscard]] Case checked(const Row& row) const {
    if (chunks_ > kMaxChunks)
      detail::refuse("--chunk gives {} chunks, but there may be at most {}", chunks_, kMaxChunks);
    if (pivot_ >= chunks_)
      detail::refuse("--pivot is {}, but there are {} chunks", pivot_, chunks_);
    return row.to_case();
  }

  Flags flags() {
    return {{static_cast<std::uint32_t*>(flags_.data()), static_cast<std::size_t>(chunks_)},
            epoch_};
  }
  [[nodiscard]] GemmOptions with(std::optional<Flags> wait, std::optional<Flags> announce) const {
    GemmOptions options = options_;
    options.signals = {wait, announce, chunk_, pivot_};
    return options;
  }
  GemmOptions waiting() { return with(flags(), {}); }

  void time_signals(ArrivalResult& result) {
    Timer timer{stream_, timing_};
    for (const GemmOptions& options : {options_, waiting(), with({}, flags())})
      timer.add([&](int set) { operands_.multiply(options, set); });
    const std::vector<Timing> timings = timer.run();
    result.waiting_cost = timings[0].speedup_over(timings[1]);
    result.announcing_cost = timings[0].speedup_over(timings[2]);
  }

  void send(Stream& stream, bool sets_flags) {
    const std::size_t bytes =
        detail::bytes_of(a_.type(), std::min(chunk_, a_.shape().rows) * a_.strides().row);
    for (std::int64_t i = 0; i < chunks_; ++i) {
      const std::int64_t chunk = (pivot_ + i) % chunks_;
      const std::size_t first = chunk * bytes;
      if (delay_.count() > 0)
        stream.enqueue([delay = delay_] { std::this_thread::sleep_for(delay); });
      stream.copy(static_cast<std::byte*>(a_.data()) + first, &pinned_.host()[first],
                  std::min(bytes, pinned_.size() - first));
      if (sets_flags) set_flag(flags(), chunk, stream);
    }
  }

  double time(const std::function<void()>& work) {
    start_.record(stream_);
    work();
    end_.record(stream_);
    stream_.synchronize();
    return end_.microseconds_since(start_);
  }

  /// A and D are poisoned first, so that a read before its flag would show.
  double time_overlapped() {
    detail::queue_of(stream_).fill(a_.data(), std::byte{0xff}, pinned_.size());
    operands_.reset_output();
    stream_.synchronize();
    ++epoch_;
    return time([&] {
      copier_.wait(start_);
      send(copier_, true);
      operands_.multiply(waiting());
    });
  }

  Stream& stream_;
  GemmOptions options_;
  TimerOptions timing_;
  std::chrono::microseconds delay_;
  std::int64_t chunk_;
  std::int64_t chunks_;
  std::int64_t pivot_;
  Operands operands_;
  View a_;
  Workspace pinned_;
  Workspace flags_{device()};
  std::uint32_t epoch_ = 0;
  Stream copier_{device()};
  Event start_{device()};
  Event end_{device()};
};

}  // namespace

ArrivalResult race_arrival(Track& track, const Row& row, const ArrivalOptions& options) {
  if (row.layout[0] != 'r' || row.batch != 1)
    detail::refuse(
        "--async-input needs a row-major A and a batch of 1, so that a chunk is one copy");
  if (std::min({row.m, row.n, row.k}) == 0)
    detail::refuse("--async-input needs m, n and k above 0");
  track.admit(row);
  return Arrival{track, row, options}.race(row);
}

}  // namespace heddle::harness
