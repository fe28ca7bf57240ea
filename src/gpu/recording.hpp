#pragma once

#include <functional>
#include <mutex>

#include "gpu/gpu.hpp"

namespace heddle::detail::gpu {

class GpuRecording final : public Recording {
 public:
  /// Captures what `work` enqueues on the stream.
  GpuRecording(Gpu& gpu, StreamHandle stream, const std::function<void()>& work);
  ~GpuRecording() override;

  /// It ignores a capture that the user began.
  static void note_spans(std::uint64_t capture, const std::shared_ptr<OpenRounds>& rounds);

  [[nodiscard]] void* native() const override { return replay_; }
  [[nodiscard]] const Spanned& spanned() const override { return spanned_; }
  void replay(StreamHandle stream) const;

 private:
  void send_errors_to(StreamHandle stream) const;
  void launch(StreamHandle stream) const;

  Gpu& gpu_;
  ReplayHandle replay_ = nullptr;
  bool waits_ = false;  // For a flag or a transfer. A free would block behind either.
  Spanned spanned_;
  // These are for work that can fail or be held up. Its errors go to the stream that ran it.
  Mail::Box* box_ = nullptr;
  mutable std::mutex mutex_;
  mutable Mail::Reader reader_ = Mail::kAnyStream;
  mutable std::unique_ptr<Marker> last_replay_;
};

}  // namespace heddle::detail::gpu
