#pragma once

// What the GPU back end needs from a maker's driver, in Heddle's own verbs.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/matrix.hpp"
#include "core/target.hpp"
#include "gpu/compiler.hpp"
#include "kernels/abi/hopper.hpp"

namespace heddle::detail::gpu {

using StreamHandle = struct NativeStream*;
using EventHandle = struct NativeEvent*;
using GraphHandle = struct NativeGraph*;
using ReplayHandle = struct NativeReplay*;
using FunctionHandle = struct NativeFunction*;

struct Capture {
  std::uint64_t id;
  GraphHandle graph;
};

/// What a kernel asks of the loader.
struct KernelNeeds {
  unsigned shared_bytes = 0;
  /// If not 0, the kernel trades registers among its warps, and would hang with any other count.
  int registers = 0;
};

struct Launch {
  FunctionHandle function = nullptr;
  unsigned blocks = 1;
  unsigned threads = 1;
  unsigned cluster = 1;
  unsigned shared_bytes = 0;
  bool dependent = false;  // May start before the previous kernel ends, and waits for it itself.
};

/// One GPU. Any thread may call any verb, and its current device is left as found. No verb
/// disturbs a capture on another stream. Failures throw.
class Driver {
 public:
  virtual ~Driver() = default;
  [[nodiscard]] virtual const Target& target() const = 0;
  [[nodiscard]] virtual const Compiler& compiler() const = 0;
  virtual void* context() = 0;
  /// Runs a vendor library's calls on this device, on the same terms as a verb.
  virtual void visit(const std::function<void()>& calls) = 0;

  virtual void* allocate(std::size_t bytes) = 0;
  /// Waits for all work on the device.
  virtual void free(void* memory) = 0;
  virtual void* allocate_in_order(std::size_t bytes, StreamHandle stream) = 0;
  virtual void free_in_order(void* memory, StreamHandle stream) = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) = 0;
  virtual void fill(void* to, std::byte value, std::size_t bytes, StreamHandle stream) = 0;

  virtual StreamHandle create_stream() = 0;
  virtual void destroy(StreamHandle stream) = 0;
  /// Refuses a stream of another device.
  virtual void check_owns(StreamHandle stream) = 0;
  /// Never reused, unlike a handle. Not for a stream that is being captured.
  virtual std::uint64_t id_of(StreamHandle stream) = 0;
  virtual void synchronize(StreamHandle stream) = 0;
  virtual void wait(StreamHandle stream, EventHandle event) = 0;

  virtual EventHandle create_event() = 0;
  virtual void destroy(EventHandle event) = 0;
  virtual void record(EventHandle event, StreamHandle stream) = 0;
  virtual bool done(EventHandle event) = 0;
  virtual void synchronize(EventHandle event) = 0;
  virtual double microseconds_between(EventHandle start, EventHandle end) = 0;

  virtual void begin_capture(StreamHandle stream) = 0;
  virtual ReplayHandle end_capture(StreamHandle stream) = 0;
  virtual std::optional<Capture> capture_of(StreamHandle stream) = 0;
  /// Keeps `object` until the graph and its last replay are gone. Its destructor may not call here.
  virtual void attach(GraphHandle graph, std::shared_ptr<void> object) = 0;
  virtual void replay(ReplayHandle replay, StreamHandle stream) = 0;
  virtual void destroy(ReplayHandle replay) = 0;

  /// The kernel stays loaded until the process ends, since any graph may hold it.
  virtual FunctionHandle load(const std::string& binary, const std::string& entry,
                              KernelNeeds needs) = 0;
  /// Every kernel takes one struct.
  virtual void launch(const Launch& launch, const void* argument, StreamHandle stream) = 0;
  /// For a row-major matrix, moved in boxes that are swizzled at the width of their lines.
  virtual void encode(abi::hopper::TensorMap& map, const Matrix& lines, const void* data,
                      abi::hopper::Box box) = 0;
};

}  // namespace heddle::detail::gpu
