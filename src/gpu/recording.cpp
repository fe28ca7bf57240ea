#include "gpu/recording.hpp"

#include <bit>

#include "core/error.hpp"

namespace heddle::detail::gpu {

GpuRecording::GpuRecording(Gpu& gpu, StreamHandle stream, const std::function<void()>& work)
    : gpu_(gpu) {
  if (std::bit_cast<std::uintptr_t>(stream) < 2) refuse("the default stream cannot be captured");
  Driver& driver = gpu.driver();
  driver.begin_capture(stream);
  std::uint64_t capture = 0;
  try {
    capture = driver.capture_of(stream).value_or(Capture{}).id;
    work();
  } catch (...) {
    quietly([&] { driver.destroy(driver.end_capture(stream)); });
    throw;
  }
  replay_ = driver.end_capture(stream);
  waits_ = gpu.frees().adopt(capture);
  box_ = gpu.mail().box_of(capture);
}

GpuRecording::~GpuRecording() {
  quietly([&] { gpu_.driver().destroy(replay_); });
}

void GpuRecording::replay(StreamHandle stream) const {
  if (box_ == nullptr) {
    launch(stream);
    return;
  }
  Driver& driver = gpu_.driver();
  Mail& mail = gpu_.mail();
  const Mail::Reader reader = mail.box_for(stream).reader;
  const std::scoped_lock lock{mutex_};
  if (!last_replay_) {
    last_replay_ = gpu_.create_marker();
    mail.hand_over(*box_, reader);
  } else if (reader != reader_) {
    driver.wait(stream, event_of(*last_replay_));
    driver.call_host([&mail, box = box_, reader] { mail.hand_over(*box, reader); }, stream);
  }
  reader_ = reader;
  launch(stream);
  driver.record(event_of(*last_replay_), stream);
}

void GpuRecording::launch(StreamHandle stream) const {
  const auto replay = [&] { gpu_.driver().replay(replay_, stream); };
  waits_ ? gpu_.frees().watch(stream, replay) : replay();
}

}  // namespace heddle::detail::gpu
