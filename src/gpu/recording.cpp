#include "gpu/recording.hpp"

#include <bit>
#include <map>
#include <thread>

#include "core/error.hpp"

namespace heddle::detail::gpu {
namespace {

/// The recordings that are being captured, by the id of the capture.
struct OpenRecordings {
  std::mutex mutex;
  std::map<std::uint64_t, GpuRecording*> all;

  static OpenRecordings& get() {
    static auto& it = *new OpenRecordings;
    return it;
  }
  void during(std::uint64_t capture, GpuRecording* recording, const std::function<void()>& work) {
    const auto close = [&](GpuRecording* /*recording*/) {
      const std::scoped_lock lock{mutex};
      all.erase(capture);
    };
    const std::unique_ptr<GpuRecording, decltype(close)> open{recording, close};
    {
      const std::scoped_lock lock{mutex};
      all.emplace(capture, recording);
    }
    work();
  }
};

}  // namespace

GpuRecording::GpuRecording(Gpu& gpu, StreamHandle stream, const std::function<void()>& work)
    : gpu_(gpu) {
  if (std::bit_cast<std::uintptr_t>(stream) < 2) refuse("the default stream cannot be captured");
  Driver& driver = gpu.driver();
  driver.begin_capture(stream);
  std::uint64_t capture = 0;
  try {
    capture = driver.capture_of(stream).value_or(Capture{}).id;
    OpenRecordings::get().during(capture, this, work);
  } catch (...) {
    quietly([&] { driver.destroy(driver.end_capture(stream)); });
    throw;
  }
  replay_ = driver.end_capture(stream);
  waits_ = gpu.frees().adopt(capture) || !spanned_.empty();
  box_ = gpu.mail().box_of(capture);
}

// Destroying a graph can wait for its replay, which may in turn wait for the caller: to set a flag,
// or to abort a dead rank's communicator.
GpuRecording::~GpuRecording() {
  const auto destroy = [&driver = gpu_.driver(), replay = replay_] { driver.destroy(replay); };
  quietly([&] {
    if (!last_replay_ || last_replay_->done()) {
      destroy();
      return;
    }
    std::thread{[destroy, last = std::move(last_replay_)] {
      quietly([&] { last->synchronize(); });
      quietly(destroy);
    }}.detach();
  });
}

void GpuRecording::note_spans(std::uint64_t capture, const std::shared_ptr<OpenRounds>& rounds) {
  OpenRecordings& open = OpenRecordings::get();
  const std::scoped_lock lock{open.mutex};
  if (const auto it = open.all.find(capture); it != open.all.end())
    it->second->spanned_.insert(rounds);
}

void GpuRecording::replay(StreamHandle stream) const {
  if (box_ == nullptr && spanned_.empty()) {
    launch(stream);
    return;
  }
  const std::scoped_lock lock{mutex_};
  if (box_ != nullptr) send_errors_to(stream);
  if (!last_replay_) last_replay_ = gpu_.create_marker();
  launch(stream);
  gpu_.driver().record(event_of(*last_replay_), stream);
}

void GpuRecording::send_errors_to(StreamHandle stream) const {
  Driver& driver = gpu_.driver();
  Mail& mail = gpu_.mail();
  const Mail::Reader reader = mail.box_for(stream).reader;
  if (!last_replay_) {
    mail.hand_over(*box_, reader);
  } else if (reader != reader_) {
    driver.wait(stream, event_of(*last_replay_));
    driver.call_host([&mail, box = box_, reader] { mail.hand_over(*box, reader); }, stream);
  }
  reader_ = reader;
}

void GpuRecording::launch(StreamHandle stream) const {
  const auto replay = [&] { gpu_.driver().replay(replay_, stream); };
  waits_ ? gpu_.frees().watch(stream, replay) : replay();
}

}  // namespace heddle::detail::gpu
