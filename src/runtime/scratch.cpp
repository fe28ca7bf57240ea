#include "runtime/scratch.hpp"

#include <algorithm>
#include <cstdint>

#include "core/error.hpp"
#include "runtime/registry.hpp"

namespace heddle::detail {
namespace {

std::size_t misalignment(const void* memory) {
  return -reinterpret_cast<std::uintptr_t>(memory) % kMemoryAlignment;
}

std::size_t less(std::size_t bytes, std::size_t lost) { return bytes - std::min(bytes, lost); }

std::byte* aligned(void* memory) { return static_cast<std::byte*>(memory) + misalignment(memory); }

}  // namespace

std::size_t scratch_limit(const Scratch& scratch) {
  if (scratch.buffer && scratch.allocator != nullptr)
    refuse("scratch has both a buffer and an allocator; give one");
  if (scratch.allocator != nullptr) return less(scratch.limit, kMemoryAlignment);
  if (!scratch.buffer) return scratch.limit;
  if (scratch.buffer->data() == nullptr) return 0;
  return std::min(scratch.limit,
                  less(scratch.buffer->size(), misalignment(scratch.buffer->data())));
}

ScratchLease::ScratchLease(const Scratch& scratch, std::size_t bytes, Stream& stream)
    : stream_(stream) {
  if (bytes == 0) return;
  if (!scratch.buffer && scratch.allocator == nullptr) {
    lease_ = queue_of(stream).lease(bytes);
    return;
  }

  void* memory = scratch.buffer ? scratch.buffer->data()
                                : scratch.allocator->allocate(bytes + kMemoryAlignment, stream);
  if (memory == nullptr)
    fail(ErrorCode::out_of_memory, "the scratch allocator gave null for {} bytes",
         bytes + kMemoryAlignment);
  if (const Device owner = Device::owning(memory); owner != stream.device()) {
    if (scratch.allocator != nullptr) scratch.allocator->release(memory, stream);
    refuse("the scratch memory is on {}, but the stream is on {}", owner.name(),
           stream.device().name());
  }
  allocator_ = scratch.allocator;
  allocation_ = memory;
  lease_.memory = aligned(memory);
}

ScratchLease::~ScratchLease() {
  if (allocator_ != nullptr) allocator_->release(allocation_, stream_);
}

}  // namespace heddle::detail
