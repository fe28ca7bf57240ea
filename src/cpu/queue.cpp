#include "cpu/queue.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "cpu/marker.hpp"
#include "cpu/parallel.hpp"
#include "device/watches.hpp"

namespace heddle::detail::cpu {
namespace {

struct CpuRecording final : Recording {
  [[nodiscard]] void* native() const override { return nullptr; }
  [[nodiscard]] const Spanned& spanned() const override { return tape->spanned(); }
  std::shared_ptr<Tape> tape = std::make_shared<Tape>();
};

class CpuQueue final : public Queue {
 public:
  CpuQueue(Processor& cpu, std::unique_ptr<Worker> worker)
      : cpu_(cpu), worker_(std::move(worker)) {}
  ~CpuQueue() override {
    if (!has_worker()) std::ignore = worker_.release();
  }

  [[nodiscard]] void* native() const override { return nullptr; }
  [[nodiscard]] const void* identity() const override { return this; }
  void raise_pending() override {
    if (has_worker()) worker_->raise_pending();
  }
  void synchronize() override {
    watches_.await(this);
    if (has_worker()) worker_->wait();
  }

  void call(Task task) override {
    if (const Seat seat = current_seat(); seat.tape) {
      seat.tape->add(seat.lane, std::move(task));
    } else if (has_worker()) {
      worker_->push(std::move(task));
    } else {
      task();
    }
  }

  void record(Marker& marker) override {
    auto& own = static_cast<CpuMarker&>(marker);
    if (const Seat seat = current_seat(); seat.tape) {
      own.capture({seat.tape, seat.tape->end_of(seat.lane)});
    } else {
      call([promise = own.renew()] { promise->set_value(CpuMarker::Clock::now()); });
    }
  }

  void wait(const Marker& marker) override {
    const auto& own = static_cast<const CpuMarker&>(marker);
    const CpuMarker::Captured where = own.captured().value_or(CpuMarker::Captured{});
    const std::shared_ptr<Tape> tape = where.tape.lock();
    if (tape && !capturing()) take_seat({tape, tape->add_lane()});
    const Seat seat = current_seat();
    if (seat.tape != tape)
      refuse("the stream is being captured, and the event was not recorded in that capture");
    tape ? tape->add(seat.lane, where.point) : call([moment = own.latest()] { moment.wait(); });
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    call([=, &cpu = cpu_] { cpu.copy(to, from, bytes); });
  }
  void fill(void* to, std::byte value, std::size_t bytes) override {
    call([=] {
      for_parts_of(bytes, [=](std::size_t offset, std::size_t size) {
        std::fill_n(static_cast<std::byte*>(to) + offset, size, value);
      });
    });
  }
  void separate() override {}  // Tasks never overlap.

  void set_flag(const abi::Flags& flags, abi::u32 chunk) override {
    call([=] { set_on_host(flags, chunk); });
  }
  void await_flags(const abi::Flags& flags, abi::u32 first, abi::u32 end, Seconds deadline,
                   abi::u32 waived) override {
    call([=] {
      Patience patience{deadline};
      for (abi::u32 chunk = first; chunk < end; ++chunk) {
        if (patience.await(flags, chunk)) continue;
        for (abi::u32 i = 0; i < waived; ++i) set_on_host(flags, end + i);
        throw missing_chunks({1, chunk, static_cast<float>(deadline.count())});
      }
    });
  }
  void advance(abi::u32* epoch) override {
    call([=] { ++std::atomic_ref{*epoch}; });
  }
  void watch(const Watch& watch) override { watches_.add(this, watch); }
  void note_capture_spans(const std::shared_ptr<OpenRounds>& rounds) override {
    if (const Seat seat = current_seat(); seat.tape) seat.tape->note_spans(rounds);
  }

  void keep_if_capturing(const Memory& memory) override {
    if (const Seat seat = current_seat(); seat.tape) seat.tape->add(seat.lane, [memory] {});
  }

  /// Neither allocating nor freeing ever waits here, so only a capture makes a difference.
  Memory allocate(std::size_t bytes) override { return share_with_captures(cpu_.allocate(bytes)); }

  Lease lease(std::size_t bytes) override {
    std::unique_lock lock{arena_mutex_};
    const bool captured = capturing();
    Arena& arena = captured ? captured_arena_ : arena_;
    if (arena.bytes < bytes) {
      Memory larger = cpu_.allocate(bytes);
      arena = {static_cast<std::byte*>(larger.get()), bytes};
      captured ? keep_if_capturing(larger) : arena_memory_.swap(larger);
    }
    return {arena.memory, std::move(lock)};
  }

  [[nodiscard]] bool capturing() override { return current_seat().tape != nullptr; }

  std::unique_ptr<Recording> capture(const std::function<void()>& work) override {
    auto recording = std::make_unique<CpuRecording>();
    // Streams and events point at this handle, so all of them leave the capture when it goes.
    const std::shared_ptr<Tape> open{recording->tape.get(),
                                     [tape = recording->tape](Tape*) mutable { tape.reset(); }};
    take_seat({open, 0});
    work();
    return recording;
  }
  void replay(const Recording& recording) override {
    call([tape = static_cast<const CpuRecording&>(recording).tape] { tape->play(); });
  }

 private:
  /// In a capture.
  struct Seat {
    std::shared_ptr<Tape> tape;
    std::size_t lane;
  };

  struct Arena {
    std::byte* memory = nullptr;
    std::size_t bytes = 0;
  };

  [[nodiscard]] bool has_worker() const { return worker_ && worker_->has_thread(); }

  Seat current_seat() {
    const std::scoped_lock lock{seat_mutex_};
    return {tape_.lock(), lane_};
  }
  void take_seat(const Seat& seat) {
    const std::scoped_lock lock{arena_mutex_, seat_mutex_};
    tape_ = seat.tape;
    lane_ = seat.lane;
    captured_arena_ = {};
  }

  Processor& cpu_;
  std::mutex arena_mutex_;
  Memory arena_memory_;
  Arena arena_;
  Arena captured_arena_;
  std::mutex seat_mutex_;
  std::weak_ptr<Tape> tape_;
  std::size_t lane_ = 0;
  Watches watches_{Patience::kBriefly};
  std::unique_ptr<Worker> worker_;
};

}  // namespace

std::shared_ptr<Queue> make_queue(Processor& cpu, std::unique_ptr<Worker> worker) {
  return std::make_shared<CpuQueue>(cpu, std::move(worker));
}

}  // namespace heddle::detail::cpu
