#include "gpu/queue.hpp"

#include <atomic>

#include "core/error.hpp"
#include "gpu/recording.hpp"

namespace heddle::detail::gpu {
namespace {

/// Frees memory that is in a stream's order without that stream. Only for ordinary memory does
/// freeing wait for the work that may still use it, so a byte of that goes first.
void free_out_of_order(Gpu& gpu, void* memory) {
  Driver& driver = gpu.driver();
  gpu.frees().add([&driver, memory, ordinary = driver.allocate(1)] {
    driver.free(ordinary);
    driver.free(memory);
  });
  gpu.frees().catch_up();
}

/// `queue` is null if it is gone.
void free_ordered(Gpu& gpu, Queue* queue, void* memory) {
  if (queue != nullptr && !queue->capturing()) {
    gpu.driver().free_in_order(memory, handle_of(*queue));
    return;
  }
  const Memory last{memory, [&gpu](void* it) { quietly([&] { free_out_of_order(gpu, it); }); }};
  if (queue != nullptr) queue->keep_if_capturing(last);
}

class GpuQueue final : public Queue {
 public:
  GpuQueue(Gpu& gpu, StreamHandle stream, bool owned)
      : gpu_(gpu), driver_(gpu.driver()), stream_(stream), owned_(owned) {}
  ~GpuQueue() override {
    for (const Purpose purpose : kPurposes) {
      if (leased(purpose)) quietly([&] { gpu_.arenas(purpose).retire(stream_); });
    }
    if (!owned_) return;
    quietly([&] {
      gpu_.mail().close(stream_);
      gpu_.watches().forget(stream_);
    });
    quietly([&] { driver_.destroy(stream_); });
  }

  [[nodiscard]] void* native() const override { return stream_; }
  [[nodiscard]] const void* identity() const override { return stream_; }
  void raise_pending() override {
    if (const std::exception_ptr error = gpu_.mail().take(stream_)) std::rethrow_exception(error);
  }
  void synchronize() override {
    gpu_.watches().await(stream_);
    driver_.synchronize(stream_);
  }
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

  /// Not by a kernel of ours, which would find no room beside a waiting GEMM.
  void set_flag(const abi::Flags& flags, abi::u32 chunk) override {
    abi::u32* const flag = flags.words + chunk;
    flags.epoch != nullptr ? copy(flag, flags.epoch, sizeof *flag)
                           : driver_.set_word(flag, flags.value, stream_);
  }
  void await_flags(const abi::Flags& flags, abi::u32 first, abi::u32 end, Seconds deadline,
                   abi::u32 waived) override {
    const Launch launch = gpu_.flag_helper();
    const abi::HelperArguments arguments{
        .flags = flags,
        .first = first,
        .end = end,
        .waived = waived,
        .seconds = static_cast<float>(deadline.count()),
        .patience = static_cast<abi::u64>(deadline.count() * driver_.ticks_per_second()),
        .mailbox = gpu_.mail().box_for(stream_).address};
    gpu_.frees().watch(stream_, [&] { driver_.launch(launch, &arguments, stream_); });
  }
  void advance(abi::u32* epoch) override {
    const abi::HelperArguments arguments{.epoch = epoch};
    driver_.launch(gpu_.flag_helper(), &arguments, stream_);
  }
  void watch(const Watch& watch) override { gpu_.watches().add(stream_, watch); }
  void note_capture_spans(const std::shared_ptr<OpenRounds>& rounds) override {
    if (const std::optional<Capture> capture = driver_.capture_of(stream_))
      GpuRecording::note_spans(capture->id, rounds);
  }

  /// A graph drops its objects on a thread that may not call the driver.
  void keep_if_capturing(const Memory& memory) override {
    const std::optional<Capture> capture = driver_.capture_of(stream_);
    if (!capture) return;
    driver_.attach(capture->graph, {nullptr, [&frees = gpu_.frees(), kept = memory](void*) mutable {
                                      frees.add([kept = std::move(kept)] {});
                                    }});
  }

  /// A graph's own allocation nodes would have to be freed in that graph, or it runs only once.
  Memory allocate(std::size_t bytes) override {
    if (capturing()) return share_with_captures(gpu_.allocate(bytes));
    return {gpu_.frees().making_room([&] { return driver_.allocate_in_order(bytes, stream_); }),
            [&gpu = gpu_, self = weak_from_this()](void* memory) {
              quietly([&] { free_ordered(gpu, self.lock().get(), memory); });
            }};
  }

  Lease lease(std::size_t bytes) override { return lease(Purpose::scratch, bytes); }
  Lease lease(Purpose purpose, std::size_t bytes) {
    leased(purpose) = true;
    return gpu_.arenas(purpose).lease(stream_, bytes);
  }

  [[nodiscard]] bool capturing() override { return driver_.capture_of(stream_).has_value(); }

  std::unique_ptr<Recording> capture(const std::function<void()>& work) override {
    return std::make_unique<GpuRecording>(gpu_, stream_, work);
  }
  void replay(const Recording& recording) override {
    static_cast<const GpuRecording&>(recording).replay(stream_);
  }

 private:
  std::atomic<bool>& leased(Purpose purpose) {
    return leased_.at(static_cast<std::size_t>(purpose));
  }

  Gpu& gpu_;
  Driver& driver_;
  StreamHandle stream_;
  bool owned_;
  std::array<std::atomic<bool>, kPurposes.size()> leased_{};
};

}  // namespace

std::shared_ptr<Queue> make_queue(Gpu& gpu, StreamHandle stream, bool owned) {
  return std::make_shared<GpuQueue>(gpu, stream, owned);
}

Lease lease_own(Queue& queue, Purpose purpose, std::size_t bytes) {
  constexpr std::size_t kUnit = 64 << 10;  // So that they seldom grow.
  return static_cast<GpuQueue&>(queue).lease(purpose, abi::round_up(bytes, kUnit));
}

}  // namespace heddle::detail::gpu
