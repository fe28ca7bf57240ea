#include "cpu/cpu.hpp"

#include <cstdlib>
#include <cstring>
#include <system_error>
#include <utility>

#include "cpu/host.hpp"
#include "cpu/marker.hpp"
#include "cpu/parallel.hpp"
#include "cpu/queue.hpp"

namespace heddle::detail::cpu {
namespace {

class Cpu final : public Processor {
 public:
  [[nodiscard]] const Target& target() const override { return target_; }
  void* native() override { return nullptr; }

  std::shared_ptr<Queue> create_queue() override try {
    return make_queue(*this, std::make_unique<Worker>());
  } catch (const std::system_error& error) {
    fail(ErrorCode::out_of_memory, "cannot start a thread for a stream: {}", error.what());
  }

  std::shared_ptr<Queue> borrow_queue(void* native) override {
    if (native != nullptr)
      refuse("native is {}, but the CPU has no native streams: give null", native);
    return make_queue(*this, nullptr);
  }

  std::unique_ptr<Marker> create_marker() override { return std::make_unique<CpuMarker>(); }

  Memory allocate(std::size_t bytes) override {
    // The system would promise more than it has, and kill the process once that is touched.
    const bool fits = std::cmp_less_equal(bytes, target_.memory_bytes);
    void* memory =
        fits ? std::aligned_alloc(kMemoryAlignment, abi::round_up(bytes, kMemoryAlignment))
             : nullptr;
    if (memory == nullptr) {
      fail(ErrorCode::out_of_memory, "cannot allocate {} bytes on the CPU, which has {}", bytes,
           target_.memory_bytes);
    }
    return {memory, [](void* it) { quietly([&] { Worker::hold_for_all({it, &std::free}); }); }};
  }
  Memory allocate_pinned(std::size_t bytes) override { return allocate(bytes); }
  [[nodiscard]] bool is_pinned(const void* /*address*/) override { return true; }

  void copy(void* to, const void* from, std::size_t bytes) override {
    for_parts_of(bytes, [=](std::size_t offset, std::size_t size) {
      std::memcpy(static_cast<char*>(to) + offset, static_cast<const char*>(from) + offset, size);
    });
  }

 private:
  Target target_ = describe_host();
};

}  // namespace

std::unique_ptr<Processor> make_processor() { return std::make_unique<Cpu>(); }

}  // namespace heddle::detail::cpu
