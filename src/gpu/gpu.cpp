#include "gpu/gpu.hpp"

#include "core/error.hpp"
#include "gpu/queue.hpp"

namespace heddle::detail::gpu {
namespace {

class GpuMarker final : public Marker {
 public:
  explicit GpuMarker(Driver& driver) : driver_(driver), event_(driver.create_event()) {}
  ~GpuMarker() override {
    quietly([&] { driver_.destroy(event_); });
  }

  [[nodiscard]] void* native() const override { return event_; }
  [[nodiscard]] bool done() const override { return driver_.done(event_); }
  void synchronize() const override { driver_.synchronize(event_); }
  [[nodiscard]] double microseconds_since(const Marker& start) const override {
    return driver_.microseconds_between(event_of(start), event_);
  }

 private:
  Driver& driver_;
  EventHandle event_;
};

}  // namespace

std::shared_ptr<Queue> Gpu::create_queue() {
  return make_queue(*this, driver_->create_stream(), true);
}

std::shared_ptr<Queue> Gpu::borrow_queue(void* native) {
  return make_queue(*this, driver_->adopt(static_cast<StreamHandle>(native)), false);
}

std::unique_ptr<Marker> Gpu::create_marker() { return std::make_unique<GpuMarker>(*driver_); }

void Gpu::require_kernels() const {
  architecture_of(target());
  driver_->compiler().require(target().architecture);
}

Memory Gpu::allocate(std::size_t bytes) { return own(&Driver::allocate, &Driver::free, bytes); }

Memory Gpu::allocate_pinned(std::size_t bytes) {
  return own(&Driver::allocate_pinned, &Driver::free_pinned, bytes);
}

Memory Gpu::own(void* (Driver::*allocate)(std::size_t), void (Driver::*free)(void*),
                std::size_t bytes) {
  for (Arenas& arenas : arenas_) arenas.drop_spares();
  frees_.catch_up();
  return {frees_.making_room([&] { return std::invoke(allocate, driver_, bytes); }),
          [this, free](void* memory) {
            quietly([&] {
              frees_.add([=, this] { std::invoke(free, driver_, memory); });
              frees_.catch_up();
            });
          }};
}

void Gpu::copy(void* to, const void* from, std::size_t bytes) {
  sides_.run([&](StreamHandle side) { driver_->copy(to, from, bytes, side); });
}

Launch Gpu::flag_helper() {
  constexpr unsigned kSharedBytes = sizeof(abi::u64);
  if (!has_sides_) sides_.keep_two();
  has_sides_ = true;
  mail_.open();
  return {.function = modules_.get(flag_helper_source(), {kSharedBytes}),
          .shared_bytes = kSharedBytes};
}

}  // namespace heddle::detail::gpu
