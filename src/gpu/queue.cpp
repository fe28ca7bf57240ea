#include "gpu/queue.hpp"

#include <atomic>
#include <bit>

#include "core/error.hpp"

namespace heddle::detail::gpu {
namespace {

EventHandle event_of(const Marker& marker) { return static_cast<EventHandle>(marker.native()); }

struct GpuRecording final : Recording {
  GpuRecording(Driver& driver, ReplayHandle replay, std::uint64_t capture, bool waits)
      : driver(driver), replay(replay), capture(capture), waits(waits) {}
  ~GpuRecording() override {
    quietly([&] { driver.destroy(replay); });
  }
  [[nodiscard]] void* native() const override { return replay; }

  Driver& driver;
  ReplayHandle replay;
  std::uint64_t capture;
  bool waits;
};

/// Memory that a graph may be the last to drop, on a thread that may not call the driver.
Memory freed_later(Gpu& gpu, void* memory) {
  return {memory, [&gpu](void* unused) {
            gpu.frees().add([&driver = gpu.driver(), unused] {
              // Only for ordinary memory does freeing wait for the work that may still use it.
              quietly([&] { driver.free(driver.allocate(1)); });
              driver.free(unused);
            });
          }};
}

class GpuQueue final : public Queue, public std::enable_shared_from_this<GpuQueue> {
 public:
  GpuQueue(Gpu& gpu, StreamHandle stream, bool owned)
      : gpu_(gpu), driver_(gpu.driver()), stream_(stream), owned_(owned) {}
  ~GpuQueue() override {
    for (const Purpose purpose : {Purpose::scratch, Purpose::ledger, Purpose::counters}) {
      if (leased(purpose)) quietly([&] { gpu_.arenas(purpose).retire(stream_); });
    }
    if (!owned_) return;
    quietly([&] { gpu_.mail().discard(stream_); });
    quietly([&] { driver_.destroy(stream_); });
  }

  [[nodiscard]] void* native() const override { return stream_; }
  void raise_pending() override {
    if (const std::exception_ptr error = gpu_.mail().take(stream_)) std::rethrow_exception(error);
  }
  void synchronize() override { driver_.synchronize(stream_); }
  void record(Marker& marker) override { driver_.record(event_of(marker), stream_); }
  void wait(const Marker& marker) override { driver_.wait(stream_, event_of(marker)); }

  void copy(void* to, const void* from, std::size_t bytes) override {
    driver_.copy(to, from, bytes, stream_);
  }
  void fill(void* to, std::byte value, std::size_t bytes) override {
    driver_.fill(to, value, bytes, stream_);
  }
  void separate() override {
    const int unused = 0;
    driver_.launch({.function = gpu_.modules().get(idle_source())}, &unused, stream_);
  }
  void call(std::function<void()> function) override {
    Mail& mail = gpu_.mail();
    driver_.call_host(
        [function = std::move(function), &mail, &box = mail.box_for(stream_)] {
          try {
            function();
          } catch (...) {
            mail.post(box, std::current_exception());
          }
        },
        stream_);
  }

  /// Not by a kernel, which would find no room beside a waiting GEMM.
  void set_flag(const abi::Flags& flags, abi::u32 chunk) override {
    abi::u32* const flag = flags.words + chunk;
    flags.epoch != nullptr ? copy(flag, flags.epoch, sizeof *flag)
                           : driver_.set_word(flag, flags.value, stream_);
  }
  void await_flags(const abi::Flags& flags, abi::u32 first, abi::u32 end,
                   Seconds deadline) override {
    const Launch launch = flag_helper(gpu_);
    const abi::HelperArguments arguments{
        .flags = flags,
        .first = first,
        .end = end,
        .seconds = static_cast<float>(deadline.count()),
        .patience = static_cast<abi::u64>(deadline.count() * driver_.ticks_per_second()),
        .mailbox = gpu_.mail().box_for(stream_).address};
    gpu_.frees().watch(stream_, [&] { driver_.launch(launch, &arguments, stream_); });
  }
  void advance(abi::u32* epoch) override {
    const abi::HelperArguments arguments{.epoch = epoch};
    driver_.launch(flag_helper(gpu_), &arguments, stream_);
  }

  /// A graph's own allocation nodes would have to be freed in that graph, or it runs only once.
  Memory allocate(std::size_t bytes) override {
    if (const std::optional<Capture> capture = driver_.capture_of(stream_)) {
      gpu_.frees().catch_up();
      Memory memory =
          freed_later(gpu_, gpu_.frees().making_room([&] { return driver_.allocate(bytes); }));
      driver_.attach(capture->graph, memory);
      return memory;
    }
    return {gpu_.frees().making_room([&] { return driver_.allocate_in_order(bytes, stream_); }),
            [&gpu = gpu_, self = weak_from_this()](void* memory) {
              quietly([&] {
                if (const auto queue = self.lock()) {
                  queue->free_in_order(memory);
                } else {
                  freed_later(gpu, memory).reset();
                  gpu.frees().catch_up();
                }
              });
            }};
  }

  Lease lease(std::size_t bytes) override { return lease(Purpose::scratch, bytes); }
  Lease lease(Purpose purpose, std::size_t bytes) {
    leased(purpose) = true;
    return gpu_.arenas(purpose).lease(stream_, bytes);
  }

  [[nodiscard]] bool capturing() override { return driver_.capture_of(stream_).has_value(); }

  std::unique_ptr<Recording> capture(const std::function<void()>& work) override {
    if (std::bit_cast<std::uintptr_t>(stream_) < 2) refuse("the default stream cannot be captured");
    driver_.begin_capture(stream_);
    std::uint64_t id = 0;
    try {
      id = driver_.capture_of(stream_).value_or(Capture{}).id;
      work();
    } catch (...) {
      quietly([&] { driver_.destroy(driver_.end_capture(stream_)); });
      throw;
    }
    ReplayHandle replay = driver_.end_capture(stream_);
    return std::make_unique<GpuRecording>(driver_, replay, id, gpu_.frees().adopt(id));
  }

  void replay(const Recording& recording) override {
    const auto& graph = static_cast<const GpuRecording&>(recording);
    gpu_.mail().redirect(graph.capture, stream_);
    const auto launch = [&] { driver_.replay(graph.replay, stream_); };
    graph.waits ? gpu_.frees().watch(stream_, launch) : launch();
  }

 private:
  std::atomic<bool>& leased(Purpose purpose) {
    return leased_.at(static_cast<std::size_t>(purpose));
  }

  void free_in_order(void* memory) {
    const std::optional<Capture> capture = driver_.capture_of(stream_);
    capture ? driver_.attach(capture->graph, freed_later(gpu_, memory))
            : driver_.free_in_order(memory, stream_);
  }

  Gpu& gpu_;
  Driver& driver_;
  StreamHandle stream_;
  bool owned_;
  std::array<std::atomic<bool>, 3> leased_{};
};

}  // namespace

std::shared_ptr<Queue> make_queue(Gpu& gpu, StreamHandle stream, bool owned) {
  return std::make_shared<GpuQueue>(gpu, stream, owned);
}

Lease lease_zeros(Queue& queue, Purpose purpose, std::size_t bytes) {
  constexpr std::size_t kUnit = 64 << 10;  // So that they seldom grow.
  return static_cast<GpuQueue&>(queue).lease(purpose, abi::round_up(bytes, kUnit));
}

Launch flag_helper(Gpu& gpu) {
  constexpr unsigned kSharedBytes = sizeof(abi::u64);
  return {.function = gpu.modules().get(flag_helper_source(), {kSharedBytes}),
          .shared_bytes = kSharedBytes};
}

}  // namespace heddle::detail::gpu
