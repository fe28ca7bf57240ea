#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "heddle/export.hpp"
#include "heddle/interaction.hpp"
#include "heddle/stream.hpp"

namespace heddle {

/// The buffers of a dot interaction. Each is on the device, in pinned host memory, and on the host
/// again for a reference result. They only grow, and growing does not keep the contents. A failed
/// call leaves all as they were.
class HEDDLE_API DlrmResource {
 public:
  enum class Direction { forward, backward };
  /// The forward has the first two, and the backward all but `output`.
  enum class Buffer { input, output, upstream, grad, dense_grad };

  /// In elements.
  struct Counts {
    std::int64_t input = 0;
    std::int64_t output = 0;
    std::int64_t upstream = 0;
    std::int64_t grad = 0;
    std::int64_t dense_grad = 0;
    bool operator==(const Counts&) const = default;
  };

  DlrmResource(Device device, Type type);
  DlrmResource(DlrmResource&&) noexcept;
  DlrmResource& operator=(DlrmResource&&) noexcept;
  ~DlrmResource();
  /// One for each device and type, which is made on first use and never destroyed.
  static DlrmResource& shared(Device device, Type type);

  void resize(Direction direction, std::int64_t features, std::int64_t dim, std::int64_t batch,
              const InteractionOptions& options = {});
  /// The count of a buffer that the direction lacks must be 0.
  void resize(Direction direction, const Counts& counts);
  /// Frees every buffer.
  void reset();

  /// As the direction's last `resize` left them.
  [[nodiscard]] Counts counts(Direction direction) const;
  [[nodiscard]] Counts capacities(Direction direction) const;

  // Each of these has the buffer's whole capacity.
  [[nodiscard]] void* data(Buffer buffer);
  [[nodiscard]] std::span<std::byte> host(Buffer buffer);
  [[nodiscard]] std::span<std::byte> reference(Buffer buffer);

  // Each of these copies the direction's counts between `host` and `data`, in the stream's order.
  void upload_inputs(Direction direction, Stream& stream);
  void download_inputs(Direction direction, Stream& stream);
  void download_outputs(Direction direction, Stream& stream);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace heddle
