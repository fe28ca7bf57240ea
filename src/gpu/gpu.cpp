#include "gpu/gpu.hpp"

#include <atomic>

#include "core/error.hpp"

namespace heddle::detail::gpu {
namespace {

class GpuMarker final : public Marker {
 public:
  explicit GpuMarker(Driver& driver) : driver_(driver), event_(driver.create_event()) {}
  ~GpuMarker() override {
    quietly([&] { driver_.destroy(event_); });
  }

  static EventHandle of(const Marker& marker) { return static_cast<EventHandle>(marker.native()); }

  [[nodiscard]] void* native() const override { return event_; }
  [[nodiscard]] bool done() const override { return driver_.done(event_); }
  void synchronize() const override { driver_.synchronize(event_); }
  [[nodiscard]] double microseconds_since(const Marker& start) const override {
    return driver_.microseconds_between(of(start), event_);
  }

 private:
  Driver& driver_;
  EventHandle event_;
};

class GpuRecording final : public Recording {
 public:
  GpuRecording(Driver& driver, ReplayHandle replay) : driver_(driver), replay_(replay) {}
  ~GpuRecording() override {
    quietly([&] { driver_.destroy(replay_); });
  }
  [[nodiscard]] ReplayHandle handle() const { return replay_; }

 private:
  Driver& driver_;
  ReplayHandle replay_;
};

class GpuQueue final : public Queue {
 public:
  GpuQueue(Gpu& gpu, StreamHandle stream, bool owned)
      : gpu_(gpu), driver_(gpu.driver()), stream_(stream), owned_(owned) {}
  ~GpuQueue() override {
    if (leased_) quietly([&] { gpu_.arenas().retire(stream_); });
    if (counted_) quietly([&] { gpu_.counters().retire(stream_); });
    if (owned_) quietly([&] { driver_.destroy(stream_); });
  }

  [[nodiscard]] void* native() const override { return stream_; }
  void synchronize() override { driver_.synchronize(stream_); }
  void record(Marker& marker) override { driver_.record(GpuMarker::of(marker), stream_); }
  void wait(const Marker& marker) override { driver_.wait(stream_, GpuMarker::of(marker)); }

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

  Lease lease(std::size_t bytes) override {
    leased_ = true;
    return gpu_.arenas().lease(stream_, bytes);
  }

  Lease lease_counters(std::size_t bytes) {
    constexpr std::size_t kUnit = 64 << 10;  // So that they seldom grow.
    counted_ = true;
    return gpu_.counters().lease(stream_, abi::round_up(bytes, kUnit));
  }

  std::unique_ptr<Recording> capture(const std::function<void()>& work) override {
    driver_.begin_capture(stream_);
    try {
      work();
    } catch (...) {
      quietly([&] { driver_.destroy(driver_.end_capture(stream_)); });
      throw;
    }
    return std::make_unique<GpuRecording>(driver_, driver_.end_capture(stream_));
  }
  void replay(const Recording& recording) override {
    driver_.replay(static_cast<const GpuRecording&>(recording).handle(), stream_);
  }

 private:
  Gpu& gpu_;
  Driver& driver_;
  StreamHandle stream_;
  bool owned_;
  std::atomic<bool> leased_ = false;
  std::atomic<bool> counted_ = false;
};

}  // namespace

Lease lease_counters(Queue& queue, std::size_t bytes) {
  return static_cast<GpuQueue&>(queue).lease_counters(bytes);
}

std::unique_ptr<Queue> Gpu::create_queue() {
  return std::make_unique<GpuQueue>(*this, driver_->create_stream(), true);
}

std::unique_ptr<Queue> Gpu::borrow_queue(void* native) {
  return std::make_unique<GpuQueue>(*this, driver_->adopt(static_cast<StreamHandle>(native)),
                                    false);
}

std::unique_ptr<Marker> Gpu::create_marker() { return std::make_unique<GpuMarker>(*driver_); }

void Gpu::require_kernels() const {
  architecture_of(target());
  driver_->compiler().require(target().architecture);
}

void* Gpu::allocate(std::size_t bytes) {
  arenas_.free_spares();
  counters_.free_spares();
  return driver_->allocate(bytes);
}

void Gpu::free(void* memory) noexcept {
  quietly([&] { driver_->free(memory); });
}

void Gpu::copy(void* to, const void* from, std::size_t bytes) {
  const std::unique_ptr<Queue> queue = create_queue();
  queue->copy(to, from, bytes);
  queue->synchronize();
}

}  // namespace heddle::detail::gpu
