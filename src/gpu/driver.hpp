#pragma once

// One GPU, in Heddle's own verbs. CUDA and HIP share all of them but the virtual ones.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/architecture.hpp"
#include "core/matrix.hpp"
#include "core/system.hpp"
#include "gpu/compiler.hpp"
#include "kernels/abi/hopper.hpp"

namespace heddle::detail::gpu {

using StreamHandle = struct NativeStream*;
using EventHandle = struct NativeEvent*;
using GraphHandle = struct NativeGraph*;
using ReplayHandle = struct NativeReplay*;
using FunctionHandle = struct NativeFunction*;

inline constexpr int kCaptureThreadLocal = 1, kCaptureRelaxed = 2, kCaptureActive = 1;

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

struct LoadedKernel {
  FunctionHandle handle = nullptr;
  unsigned shared_bytes = 0;  // The most that a launch may have.
};

struct Launch {
  LoadedKernel function;
  unsigned blocks = 1;
  unsigned threads = 1;
  unsigned cluster = 1;
  unsigned shared_bytes = 0;
  bool dependent = false;  // May start before the previous kernel ends, and waits for it itself.
};

class Functions;

/// Any thread may call any verb, and its current device is left as found. No verb disturbs a
/// capture on another stream. Failures throw.
class Driver {
 public:
  Driver(const Functions& functions, Target target) : api_(functions), target_(std::move(target)) {}
  virtual ~Driver() = default;

  [[nodiscard]] const Target& target() const { return target_; }
  /// If it is missing, or cannot compile for this GPU, the error says so.
  [[nodiscard]] virtual const Compiler& compiler() const = 0;
  /// Null where the maker has no contexts.
  virtual void* context() = 0;
  /// Runs a vendor library's calls on this device, on the same terms as a verb.
  void visit(const std::function<void()>& calls);
  void refuse_if_forked() const;

  void* allocate(std::size_t bytes);
  /// Waits for all work on the device.
  void free(void* memory);
  void* allocate_in_order(std::size_t bytes, StreamHandle stream);
  void free_in_order(void* memory, StreamHandle stream);
  /// For the host and every GPU, at one address.
  void* allocate_pinned(std::size_t bytes);
  /// Waits for all work on the device.
  void free_pinned(void* memory);
  virtual bool is_pinned(const void* address) = 0;
  /// Of all those kinds, that are not yet freed.
  [[nodiscard]] std::int64_t allocations() const { return allocations_; }

  virtual void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) = 0;
  void fill(void* to, std::byte value, std::size_t bytes, StreamHandle stream);
  virtual void set_word(std::uint32_t* to, std::uint32_t value, StreamHandle stream);
  /// The function runs on a thread of the driver. It may not throw, nor call here.
  void call_host(std::function<void()> function, StreamHandle stream);

  StreamHandle create_stream();
  void destroy(StreamHandle stream);
  /// The handle by which to use the caller's stream. Refuses a stream of another device.
  virtual StreamHandle adopt(StreamHandle stream) = 0;
  /// Not reused while the stream has work. Not for a stream that is being captured.
  virtual std::uint64_t id_of(StreamHandle stream) = 0;
  void synchronize(StreamHandle stream);
  void wait(StreamHandle stream, EventHandle event);

  EventHandle create_event();
  void destroy(EventHandle event);
  void record(EventHandle event, StreamHandle stream);
  bool done(EventHandle event);
  void synchronize(EventHandle event);
  double microseconds_between(EventHandle start, EventHandle end);

  void begin_capture(StreamHandle stream);
  ReplayHandle end_capture(StreamHandle stream);
  std::optional<Capture> capture_of(StreamHandle stream);
  /// Keeps `object` until the graph and its last replay are gone. Its destructor may not call here.
  void attach(GraphHandle graph, std::shared_ptr<void> object);
  void replay(ReplayHandle replay, StreamHandle stream);
  void destroy(ReplayHandle replay);

  /// The kernel stays loaded until the process ends, since any graph may hold it.
  virtual FunctionHandle load(const std::string& binary, const std::string& entry,
                              KernelNeeds needs);
  /// Every kernel takes one struct.
  void launch(const Launch& launch, const void* argument, StreamHandle stream);
  /// Of the clock that kernels read.
  virtual double ticks_per_second() = 0;
  /// For TMA: a row-major matrix, moved in boxes that are swizzled at the width of their lines.
  virtual void encode(abi::hopper::TensorMap& map, const Matrix& lines, const void* data,
                      abi::hopper::Box box);

 protected:
  /// Makes the device current for a while. It also lets this thread allocate, load and wait while
  /// the process captures a graph, which is forbidden by default.
  class Scope {
   public:
    explicit Scope(Driver& driver);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Driver& driver_;
    std::optional<int> left_;
    int capture_mode_ = kCaptureRelaxed;
  };

  template <class Function, class... Values>
  void call(std::string_view doing, Function function, Values... values) {
    const Scope scope{*this};
    check(function(values...), doing);
  }

 private:
  /// Makes this device current. Unless it was, gives what `leave` needs to undo that.
  virtual std::optional<int> enter() = 0;
  virtual void leave(int previous) = 0;
  virtual void start(const Launch& launch, const void* argument, StreamHandle stream) = 0;
  void check(int status, std::string_view doing) const;
  template <class Function, class... Values>
  void* counted(std::string_view kind, Function function, std::size_t bytes, Values... values);

  const Functions& api_;
  Target target_;
  int generation_ = fork_generation();
  std::atomic<std::int64_t> allocations_ = 0;
};

}  // namespace heddle::detail::gpu
